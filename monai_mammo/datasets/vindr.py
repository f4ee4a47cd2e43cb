"""VinDr-Mammo (Nguyen et al. 2023): BI-RADS for every image, boxes for findings, and an official test set."""

from pathlib import Path

import numpy as np

from monai_mammo.datasets.listing import (
    NO_LESION,
    UNKNOWN,
    Column,
    Listing,
    box_lesions,
    coded,
    filled,
    find,
    plain,
    read_rows,
    recode,
    require,
    views,
)

LAYOUT = """\
  breast-level_annotations.csv, finding_annotations.csv (for boxes) and metadata.csv (for ages)
  images/<study_id>/<image_id>.dicom"""
BIRADS = {f"{prefix}{number}": number for prefix in ("bi-rads ", "") for number in "12345"}
DENSITIES = {"": ""} | {f"{prefix}{letter}": letter.upper() for prefix in ("density ", "") for letter in "abcd"}
SUSPICIOUS = ("4", "5")
CLEAR, NOT_KNOWN = (NO_LESION, NO_LESION), (UNKNOWN, UNKNOWN)
CORNERS = ("xmin", "ymin", "xmax", "ymax")
NEEDS = ("study_id", "image_id", "laterality", "view_position", "breast_birads", "breast_density", "split")


def read(root: Path) -> Listing:
    (path,) = require(root, ["breast-level_annotations.csv"], LAYOUT)
    table = read_rows(path, needs=NEEDS)
    studies, images = filled(table, "study_id"), filled(table, "image_id")
    table.check_unique("image_id")
    findings = find(path.parent, "finding_annotations.csv")
    lesions = _lesions(findings) if findings else {}
    birads = coded(table, "breast_birads", BIRADS)
    # A suspicious breast has a lesion, even where no box shows it in this view.
    unmarked = (image for image in images[np.isin(birads, SUSPICIOUS)] if lesions.get(image) == CLEAR)
    lesions |= dict.fromkeys(unmarked, NOT_KNOWN)
    pairs = [lesions.get(image, NOT_KNOWN) for image in images]
    folder = str(path.parent / "images")
    columns: dict[str, Column] = {
        "image": [f"{folder}/{study}/{image}.dicom" for study, image in zip(studies, images)],
        "image_id": images,
        "patient_id": studies,  # the set names no patients, so a study stands for one
        "study_id": studies,
        "laterality": table.sides("laterality"),
        "view": views(table, "view_position"),
        "density": coded(table, "breast_density", DENSITIES),
        "birads": birads,
        "mask": [mask for mask, _ in pairs],
        "boxes": [boxes for _, boxes in pairs],
    }
    if metadata := find(path.parent, "metadata.csv"):
        ages = _ages(metadata)
        columns["age"] = [ages.get(image, "") for image in images]
    splits = coded(table, "split", {"training": "train", "test": "test"})
    return Listing(columns, LAYOUT, "birads=4,5", {"birads": BIRADS.values()}, splits)


def _ages(path: Path) -> dict[str, str]:
    """Each image's age in years, which DICOM writes as 053Y."""
    table = read_rows(path, needs=["SOP Instance UID", "Patient's Age"])
    years = recode(table.raw("Patient's Age"), lambda age: plain(age).upper().removesuffix("Y").lstrip("0"))
    return dict(zip(table.text("SOP Instance UID"), years))


def _lesions(path: Path) -> dict[str, tuple[str, str]]:
    """The mask and the boxes of each image. A finding without a box makes both unknown."""
    table = read_rows(path, needs=["image_id", "height", "width", "finding_categories", *CORNERS])
    clear = recode(table.raw("finding_categories"), lambda text: "no finding" in text.lower()).astype(bool)
    lesions = dict.fromkeys(table.text("image_id")[clear], CLEAR)
    found = table.take(np.flatnonzero(~clear))
    if not len(found):
        return lesions
    corners = np.stack([found.numbers(name, blank_ok=True) for name in CORNERS], axis=1)
    for axis, name in enumerate(CORNERS[2:]):
        found.check(corners[:, axis + 2] < corners[:, axis], name, "so the box ends before it starts. Fix the row.")
    limits = np.stack([found.numbers("width"), found.numbers("height")] * 2, axis=1)
    images = found.text("image_id")
    boxes: dict[str, list[list[float]]] = {}
    for image, box in zip(images, corners.clip(0, limits).tolist()):
        boxes.setdefault(image, []).append(box)
    lesions |= {image: box_lesions(marked) for image, marked in boxes.items()}
    return lesions | dict.fromkeys(images[np.isnan(corners).any(axis=1)], NOT_KNOWN)
