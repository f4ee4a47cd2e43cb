"""Labels from a second table, joined to the predictions by their ids."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from monai_mammo.errors import InputError, column_option, counted, listing, option
from monai_mammo.evaluation import levels
from monai_mammo.evaluation.cases import IDS
from monai_mammo.evaluation.from_table import published
from monai_mammo.evaluation.from_table.exam_rows import (
    EXAM_ROW,
    assign_ids,
    on_any_side,
    scores_breasts,
    split_exam_rows,
)
from monai_mammo.evaluation.from_table.output_columns import FINDINGS, is_label
from monai_mammo.evaluation.from_table.published import Published
from monai_mammo.evaluation.from_table.roles import TABLE_ROLES, Naming
from monai_mammo.evaluation.protocols import ScoringPlan
from monai_mammo.evaluation.result_warnings import MOST_IMAGES_PER_PATIENT
from monai_mammo.evaluation.settings import Settings
from monai_mammo.tables import Table, TableSource, read_table
from monai_mammo.tables.cells import LABELS, class_name
from monai_mammo.tables.columns import Roles, renamed, side_options, with_column_note
from monai_mammo.tables.ids import combined_codes, factorize, matching_codes
from monai_mammo.tables.reading import pool
from monai_mammo.tables.table import column_key


def join_labels(table: Table, labels: Table, naming: Naming, plan: ScoringPlan, subset: bool) -> Table:
    """The predictions with the label of each row, and with the other columns of `labels` that they lack."""
    labels, layout = _with_roles(labels, naming.roles("labels"), plan)
    table = layout.with_patients(table) if layout else table
    keys = _shared_ids(table, labels, plan)
    mine, theirs = _key_codes(table, labels, keys, layout)
    if keys != ["image_id"]:
        _check_not_repeated(table, "")
    if layout is None and (keys != ["image_id"] or np.bincount(theirs).max() > 1):
        _check_not_repeated(labels, "labels_")
    labels, theirs = _predicted_rows(table, labels, keys, mine, theirs, subset or layout is not None)
    row_of_key = np.zeros(theirs.max() + 1, np.intp)
    row_of_key[theirs] = np.arange(len(theirs))
    shared = (np.bincount(mine) > 1) & (keys != ["image_id"])  # the keys that several cases have
    ids = IDS[1:] if shared.any() else IDS
    others = [role for role in TABLE_ROLES["cases"] if role not in ids]
    found = labels.without([*table.values, *others])
    if np.bincount(theirs).max() > 1:
        labels = _choose_among_rows(labels, theirs, row_of_key, shared, plan.settings)
        found = found.without([key for key in found.values if _varies(found, key, row_of_key[theirs]).any()])
    found = found.with_columns({"label": (labels.header("label"), labels.raw("label"))}).take(row_of_key[mine])
    note = f"Labels: from {layout.title + ', ' if layout else ''}{labels.name}, joined by {' and '.join(keys)}."
    table = table.with_columns({key: (found.headers[key], column) for key, column in found.values.items()})
    return replace(table, joined=found, notes=(*table.notes, note, *labels.notes))


def _predicted_rows(
    table: Table, labels: Table, keys: list[str], mine: np.ndarray, theirs: np.ndarray, subset: bool
) -> tuple[Table, np.ndarray]:
    """The rows of the labels that have a prediction, and their codes. Every prediction must have a label."""
    if (lost := ~np.isin(mine, theirs)).any():
        raise InputError(
            f"{labels.source} has no label for {_rows(table, keys, lost)} of {table.source}. Its own ids look like "
            f"{_ids(labels, keys, 0)}. Add those labels, spell the ids alike, or remove those predictions."
        )
    if not (unused := ~np.isin(theirs, mine)).any():
        return labels, theirs
    if not subset:
        raise InputError(
            f"{table.source} has no prediction for {_rows(labels, keys, unused)} of {labels.source}. Add those "
            f"predictions or, to score only the cases that have one, set {option('subset', True)}."
        )
    note = f"Labels: {unused.sum():,} of {len(labels):,} rows have no prediction and are not scored."
    return labels.take(np.flatnonzero(~unused)).with_note(note), theirs[~unused]


def read_rows(source: TableSource, naming: Naming) -> Table:
    """The table of labels as it was written."""
    roles = naming.roles("labels")
    need = roles.need("label")
    in_some_form = on_any_side(lambda name: is_label(name, roles) or column_key(name) in published.LABEL_KEYS, roles)
    sources = source if isinstance(source, list | tuple) and source and not isinstance(source[0], dict) else [source]
    tables = [read_table(each, [need._replace(fits=in_some_form)], "labels") for each in sources]
    # The tables of one data set, such as its masses and its calcifications, differ in some columns.
    common = set.intersection(*(set(each.values) for each in tables))
    table = pool([each.without(each.values.keys() - common) for each in tables])
    if not len(table):
        raise InputError(f"{table.source}: there are no labels. Give at least one row.")
    naming.saw(table)
    return table


def _with_roles(table: Table, roles: Roles, plan: ScoringPlan) -> tuple[Table, Published | None]:
    if layout := published.recognise(table):
        table = renamed(table, dict.fromkeys(layout.unusable) | dict(layout.ids))
        if "label" not in roles.named:
            table = published.with_labels(table, layout, [each.name for each in plan.protocols], plan.settings)
    table = assign_ids(split_exam_rows(table, roles, partial(is_label, roles=roles)), roles)
    table = _with_label(table, roles)
    return with_column_note(table, ("label", *IDS), "Columns of the labels"), layout


def _with_label(table: Table, roles: Roles) -> Table:
    found = roles.candidates(table, "label")
    if found != ["label"] and "label" not in roles.named:
        found += [name for name in FINDINGS if name in table]
    return read_table(
        renamed(table, {"label": roles.choose(table, "label", found)}), [Roles({}, {}, roles.prefix).need("label")]
    )


def _shared_ids(table: Table, labels: Table, plan: ScoringPlan) -> list[str]:
    shared = [name for name in IDS if name in table and name in labels]
    if "image_id" in shared:
        return ["image_id"]
    if EXAM_ROW in table and "laterality" not in labels and scores_breasts(plan):
        raise InputError(
            f"{labels.source}: the predictions are per breast, but the labels have no side. Name its column, as in "
            f"{column_option('labels_laterality')}, or the two labels, as in {side_options('label')}. "
            f"To score whole exams, set {option('level', 'exam')}."
        )
    if "patient_id" in shared or "study_id" in shared:
        return shared
    if "id" in table and "id" in labels:
        return ["id", *shared]
    common = [
        table.headers[key]
        for key in table.values
        if key in labels.values and key not in (*shared, "label", column_key(EXAM_ROW)) and _could_be_id(labels, key)
    ]
    role = "study_id" if EXAM_ROW in table else "image_id"
    raise InputError(
        f"{table.source} and {labels.source} have no id in common, and rows are never joined by their order. Name the "
        f"ids, as in {column_option(role, *common[:1])}; where the labels have another name for them, add "
        f"{column_option(f'labels_{role}')}."
    )


def _could_be_id(table: Table, name: str) -> bool:
    return not table.holds_lists(name) and len(table.distinct(name)[1]) > len(table) / MOST_IMAGES_PER_PATIENT + 2


def _key_codes(table: Table, labels: Table, keys: list[str], layout: Published | None) -> tuple[np.ndarray, np.ndarray]:
    """For the rows of both tables, numbers that are equal where all the ids are."""
    columns = []
    for name in keys:
        mine, theirs = table.id_text(name), labels.id_text(name)
        table.check(mine == "", name, "but the labels are joined by it. Fill it in.")
        if name == "image_id" and layout:
            mine, theirs = map(layout.image_keys, (mine, theirs))
        columns.append(matching_codes(mine, theirs))
    codes = combined_codes(columns)
    return codes[: len(table)], codes[len(table) :]


def _ids(table: Table, keys: Sequence[str], row: int) -> str:
    return " ".join(repr(str(table.raw(name)[row])) for name in keys)


def _rows(table: Table, keys: Sequence[str], chosen: np.ndarray) -> str:
    rows = np.flatnonzero(chosen)
    shown = listing(f"{_ids(table, keys, row)} in row {table.row_number(row)}" for row in rows[:8])
    more = f" and {len(rows) - 8:,} more" if len(rows) > 8 else ""
    return f"{counted(len(rows), 'row')} ({shown}{more})"


def _check_not_repeated(table: Table, prefix: str) -> None:
    names = ["image_id"] if "image_id" in table else [name for name in ("id", *IDS) if name in table]
    codes = combined_codes(factorize(table.id_text(name))[0] for name in names)
    if (repeated := np.bincount(codes)[codes] > 1).any():
        raise InputError(
            f"{table.source}: the ids of {_rows(table, names, repeated)} are repeated. Keep one row of each, or name "
            f"the column that distinguishes them, as in {column_option(prefix + 'image_id')}."
        )


def _varies(labels: Table, name: str, chosen: np.ndarray) -> np.ndarray:
    """Which rows differ in this column from the row that was chosen for their ids."""
    if labels.holds_lists(name):
        return np.ones(len(labels), dtype=bool)
    codes, distinct = labels.distinct(name)
    codes = factorize(np.array(list(map(class_name, distinct)), dtype=object))[0][codes]
    return codes != codes[chosen]


def _choose_among_rows(
    labels: Table, keys: np.ndarray, row_of_key: np.ndarray, shared: np.ndarray, settings: Settings
) -> Table:
    """Where one prediction has several rows of labels, such as its views or lesions, point it at the most severe."""
    differs = _varies(labels, "label", row_of_key[keys])
    if not differs.any():
        return labels
    unclear = shared[keys]
    if "study_id" in labels and settings.level != "patient":
        unclear |= _varies(labels, "study_id", row_of_key[keys])
    severity = _severity(labels, settings)
    labels.check(
        differs & (unclear | (severity is None)),
        "label",
        "but another row with the same ids as the prediction has another label. Give the predictions more ids, such "
        "as the image, the exam or the side, or keep one row of labels for each prediction.",
    )
    assert severity is not None
    highest = np.flatnonzero(severity == levels.highest(severity, keys)[keys])
    row_of_key[keys[highest]] = highest
    rule = "are positive if any row is" if severity.dtype == bool else "have the highest class"
    return labels.with_note(f"Labels: cases whose rows have different labels ({len(set(keys[differs])):,}) {rule}.")


def _severity(labels: Table, settings: Settings) -> np.ndarray | None:
    """Whether each row is positive, or its place on a scale such as BI-RADS or density. None for other classes."""
    codes, cells = labels.distinct("label")
    names = list(map(class_name, cells.tolist()))
    if settings.positive_class or (settings.task != "multiclass" and LABELS.keys() >= set(names)):
        return labels.labels("label", settings.positive_class)
    on_scale = all(re.fullmatch(r"\d[abc]?|[a-e]", name) for name in names)
    return np.unique(names, return_inverse=True)[1][codes] if on_scale else None
