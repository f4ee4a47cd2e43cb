"""INbreast (Moreira et al. 2012): digital views with BI-RADS, and outlines in OsiriX's XML files."""

import json
import os
import re
from glob import glob
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

from monai_mammo.datasets.listing import (
    DENSITY_NUMBERS,
    NO_LESION,
    UNKNOWN,
    Column,
    Listing,
    as_json,
    coded,
    filled,
    plain,
    read_rows,
    recode,
    require,
    views,
)
from monai_mammo.errors import InputError

LAYOUT = """\
  INbreast.csv
  AllDICOMs/<File Name>_<patient>_MG_<side>_<view>_ANON.dcm
  AllXML/<File Name>.xml (for outlines)"""
BIRADS = {name: name for name in ("1", "2", "3", "4", "4a", "4b", "4c", "5", "6")}
NEEDS = ("File Name", "Laterality", "View", "ACR", "Bi-Rads")
BRACKETS = str.maketrans("()", "[]")


def read(root: Path) -> Listing:
    (path,) = require(root, ["INbreast.csv"], LAYOUT)
    table = read_rows(path, needs=NEEDS)
    images = recode(filled(table, "File Name"), lambda name: re.sub(r"[\s.,]", "", plain(name)))  # 20,586,908
    table.check_unique("File Name")
    folder = path.parent / "AllDICOMs"
    files = {name.partition("_")[0]: name for name in glob("*_*_*.dcm", root_dir=folder)}
    # The table's patient columns all say "removed". The patient is in the file's name.
    patients = [files[image].split("_")[1] if image in files else "" for image in images]
    birads = coded(table, "Bi-Rads", BIRADS)
    outlines = str(path.parent / "AllXML")
    lesions = [_lesions(outlines, image, grade) for image, grade in zip(images, birads)]
    dates = recode(table.raw("Acquisition date")) if "Acquisition date" in table else [""] * len(table)
    columns: dict[str, Column] = {
        "image": [os.path.join(folder, files.get(image, f"{image}_*.dcm")) for image in images],
        "image_id": images,
        "patient_id": patients,
        "study_id": _studies(patients, dates),
        "laterality": table.sides("Laterality"),
        "view": views(table, "View"),
        "density": coded(table, "ACR", DENSITY_NUMBERS),
        "birads": birads,
        "mask": [mask for mask, _ in lesions],
        "boxes": [boxes for _, boxes in lesions],
    }
    return Listing(columns, LAYOUT, "birads=4,5,6", {"birads": BIRADS})


def _studies(patients: list[str], dates: Column) -> list[str]:
    """An id for each exam. A few patients have two, on different dates."""
    visits: dict[str, list[str]] = {}
    for patient, date in sorted(set(zip(patients, dates))):
        visits.setdefault(patient, []).append(date)
    return [patient and f"{patient}_{visits[patient].index(date) + 1}" for patient, date in zip(patients, dates)]


def _lesions(folder: str, image: str, birads: str) -> tuple[str, str]:
    """The `mask` and `boxes` fields of one image."""
    path = os.path.join(folder, f"{image}.xml")
    try:
        outlines = _outlines(path) if os.path.isfile(path) else []
        boxes = list(map(_box, json.loads(f"[{', '.join(outlines)}]")))
    except (ElementTree.ParseError, ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is damaged, or is not an outline file of INbreast. Copy it again.") from error
    if not outlines:
        # A suspicious breast has a lesion, even where no outline shows it in this view.
        return (NO_LESION, NO_LESION) if os.path.isdir(folder) and birads < "4" else (UNKNOWN, UNKNOWN)
    return "[" + ", ".join(f'{{"polygon": {outline}}}' for outline in outlines) + "]", as_json(boxes)


def _outlines(path: str) -> list[str]:
    """Every marked region, whatever its name, as the JSON text of its points. A calcification is often one point."""
    # The file is a property list, but plistlib is several times slower, because it converts every value in Python.
    entries = (pair for region in ElementTree.parse(path).iter("dict") for pair in pairwise(region))
    regions = [value for key, value in entries if key.text == "Point_px" and len(value)]
    return ["[" + ", ".join([point.text or "" for point in points]).translate(BRACKETS) + "]" for points in regions]


def _box(outline: list[list[float]]) -> list[int]:
    """The box of the pixels that an outline passes through."""
    xs, ys = zip(*outline, strict=True)
    return [max(round(min(xs)), 0), max(round(min(ys)), 0), max(round(max(xs)) + 1, 0), max(round(max(ys)) + 1, 0)]
