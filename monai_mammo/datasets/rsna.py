"""The RSNA 2023 screening challenge: a cancer label for every breast, and no lesion outlines."""

import re
from pathlib import Path

import numpy as np

from monai_mammo.datasets.listing import Column, Listing, filled, plain, read_rows, recode, require, views

LAYOUT = "  train.csv\n  train_images/<patient_id>/<image_id>.dcm"
FIELDS = (
    "age",
    "density",
    "birads",
    "biopsy",
    "invasive",
    "implant",
    "difficult_negative_case",
    "site_id",
    "machine_id",
)


def read(root: Path) -> Listing:
    (path,) = require(root, ["train.csv"], LAYOUT)
    table = read_rows(path, needs=["patient_id", "image_id", "laterality", "view", "cancer"])
    # The ids are whole numbers and name files, so a spreadsheet's 5.0 is 5.
    patients, images = (
        [cell.removesuffix(".0") for cell in filled(table, name)] for name in ("patient_id", "image_id")
    )
    table.check_unique("image_id")
    folder = str(path.parent / "train_images")
    columns: dict[str, Column] = {
        "image": [f"{folder}/{patient}/{image}.dcm" for patient, image in zip(patients, images)],
        "image_id": images,
        "patient_id": patients,
        "laterality": table.sides("laterality"),
        "view": views(table, "view"),
        "cancer": np.array(["0", "1"], dtype=object)[table.labels("cancer").astype(int)],
        **{name: recode(table.raw(name)) for name in FIELDS if name in table},
    }
    if "age" in table:
        garbled = recode(table.raw("age"), lambda age: not re.fullmatch(r"[\d.]*", plain(age))).astype(bool)
        table.check(garbled, "age", "which is not a number. Fix it or leave it blank.")
    return Listing(columns, LAYOUT, "cancer=1", {"cancer": "01"})
