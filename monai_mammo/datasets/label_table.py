"""Joining a user's table of labels to the files of a DICOM folder, by the ids that both have."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from monai_mammo.datasets.listing import filled, recode, views, warn
from monai_mammo.datasets.patients import joining_keys
from monai_mammo.datasets.user_csv import IMAGE_COLUMNS, first_column, locate, read_user_table
from monai_mammo.errors import InputError, counted, listing
from monai_mammo.imaging.io.header import DicomHeader
from monai_mammo.tables import Table
from monai_mammo.tables.cells import BLANKS, ON_RIGHT
from monai_mammo.tables.ids import matching_codes
from monai_mammo.tables.reading import Need

UID_COLUMNS = ("SOPInstanceUID", "image_id")
# For each field of a header, the names of the column that may hold it.
EXAM_IDS = {
    "patient_id": ("patient_id", "subject_id"),
    "study_uid": ("StudyInstanceUID", "study_id", "exam_id"),
    "accession": ("AccessionNumber", "accession"),
}
ID_COLUMN = Need.one_of(
    [name for names in (IMAGE_COLUMNS, UID_COLUMNS, *EXAM_IDS.values()) for name in names]
)._replace(what="'PatientID', 'AccessionNumber', 'StudyInstanceUID', 'SOPInstanceUID' or 'image'")
EXAM_DATES = ("study_date", "exam_date", "acquisition_date")
DATE_FORMATS = ("%Y%m%d", "%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%Y", "%d-%b-%y")

Headers = dict[str, DicomHeader]
# For each column that the join uses: its key in each row, and the key that each file has.
Keys = dict[str, tuple[Sequence[object], Sequence[object]]]


def join_labels(path: Path, root: Path, headers: Headers) -> tuple[Headers, Table]:
    """The files that have a row in the table at `path`, and the table with one row for each of them.

    A row may stand for an image, a breast, an exam or a patient, according to the id columns that the table has.
    """
    table = read_user_table(path, [ID_COLUMN])
    image_keys = _image_keys(table, root, headers)
    keys = image_keys or _exam_keys(table, list(headers.values()))
    names = " and ".join(map(table.header, keys))
    rows: dict[tuple[object, ...], int] = {}
    for row, key in enumerate(zip(*(in_table for in_table, _ in keys.values()))):
        first = rows.setdefault(key, row)
        if first != row and any(column[first] != column[row] for column in table.values.values()):
            raise table.error(
                row,
                f"row {table.row_number(first)} has the same {names}. Keep one of them, or add a column that "
                "distinguishes them: StudyDate, AccessionNumber, laterality, view or SOPInstanceUID.",
            )
    found = zip(headers, map(rows.get, zip(*(in_files for _, in_files in keys.values()))))
    matched = {file: row for file, row in found if row is not None}
    if not matched:
        raise InputError(
            f"no row of {path} matches a file in {root} by {names}. The table must hold the values that are in the "
            "DICOM headers, or the paths of the files. Remove a column that holds others."
        )
    if keys.keys().isdisjoint(EXAM_DATES) and (date := first_column(table, (*EXAM_DATES, "date"))):
        _check_one_exam_per_row(table, date, {(row, headers[file].study_uid) for file, row in matched.items()})
    if unlabelled := len(headers) - len(matched):
        warn(f"left out {unlabelled:,} of {len(headers):,} mammograms, because {path.name} has no row for them.")
    if unused := sorted(set(rows.values()) - set(matched.values())):
        numbers = listing(map(table.row_number, unused))
        warn(f"no mammogram matches {counted(len(unused), 'row')} of {path.name}: {numbers}.")
    table = table.take(np.array(list(matched.values())))
    headers = {file: headers[file] for file in matched}
    return _completed(headers, table) if image_keys else headers, table


def _completed(headers: Headers, table: Table) -> Headers:
    """The headers with the patient, side and view that the table gives each image. Headers often lack them."""
    readers = {"patient_id": Table.text, "laterality": Table.sides, "view": views}
    given = {name: read(table, name) for name, read in readers.items() if name in table}
    return {
        file: replace(header, **{name: cells[row] for name, cells in given.items() if cells[row].lower() not in BLANKS})
        for row, (file, header) in enumerate(headers.items())
    }


def _check_one_exam_per_row(table: Table, date: str, matches: set[tuple[int, str]]) -> None:
    """A row with a date is about one exam, so its label must not spread to the patient's other exams."""
    exams = np.bincount([row for row, _ in matches], minlength=len(table))
    if (exams > 1).any():
        raise table.error(
            int(np.argmax(exams > 1)),
            "it has a date, but matches several exams. Add an AccessionNumber column, or a StudyDate column if the "
            f"headers have dates. If the label holds for all of a patient's exams, remove {table.header(date)}.",
        )


def _image_keys(table: Table, root: Path, headers: Headers) -> Keys:
    """The key of a table that names single images, by path, by UID or by file name. Empty for any other table."""
    uid = first_column(table, UID_COLUMNS)
    name = first_column(table, IMAGE_COLUMNS) or uid
    if not name:
        return {}
    uids = [header.instance_uid for header in headers.values()]
    written, files = filled(table, name).tolist(), list(map(os.path.normpath, headers))
    choices: list[Keys] = [{name: (locate(written, folder), files)} for folder in (root, Path(table.source).parent)]
    if uid:
        choices.append({uid: (table.text(uid).tolist(), uids)})
    for keys in choices:
        if all(not (set(in_table) - {""}).isdisjoint(in_files) for in_table, in_files in keys.values()):
            return keys
    # The table may lack the folders or the extension, where the rest of the path is enough to find one file.
    codes = matching_codes(np.array(written, dtype=object), np.array(files, dtype=object)).tolist()
    return {name: (codes[: len(written)], codes[len(written) :])}


def _exam_keys(table: Table, headers: list[DicomHeader]) -> Keys:
    """The keys of a table that names patients or exams, and perhaps a date, a side and a view."""
    keys: Keys = {
        name: joining_keys(filled(table, name), [getattr(header, field) for header in headers])
        for field, names in EXAM_IDS.items()
        if (name := first_column(table, names))
    }
    dates = [header.study_date for header in headers]
    if keys.keys() <= set(EXAM_IDS["patient_id"]) and any(dates) and (name := first_column(table, EXAM_DATES)):
        keys[name] = _dates(table, name, set(dates)), dates
    if "laterality" in table:
        sides = np.where(table.on_right("laterality"), "R", "L").tolist()
        keys["laterality"] = sides, [header.laterality for header in headers]
    else:
        _check_no_sides(table)
    if "view" in table:
        keys["view"] = views(table, "view").tolist(), [header.view for header in headers]
    return keys


def _check_no_sides(table: Table) -> None:
    """Ask about a column that looks like sides. If it is one, a label must not spread to the other breast."""
    for name, header in table.headers.items():
        cells = [cell for cell in map(str.lower, table.text(name)) if cell not in BLANKS]
        if 2 * sum(cell in ON_RIGHT for cell in cells) > len(cells):
            raise InputError(
                f"{table.source}: the column {header!r} holds sides. If each row is about that breast, rename the "
                "column to laterality. If the labels hold for both breasts, remove it."
            )


def _dates(table: Table, name: str, in_headers: set[str]) -> list[str]:
    """A column of dates as DICOM writes them. The headers show whether 01/02/2024 is in January or in February."""
    cells = recode(filled(table, name), lambda cell: re.sub(r"[T\s]+\d+:.*|(?<=\d{8})\.0$", "", cell))
    codes, distinct = pd.factorize(recode(cells, lambda cell: re.sub(r"[./\s]+", "-", cell)))
    readings = set()
    for form in DATE_FORMATS:
        with suppress(ValueError):
            readings.add(tuple(datetime.strptime(cell, form).strftime("%Y%m%d") for cell in distinct))
    found = {dates: len(in_headers.intersection(dates)) for dates in readings}
    possible = [dates for dates in readings if found[dates] == max(found.values())]
    if not possible or (len(possible) > 1 and any(found.values())):
        cause = "the day and the month could be either way round" if possible else "not all cells are dates of one form"
        raise InputError(f"{table.source}: in {table.header(name)}, {cause}. Write the dates as 2024-01-31.")
    return [possible[0][code] for code in codes]
