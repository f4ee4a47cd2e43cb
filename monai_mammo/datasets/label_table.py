"""Joining a user's table of labels to the files of a DICOM folder, by the ids that both have."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from monai_mammo.datasets.listing import filled, read_rows, views, warn
from monai_mammo.datasets.patients import padding_keys
from monai_mammo.datasets.user_csv import IMAGE_COLUMNS, locate
from monai_mammo.errors import InputError, listing
from monai_mammo.imaging.io.header import DicomHeader
from monai_mammo.tables import Table

# For each field of a header, the names of the column that may hold it.
IMAGE_IDS = {"instance_uid": ("SOPInstanceUID", "image_id")}
EXAM_IDS = {
    "patient_id": ("patient_id", "subject_id"),
    "study_uid": ("StudyInstanceUID", "study_id", "exam_id"),
    "accession": ("AccessionNumber", "accession"),
}
DATE_COLUMNS = ("study_date", "exam_date", "acquisition_date", "date")
ID_COLUMNS = [name for names in (IMAGE_COLUMNS, *IMAGE_IDS.values(), *EXAM_IDS.values()) for name in names]

# For each column that the join uses: its key in each row, and the key that each file has.
Keys = dict[str, tuple[Sequence[str], Sequence[str]]]


def join_labels(path: Path, root: Path, headers: dict[str, DicomHeader]) -> tuple[list[str], Table]:
    """The files that have a row in the table at `path`, and the table with one row for each of them.

    A row may stand for an image, a breast, an exam or a patient, according to the id columns that the table has.
    """
    table = read_rows(path, needs=[ID_COLUMNS]).with_aliases()
    keys = _image_keys(table, root, headers) or _exam_keys(table, list(headers.values()))
    rows: dict[tuple[str, ...], int] = {}
    for row, key in enumerate(zip(*(in_table for in_table, _ in keys.values()))):
        first = rows.setdefault(key, row)
        if first != row and any(column[first] != column[row] for column in table.values.values()):
            raise table.error(
                row,
                f"row {table.row_number(first)} has the same {' and '.join(keys)}. Keep one of them, or add a column "
                "that distinguishes them: StudyInstanceUID, AccessionNumber, laterality, view or SOPInstanceUID.",
            )
    found = zip(headers, map(rows.get, zip(*(in_files for _, in_files in keys.values()))))
    matched = {file: row for file, row in found if row is not None}
    if not matched:
        raise InputError(
            f"no row of {path} matches a file in {root} by {' and '.join(keys)}. "
            "The table must hold the ids that are in the DICOM headers, or the paths of the files."
        )
    if date := _column(table, DATE_COLUMNS):
        _check_one_exam_per_row(table, date, {(row, headers[file].study_uid) for file, row in matched.items()})
    if unlabelled := len(headers) - len(matched):
        warn(f"{unlabelled:,} of {len(headers):,} mammograms are left out, because {path.name} has no row for them.")
    if unused := sorted(set(rows.values()) - set(matched.values())):
        warn(f"{len(unused):,} rows of {path.name} match no mammogram: {listing(map(table.row_number, unused))}.")
    return list(matched), table.take(np.array(list(matched.values())))


def _check_one_exam_per_row(table: Table, date: str, matches: set[tuple[int, str]]) -> None:
    """A row with a date is about one exam, so its label must not spread to the patient's other exams."""
    exams = np.bincount([row for row, _ in matches], minlength=len(table))
    if (exams > 1).any():
        raise table.error(
            int(np.argmax(exams > 1)),
            f"it has a date, but matches several exams, and dates are not joined. Add a StudyInstanceUID or "
            f"AccessionNumber column. If the label holds for all of a patient's exams, remove the column {date}.",
        )


def _image_keys(table: Table, root: Path, headers: dict[str, DicomHeader]) -> Keys:
    """The key of a table that names single images, by path or by UID."""
    if name := _column(table, IMAGE_COLUMNS):
        written = filled(table, name).tolist()
        beside_table = locate(written, Path(table.source).parent)
        paths = [path if path in headers else other for path, other in zip(locate(written, root), beside_table)]
        return {name: (paths, list(map(os.path.normpath, headers)))}
    return _id_keys(table, list(headers.values()), IMAGE_IDS)


def _exam_keys(table: Table, headers: list[DicomHeader]) -> Keys:
    """The keys of a table that names patients or exams, and perhaps a side and a view."""
    keys = _id_keys(table, headers, EXAM_IDS)
    if "laterality" in table:
        sides = np.where(table.on_right("laterality"), "R", "L").tolist()
        keys["laterality"] = sides, [header.laterality for header in headers]
    if "view" in table:
        keys["view"] = views(table, "view").tolist(), [header.view for header in headers]
    return keys


def _id_keys(table: Table, headers: list[DicomHeader], fields: Mapping[str, Sequence[str]]) -> Keys:
    # A spreadsheet drops the zeros in front of a number, so those do not count.
    return {
        name: (padding_keys(filled(table, name)), padding_keys(getattr(header, field) for header in headers))
        for field, names in fields.items()
        if (name := _column(table, names))
    }


def _column(table: Table, names: Sequence[str]) -> str | None:
    return next((name for name in names if name in table), None)
