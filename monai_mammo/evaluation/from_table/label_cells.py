"""Before labels are read: which rows have none, and which of several values in a cell counts."""

from dataclasses import replace

import numpy as np

from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.cases import IGNORED
from monai_mammo.evaluation.from_table.roles import OUTPUTS
from monai_mammo.evaluation.labels import CLASS_LABEL
from monai_mammo.evaluation.scores import are_probabilities
from monai_mammo.evaluation.settings import Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import BLANKS, class_name, is_among

NO_LABEL = BLANKS - {"none"}  # which can be a class, as in "finding: none"


def rows_among(table: Table, column: str, labels: tuple[object, ...]) -> np.ndarray:
    """Which rows have one of these labels. Every spelling of a blank is one label."""
    names = set(map(class_name, labels))
    names |= NO_LABEL if names & NO_LABEL else set()
    codes, cells = table.distinct(column)
    return np.array([is_among(class_name(cell), names) for cell in cells.tolist()], dtype=bool)[codes]


def labelled_rows(table: Table, settings: Settings) -> np.ndarray | None:
    """False where the label is to be ignored, or was ignored by the result that wrote this table. None if nowhere."""
    marked = [] if table.is_numeric("label") else [rows_among(table, "label", (IGNORED,))]
    if settings.ignore_label:
        marked.append(rows_among(table, CLASS_LABEL if CLASS_LABEL in table else "label", settings.ignore_label))
    return ~np.logical_or.reduce(marked) if any(rows.any() for rows in marked) else None


def without_one_hot(table: Table) -> Table:
    """The table with a class's index in place of each one-hot label or prediction."""
    for role in "label", "prediction":
        if role in table and table.holds_lists(role):
            values = table.numbers(role, flat=False).reshape(len(table), -1)
            one_hot = np.isin(values, (0, 1)).all(axis=1) & (values.sum(axis=1) == 1)
            fix = f"To score one of several heads, set {option('channel')}. For an exam's views, set {option('views')}."
            table.check(~one_hot, role, f"which is not one class. {fix}")
            table = table.with_columns({role: (table.header(role), values.argmax(axis=1))})
    return table


def one_head(table: Table, channel: int, settings: Settings) -> tuple[Table, Settings]:
    """The outputs of one head, with its labels if there are several. All heads show whether these are logits."""
    several = [role for role in ("label", *OUTPUTS) if role in table and table.holds_lists(role)]
    if several in ([], ["label"]):
        raise InputError(f"{table.source}: each row has only one output. Leave out {option('channel')}.")
    for role in several:
        values = table.numbers(role, blank_ok=True, flat=False)
        if values.ndim > 2 or not 0 <= channel < values.shape[1]:
            raise InputError(
                f"{table.source}: {table.header(role)} has shape {values.shape}, so it has no channel {channel}. Give "
                f"(cases, heads), and count {option('channel')} from 0."
            )
        if role == "score" and settings.activation == "auto" and not are_probabilities(values.min(), values.max()):
            settings = replace(settings, activation="sigmoid")
        table = table.with_columns({role: (table.header(role), values[:, channel])})
    return table, settings
