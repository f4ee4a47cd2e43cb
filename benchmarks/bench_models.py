"""K classes, exams, patches, boxes and boundaries in a loop, against torchmetrics and MONAI; and Lightning."""

import logging
from collections.abc import Callable, Iterator

import lightning
import torch
from monai.apps.detection.metrics.coco import COCOMetric
from monai.apps.detection.metrics.matching import matching_batch
from monai.data.box_utils import box_iou
from monai.handlers import ROCAUC, HausdorffDistance, from_engine
from monai.metrics import HausdorffDistanceMetric, ROCAUCMetric
from torchmetrics import MetricCollection, classification

import monai_mammo as mm
from benchmarks.bench_masks import lesion_maps
from benchmarks.replay import Step, by_hand, race_handlers
from benchmarks.timing import Row, best_times, race

SIZES, BATCH = (400, 4000, 40_000), 16
VIEWS = ("L-CC", "R-CC", "L-MLO", "R-MLO")


def _torchmetrics(batches: list, *metrics: object) -> Callable[[], object]:
    collection = MetricCollection(list(metrics))

    def epoch() -> object:
        collection.reset()
        for batch in batches:
            collection.update(*batch)
        return collection.compute()

    return epoch


def _classes(images: int) -> Iterator[Row]:
    labels = torch.randint(4, (images,))
    logits, size = torch.randn(images, 4) + torch.eye(4)[labels], f"{images:,} images"
    batches = list(zip(logits.split(BATCH), labels.split(BATCH), strict=True))
    ready = [(each.softmax(1), torch.eye(4)[label]) for each, label in batches]
    peers = {
        "torchmetrics, kappa and AUC": _torchmetrics(
            batches, classification.MulticlassCohenKappa(4, weights="quadratic"), classification.MulticlassAUROC(4)
        ),
        "ROCAUCMetric, AUC only": by_hand(ready, ROCAUCMetric()),
    }
    yield race("MammoMetric, density", size, by_hand(batches, mm.MammoMetric("density")), peers)
    outputs = [{"pred": each, "prob": p, "label": y} for (each, _), (p, y) in zip(batches, ready, strict=True)]
    steps = [Step({"pred": output["pred"]}, output) for output in outputs]
    stock = {"ROCAUC": ([ROCAUC(output_transform=from_engine(["prob", "label"]))], 2.0)}
    yield from race_handlers("MammoBenchmark, density", size, steps, mm.MammoBenchmark("density", verbose=False), stock)


def _exams(images: int) -> Iterator[Row]:
    """The peers are handed the malignant head's views, and the patches' maximum, ready made."""
    labels, size = (torch.rand(images // 4, 4, 2) < 0.1).long(), f"{images:,} images"
    logits = torch.randn(labels.shape) + labels
    batches = list(zip(logits.split(BATCH // 4), labels.split(BATCH // 4), strict=True))
    flat = [(each[..., 1].flatten(), label[..., 1].flatten()) for each, label in batches]
    peers = {
        "torchmetrics, AUC and F1": _torchmetrics(flat, classification.BinaryAUROC(), classification.BinaryF1Score()),
        "ROCAUCMetric": by_hand(flat, ROCAUCMetric()),
    }
    yield race("MammoMetric, views and channel", size, by_hand(batches, mm.MammoMetric(views=VIEWS, channel=1)), peers)
    ids = torch.arange(images).split(BATCH)
    patches = [(*pair, {"image_id": each // 4}) for pair, each in zip(flat, ids, strict=True)]
    pooled = [tuple(each.reshape(-1, 4).amax(1) for each in pair) for pair in flat]
    peer = _torchmetrics(pooled, classification.BinaryAUROC(), classification.BinaryF1Score())
    ours = by_hand(patches, mm.MammoMetric(patch_pooling="max"))
    yield race("MammoMetric, patch_pooling", f"{images:,} patches", ours, {"torchmetrics, AUC and F1": peer})


def _boxes(images: int) -> Iterator[Row]:
    low = 600 * torch.rand(images, 10, 2)
    corners = torch.cat([low, low + 60 + 100 * torch.rand(low.shape)], 2)
    found = [{"boxes": each + 10 * torch.rand(10, 4), "scores": torch.rand(10)} for each in corners]
    true = [{"boxes": each[: image % 3]} for image, each in enumerate(corners)]
    for each in (*found, *true):
        each["labels"] = torch.zeros(len(each["boxes"]), dtype=torch.long)
    batches, size = [(found[at : at + 4], true[at : at + 4]) for at in range(0, images, 4)], f"{images:,} images"
    coco = COCOMetric(["lesion"], iou_list=[0.5], iou_range=(0.5, 0.95, 0.05), max_detection=[100], verbose=False)

    def stock() -> object:
        columns = [(found, "boxes"), (found, "labels"), (found, "scores"), (true, "boxes"), (true, "labels")]
        arrays = [[each[key].numpy() for each in side] for side, key in columns]
        return coco(matching_batch(box_iou, coco.iou_thresholds, *arrays))

    peers = {"MONAI COCOMetric, mAP only": stock}
    yield race("MammoMetric, detection", size, by_hand(batches, mm.MammoMetric()), peers)
    yield race("BoxMAP", size, by_hand(batches, mm.BoxMAP()), peers)


def _boundaries(shape: tuple[int, int], count: int) -> Iterator[Row]:
    logits, truth = lesion_maps(shape, count, 0.005)
    pair, size = ((logits > 0).float(), truth.float()), f"{count} of {shape[0]}x{shape[1]}"
    ours = by_hand([pair], mm.MammoMetric(measures=["hd95", "assd", "surface_dice_2"]))
    peers = {"HausdorffDistanceMetric": by_hand([pair], HausdorffDistanceMetric(True, percentile=95))}
    yield race("MammoMetric, three boundary measures", size, ours, peers, 10 if shape[0] == 4096 else 2)
    if shape[0] < 4096:
        steps = [Step({"pred": pair[0]}, {"pred": pair[0], "label": pair[1]})]
        stock = HausdorffDistance(True, percentile=95, output_transform=from_engine(["pred", "label"]))
        benchmark = mm.MammoBenchmark(measures=["dice", "hd95"], verbose=False)
        yield from race_handlers("MammoBenchmark, hd95", size, steps, benchmark, {"HausdorffDistance": ([stock], 2.0)})


class _Module(lightning.LightningModule):
    def __init__(self, metrics: MetricCollection | None = None) -> None:
        super().__init__()
        self.metrics = metrics

    def validation_step(self, batch: tuple) -> tuple:
        if self.metrics is not None:
            self.metrics.update(*batch)
            self.log_dict(self.metrics)
        return batch


def _lightning(images: int) -> Row:
    labels = (torch.rand(images) < 0.05).long()
    batches = list(zip((torch.randn(images) + labels).split(BATCH), labels.split(BATCH), strict=True))
    loader = torch.utils.data.DataLoader(batches, batch_size=None)

    def epoch(module: _Module, *callbacks: object) -> Callable[[], object]:
        quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
        trainer = lightning.Trainer(accelerator="cpu", callbacks=list(callbacks), **quiet)
        return lambda: trainer.validate(module, loader, verbose=False)

    theirs = MetricCollection([classification.BinaryAUROC(), classification.BinaryF1Score()])
    calls = {"bare": epoch(_Module()), "ours": epoch(_Module(), mm.MammoCallback(verbose=False))}
    times = best_times(calls | {"theirs": epoch(_Module(theirs))})
    ours, peer = (times[name] - times["bare"] for name in ("ours", "theirs"))
    return Row("MammoCallback, labels", f"{images:,} images", ours, "torchmetrics, AUC and F1", peer)


def run() -> Iterator[Row]:
    torch.manual_seed(0)
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    for images in SIZES:
        yield from _classes(images)
        yield from _exams(images)
        yield from _boxes(images // 10)
        yield _lightning(images)
    for shape, count in (((256, 256), 16), ((1024, 1024), 2), ((4096, 3328), 1)):
        yield from _boundaries(shape, count)
