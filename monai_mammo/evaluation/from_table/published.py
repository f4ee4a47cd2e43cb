"""The tables that come with public data sets, as tables of labels."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from monai_mammo.evaluation.cases import IGNORED
from monai_mammo.evaluation.from_table.label_cells import rows_among
from monai_mammo.evaluation.settings import Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import class_name
from monai_mammo.tables.columns import renamed
from monai_mammo.tables.table import column_key

DENSITIES = {"0": "unknown", "1": "A", "2": "B", "3": "C", "4": "D"}
FILM = re.compile(r"P_\d{5}_(LEFT|RIGHT)_(CC|MLO)", re.IGNORECASE)
FILE_NUMBER = re.compile(r"(?<![^/\\])\d+(?=_(?P<patient>[0-9a-f]{16})_)")


class Published(NamedTuple):
    """How one data set's table is laid out."""

    title: str
    ids: Mapping[str, str]  # the column of each id
    labels: Mapping[str, str]  # the column of the labels, for the protocols "density" and "birads"
    cancer: str  # and for the others
    malignant: tuple[int, ...] | None = None  # the classes that count as cancer, where that column is not binary
    image_key: re.Pattern | None = None  # the part of a file's name by which the table knows the image
    others: tuple[str, ...] = ()  # further columns that distinguish it from a user's own table
    unusable: tuple[str, ...] = ()  # columns whose content was removed

    def fits(self, table: Table) -> bool:
        return all(name in table for name in (*self.ids.values(), self.cancer, *self.others))

    def with_patients(self, table: Table) -> Table:
        """The predictions with the patients that their files' names hold, if they have no others."""
        if self.image_key is None or "patient" not in self.image_key.groupindex:
            return table
        if "patient_id" in table or "image_id" not in table:
            return table
        patients = [match["patient"] for name in table.text("image_id") if (match := self.image_key.search(name))]
        found = {"patient_id": (table.header("image_id"), np.array(patients, dtype=object))}
        return table.with_columns(found) if len(patients) == len(table) else table

    def image_keys(self, ids: np.ndarray) -> np.ndarray:
        if self.image_key is None:
            return ids
        return np.array([match[0] if (match := self.image_key.search(text)) else text for text in ids], dtype=object)


PUBLISHED = (
    Published(
        "VinDr-Mammo",
        {"image_id": "image_id", "study_id": "study_id", "laterality": "laterality", "view": "view_position"},
        {"density": "breast_density", "birads": "breast_birads"},
        "breast_birads",
        (4, 5),
    ),
    Published(
        "RSNA 2023",
        {"image_id": "image_id", "patient_id": "patient_id", "laterality": "laterality"},
        {"density": "density", "birads": "birads"},
        "cancer",
        others=("site_id", "view"),
    ),
    Published(
        "CBIS-DDSM",
        {
            "image_id": "image_file_path",
            "patient_id": "patient_id",
            "laterality": "left_or_right_breast",
            "view": "image_view",
        },
        {"density": "breast_density", "birads": "assessment"},
        "pathology",
        image_key=FILM,
    ),
    Published("CMMD", {"patient_id": "ID1", "laterality": "LeftRight"}, {}, "classification"),
    Published(
        "INbreast",
        {"image_id": "File Name", "laterality": "Laterality", "view": "View"},
        {"density": "ACR", "birads": "Bi-Rads"},
        "Bi-Rads",
        (4, 5, 6),
        FILE_NUMBER,
        unusable=("patient_id",),
    ),
)
LABEL_KEYS = {column_key(each.cancer) for each in PUBLISHED}


def recognise(table: Table) -> Published | None:
    """The data set whose columns the table has. A table with a `label` column is the user's own."""
    return None if "label" in table else next((each for each in PUBLISHED if each.fits(table)), None)


def with_labels(table: Table, layout: Published, protocols: Iterable[str], settings: Settings) -> Table:
    """The table with the `label` that these protocols score."""
    column = next((layout.labels[name] for name in protocols if name in layout.labels), None)
    if column and column == layout.labels["density"]:
        codes, cells = table.distinct(column)
        letters = np.array([DENSITIES.get(class_name(cell), cell) for cell in cells], dtype=object)
        return table.with_columns({"label": (table.header(column), letters[codes])})
    if column or settings.positive_class or not layout.malignant:
        return renamed(table, {"label": column or layout.cancer})
    header = table.header(layout.cancer)
    kept = np.flatnonzero(~rows_among(table, header, settings.ignore_label))
    labels = np.full(len(table), IGNORED, dtype=object)
    labels[kept] = np.where(table.take(kept).labels(header, layout.malignant), "malignant", "benign")
    note = f"Labels: positive where {header!r} is {' or '.join(map(str, layout.malignant))}."
    return table.with_columns({"label": (header, labels)}).with_note(note)
