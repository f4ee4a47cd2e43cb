"""Segmentation in a loop: the handler, JaccardIndex and MammoMetric, against MONAI's; and FROC from maps."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from monai.data import MetaTensor
from monai.handlers import MeanDice, MeanIoUHandler, from_engine
from monai.metrics import DiceMetric, MeanIoU, compute_fp_tp_probs, compute_froc_curve_data, compute_froc_score
from scipy import ndimage

import monai_mammo as mm
from benchmarks.replay import Step, by_hand, race_handlers
from benchmarks.timing import Row, race

# The masks' shape, the batch size, and the number of batches.
SIZES = [((256, 256), 8, 25), ((256, 256), 1, 200), ((1024, 1024), 4, 4), ((4096, 3328), 1, 2)]
PAIRS = from_engine(["pred", "label"])
KINDS = {
    "float32": torch.Tensor.float,
    "bool": torch.Tensor.bool,
    "uint8": torch.Tensor.byte,
    "fp16": torch.Tensor.half,
}


def lesion_maps(shape: tuple[int, int], count: int, lesion_share: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Smooth random logits, and true masks that they roughly fit."""
    coarse = torch.randn(2, count, 1, 24, 24, generator=torch.Generator().manual_seed(count))
    field, noise = (torch.nn.functional.interpolate(each, shape, mode="bicubic") for each in coarse)
    field -= float(np.quantile(field[..., ::8, ::8], 1 - lesion_share))
    return 4 * (field + 0.3 * noise), field > 0


def _steps(pred: torch.Tensor, truth: torch.Tensor, batches: int) -> list[Step]:
    output = [{"pred": MetaTensor(a), "label": MetaTensor(b)} for a, b in zip(pred, truth)]
    return [Step({"pred": MetaTensor(pred)}, output)] * batches


def _iou(transform: Callable = PAIRS) -> MeanIoUHandler:
    return MeanIoUHandler(output_transform=transform)


def _overlap(shape: tuple[int, int], batch_size: int, batches: int) -> Iterator[Row]:
    # Marks in nearly every part of the image, so that little can be skipped.
    logits, truth = lesion_maps(shape, batch_size, 0.3)
    size = f"{batch_size * batches} of {shape[0]}x{shape[1]}, batches of {batch_size}"
    for kind, cast in KINDS.items():
        pred, true = cast(logits > 0), cast(truth)
        steps = _steps(pred, true, batches)
        both = [_iou(), MeanDice(output_transform=PAIRS)]
        peers = {"MeanIoUHandler + MeanDice": (both, 10.0)}
        yield from race_handlers(f"MammoBenchmark, {kind} masks", size, steps, mm.MammoBenchmark(verbose=False), peers)
        yield from race_handlers(
            f"JaccardIndex, {kind}", size, steps, mm.JaccardIndex(), {"MeanIoUHandler": ([_iou()], 2.0)}
        )
        pairs = [(pred, true)] * batches
        stock = {"MeanIoU + DiceMetric": by_hand(pairs, MeanIoU(), DiceMetric())}
        yield race(f"MammoMetric, {kind} masks", size, by_hand(pairs, mm.MammoMetric()), stock)
    for kind, maps, cut in (("logits", logits, 0), ("probabilities", logits.sigmoid(), 0.5)):
        peer = _iou(lambda cases, cut=cut: ([each["pred"] >= cut for each in cases], [each["label"] for each in cases]))
        steps = _steps(maps, truth.float(), batches)
        yield from race_handlers(
            f"JaccardIndex, {kind}", size, steps, mm.JaccardIndex(), {"MeanIoUHandler": ([peer], 2.0)}
        )


def _stock_froc(maps: np.ndarray, truths: np.ndarray) -> float:
    """MONAI's FROC takes points, so SciPy finds the regions' peaks and centres."""
    false, found, lesions = [], [], 0
    for probability, truth in zip(maps, truths):
        regions, count = ndimage.label(probability >= 0.1, np.ones((3, 3)))
        boxes = ndimage.find_objects(regions)
        peaks = np.array([probability[box][regions[box] == n + 1].max() for n, box in enumerate(boxes)])
        y, x = np.array([[(axis.start + axis.stop) // 2 for axis in box] for box in boxes], int).reshape(count, 2).T
        fp, tp, targets = compute_fp_tp_probs(peaks, y, x, ndimage.label(truth, np.ones((3, 3)))[0])
        false, found, lesions = [*false, *fp], [*found, *tp], lesions + targets
    return compute_froc_score(*compute_froc_curve_data(np.array(false), np.array(found), lesions, len(maps)))


def _froc(shape: tuple[int, int], count: int) -> Row:
    logits, truth = lesion_maps(shape, count, 0.005)
    maps = logits.sigmoid()
    ours = by_hand([(maps, truth)], mm.MammoMetric(lesions="centre"))
    peers = {"SciPy + MONAI FROC": lambda: _stock_froc(maps[:, 0].numpy(), truth[:, 0].numpy())}
    return race("MammoMetric, FROC from maps", f"{count} of {shape[0]}x{shape[1]}", ours, peers)


def run() -> Iterator[Row]:
    for shape, batch_size, batches in SIZES:
        yield from _overlap(shape, batch_size, batches)
    for shape, count in (((256, 256), 100), ((1024, 1024), 16), ((4096, 3328), 2)):
        yield _froc(shape, count)
