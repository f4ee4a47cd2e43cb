"""Measures of a ranking: ROC, precision-recall and FROC."""

from typing import NamedTuple

import numpy as np

from monai_mammo.stats import confusion
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.confusion import Counts, ratio

MAX_STEPS = 256  # in a resample; see sweep_tally


class Sweep(NamedTuple):
    """A ranking, seen at each distinct score of a positive case, from the highest down.

    These steps are all that a curve needs, and with few cancers they are few.
    """

    scores: np.ndarray  # (steps,)
    found: np.ndarray  # (..., steps) positives with this score
    above: np.ndarray  # (..., steps) negatives with a higher score
    reached: np.ndarray  # (..., steps) negatives with this score or a higher one
    positives: np.ndarray  # (...)
    negatives: np.ndarray  # (...)

    @property
    def rarer_class(self) -> np.ndarray:
        return np.minimum(self.positives, self.negatives)

    @property
    def counts(self) -> Counts:
        """The 2x2 table with each step as the threshold."""
        tp = self.found.cumsum(axis=-1)
        return Counts(tp, self.reached, self.positives[..., None] - tp, self.negatives[..., None] - self.reached)


def sweep(positive: np.ndarray, negative: np.ndarray) -> Sweep:
    """The sweep of two classes' scores. Sorts both arrays in place."""
    positive.sort()
    negative.sort()
    is_start = np.ones(len(positive) + 1, bool)
    np.not_equal(positive[1:], positive[:-1], out=is_start[1:-1])
    starts = is_start.nonzero()[0]
    scores = positive[starts[:-1]]
    below = negative.searchsorted(scores)
    reached = (len(negative) - below).astype(float)
    above = reached.copy()
    if len(negative):  # search a second time only where a negative ties
        tied = (negative.take(below, mode="clip") == scores).nonzero()[0]
        above[tied] = len(negative) - negative.searchsorted(scores[tied], "right")
    found = (starts[1:] - starts[:-1]).astype(float)
    sizes = np.array(len(positive), dtype=float), np.array(len(negative), dtype=float)
    return Sweep(scores[::-1], found[::-1], above[::-1], reached[::-1], *sizes)


def sweep_of(scores: np.ndarray, label: np.ndarray) -> Sweep:
    """The sweep of cases in any order, where `label` is True for the positive ones."""
    rows = label.nonzero()[0]
    # Filling the positives' places with the last negatives is several times faster than selecting all the negatives.
    size = len(scores) - len(rows)
    negative = scores[:size].copy()
    negative[rows[: rows.searchsorted(size)]] = scores[size:].compress(~label[size:])
    return sweep(scores[rows], negative)


def sweep_tally(scores: np.ndarray, label: np.ndarray, rows: np.ndarray | slice, exact: bool) -> Tally[Sweep]:
    """The sweep as sums, for resampling.

    Unless it must be `exact`, neighbouring steps past `MAX_STEPS` are merged into ties. That leaves the spread of a
    measure as it is, and the cost of a resample stops growing with the number of positives.
    """
    distinct = np.unique(scores[label & (scores > -np.inf)])  # a lesion that nothing hit scores -inf
    edges = np.linspace(0, len(distinct), (len(distinct) if exact else min(len(distinct), MAX_STEPS)) + 1).astype(int)
    low, high = distinct[edges[:-1]], distinct[edges[1:] - 1]
    steps = len(low)
    # From the top: even places lie between steps, odd places on one.
    place = 2 * steps - np.column_stack([low, np.nextafter(high, np.inf)]).ravel().searchsorted(scores, "right")
    slots = place // 2 + (steps + 1) * np.where(label, 2, place % 2)

    def read(totals: np.ndarray) -> Sweep:
        between, tied, positives = (totals[..., i * (steps + 1) : (i + 1) * (steps + 1)] for i in range(3))
        negatives = (between + tied).cumsum(axis=-1)
        above, reached = (negatives - tied)[..., :-1], negatives[..., :-1]
        return Sweep(low[::-1], positives[..., :-1], above, reached, positives.sum(axis=-1), negatives[..., -1])

    return Tally(3 * (steps + 1), [(rows, slots, 1)], read)


def _weighted(s: Sweep, values: np.ndarray) -> np.ndarray:
    """The mean of `values` over the positive cases."""
    return ratio(np.einsum("...i,...i->...", s.found, values), s.positives)


def placements(s: Sweep) -> np.ndarray:
    """For each step, the share of negatives below it, ties counting half."""
    return 1 - ratio(s.above + s.reached, 2 * s.negatives[..., None])


def auc(s: Sweep) -> np.ndarray:
    doubled_wins = 2 * s.negatives[..., None] - s.above - s.reached
    return ratio(np.einsum("...i,...i->...", s.found, doubled_wins), 2 * s.positives * s.negatives)


def average_precision(s: Sweep) -> np.ndarray:
    return _weighted(s, np.nan_to_num(confusion.precision(s.counts)))


def f1_best(s: Sweep) -> np.ndarray:
    return np.fmax.reduce(confusion.f1(s.counts), axis=-1, initial=np.nan)


def recall_at(s: Sweep, false_positives: np.ndarray) -> np.ndarray:
    """Recall with this many false positives: linear across a tie, and the top of a vertical step."""
    allowed = false_positives[..., None]
    whole = s.reached <= allowed * (1 + 1e-12)  # 0.29 * 100 falls just short of 29
    part = ratio(allowed - s.above, s.reached - s.above).clip(0, 1)
    return _weighted(s, np.where(whole, 1, part))


def recall_at_fpr(s: Sweep, fpr: float) -> np.ndarray:
    return np.where(s.negatives > 0, recall_at(s, fpr * s.negatives), np.nan)


def specificity_at_sensitivity(s: Sweep, sensitivity: float) -> np.ndarray:
    """The specificity where the ROC curve first reaches this sensitivity, linear across a tie."""
    wanted, tp = sensitivity * s.positives[..., None], s.found.cumsum(axis=-1)
    before = tp - s.found
    least = wanted * (1 - 1e-12)  # 0.07 * 100 lies just over 7
    false = s.above + ratio(wanted - before, s.found).clip(0, 1) * (s.reached - s.above)
    at_step = np.where((before < least) & (least <= tp), false, 0).sum(axis=-1)
    return np.where(s.positives > 0, 1 - ratio(at_step, s.negatives), np.nan)


def operating_points(s: Sweep) -> tuple[np.ndarray, np.ndarray]:
    """The corners of one curve, as the count of false positives and the recall."""
    tp = s.counts.tp
    false = np.concatenate([[0], np.column_stack([s.above, s.reached]).ravel(), [s.negatives]])
    true = np.concatenate([[0], np.column_stack([tp - s.found, tp]).ravel(), [s.found.sum()]])
    return false, ratio(true, s.positives)
