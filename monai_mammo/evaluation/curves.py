"""The points of ROC, precision-recall, calibration and FROC curves, and their confidence bands."""

from collections.abc import Callable, Iterator
from math import ceil, log2
from typing import NamedTuple, TypeVar

import numpy as np

from monai_mammo.evaluation.cases import Cases, id_table
from monai_mammo.evaluation.kinds.base import Kind, Measure, Resamples
from monai_mammo.evaluation.kinds.calibration import CALIBRATION
from monai_mammo.evaluation.kinds.lesions import LESIONS, Lesions
from monai_mammo.evaluation.kinds.ranking import RANKING
from monai_mammo.evaluation.labels import Binary, Classes
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.resampling import Estimate, cluster_codes, with_interval
from monai_mammo.evaluation.scores import Scores
from monai_mammo.evaluation.settings import Settings
from monai_mammo.stats import bands, bootstrap, confusion, curves, intervals

Summary = TypeVar("Summary")
Points = tuple[np.ndarray, np.ndarray]

# Where a band is computed: at every percent, and more closely at the start, where the curves are steep.
PLACES = np.union1d(np.arange(101) / 100, np.arange(20) / 400)
USUAL_FALSE_MARKS = 4.0  # per image: as far as a FROC plot goes by default
PROPORTION = Measure("", np.asarray, "")


class Band(NamedTuple):
    """The 95% interval of a curve's height, from `low` to `high`, at each `x` on its own."""

    x: np.ndarray
    low: np.ndarray
    high: np.ndarray


def band(
    pooled: PooledCases,
    kind: Kind[Summary],
    x: np.ndarray,
    read: Callable[[Summary], tuple[np.ndarray, np.ndarray]],
) -> Band:
    """The intervals that the tables would give for each height, from the same resamples of whole patients."""
    settings, clusters = pooled.settings, cluster_codes([pooled])[0]
    count, efron = int(clusters.max()) + 1, settings.interval != "agresti_coull"
    tally = kind.tally(pooled, exact=efron)
    members = clusters if kind.part else pooled.by_case(clusters)
    matrix = tally.matrix(members, count)
    draw = bootstrap.drawn_weights if efron else bootstrap.poisson_weights
    totals = (matrix @ weights for weights in draw(count, settings.bootstrap, settings.seed))
    values, cases = np.concatenate([read(tally.read(each.T.astype(float))) for each in totals], axis=1)
    exact = kind.tally(pooled, exact=True)  # with all the cases as one cluster, it gives the curve itself
    (heights,), (sizes,) = read(exact.read(exact.matrix(members * 0, 1).toarray().T.astype(float)))
    left_out: np.ndarray | list[None] = [None] * len(x)
    if settings.interval == "bca":
        left_out = np.concatenate([read(tally.read(each))[0] for each in bootstrap.leave_one_out(matrix)]).T
    limits = []
    for height, size, own, own_cases, jackknife in zip(heights, sizes, values.T.copy(), cases.T.copy(), left_out):
        resamples = Resamples(own, height, intervals.independent_cases(size, own_cases), jackknife)
        limits.append(with_interval(PROPORTION, Estimate(height, True), resamples, pooled).interval)
    return Band(x, *np.array(limits).T)


def binary_cases(label: np.ndarray, scores: Scores, patient: np.ndarray, settings: Settings) -> PooledCases:
    """Cases that are at their level already, with a number for each one's patient."""
    ids = id_table({"patient_id": patient}, len(label))
    shared = Settings(bootstrap=settings.bootstrap, interval=settings.interval, seed=settings.seed)
    return PooledCases(Cases(ids, Binary(label, scores)), shared)


def against_the_rest(pooled: PooledCases) -> Iterator[tuple[str, PooledCases]]:
    """Each class that occurs, as a binary task."""
    assert isinstance(pooled.labels, Classes)
    patient = pooled.by_case(cluster_codes([pooled])[0])
    for index, name in enumerate(pooled.labels.names):
        if (member := pooled.label == index).any():
            scores = Scores(pooled.scores.rank[:, index], pooled.scores.kind, "none", pooled.scores.reading)
            yield name, binary_cases(member, scores, patient, pooled.settings)


class CurveKind:
    """One kind of plot."""

    name: str
    title: str
    x_label: str
    y_label: str
    measure: str  # the one that goes beside a model's name
    short_label: str  # of that measure

    def obstacle(self, pooled: PooledCases) -> str:
        """Why these cases have no such curve, and what to do; empty if they have one."""
        if pooled.labels is None:
            return "there are no class labels with scores. Add them"
        if pooled.labels.scores is None:
            return "there are predicted classes, but no scores. Add a score for each class"
        if pooled.label.min() == pooled.label.max():
            return "all the cases are of one class. Check the labels"
        return ""

    def points(self, pooled: PooledCases) -> Points:
        raise NotImplementedError

    def band(self, pooled: PooledCases, x_limit: float) -> Band:
        raise NotImplementedError

    def guide(self, pooled: PooledCases) -> tuple[float, float] | None:
        """The heights at both ends of the dashed line to compare with."""
        return 0.0, 1.0

    def operating_point(self, counts: confusion.Counts) -> tuple[float, float]:
        """Where a 2x2 table lies in the plot, if it is one of `OF_RANKING`."""
        raise NotImplementedError


class _Roc(CurveKind):
    name, title, x_label, y_label = "roc", "ROC", "1 − specificity", "Sensitivity"
    measure, short_label = "auc", "AUC"

    def points(self, pooled: PooledCases) -> Points:
        sweep = RANKING.of(pooled)
        false, recall = curves.operating_points(sweep)
        return false / sweep.negatives, recall

    def band(self, pooled: PooledCases, x_limit: float) -> Band:
        found = band(pooled, RANKING, PLACES, lambda sweep: bands.roc_band(sweep, PLACES))
        found.low[-1] = 1  # every curve ends there
        return found

    def operating_point(self, counts: confusion.Counts) -> tuple[float, float]:
        return 1 - float(confusion.specificity(counts)), float(confusion.sensitivity(counts))


class _PrecisionRecall(CurveKind):
    name, title, x_label, y_label = "precision-recall", "Precision-recall", "Recall (sensitivity)", "Precision"
    measure, short_label = "average_precision", "AP"

    def points(self, pooled: PooledCases) -> Points:
        """In steps, so that the area under the curve is the average precision."""
        counts = RANKING.of(pooled).counts
        return np.append(0, confusion.sensitivity(counts)).repeat(2)[1:-1], confusion.precision(counts).repeat(2)

    def band(self, pooled: PooledCases, x_limit: float) -> Band:
        return band(pooled, RANKING, PLACES, lambda sweep: bands.precision_band(sweep, PLACES))

    def guide(self, pooled: PooledCases) -> tuple[float, float]:
        return (float(pooled.label.mean()),) * 2

    def operating_point(self, counts: confusion.Counts) -> tuple[float, float]:
        return float(confusion.sensitivity(counts)), float(confusion.precision(counts))


class _Calibration(CurveKind):
    name, title, x_label, y_label = "calibration", "Calibration", "Mean predicted probability", "Observed frequency"
    measure, short_label = "ece", "ECE"

    def obstacle(self, pooled: PooledCases) -> str:
        scores = pooled.given_scores
        if scores and (scores.kind == "logit" or (scores.kind == "probability" and (scores.rank % 1).any())):
            return ""
        return "there are no probabilities. Give probabilities or logits, with their labels"

    def points(self, pooled: PooledCases) -> Points:
        bins = CALIBRATION.of(pooled)
        used = bins.cases > 0
        return bins.expected[used] / bins.cases[used], bins.observed[used] / bins.cases[used]

    def band(self, pooled: PooledCases, x_limit: float) -> Band:
        used = np.flatnonzero(CALIBRATION.of(pooled).cases)
        return band(pooled, CALIBRATION, self.points(pooled)[0], lambda bins: bands.calibration_band(bins, used))


class _Froc(CurveKind):
    name, title, x_label, y_label = "froc", "FROC", "False positives per image", "Lesion sensitivity"
    measure, short_label = "lesion_sensitivity_at_1", "Sensitivity at 1 FP/image"

    def obstacle(self, pooled: PooledCases) -> str:
        if pooled.cases.find(Lesions) is None:
            return "there are no detections. Give the detections and the lesions, or the result of a detector"
        return "" if LESIONS.of(pooled).lesions else "no image has a true lesion. Check the lesions"

    def points(self, pooled: PooledCases) -> Points:
        return LESIONS.of(pooled).curve()

    def band(self, pooled: PooledCases, x_limit: float) -> Band:
        x = PLACES * x_limit
        return band(pooled, LESIONS, x, lambda froc: bands.recall_band(froc.sweep, froc.images[:, None] * x))

    def guide(self, pooled: PooledCases) -> None:
        return None


def froc_limit(highest_rate: float) -> float:
    """The right edge of a FROC plot: 1, 2 or 4 false positives per image."""
    return 2.0 ** ceil(log2(min(max(highest_rate, 1), USUAL_FALSE_MARKS)))


ROC, PRECISION_RECALL, RELIABILITY, FROC = _Roc(), _PrecisionRecall(), _Calibration(), _Froc()
CURVE_KINDS = {kind.name: kind for kind in (ROC, PRECISION_RECALL, RELIABILITY, FROC)}
OF_RANKING = ROC, PRECISION_RECALL
