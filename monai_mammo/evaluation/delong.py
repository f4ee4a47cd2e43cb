"""DeLong's test on plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from monai_mammo.errors import InputError
from monai_mammo.evaluation import levels
from monai_mammo.evaluation.settings import Label
from monai_mammo.stats import delong as stats
from monai_mammo.stats.intervals import wald_test
from monai_mammo.tables import read_table


class DeLong(NamedTuple):
    """An AUC tested against 0.5, or a difference of two tested against 0, with its 95% interval."""

    estimate: float
    variance: float
    interval: tuple[float, float]
    p_value: float


def delong(
    label: ArrayLike,
    score_a: ArrayLike,
    score_b: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    *,
    positive_class: Label | Sequence[Label] | None = None,
) -> DeLong:
    """DeLong's variance of the AUC, or of the paired difference a - b, as pROC gives it.

    A larger score always means the positive class. With few cancers and an AUC near 1, the interval from
    `evaluate` holds its level better than this one.

    Args:
        label: each case's label.
        score_a: each case's score.
        score_b: a second model's scores for the same cases, in the same order.
        clusters: each case's patient, for Obuchowski's (1997) variance.
        positive_class: the positive label, or several, where the labels are not binary.

    Examples:
        >>> import monai_mammo as mm
        >>> mm.delong([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).estimate
        0.75
    """
    given = {"label": label, "score_a": score_a, "score_b": score_b, "clusters": clusters}
    table = read_table({name: values for name, values in given.items() if values is not None}, name="delong")
    truth = table.labels("label", None if positive_class is None else np.atleast_1d(positive_class).tolist())
    codes = None if clusters is None else levels.group_codes(table, ["clusters"])
    for members in truth, ~truth:
        if (np.count_nonzero(members) if codes is None else np.count_nonzero(np.bincount(codes[members]))) < 2:
            unit = "cases" if codes is None else "clusters"
            raise InputError(f"delong: each class needs at least two {unit} to have a variance. Give more cases.")

    def components(name: str) -> tuple[np.ndarray, np.ndarray]:
        return stats.components(truth, table.numbers(name))

    positive, negative = components("score_a")
    if score_b is not None:
        positive, negative = (a - b for a, b in zip((positive, negative), components("score_b")))
    estimate, variance = float(positive.mean()), stats.variance(truth, positive, negative, codes)
    floor, null = (0.0, 0.5) if score_b is None else (-1.0, 0.0)
    (low, high), p_value = wald_test(estimate, variance, null=null)
    return DeLong(estimate, variance, (max(low, floor), min(high, 1.0)), p_value)
