"""A user's own table, or a manifest of prepared images, with one row per image."""

import json
import math
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from monai_mammo.datasets.listing import (
    UNKNOWN,
    Column,
    Listing,
    as_json,
    box_lesions,
    coded,
    filled,
    read_rows,
    recode,
    views,
)
from monai_mammo.datasets.patients import spelling_keys, unify
from monai_mammo.errors import InputError, listing, option
from monai_mammo.tables import Table
from monai_mammo.tables.cells import BLANKS, LABELS, class_name
from monai_mammo.tables.ids import file_ids
from monai_mammo.tables.reading import Needs
from monai_mammo.tables.table import column_key

LAYOUT = """\
  a table with the columns image, label and patient_id; optionally image_id, laterality, view, mask, boxes and split
  paths in it are absolute, or relative to the table's folder"""
MANIFEST = "manifest.csv"
IMAGE_COLUMNS = ("image", "image_path", "path", "file", "filename")
DICOM_NAMES = {"laterality": "ImageLaterality", "view": "ViewPosition"}
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation"), "val")
EMPTY_MASK = "empty"
# Items reach caches, datalists and manifests. Any column could identify a person, so only these go on unasked.
KNOWN_COLUMNS = (
    *("age", "density", "breast_density", "birads", "pathology", "abnormality", "subtype", "view_modifier"),
    *("cancer", "biopsy", "invasive", "implant", "difficult_negative_case"),
    *("site", "site_id", "machine_id", "manufacturer", "synthesized", "spacing", "geometry"),
)
KNOWN_KEYS = frozenset(map(column_key, KNOWN_COLUMNS))


def read(root: Path) -> Listing:
    tables = [root] if root.is_file() else sorted(root.glob(MANIFEST)) or sorted(root.glob("*.csv"))
    if len(tables) != 1:
        raise InputError(f"{root} holds {listing(t.name for t in tables) or 'no CSV file'}. Give the table's own path.")
    table = read_user_table(tables[0], [IMAGE_COLUMNS])
    folder = tables[0].parent
    images = locate(filled(table, first_column(table, IMAGE_COLUMNS)).tolist(), folder)
    if len(set(images)) < len(images):
        first: dict[str, int] = {}
        row = next(row for row, image in enumerate(images) if first.setdefault(image, row) != row)
        raise table.error(row, f"{images[row]} is listed twice. Keep one row per image, and join its masks with ';'.")
    if "image_id" in table:
        table.check_unique("image_id")
    blank = np.full(len(table), "", dtype=object)
    columns: dict[str, Column] = {
        "image": images,
        "image_id": table.text("image_id") if "image_id" in table else file_ids(images),
        "laterality": table.sides("laterality") if "laterality" in table else blank,
        "view": views(table, "view") if "view" in table else blank,
    }
    # A manifest of prepared images says only what was known of them, which may be neither labels nor patients.
    is_manifest = "geometry" in table
    if "patient_id" in table:
        patients = table.text("patient_id") if is_manifest else filled(table, "patient_id")
        columns["patient_id"] = unify(patients, spelling_keys)
    if "study_id" in table:
        columns["study_id"] = table.text("study_id")
    found = describe(columns, table, folder, LAYOUT)
    if is_manifest and "label" not in table:
        found.rule = None
    if is_manifest and "split_order" in table:
        # Rows that were added from another table have none, and are ordered by their ids.
        found.split_order = np.nan_to_num(table.numbers("split_order", blank_ok=True)).astype(int).tolist()
    return found


def read_user_table(path: Path, needs: Needs) -> Table:
    """A user's table, in which a column that has another usual name also has ours."""
    table = read_rows(path, needs).with_aliases()
    found = {ours: theirs for ours, theirs in DICOM_NAMES.items() if theirs in table and ours not in table}
    return table.with_columns({ours: (table.header(theirs), table.raw(theirs)) for ours, theirs in found.items()})


def first_column(table: Table, names: Iterable[str]) -> str:
    """The first of these columns that the table has, or "" if it has none."""
    return next((name for name in names if name in table), "")


def describe(columns: dict[str, Column], table: Table, folder: Path, layout: str) -> Listing:
    """The listing of the images in `columns`, with what a user's table, which lies in `folder`, says of each."""
    masks: list[list[str]] = []
    if "boxes" in table:
        lesions = [_box_lesions(cell) for cell in table.text("boxes")]
        malformed = np.array([lesion is None for lesion in lesions])
        table.check(malformed, "boxes", "which is not a list of boxes. Write [[xmin, ymin, xmax, ymax]], or [].")
        columns["mask"], columns["boxes"] = zip(*filter(None, lesions))
    if "mask" in table:  # where a table has outlines, a box never stands in for one
        cells = ["" if cell.lower() in BLANKS else cell for cell in table.text("mask")]
        masks = [
            locate([p for p in cell.split(";") if p.strip().lower() not in ("", EMPTY_MASK)], folder) for cell in cells
        ]
        columns["mask"] = [as_json(files) if cell else UNKNOWN for cell, files in zip(cells, masks)]
    columns |= {name: table.text(name) for name in table.columns if column_key(name) in KNOWN_KEYS}

    def labels() -> np.ndarray:
        if "label" not in table:
            example = option("label", "birads=4,5")
            raise InputError(f"{table.source} has no label column. Add one, or give a rule such as {example}.")
        positive = recode(table.raw("label"), lambda cell: LABELS.get(class_name(cell)))
        table.check(table.text("label") == "", "label", "but every row needs one. Fill it in or remove the row.")
        fix = f"Use 0 and 1, or say which classes are positive with a rule such as {option('label', 'label=4,5')}."
        table.check(pd.isna(positive), "label", f"which is not a binary label. {fix}")
        return positive.astype(bool)

    splits = coded(table, "split", SPLIT_NAMES) if "split" in table else None
    return Listing(columns, layout, labels, splits=splits, lesion_files=masks, table=table)


def locate(written: list[str], folder: Path) -> list[str]:
    """Paths from a table as absolute ones. They may have been written on Windows."""
    prefix = f"{folder}{os.sep}"
    paths = [path.strip().replace("\\", "/") for path in written]
    return [os.path.normpath(path if path[0] == "/" or path[1:3] == ":/" else prefix + path) for path in paths]


def _box_lesions(cell: str) -> tuple[str, str] | None:
    """The `mask` and `boxes` fields for a cell of boxes; None if it holds something else."""
    if cell.lower() in BLANKS:
        return UNKNOWN, UNKNOWN
    try:
        boxes = [[float(x), float(y), float(right), float(bottom)] for x, y, right, bottom in json.loads(cell)]
    except (ValueError, TypeError):
        return None
    valid = all(math.isfinite(sum(box)) and box[0] <= box[2] and box[1] <= box[3] for box in boxes)
    return box_lesions(boxes) if valid else None
