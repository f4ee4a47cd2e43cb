"""Measures of a 2x2 table. Each gives NaN where its denominator is zero."""

from typing import NamedTuple

import numpy as np

from monai_mammo.stats.bootstrap import Part, Tally


class Counts(NamedTuple):
    """Counts for the positive class, as floats so that products cannot overflow. They may be soft, or pixels."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray

    @property
    def positives(self) -> np.ndarray:
        return self.tp + self.fn

    @property
    def negatives(self) -> np.ndarray:
        return self.fp + self.tn

    @property
    def flagged(self) -> np.ndarray:
        return self.tp + self.fp

    @property
    def cleared(self) -> np.ndarray:
        return self.fn + self.tn

    @property
    def union(self) -> np.ndarray:
        return self.tp + self.fp + self.fn

    @property
    def total(self) -> np.ndarray:
        return self.positives + self.negatives

    @property
    def rarer_class(self) -> np.ndarray:
        return np.minimum(self.positives, self.negatives)


def counts_tally(label: np.ndarray, flagged: np.ndarray) -> Tally[Counts]:
    """The 2x2 table of decisions, or the soft one of probabilities."""
    every, column = slice(None), (~label).view(np.uint8)
    if flagged.dtype == bool:
        parts: list[Part] = [(every, column + 2 * (~flagged).view(np.uint8), 1.0)]
    else:
        parts = [(every, column, flagged), (every, column + 2, 1 - flagged)]
    return Tally(4, parts, lambda totals: Counts(*(totals[..., i] for i in range(4))))


@np.errstate(invalid="ignore", divide="ignore")
def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole)


def accuracy(c: Counts) -> np.ndarray:
    return ratio(c.tp + c.tn, c.total)


def precision(c: Counts) -> np.ndarray:
    return ratio(c.tp, c.flagged)


def sensitivity(c: Counts) -> np.ndarray:
    return ratio(c.tp, c.positives)


def specificity(c: Counts) -> np.ndarray:
    return ratio(c.tn, c.negatives)


def npv(c: Counts) -> np.ndarray:
    return ratio(c.tn, c.cleared)


def fdr(c: Counts) -> np.ndarray:
    return ratio(c.fp, c.flagged)


def fnr(c: Counts) -> np.ndarray:
    return ratio(c.fn, c.positives)


def fpr(c: Counts) -> np.ndarray:
    return ratio(c.fp, c.negatives)


def balanced_accuracy(c: Counts) -> np.ndarray:
    return (sensitivity(c) + specificity(c)) / 2


def f1(c: Counts) -> np.ndarray:
    """F1. On soft counts it is pF1, and on pixel counts it is Dice."""
    return ratio(2 * c.tp, c.tp + c.union)


def jaccard(c: Counts) -> np.ndarray:
    return ratio(c.tp, c.union)


def mcc(c: Counts) -> np.ndarray:
    return ratio(c.tp * c.tn - c.fp * c.fn, np.sqrt(c.flagged * c.cleared * c.positives * c.negatives))


def recall_rate(c: Counts) -> np.ndarray:
    return ratio(c.flagged, c.total)


def cancers_per_1000(c: Counts) -> np.ndarray:
    return 1000 * ratio(c.tp, c.total)
