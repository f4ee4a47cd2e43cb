"""Curves read at fixed places, for many resamples at once. Each function also gives the cases that a value rests on."""

import numpy as np

from monai_mammo.stats.calibration import Calibration
from monai_mammo.stats.confusion import ratio
from monai_mammo.stats.curves import Sweep

NUDGE = 1e-7  # of a case: 0.29 * 100 falls just short of 29


def _search_rows(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each ascending row, how many of its entries are at most each of the values wanted in that row."""
    return np.array([row.searchsorted(own, "right") for row, own in zip(rows, wanted)])


def _padded(values: np.ndarray, index: np.ndarray, before: int, after: int) -> np.ndarray:
    return np.take_along_axis(np.pad(values, ((0, 0), (before, after))), index, axis=1)


def recall_band(s: Sweep, false_positives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`curves.recall_at` for a sweep of shape (resamples, steps) and counts of shape (resamples, places)."""
    whole = _search_rows(s.reached, false_positives + NUDGE)
    found, above, reached = (_padded(values, whole, 0, 1) for values in (s.found, s.above, s.reached))
    across_tie = (false_positives - above).clip(0) / np.where(reached > above, reached - above, np.inf)
    true = _padded(s.found.cumsum(axis=1), whole, 1, 0) + found * across_tie
    return ratio(true, s.positives[:, None]), np.broadcast_to(s.positives[:, None], true.shape)


def roc_band(s: Sweep, fpr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sensitivity at each false-positive rate."""
    values, cases = recall_band(s, s.negatives[:, None] * fpr)
    return np.where(s.negatives[:, None] > 0, values, np.nan), cases


def precision_band(s: Sweep, recall: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The precision at the highest threshold that reaches each recall."""
    true = s.found.cumsum(axis=1)
    step = _search_rows(true, (s.positives[:, None] * recall - NUDGE).clip(0))
    flagged = _padded(true + s.reached, step, 0, 1)
    return ratio(_padded(true, step, 0, 1), flagged), flagged


def calibration_band(c: Calibration, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of positives in each of these bins."""
    return ratio(c.observed, c.cases)[:, bins], c.cases[:, bins]
