"""Measures of probabilities as they are, with no threshold."""

from typing import NamedTuple

import numpy as np

from monai_mammo.stats.bootstrap import Part, Tally
from monai_mammo.stats.confusion import ratio

BINS = 10


class Calibration(NamedTuple):
    """Sums in ten bins of equal width, each with its lower edge; the last also holds 1."""

    cases: np.ndarray  # (..., bins)
    observed: np.ndarray  # (..., bins) positives
    expected: np.ndarray  # (..., bins) probabilities
    squared_error: np.ndarray  # (...)

    @property
    def total(self) -> np.ndarray:
        return self.cases.sum(axis=-1)


def calibration_tally(label: np.ndarray, probability: np.ndarray) -> Tally[Calibration]:
    bins = np.minimum((probability * BINS).astype(np.intp), BINS - 1)
    every = slice(None)
    parts: list[Part] = [(every, bins + BINS * label, 1), (every, 2 * BINS + bins, probability)]

    def read(totals: np.ndarray) -> Calibration:
        negatives, positives, expected = np.split(totals[..., :-1], 3, axis=-1)
        return Calibration(negatives + positives, positives, expected, totals[..., -1])

    return Tally(3 * BINS + 1, [*parts, (every, 3 * BINS, (probability - label) ** 2)], read)


def brier(c: Calibration) -> np.ndarray:
    return ratio(c.squared_error, c.total)


def ece(c: Calibration) -> np.ndarray:
    return ratio(np.abs(c.observed - c.expected).sum(axis=-1), c.total)
