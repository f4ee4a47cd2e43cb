"""Measures of a K x K confusion matrix, and the AUC of each class against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from monai_mammo.stats import confusion, curves
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.confusion import Counts, ratio
from monai_mammo.stats.curves import Sweep


@dataclass(frozen=True)
class Matrix:
    """Counts of cases, with a row for each true class and a column for each predicted class."""

    cells: np.ndarray  # (..., K, K)
    rarest: int  # of the classes that occur in the sample itself, and not in a resample
    commonest: int

    @cached_property
    def true(self) -> np.ndarray:
        return self.cells.sum(axis=-1)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.cells.sum(axis=-2)

    @cached_property
    def correct(self) -> np.ndarray:
        return np.einsum("...ii->...i", self.cells)

    @cached_property
    def total(self) -> np.ndarray:
        return self.true.sum(axis=-1)

    @property
    def in_rarest_class(self) -> np.ndarray:
        return self.true[..., self.rarest]

    @property
    def outside_commonest_class(self) -> np.ndarray:
        return self.total - self.true[..., self.commonest]

    @property
    def per_class(self) -> Counts:
        """Each class against the rest, on the last axis."""
        tp, true, predicted = self.correct, self.true, self.predicted
        return Counts(tp, predicted - tp, true - tp, self.total[..., None] - true - predicted + tp)


class Sweeps(NamedTuple):
    """For each class, the ranking by its probability."""

    classes: Sequence[Sweep]
    rarest: int

    @property
    def in_rarest_class(self) -> np.ndarray:
        return self.classes[self.rarest].positives

    @property
    def auc(self) -> np.ndarray:
        return np.stack([curves.auc(each) for each in self.classes], axis=-1)


def rarest_class(sizes: np.ndarray) -> int:
    """The smallest class that has a case."""
    return int(np.where(sizes > 0, sizes, np.inf).argmin())


def matrix_tally(label: np.ndarray, prediction: np.ndarray, n_classes: int) -> Tally[Matrix]:
    sizes = np.bincount(label, minlength=n_classes)

    def read(totals: np.ndarray) -> Matrix:
        cells = totals.reshape(*totals.shape[:-1], n_classes, n_classes)
        return Matrix(cells, rarest_class(sizes), int(sizes.argmax()))

    return Tally(n_classes**2, [(slice(None), label * n_classes + prediction, 1.0)], read)


def macro(values: np.ndarray) -> np.ndarray:
    """The mean over the classes, on the last axis, for which the value is defined."""
    defined = ~np.isnan(values)
    return ratio(np.where(defined, values, 0).sum(axis=-1), defined.sum(axis=-1))


def accuracy(m: Matrix) -> np.ndarray:
    return ratio(m.correct.sum(axis=-1), m.total)


def balanced_accuracy(m: Matrix) -> np.ndarray:
    return macro(ratio(m.correct, m.true))


def f1_macro(m: Matrix) -> np.ndarray:
    return macro(confusion.f1(m.per_class))


def auc_macro(s: Sweeps) -> np.ndarray:
    return macro(s.auc)


def mcc(m: Matrix) -> np.ndarray:
    """Gorodkin's correlation coefficient for K classes."""
    true, predicted, total = m.true, m.predicted, m.total
    covariance = m.correct.sum(axis=-1) * total - (true * predicted).sum(axis=-1)
    return ratio(covariance, np.sqrt((total**2 - (true**2).sum(axis=-1)) * (total**2 - (predicted**2).sum(axis=-1))))


@cache
def _costs(n_classes: int, power: int) -> np.ndarray:
    distance = np.abs(np.arange(n_classes)[:, None] - np.arange(n_classes))
    return (distance > 0) * distance.astype(float) ** power


def kappa(m: Matrix, power: int) -> np.ndarray:
    """Cohen's kappa, in which an error costs the distance between its classes to this power."""
    cost = _costs(m.cells.shape[-1], power)
    by_chance = ((m.true @ cost) * m.predicted).sum(axis=-1)
    return 1 - ratio((m.cells * cost).sum(axis=(-2, -1)) * m.total, by_chance)
