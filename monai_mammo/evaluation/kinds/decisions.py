"""Measures of positive and negative calls: the 2x2 table."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from monai_mammo.errors import option
from monai_mammo.evaluation.kinds.base import BinaryKind, Measure
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.stats import confusion
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.confusion import Counts

if TYPE_CHECKING:
    from monai_mammo.evaluation.groups import Group

_share = partial(Measure, percent=True)


def threshold_source(pooled: PooledCases) -> str:
    if pooled.threshold is None:
        return "the decisions came with the predictions"
    usual = "the default" if pooled.settings.threshold is None else "set by the user"
    return getattr(pooled.threshold, "source", usual)


def threshold_method(pooled: PooledCases) -> str:
    """The source for a paper, which names no file."""
    return getattr(pooled.threshold, "method", threshold_source(pooled))


class Decisions(BinaryKind[Counts]):
    name, stepwise = "counts", True
    measures = {
        "accuracy": _share("Accuracy", confusion.accuracy, "total"),
        "precision": _share("Precision", confusion.precision, "flagged"),
        "sensitivity": _share("Sensitivity", confusion.sensitivity, "positives"),
        "specificity": _share("Specificity", confusion.specificity, "negatives"),
        "npv": _share("NPV", confusion.npv, "cleared"),
        "fdr": _share("FDR", confusion.fdr, "flagged", smaller_is_better=True),
        "fnr": _share("FNR", confusion.fnr, "positives", smaller_is_better=True),
        "fpr": _share("FPR", confusion.fpr, "negatives", smaller_is_better=True),
        "f1": _share("F1", confusion.f1, "union"),
        "mcc": Measure("MCC", confusion.mcc, "rarer_class", dispersion=0.2, bounds=(-1.0, 1.0)),
        "balanced_accuracy": _share("Balanced accuracy", confusion.balanced_accuracy, "rarer_class", dispersion=0.5),
        "recall_rate": _share("Recall rate", confusion.recall_rate, "total"),
        "cancers_per_1000": Measure(
            "Cancers detected per 1,000", confusion.cancers_per_1000, "total", bounds=(0.0, 1000.0), digits=2
        ),
    }

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Counts]:
        return confusion.counts_tally(pooled.label, pooled.decision)

    def counts(self, pooled: PooledCases) -> dict[str, np.ndarray]:
        return self.of(pooled)._asdict()

    def facts(self, group: "Group") -> Iterator[str]:
        pooled = group.pooled
        yield f"Counts: {', '.join(f'{cell.upper()} {count:,.0f}' for cell, count in self.counts(pooled).items())}."
        cut = "none" if pooled.threshold is None else f"{pooled.threshold:.6g}"
        yield f"Threshold: {cut} ({threshold_source(pooled)})."

    def warnings(self, group: "Group") -> Iterator[str]:
        pooled = group.pooled
        given, used, scores = pooled.settings.threshold, pooled.threshold, pooled.given_scores
        if scores is None or used is None:
            if given is not None and used is None:
                yield "the threshold is not used, since the cases have predictions but no scores."
            return
        assert pooled.cases.labels is not None
        own = pooled.cases.labels.prediction
        if hasattr(used, "warnings"):  # from choose_threshold
            yield from used.warnings(pooled)
        elif given is None and not scores.probable:
            yield f"the scores are not probabilities, but are cut at {used}. Set {option('threshold')}."
        elif given is None and own is not None and (own != (scores.value >= used)).any():
            yield (
                f"the images' own decisions cannot be averaged, so each {pooled.settings.level}'s mean score is cut at "
                f"{used}. Give the {option('threshold')} that made them, or set {option('pooling', 'max')}."
            )
        elif not scores.probable and not scores.rank.min() <= used <= scores.rank.max():
            yield (
                f"the threshold is {used:g}, but the scores run from {scores.rank.min():g} to {scores.rank.max():g}, "
                "so every case gets the same call. Check that it is on their scale."
            )

    def methods(self, group: "Group") -> Iterator[str]:
        pooled, level = group.pooled, group.settings.level
        if pooled.threshold is not None:
            value = "probability" if pooled.scores.probable else "score"
            yield (
                f"A {value if pooled.given_scores else 'mean decision'} of {pooled.threshold:.6g} or more was a "
                f"positive call; this threshold was {threshold_method(pooled)}."
            )
        elif level != "image":
            yield f"Each {level} was called positive if the decision that came with any of its images was positive."
        elif pooled.given_scores:
            yield "Positive calls were the decisions that came with the scores; no further threshold was applied."
        if group.estimates.keys() & {"f1", "precision"}:
            yield "Precision and F1 were computed for the positive class only, not as a mean over both classes."


DECISIONS = Decisions()
