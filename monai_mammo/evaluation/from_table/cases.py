"""One row per image: reading and checking the columns that scoring needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from monai_mammo.errors import InputError, listing, option, unknown
from monai_mammo.evaluation.cases import IDS, IGNORED, Cases
from monai_mammo.evaluation.from_table.classes import read_classes
from monai_mammo.evaluation.from_table.score_checks import check_scores
from monai_mammo.evaluation.labels import CLASS_LABEL, Binary, Classes
from monai_mammo.evaluation.measures import PARTS
from monai_mammo.evaluation.outputs import binary_scores, is_ignored
from monai_mammo.evaluation.scores import Scores, logit_scores, one_channel
from monai_mammo.evaluation.settings import Settings
from monai_mammo.tables import Table, TableSource, read_table
from monai_mammo.tables.cells import class_name
from monai_mammo.tables.table import column_key

ROLES = ("label", "score", "prediction", *IDS)
TRUTHS = ("label", *(part.marker for part in PARTS))
OUTPUTS = ("score", "prediction", "logit", *(part.marker for part in PARTS))


def with_roles(source: TableSource, columns: Mapping[str, str] | None = None, needs: Sequence[str] = ()) -> Table:
    """The table with its columns under our names. `columns` maps a role to the name that the user's table has."""
    given = {role: name for role, name in (columns or {}).items() if name is not None}
    for role in given:
        if role not in ROLES:
            raise unknown("column role", role, ROLES)
    usual = [names for names in (TRUTHS, OUTPUTS) if given.keys().isdisjoint(names)]
    table = read_table(source, [*given.values(), *(needs or usual)]).with_aliases()
    if not given:
        return table
    values, headers = dict(table.values), dict(table.headers)
    if any(column_key(given.get(role, role)) != role for role in ("score", "prediction")):
        # The table's own outputs belong to another model than the one that was asked for.
        for role in ("score", "prediction", "logit"):
            values.pop(role, None)
    for role, name in given.items():
        values[column_key(role)], headers[column_key(role)] = table.raw(name), table.headers[column_key(name)]
    return replace(table, values=values, headers=headers)


def _read_prediction(table: Table, positive: tuple[Any, ...] | None) -> np.ndarray:
    try:
        return table.labels("prediction", None if table.raw("prediction").dtype == bool else positive)
    except InputError as error:
        raise InputError(f"{error} If that column holds probabilities or logits, it is the score column.") from error


def _read_label(table: Table, positive: tuple[Any, ...] | None) -> np.ndarray:
    if not positive:
        return table.labels("label")
    label = table.labels(CLASS_LABEL if CLASS_LABEL in table else "label", positive)
    if CLASS_LABEL in table:
        problem = (
            f"but the file was scored for other classes than {listing(positive)}. Leave {option('positive_class')} out."
        )
        table.check(label != table.labels("label"), CLASS_LABEL, problem)
    # A network's channels say which classes exist. In a table, a class that never occurs is more likely a mistake.
    elif not label.any() and list(map(class_name, positive)) != ["1"] and table.values.get("score", label).ndim == 1:
        found = listing(table.groups("label")[1])
        raise InputError(f"{table.source}: no label is {listing(positive)}. Choose positive_class from: {found}.")
    else:
        _check_spelling(table, label, positive)
    return label


def _check_spelling(table: Table, label: np.ndarray, positive: tuple[Any, ...]) -> None:
    """A class may well be absent, but not beside a negative one of nearly the same letters."""
    words = {name for name in map(class_name, positive) if not name.isdigit()}
    if words:
        negative, found = (set(map(class_name, names)) for names in _sides(table, label))
        for word in sorted(words - found):
            if any(sorted(word) == sorted(name) for name in negative) or get_close_matches(word, negative, cutoff=0.75):
                raise unknown("positive_class", word, sorted(negative | found), table.source)


def _sides(table: Table, label: np.ndarray) -> tuple[list[str], list[str]]:
    """The labels, as written, that count as negative, and those that count as positive."""
    codes, names = table.groups(CLASS_LABEL if CLASS_LABEL in table else "label")
    positive = np.bincount(codes, label) > 0
    return names[~positive].tolist(), names[positive].tolist()


def _read_scores(table: Table, settings: Settings) -> Scores | None:
    """The scores in `score`: one column, or a network's output of shape (cases, channels)."""
    if "logit" in table and settings.activation == "auto":
        # predictions.csv keeps logits beside probabilities, which saturate. They count only while the two agree.
        logits = logit_scores(table.numbers("logit"))
        if "score" not in table or np.allclose(logits.value, table.numbers("score"), rtol=0, atol=1e-9):
            return logits
    if "score" not in table and "logit" not in table:
        return None
    output = table.numbers("score" if "score" in table else "logit", flat=False)
    if output.ndim == 1:
        return one_channel(output, settings.activation, table.source, rated=True)
    if output.ndim > 2:
        raise InputError(f"{table.source}: score has shape {output.shape}. Give (cases,) or (cases, channels).")
    scores = binary_scores(output, settings, settings.activation, table.source)
    for column in ("label", "prediction") if settings.positive_class and output.shape[1] > 1 else ():
        if column in table and table.raw(column).dtype != bool:
            problem = f"but the scores have classes 0 to {output.shape[1] - 1}. Give each case its class index."
            table.check(~table.labels(column, range(output.shape[1])), column, problem)
    return scores


def _read_labels(table: Table, settings: Settings) -> Binary | Classes:
    if classes := read_classes(table, settings):
        return classes
    label = _read_label(table, settings.positive_class)
    scores = _read_scores(table, settings)
    positive = None if CLASS_LABEL in table else settings.positive_class
    prediction = _read_prediction(table, positive) if "prediction" in table else None
    if scores and settings.activation == "auto":
        check_scores(table, scores, prediction)
    if not settings.positive_class:
        return Binary(label, scores, prediction)
    codes, names = table.groups(CLASS_LABEL if CLASS_LABEL in table else "label")
    return Binary(label, scores, prediction, names[codes])


def _labelled(table: Table, settings: Settings) -> np.ndarray | None:
    """False where the label is to be ignored, or was ignored in the result that wrote this table."""
    stored = any(part.marker in table for part in PARTS)
    if not (settings.ignore_label or stored):
        return None
    ignored = is_ignored(table.text("label"), replace(settings, ignore_label=(*settings.ignore_label, IGNORED)))
    return ~ignored if ignored.any() else None


def read_cases(table: Table, settings: Settings) -> Cases:
    """Check every column that scoring reads."""
    if not len(table):
        raise InputError(f"{table.source}: there are no cases. Give at least one row.")
    if "image_id" in table:
        table.check_unique("image_id")
    labels = labelled = None
    if "label" in table and any(name in table for name in ("score", "logit", "prediction")):
        labelled = _labelled(table, settings)
        known = table if labelled is None else table.take(np.flatnonzero(labelled))
        labels = _read_labels(known, settings) if len(known) else None
    return Cases(
        table, labels, [part.from_columns(table) for part in PARTS if part.marker in table], labelled, table.notes
    )
