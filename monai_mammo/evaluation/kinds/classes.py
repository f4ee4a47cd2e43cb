"""Measures of K classes, such as breast density or BI-RADS."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import isnan, nan
from typing import TYPE_CHECKING

import numpy as np

from monai_mammo.errors import listing, option
from monai_mammo.evaluation.kinds.base import Kind, Measure, Summary
from monai_mammo.evaluation.labels import Classes
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.wording import plain
from monai_mammo.stats import classes, confusion, curves
from monai_mammo.stats.bootstrap import Tally, joined
from monai_mammo.stats.classes import Matrix, Sweeps
from monai_mammo.tables.grid import Grid

if TYPE_CHECKING:
    from monai_mammo.evaluation.groups import Group

PER_CLASS = {
    "sensitivity": ("sensitivity", confusion.sensitivity),
    "specificity": ("specificity", confusion.specificity),
    "precision": ("precision", confusion.precision),
    "f1": ("F1", confusion.f1),
}

_agreement = partial(Measure, base="outside_commonest_class", dispersion=0.3, bounds=(-1.0, 1.0))


def _kappa(label: str, power: int) -> Measure:
    weighted = "Weighted kappa took the classes as ordered and equally spaced, including any class without a case."
    return _agreement(label, partial(classes.kappa, power=power), if_undefined=nan, definition=weighted * (power > 0))


def names_of(pooled: PooledCases) -> tuple[str, ...]:
    """The classes in order. Binary labels count as two classes."""
    if isinstance(pooled.labels, Classes):
        return pooled.labels.names
    named = len(pooled.settings.class_names) == 2 and not pooled.settings.positive_class
    return pooled.settings.class_names if named else ("negative", "positive")


class _ByClass(Kind[Summary]):
    def adapt(self, name: str, measure: Measure, pooled: PooledCases) -> Measure | None:
        """A mean over the classes rests on the rarest one, but varies less than that class's own value."""
        if measure.base != "in_rarest_class" or not pooled.settings.bootstrap or not len(pooled.label):
            return measure
        sizes = np.bincount(pooled.label)
        shares = sizes[sizes > 0].min() / sizes[sizes > 0]
        return replace(measure, dispersion=measure.dispersion * shares.sum() / len(shares) ** 2)


class ClassRanking(_ByClass[Sweeps]):
    name, needs = "class_ranking", "a label, and a score for each class"
    measures = {
        "auc_macro": Measure(
            "AUC, macro",
            classes.auc_macro,
            "in_rarest_class",
            dispersion=0.375,
            if_undefined=nan,
            percent=True,
            definition="The macro AUC is the mean AUC of each class against the rest, on the class probabilities.",
        )
    }

    def applies(self, pooled: PooledCases) -> bool:
        return pooled.given_scores is not None

    @staticmethod
    def _against_rest(pooled: PooledCases) -> tuple[list[tuple[np.ndarray, np.ndarray]], int]:
        rank, label = pooled.scores.rank, pooled.label
        columns = rank.T if rank.ndim > 1 else (-rank, rank)
        pairs = [(scores, label == index) for index, scores in enumerate(columns)]
        return pairs, classes.rarest_class(np.bincount(label, minlength=1))

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Sweeps]:
        pairs, rarest = self._against_rest(pooled)
        every = joined([curves.sweep_tally(scores, member, slice(None), exact) for scores, member in pairs])
        return Tally(every.size, every.parts, lambda totals: Sweeps(every.read(totals), rarest))

    def summarize(self, pooled: PooledCases) -> Sweeps:
        pairs, rarest = self._against_rest(pooled)
        return Sweeps([curves.sweep_of(*pair) for pair in pairs], rarest)


class ClassDecisions(_ByClass[Matrix]):
    name, needs, stepwise = "classes", "a label, and scores or a predicted class", True
    measures = {
        "accuracy": Measure("Accuracy", classes.accuracy, "total", percent=True),
        "balanced_accuracy": Measure(
            "Balanced accuracy",
            classes.balanced_accuracy,
            "in_rarest_class",
            percent=True,
            definition="Balanced accuracy is the mean sensitivity of the classes that occur.",
        ),
        "mcc": _agreement("MCC", classes.mcc, definition="MCC is Gorodkin's coefficient for several classes."),
        "f1_macro": Measure(
            "F1, macro",
            classes.f1_macro,
            "in_rarest_class",
            percent=True,
            definition="Macro F1 is the mean F1 of the classes that occur or are predicted.",
        ),
        "kappa": _kappa("Cohen's kappa", 0),
        "kappa_linear": _kappa("Kappa, linear weights", 1),
        "kappa_quadratic": _kappa("Kappa, quadratic weights", 2),
    }

    def applies(self, pooled: PooledCases) -> bool:
        return pooled.labels is not None

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Matrix]:
        decision = pooled.labels.decision if isinstance(pooled.labels, Classes) else pooled.decision
        return classes.matrix_tally(pooled.label.astype(np.intp, copy=False), decision, len(names_of(pooled)))

    def per_class(self, pooled: PooledCases) -> dict[str, dict[str, float]]:
        """Each class against the rest: its number of cases and its measures, with NaN where undefined."""
        matrix = self.of(pooled)
        columns = {"cases": matrix.true.astype(int)} | {
            key: each[1](matrix.per_class) for key, each in PER_CLASS.items()
        }
        if CLASS_RANKING.applies(pooled):
            columns["auc"] = CLASS_RANKING.of(pooled).auc
        rows = zip(*(values.tolist() for values in columns.values()))
        return {name: dict(zip(columns, row)) for name, row in zip(names_of(pooled), rows)}

    def details(self, pooled: PooledCases) -> dict[str, object]:
        return {
            "classes": list(names_of(pooled)),
            "confusion_matrix": self.of(pooled).cells.astype(int).tolist(),
            "per_class": {
                name: {key: value if key == "cases" else plain(value) for key, value in row.items()}
                for name, row in self.per_class(pooled).items()
            },
        }

    def grids(self, group: "Group") -> Iterator[Grid]:
        names, cells = names_of(group.pooled), self.of(group.pooled).cells
        rows = [[name, *(f"{count:,.0f}" for count in row)] for name, row in zip(names, cells)]
        yield Grid("Confusion matrix (columns: predicted class)", ["true class", *names], rows)
        rows = [
            [name, f"{row.pop('cases'):,}", *("-" if isnan(value) else f"{value:.4f}" for value in row.values())]
            for name, row in self.per_class(group.pooled).items()
        ]
        header = ["class", "cases", *(label for label, _ in PER_CLASS.values()), "AUC"]
        yield Grid("Each class against the rest", header[: len(rows[0])], rows)

    def facts(self, group: "Group") -> Iterator[str]:
        if group.pooled.is_binary:
            return
        names, usual = names_of(group.pooled), group.settings.usual_class_names
        numbered = usual and names != usual and names[0] == "0" and not group.settings.class_names
        advice = f" These are their indices; name them with {option('class_names')}." if numbered else ""
        yield f"Classes, in order: {listing(names, 12)}.{advice}"
        if absent := [name for name, size in zip(names, self.of(group.pooled).true) if not size]:
            yield f"No case has class {listing(absent)}. The other classes keep their places."

    def warnings(self, group: "Group") -> Iterator[str]:
        if group.settings.threshold is not None and not group.pooled.is_binary:
            yield "the threshold is not used, since the class with the highest score is the predicted one."

    def methods(self, group: "Group") -> Iterator[str]:
        labels = group.pooled.labels
        if isinstance(labels, Classes) and labels.prediction is None:
            yield "The predicted class was the one with the highest probability."


CLASS_DECISIONS, CLASS_RANKING = ClassDecisions(), ClassRanking()
