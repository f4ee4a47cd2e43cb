"""Users' own measures, whose range may have no end."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monai_mammo.evaluation.kinds.base import BinaryKind, Interval, Measure, Resamples
from monai_mammo.evaluation.kinds.decisions import Decisions
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.stats import intervals
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.confusion import Counts

JEFFREYS = 0.5  # the weight of the prior in each cell of the 2x2 table, in patients
INTERVAL_NOTES = {
    "counts": "the interval was the expanded percentile interval, with Jeffreys's prior on the 2x2 table",
    "scores": "the interval was the expanded percentile interval",
}


def unbounded_interval(m: Measure, value: float, resamples: Resamples, pooled: PooledCases) -> Interval:
    """Quantiles need no range. The interval always holds the estimate, even an infinite one."""
    low, high = intervals.expanded_percentile(resamples.defined, resamples.clusters)
    return min(low, value), max(high, value)


class UserCounts(Decisions):
    """Formulas on the 2x2 table."""

    name = "user_counts"
    measures: dict[str, Measure] = {}

    def smooth(self, summary: Counts, rows_per_cluster: float, rng: np.random.Generator) -> Counts:
        """Without Jeffreys's prior, a cell that is empty in the sample would be empty in every resample."""
        return Counts(*(cell + rows_per_cluster * rng.gamma(JEFFREYS, size=cell.shape) for cell in summary))


class Weighted(NamedTuple):
    """The cases, with how often each is drawn."""

    label: np.ndarray
    score: np.ndarray
    weights: np.ndarray  # (..., cases)

    @property
    def rarer_class(self) -> np.ndarray:
        return np.minimum(self.weights @ self.label, self.weights @ (1 - self.label))


def on_each_resample(formula: Callable[[np.ndarray, np.ndarray], float], cases: Weighted) -> np.ndarray:
    """A resample that has lost a class leaves the measure undefined, since many formulas refuse one."""

    def one(weights: np.ndarray) -> float:
        repeats = weights.astype(np.intp)
        label = cases.label.repeat(repeats)
        return formula(label, cases.score.repeat(repeats)) if 0 < label.sum() < len(label) else np.nan

    values = [one(weights) for weights in np.atleast_2d(cases.weights)]
    return np.array(values, dtype=float).reshape(cases.weights.shape[:-1])


class UserScores(BinaryKind[Weighted]):
    """Functions of the labels and scores, as scikit-learn's are."""

    name = "user_scores"
    measures: dict[str, Measure] = {}

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Weighted]:
        label, score = pooled.label.astype(int), pooled.scores.value
        return Tally(len(label), [(slice(None), np.arange(len(label)), 1.0)], lambda t: Weighted(label, score, t))


USER_COUNTS, USER_SCORES = UserCounts(), UserScores()
