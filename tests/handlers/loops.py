"""Real engines around a network that returns its input, so that a test chooses the outputs, and the references."""

import numpy as np
import torch
from ignite.engine import Engine
from monai.data import DataLoader
from monai.engines import SupervisedEvaluator, SupervisedTrainer
from monai.transforms import Activationsd, AsDiscreted, Compose
from sklearn import metrics

import monai_mammo as mm

ARGMAX = Compose(
    [Activationsd("pred", softmax=True), AsDiscreted(["pred", "label"], argmax=[True, False], to_onehot=2)]
)


def items(outputs, labels, **columns):
    outputs = outputs if isinstance(outputs, torch.Tensor) else torch.tensor(np.array(outputs))
    rows = zip(outputs, labels, *columns.values(), strict=True)
    return [dict(zip(["image", "label", *columns], row)) for row in rows]


def evaluator(data, *handlers, batch_size=4, network=None, **options):
    loader = DataLoader(data, batch_size=batch_size) if isinstance(data, list) else data
    return SupervisedEvaluator(
        "cpu", loader, torch.nn.Identity() if network is None else network, val_handlers=list(handlers), **options
    )


def run(data, *handlers, **options):
    """The engine's metrics after one evaluation."""
    engine = evaluator(data, *handlers, **options)
    engine.run()
    return engine.state.metrics


def score(data, *protocol, loop=None, **options):
    """The result of a benchmark on a SupervisedEvaluator, which gets the options in `loop`."""
    benchmark = mm.MammoBenchmark(*protocol, verbose=False, **options)
    run(data, benchmark, **(loop or {}))
    return benchmark.result


def by_hand(y_pred, y, *protocol, batch_size=None, **options):
    metric = mm.MammoMetric(*protocol, **options)
    step = batch_size or len(y)
    for start in range(0, len(y), step):
        metric(y_pred[start : start + step], y[start : start + step])
    return metric.aggregate()


def plain_engine():
    return Engine(lambda _, batch: batch)


def two_logits(count=40, seed=0):
    """A fair model's logits, and the labels."""
    rng = np.random.default_rng(seed)
    labels = (np.arange(count) % 3 == 1).astype(int)
    logits = rng.normal(size=(count, 2)).astype(np.float32)
    logits[:, 1] += 1.5 * labels - 0.8
    return torch.from_numpy(logits), torch.from_numpy(labels)


def reference(labels, margin, decided=None):
    """Both papers' measures by scikit-learn, from a score that turns at 0."""
    labels, margin = np.asarray(labels), np.asarray(margin, float)
    margin = margin[:, 1] - margin[:, 0] if margin.ndim == 2 else margin
    decided = margin >= 0 if decided is None else decided
    precision = metrics.precision_score(labels, decided, zero_division=0)
    sensitivity = metrics.recall_score(labels, decided)
    fpr, tpr, _ = metrics.roc_curve(labels, margin, drop_intermediate=False)
    p, r, _ = metrics.precision_recall_curve(labels, margin)
    return {
        "accuracy": metrics.accuracy_score(labels, decided),
        "precision": precision,
        "f1": metrics.f1_score(labels, decided, zero_division=0),
        "sensitivity": sensitivity,
        "specificity": metrics.recall_score(labels, decided, pos_label=0),
        "mcc": metrics.matthews_corrcoef(labels, decided),
        "npv": metrics.precision_score(labels, decided, pos_label=0, zero_division=0),
        "fdr": 1 - precision if decided.any() else 0,
        "fnr": 1 - sensitivity,
        "auc": metrics.roc_auc_score(labels, margin),
        "f1_best": np.max(2 * p * r / np.maximum(p + r, 1e-300)),
        **{f"recall_at_fpr_{x}": np.interp(x, fpr, tpr) for x in (0.1, 0.3, 0.5)},
    }


def bare(published):
    """An engine's benchmark metrics without their protocols' names."""
    return {key.split("_", 1)[1]: value for key, value in published.items() if key.startswith(("yaqub", "sanghvi"))}


def blobs(count=6, size=24, seed=0):
    """Maps of logits of shape (count, 1, size, size), and true masks that they roughly fit."""
    rng = np.random.default_rng(seed)
    truth = np.zeros((count, 1, size, size), np.float32)
    for mask, (row, column) in zip(truth, rng.integers(0, size // 2, (count, 2))):
        mask[0, row : row + size // 3, column : column + size // 3] = 1
    logits = 3 * truth - 2 + rng.normal(size=truth.shape).astype(np.float32)
    return torch.from_numpy(logits), torch.from_numpy(truth)


def mean_jaccard(marks, truth):
    pairs = [(np.asarray(a).ravel() > 0, np.asarray(b).ravel() > 0) for a, b in zip(marks, truth, strict=True)]
    return np.mean([metrics.jaccard_score(b, a) for a, b in pairs if a.any() or b.any()])


def trainer(*handlers, epochs=3):
    """A trainer with one step an epoch."""
    network, loader = torch.nn.Linear(1, 1), DataLoader(items([[1.0]], [torch.ones(1, dtype=torch.float64)]))
    optimizer = torch.optim.SGD(network.double().parameters(), 0.1)
    return SupervisedTrainer("cpu", epochs, loader, network, optimizer, torch.nn.MSELoss(), train_handlers=handlers)


def detections(count=12, seed=0, classes=1, axes=2):
    """A fair detector's dictionaries, and the true ones. Some images have no lesion, and some no detection."""
    rng = np.random.default_rng(seed)

    def boxes(number):
        low = rng.uniform(0, 200, (number, axes))
        return np.hstack([low, low + rng.uniform(20, 60, (number, axes))])

    found, true = [], []
    for image in range(count):
        lesions, kinds = boxes(image % 3), rng.integers(classes, size=image % 3)
        marks = np.vstack([lesions + rng.normal(0, 4, lesions.shape), boxes(false := rng.integers(4))])
        scores = np.append(rng.uniform(0.3, 1, len(lesions)), rng.uniform(0, 0.7, false))
        given = {"boxes": marks, "scores": scores, "labels": np.append(kinds, rng.integers(classes, size=false))}
        found.append({key: torch.from_numpy(value) for key, value in given.items()})
        true.append({"boxes": torch.from_numpy(lesions), "labels": torch.from_numpy(kinds)})
    return found, true


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function
