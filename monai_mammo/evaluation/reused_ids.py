"""Noticing one id that stands for two people, as happens when sites that number their own patients are pooled."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from monai_mammo.errors import InputError, counted, option
from monai_mammo.evaluation import levels
from monai_mammo.tables import Table
from monai_mammo.tables.cells import BLANKS, class_name
from monai_mammo.tables.ids import combined_codes

SITE_COLUMNS = ("site", "site_id", "centre", "center", "hospital", "institution", "cohort", "dataset")
PLACE_IDS = ("study_id", "laterality", "view")  # they distinguish the images of one patient


def _value_codes(table: Table, column: str) -> np.ndarray:
    """A number for each row's value in any spelling, and -1 for a blank."""
    codes, cells = table.groups(column)
    names = np.array(list(map(class_name, cells)), dtype=object)
    return np.where([name in BLANKS for name in names], -1, np.unique(names, return_inverse=True)[1])[codes]


def _differing(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The rows that have a value, but not the highest one of their group."""
    return np.flatnonzero((values >= 0) & (values != levels.highest(values, group)[group]))


def _doubled(table: Table, unit: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that seem to be a second person's, and the groups within which they differ.

    A case may have several values: age differs between exams, and density between breasts or, by a slip, between
    views. Two people with one id show as several values for the same exam, side and view, with more rows than usual.
    """
    place = combined_codes([unit, *(table.groups(name)[0] for name in PLACE_IDS if name in table)])
    rows, sizes = _differing(values, place), np.bincount(place)
    others = np.delete(sizes, place[rows])
    usual = len(rows) and len(others) and np.median(sizes[place[rows]]) <= np.median(others)
    return rows[:0] if usual else rows, place


def _error(table: Table, level: str, row: int, found: str, name: str, otherwise: str) -> InputError:
    ids = levels.level_ids(table, level)
    case = ", ".join(f"{each} {table.text(each)[row]!r}" for each in ids)
    return table.error(
        row,
        f"one {level} ({case}) has images {found}. If these are two people with one id, put the {name} into every "
        f"{ids[0]}. If it is one person, {otherwise}.",
    )


def _other_row(row: int, values: np.ndarray, group: np.ndarray) -> int:
    return int(np.where(group == group[row], values, -1).argmax())


def _site_columns(table: Table) -> list[str]:
    return [name for name in SITE_COLUMNS if name in table]


def _subgroup_columns(table: Table, by: Sequence[str]) -> list[str]:
    ids = {table.header(name) for name in (*PLACE_IDS, "image_id") if name in table}
    return [name for name in by if name in table and table.header(name) not in ids and name not in SITE_COLUMNS]


def check_ids_not_reused(table: Table, unit: np.ndarray, level: str, by: Sequence[str]) -> None:
    """Refuse a case whose images lie in two sites, or that has the same images in two subgroups or two files."""
    for column in (*_site_columns(table), *_subgroup_columns(table, by)):
        values, group = _value_codes(table, column), unit
        rows, otherwise = _differing(values, unit), "remove that column"
        if len(rows) and column not in SITE_COLUMNS:
            rows, group = _doubled(table, unit, values)
            otherwise = f"distinguish their exams with a study_id, or leave it out of {option('by')}"
        if len(rows):
            both = " and ".join(map(repr, table.text(column)[[rows[0], _other_row(rows[0], values, group)]]))
            raise _error(table, level, rows[0], f"with {column} {both}", column, otherwise)
    if table.part_of_row is not None:
        rows, group = _doubled(table, unit, table.part_of_row)
        if len(rows):
            other = Path(table.parts[table.part_of_row[_other_row(rows[0], table.part_of_row, group)]]).name
            raise _error(table, level, rows[0], f"here and in {other}", "file's name", "join the files into one table")


def split_cases(table: Table, unit: np.ndarray, level: str, by: Sequence[str]) -> Iterator[str]:
    """A warning for each column whose subgroups share cases, so that their counts add up to more than the whole."""
    for column in _subgroup_columns(table, by):
        if len(rows := _differing(_value_codes(table, column), unit)):
            yield (
                f"the images of {counted(len(np.unique(unit[rows])), level)} differ in {column}. Each counts once in "
                "the whole set, and in every subgroup with the images that it has there. If they are different people "
                f"with one id, put the {column} into every {levels.level_ids(table, level)[0]}."
            )


def ids_in_two_sites(table: Table) -> Iterator[str]:
    """A warning for the image level, where reused ids change the count of patients and the intervals."""
    for column in _site_columns(table) if "patient_id" in table else ():
        if len(rows := _differing(_value_codes(table, column), table.groups("patient_id")[0])):
            yield (
                f"some patient ids, such as {table.text('patient_id')[rows[0]]!r}, occur in more than one {column}. "
                f"Each counts as one patient. If they are different people, put the {column} into every patient id."
            )
