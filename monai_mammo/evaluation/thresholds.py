"""Choosing a threshold on validation cases, to apply unchanged to test cases."""

from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Literal

import numpy as np
from typing_extensions import Unpack

from monai_mammo.errors import InputError, counted, option, unknown
from monai_mammo.evaluation.from_table.api import EvaluateOptions
from monai_mammo.evaluation.from_table.model import read_model, split_options
from monai_mammo.evaluation.from_table.roles import Columns
from monai_mammo.evaluation.layout import case_noun
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.protocols import Protocols, make_plan
from monai_mammo.evaluation.selection import pool
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.stats import confusion, curves
from monai_mammo.stats.confusion import Counts
from monai_mammo.tables import TableSource

Rule = Literal["f1", "youden", "sensitivity", "specificity"]
RULES = {
    "f1": "the best F1",
    "youden": "the best Youden index",
    "sensitivity": "a sensitivity of at least {:g}",
    "specificity": "a specificity of at least {:g}",
}


class Threshold(float):
    """A threshold that remembers how it was chosen, so that a result can say so."""

    method: str  # how it was chosen
    source: str  # the same, with the name of the file
    level: str
    on_own_scale: bool  # and not a probability
    seen: tuple[str, frozenset[str]]  # the widest id column of the validation cases, and its values

    def warnings(self, pooled: PooledCases) -> Iterator[str]:
        """Why it may not suit these cases."""
        if self.level != pooled.settings.level:
            yield f"the threshold was chosen at the {self.level} level, not the {pooled.settings.level} level."
        column, ids = self.seen
        if column in pooled.ids and (shared := len(ids.intersection(pooled.ids.groups(column)[1]))):
            yield f"{shared:,} {column} values also served to choose the threshold, so the result is too optimistic."


def _merit(counts: Counts, rule: str, target: float | None) -> np.ndarray:
    """How well each threshold meets the rule; -inf where it misses the target."""
    if rule == "f1":
        return confusion.f1(counts)
    if target is None:
        return confusion.balanced_accuracy(counts)  # Youden's index is twice this, less 1
    both = confusion.sensitivity(counts), confusion.specificity(counts)
    fixed, free = both if rule == "sensitivity" else both[::-1]
    return np.where(fixed >= target, free, -np.inf)


@expand_options()
def choose_threshold(
    cases: TableSource,
    rule: Rule = "f1",
    target: float | None = None,
    *,
    protocol: Protocols = None,
    columns: Columns | None = None,
    **options: Unpack[EvaluateOptions],
) -> Threshold:
    """The threshold that meets a rule on validation cases. Of equally good ones, the highest.

    Args:
        cases: the validation predictions, as for `evaluate`.
        rule: `"f1"`, `"youden"`, `"sensitivity"` or `"specificity"`.
        target: the least sensitivity or specificity, as a fraction.
        protocol: the protocol whose level and pooling to use.
        columns: as for `evaluate`.

    Returns:
        A float to pass as `threshold`. The result then says where it came from.

    Examples:
        >>> import monai_mammo as mm
        >>> validation = {"label": [0, 0, 1, 0, 1], "score": [0.1, 0.2, 0.3, 0.4, 0.8]}
        >>> mm.choose_threshold(validation, "sensitivity", 1.0)
        0.3
    """
    layout, scoring = split_options(options)
    plan = make_plan(protocol, **scoring)
    model = read_model(cases, plan, columns, layout)
    return threshold_of(pool(model.cases(plan.settings), plan.settings), rule, target)


def threshold_of(pooled: PooledCases, rule: str, target: float | None) -> Threshold:
    """`choose_threshold` for cases that have been read."""
    if (rule := str(rule).lower()) not in RULES:
        raise unknown("threshold rule", rule, RULES)
    if rule in ("f1", "youden") and target is not None:
        raise InputError(f"the rule {rule!r} takes no target. Leave it out, or use 'sensitivity' or 'specificity'.")
    if rule in ("sensitivity", "specificity") and not (isinstance(target, Real) and 0 <= target <= 1):
        raise InputError(f"the target {rule} is {target!r}. Give a fraction from 0 to 1, such as 0.9.")
    settings, table = pooled.settings, pooled.ids
    if pooled.given_scores is None:
        raise InputError(f"{table.source}: choosing a threshold needs scores. Add a score column.")
    if not pooled.is_binary:
        raise InputError(f"{table.source}: a threshold separates two classes. Set {option('positive_class')}.")
    sweep = curves.sweep_of(pooled.scores.value, pooled.label)
    if not sweep.rarer_class:
        raise InputError(f"{table.source}: choosing a threshold needs both classes. Give more validation cases.")
    merit = _merit(sweep.counts, rule, target)
    if merit.max() == -np.inf:
        raise InputError(f"{table.source}: no threshold finds a cancer at a specificity of {target}. Lower the target.")
    threshold = Threshold(sweep.scores[np.argmax(merit >= merit.max() - 1e-14)])
    where = "" if table.source == "cases" else f" in {Path(table.source).name}"
    cases = counted(len(pooled.label), f"validation {case_noun(pooled)}")
    threshold.method = f"chosen for {RULES[rule].format(target)} on {cases}"
    threshold.source = threshold.method + where
    threshold.level, threshold.on_own_scale = settings.level, not pooled.scores.probable
    column = pooled.cluster_id or "image_id"
    threshold.seen = column, frozenset(table.groups(column)[1] if column in table else ()) - {""}
    return threshold
