"""Classification in a loop: the handler, the single metrics and MammoMetric, against MONAI's and ignite's."""

import tracemalloc
from collections.abc import Callable, Iterator

import torch
from ignite import metrics as ignite
from monai.data import MetaTensor
from monai.engines import SupervisedEvaluator
from monai.handlers import ROCAUC, ConfusionMatrix, from_engine
from monai.metrics import ConfusionMatrixMetric, ROCAUCMetric
from monai.transforms import Activationsd, AsDiscreted, Compose, Lambdad

import monai_mammo as mm
from benchmarks.replay import Step, by_hand, race_handlers, replay
from benchmarks.timing import Row, best_times, race

SIX = ("accuracy", "precision", "f1 score", "sensitivity", "specificity", "matthews correlation coefficient")
# Images, batch size, share of cancers, and whether the scores have many ties.
SETS = [(400, 16, 0.5, True), (4000, 16, 0.05, False), (40_000, 16, 0.02, False), (4000, 1, 0.5, True)]


def _batches(images: int, batch_size: int, cancers: float, ties: bool) -> list[tuple[torch.Tensor, torch.Tensor]]:
    generator = torch.Generator().manual_seed(images)
    labels = (torch.rand(images, generator=generator) < cancers).long()
    logits = torch.randn(images, 2, generator=generator) + torch.eye(2)[labels]
    return list(zip((logits.round(decimals=1) if ties else logits).split(batch_size), labels.split(batch_size)))


def _postprocessed(logits: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
    """With the decisions and probabilities that the peers need, ready made."""
    decision = torch.eye(2)[logits.argmax(1)]
    return {"pred": logits, "decision": decision, "prob": logits.softmax(1), "label": torch.eye(2)[labels]}


def _decollated(batches: list) -> list[Step]:
    """As MONAI's loops have it by default: one dictionary of MetaTensors per case, with string ids in the batch."""
    steps = []
    for n, (logits, labels) in enumerate(batches):
        columns = _postprocessed(logits, labels)
        output = [{key: MetaTensor(column[at]) for key, column in columns.items()} for at in range(len(labels))]
        ids = [{"image_id": f"{n:08x}-{at}", "patient_id": f"P{n}-{at // 4}"} for at in range(len(labels))]
        steps.append(Step({"pred": MetaTensor(logits)}, output, ids))
    return steps


def _stock(*names: str) -> list:
    return [ConfusionMatrix(metric_name=name, output_transform=from_engine(["decision", "label"])) for name in names]


def _stock_auc() -> list:
    return [ROCAUC(output_transform=from_engine(["prob", "label"]))]


def _in_monai(batches: list, size: str) -> Iterator[Row]:
    steps = _decollated(batches)
    peers = {"ROCAUC + 6 ConfusionMatrix": (_stock_auc() + _stock(*SIX), 30.0), "ROCAUC": (_stock_auc(), 2.0)}
    if sum(len(labels) for _, labels in batches) > 10_000:  # the seven would take a minute a turn
        del peers["ROCAUC + 6 ConfusionMatrix"]
    yield from race_handlers("MammoBenchmark, labels", size, steps, mm.MammoBenchmark(verbose=False), peers)


def _with_postprocessing(batches: list, size: str) -> Iterator[Row]:
    """On a real evaluator, where ours also has to follow the postprocessing."""
    data = [{"image": logits, "label": labels[:, None]} for logits, labels in batches]
    softmax, one_hot = Activationsd("pred", softmax=True), AsDiscreted("label", to_onehot=2)

    def epoch(steps: Compose, key: dict | None) -> Callable[[], object]:
        return SupervisedEvaluator("cpu", data, torch.nn.Identity(), postprocessing=steps, key_val_metric=key).run

    for kind, first in (("stock steps", softmax), ("a Lambdad", Lambdad("pred", lambda logits: logits.softmax(0)))):
        peer = ROCAUC(output_transform=from_engine(["pred", "label"]))
        keys = {"bare": None, "ours": {"key": mm.MammoBenchmark(verbose=False)}, "peer": {"key": peer}}
        times = best_times({name: epoch(Compose([first, one_hot]), key) for name, key in keys.items()}, 3)
        ours, theirs = (times[name] - times["bare"] for name in ("ours", "peer"))
        yield Row(f"MammoBenchmark, after {kind}", size, ours, "ROCAUC", theirs)


def _single_metrics(batches: list, size: str) -> Iterator[Row]:
    """On plain batches, where the peers are at their fastest. ignite's are handed the decisions ready made."""
    steps = [Step({"pred": logits}, _postprocessed(logits, labels)) for logits, labels in batches]
    scores = [Step(None, (logits.softmax(1)[:, 1], labels)) for logits, labels in batches]
    decisions = [Step(None, (logits.argmax(1), labels)) for logits, labels in batches]
    for metric, stock, data, theirs in [
        (mm.BinaryAUC, _stock_auc(), scores, ignite.ROC_AUC()),
        (mm.MCC, _stock(SIX[-1]), decisions, ignite.MatthewsCorrCoef()),
        (mm.BinaryF1, _stock("f1 score"), decisions, ignite.Fbeta(1, average=False)),
    ]:
        yield from race_handlers(metric.__name__, size, steps, metric(), {type(stock[0]).__name__: (stock, 2.0)})
        peer = "ignite " + ("Fbeta" if metric is mm.BinaryF1 else type(theirs).__name__)
        yield from race_handlers(f"{metric.__name__}, (y_pred, y)", size, data, metric(), {peer: ([theirs], 2.0)})


def _by_hand(batches: list, size: str) -> Row:
    ready = [_postprocessed(*batch) for batch in batches]
    auc = by_hand([(each["prob"], each["label"]) for each in ready], ROCAUCMetric())
    counts = by_hand([(each["decision"], each["label"]) for each in ready], ConfusionMatrixMetric(metric_name=SIX))
    peers = {"ROCAUCMetric + ConfusionMatrixMetric": lambda: (auc(), counts())}
    return race("MammoMetric, labels", size, by_hand(batches, mm.MammoMetric()), peers)


def _memory(images: int = 4000) -> Row:
    epoch = replay(_decollated(_batches(images, 1, 0.05, False)), mm.MammoBenchmark(verbose=False))
    tracemalloc.start()
    epoch()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return Row("MammoBenchmark, memory per image", f"{images:,} images", kept / images, goal=None, unit="B")


def run() -> Iterator[Row]:
    for images, batch_size, cancers, ties in SETS:
        batches, size = _batches(images, batch_size, cancers, ties), f"{images:,} images, batches of {batch_size}"
        yield from _in_monai(batches, size)
        yield from _single_metrics(batches, size)
        yield _by_hand(batches, size)
    yield from _with_postprocessing(_batches(*SETS[0]), "400 images, batches of 16")
    yield _memory()
