"""Which columns hold the labels and the model's outputs."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from monai_mammo.errors import InputError, listing
from monai_mammo.evaluation.from_table.roles import OUTPUTS
from monai_mammo.tables import Table
from monai_mammo.tables.cells import LABELS, class_name, is_class
from monai_mammo.tables.columns import Roles, renamed
from monai_mammo.tables.table import column_key

# Some code saves the truth under these names, and other code the score. They take whichever role is still free.
FINDINGS = ("cancer", "malignant")
# A stem and a class. After "p", "pred" and "class", which start many other names, only a few classes are taken.
CLASS_COLUMN = re.compile(
    r"\.?(score|logit|prob|proba|probability|y_prob|y_score|(?:p|pred|class)(?=_?(?:\d+|[a-e]|benign|malignant|normal)$))"
    r"(?:[-_ .]|(?=\d))(.+)",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def is_output(name: str, roles: Roles) -> bool:
    """Whether a column of this name could hold a model's output."""
    if named := [roles.named[role] for role in OUTPUTS if roles.named.get(role)]:
        return column_key(name) in (column_key(part) for each in named for part in (each, *each.split(",")))
    return roles.fits(name, *OUTPUTS) or column_key(name) in FINDINGS or bool(CLASS_COLUMN.fullmatch(name))


def is_label(name: str, roles: Roles) -> bool:
    return roles.fits(name, "label") or ("label" not in roles.named and column_key(name) in FINDINGS)


def assign_outputs(table: Table, roles: Roles, labelled_elsewhere: bool) -> Table:
    """The table with `label`, `score`, `logit` and `prediction`, as far as it has them."""
    table = _named_outputs(table, roles) if _names_outputs(roles) else _usual_outputs(table, roles)
    free = [name for name in FINDINGS if name in table and name not in map(column_key, roles.named.values())]
    labels = [] if labelled_elsewhere else roles.candidates(table, "label")
    if not table.has_any(OUTPUTS) and (labels or labelled_elsewhere):
        if labelled_elsewhere:  # a submission names its scores as the labels are named
            free += [name for name in roles.candidates(table, "label") if not _holds_classes(table, name)]
        table = renamed(table, {"score": roles.choose(table, "score", free)})
    elif not labelled_elsewhere and "label" not in table and "label" not in roles.named:
        labels += free
    return renamed(table, {"label": roles.choose(table, "label", labels)})


def _names_outputs(roles: Roles) -> bool:
    named = roles.named.items()
    return any(role in OUTPUTS and name and column_key(name) != role for role, name in named)


def _named_outputs(table: Table, roles: Roles) -> Table:
    """The table's other outputs belong to another model than the one that was asked for."""
    chosen: dict[str, str | None] = dict.fromkeys(OUTPUTS)
    for role in OUTPUTS:
        name = roles.named.get(role, "")
        if "," in name and name not in table:
            table, chosen[role] = _with_class_columns(table, role, [part.strip() for part in name.split(",")]), role
        elif name:
            chosen[role] = roles.choose(table, role, [name])
    return renamed(table, chosen)


def _usual_outputs(table: Table, roles: Roles) -> Table:
    found = {role: roles.candidates(table, role) for role in OUTPUTS}
    if found["score"] not in (["score"], [roles.preferred.get("score")]):
        # y_pred holds classes in some code, and probabilities in other code.
        scores = [name for name in found["prediction"] if not _holds_classes(table, name)]
        found["score"] += scores
        found["prediction"] = [name for name in found["prediction"] if name not in scores]
    elif found["prediction"] != ["prediction"] and "prediction" not in roles.named:
        found["prediction"] = [name for name in found["prediction"] if _holds_classes(table, name)]
    table = renamed(table, {role: roles.choose(table, role, found[role]) for role in OUTPUTS})
    return table if "score" in table or "score" in roles.named else _usual_class_columns(table, roles)


def _holds_classes(table: Table, name: str) -> bool:
    if table.is_numeric(name):
        return not (table.raw(name) % 1 > 0).any()
    return all(is_class(class_name(cell)) for cell in set(map(str, table.raw(name).flat)))


def _usual_class_columns(table: Table, roles: Roles) -> Table:
    """Columns such as `prob_0` and `prob_1`, as one score per class."""
    families: dict[str, list[str]] = {}
    for key, header in table.headers.items():
        if key == column_key(header) and (match := CLASS_COLUMN.fullmatch(header)):
            families.setdefault(match[1].casefold(), []).append(header)
    found = {"logit": [families.pop("logit", [])], "score": list(families.values())}
    for role, choices in found.items():
        several = [names for names in choices if len(names) > 1]
        if len(several) > 1:
            raise InputError(
                f"{table.source}: the columns {' and '.join(map(listing, several))} could each be the scores of the "
                f"classes. Say which, as in {roles.option('score', ','.join(several[0]))}."
            )
        if several and role not in table:
            table = _with_class_columns(table, role, several[0])
        elif role not in table:
            lone = [name for names in choices for name in names if _is_of_positive_class(name)]
            table = renamed(table, {role: roles.choose(table, role, lone)})
    return table


def _is_of_positive_class(name: str) -> bool:
    match = CLASS_COLUMN.fullmatch(name)
    return bool(match and LABELS.get(class_name(match[2])))


def _with_class_columns(table: Table, role: str, names: list[str]) -> Table:
    """Where the headers end in the classes' names, those are kept. Otherwise the columns are in the classes' order."""
    scores = np.column_stack([table.numbers(name) for name in names])
    matches = [CLASS_COLUMN.fullmatch(table.header(name)) for name in names]
    classes = tuple(match[2] for match in matches if match) if all(matches) else ()
    header = ", ".join(map(table.header, names))
    return replace(table.with_columns({role: (header, scores)}), classes=classes)
