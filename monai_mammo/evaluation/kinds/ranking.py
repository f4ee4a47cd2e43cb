"""Measures of how the scores rank the cases: the ROC and precision-recall curves."""

from collections.abc import Iterator
from functools import partial
from math import nan, sqrt
from typing import TYPE_CHECKING

import numpy as np

from monai_mammo.evaluation.kinds.base import BinaryKind, Family, Interval, Measure, Resamples, proportion_interval
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.scores import ENOUGH_CASES
from monai_mammo.stats import curves
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.curves import Sweep
from monai_mammo.stats.intervals import Z

if TYPE_CHECKING:
    from monai_mammo.evaluation.groups import Group

REVERSED = 0.3  # with enough cases, an AUC three standard errors below chance

_ranked = partial(Measure, base="positives", percent=True, if_undefined=nan)


def _recall(label: str, fpr: float, what: str) -> Measure:
    definition = f"{what} was interpolated linearly on the ROC curve."
    return _ranked(label, partial(curves.recall_at_fpr, fpr=fpr), definition=definition)


def _specificity_interval(
    sensitivity: float, m: Measure, value: float, resamples: Resamples, pooled: PooledCases
) -> Interval:
    """The threshold is a quantile of few cancers' scores, which resamples cannot move past the lowest one.

    So the interval also spans the specificities at the sensitivities that chance allows, as Woodruff's does.
    """
    sweep, cancers = RANKING.of(pooled), resamples.clusters
    margin = Z * sqrt(sensitivity * (1 - sensitivity) / cancers)
    upper = sensitivity + margin + 0.5 / cancers
    lowest = 0.0 if upper > 1 else float(curves.specificity_at_sensitivity(sweep, upper))
    highest = float(curves.specificity_at_sensitivity(sweep, max(sensitivity - margin, 0)))
    low, high = proportion_interval(m, value, resamples, pooled)
    return min(low, lowest), max(high, highest)


def _specificity(sensitivity: float) -> Measure:
    return _ranked(
        f"Specificity at sensitivity {sensitivity:g}",
        partial(curves.specificity_at_sensitivity, sensitivity=sensitivity),
        interval=partial(_specificity_interval, sensitivity),
        interval_note="the interval was widened to hold Woodruff's interval for the threshold",
        definition="Specificity at a fixed sensitivity was interpolated linearly on the ROC curve.",
    )


class Ranking(BinaryKind[Sweep]):
    name = "ranking"
    measures = {
        "auc": _ranked(
            "AUC",
            curves.auc,
            base="rarer_class",
            dispersion=0.375,
            definition="The AUC is the Mann-Whitney statistic, with ties counting half.",
        ),
        "average_precision": _ranked(
            "Average precision", curves.average_precision, definition="Average precision was not interpolated."
        ),
        "f1_best": _ranked(
            "Best F1",
            curves.f1_best,
            if_undefined=0.0,
            optimistic=True,
            note="tuned on this set",
            definition="Best F1 is the highest F1 over all thresholds on these same cases, so it is optimistic.",
        ),
    }
    families = {
        "recall_at_fpr": Family(
            1, lambda x: _recall(f"Recall at FPR {x:g}", x, "Recall at a fixed false-positive rate")
        ),
        "sensitivity_at_specificity": Family(
            1, lambda x: _recall(f"Sensitivity at specificity {x:g}", 1 - x, "Sensitivity at a fixed specificity")
        ),
        "specificity_at_sensitivity": Family(1, _specificity),
    }

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Sweep]:
        return curves.sweep_tally(pooled.scores.rank, pooled.label, slice(None), exact)

    def summarize(self, pooled: PooledCases) -> Sweep:
        return curves.sweep_of(pooled.scores.rank, pooled.label)

    def warnings(self, group: "Group") -> Iterator[str]:
        sweep, scores = self.of(group.pooled), group.pooled.scores
        if not (sweep.positives and sweep.negatives):
            only = "positive" if sweep.positives else "negative"
            yield f"there is only one class (all {only}), so the AUC is undefined."
        elif len(sweep.scores) <= 2 and scores.kind == "probability" and np.isin(scores.rank, (0, 1)).all():
            yield "the scores are hard 0/1 predictions, so the AUC equals the balanced accuracy. Give raw scores."
        elif "auc" in group.estimates and group["auc"] < REVERSED and sweep.rarer_class >= ENOUGH_CASES:
            yield "the AUC is far below 0.5. Check that the scores are larger for malignant, and that 1 is malignant."


RANKING = Ranking()
