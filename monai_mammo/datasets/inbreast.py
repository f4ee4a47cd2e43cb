"""INbreast (Moreira et al. 2012): digital views with BI-RADS, and outlines in OsiriX's XML files."""

import math
import plistlib
from pathlib import Path
from xml.parsers.expat import ExpatError

from monai_mammo.datasets.listing import (
    DENSITY_NUMBERS,
    NO_LESION,
    UNKNOWN,
    Column,
    Listing,
    as_json,
    coded,
    filled,
    read_rows,
    recode,
    require,
)
from monai_mammo.errors import InputError

LAYOUT = """\
  INbreast.csv
  AllDICOMs/<File Name>_<patient>_MG_<side>_<view>_ANON.dcm
  AllXML/<File Name>.xml (for outlines)"""
BIRADS = {name: name for name in ("1", "2", "3", "4", "4a", "4b", "4c", "5", "6")}
NEEDS = ("File Name", "Laterality", "View", "ACR", "Bi-Rads")

Outline = list[tuple[float, float]]


def read(root: Path) -> Listing:
    (path,) = require(root, ["INbreast.csv"], LAYOUT)
    table = read_rows(path, needs=NEEDS)
    images = recode(filled(table, "File Name"))
    table.check_unique("File Name")
    folder = path.parent / "AllDICOMs"
    files = {file.name.partition("_")[0]: file for file in folder.glob("[!.]*_*_*.dcm")}
    # The table's patient columns all say "removed". The patient is in the file's name.
    patients = [files[image].name.split("_")[1] if image in files else "" for image in images]
    birads = coded(table, "Bi-Rads", BIRADS)
    lesions = [_lesions(path.parent / "AllXML", image, grade) for image, grade in zip(images, birads)]
    dates = recode(table.raw("Acquisition date")) if "Acquisition date" in table else [""] * len(table)
    columns: dict[str, Column] = {
        "image": [str(files.get(image) or folder / f"{image}_*.dcm") for image in images],
        "image_id": images,
        "patient_id": patients,
        "study_id": _studies(patients, dates),
        "laterality": table.sides("Laterality"),
        "view": recode(table.raw("View"), str.upper),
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


def _lesions(folder: Path, image: str, birads: str) -> tuple[str, str]:
    """The `mask` and `boxes` fields of one image."""
    path = folder / f"{image}.xml"
    outlines = _outlines(path) if path.is_file() else []
    if not outlines:
        # A suspicious breast has a lesion, even where no outline shows it in this view.
        return (NO_LESION, NO_LESION) if folder.is_dir() and birads < "4" else (UNKNOWN, UNKNOWN)
    return as_json([{"polygon": outline} for outline in outlines]), as_json(list(map(_box, outlines)))


def _outlines(path: Path) -> list[Outline]:
    """Every marked region, whatever its name. A single calcification is often one point."""
    try:
        images = plistlib.loads(path.read_bytes())["Images"]
        regions = [region["Point_px"] for image in images for region in image["ROIs"]]
        return [list(map(_point, points)) for points in regions if points]
    except (ExpatError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not an outline file of INbreast. Copy it again.") from error


def _point(text: str) -> tuple[float, float]:
    x, y = map(float, text.strip("() ").split(","))
    if not math.isfinite(x + y):
        raise ValueError(text)
    return round(x, 2), round(y, 2)


def _box(outline: Outline) -> list[int]:
    """The box of the pixels that an outline passes through."""
    xs, ys = zip(*outline)
    return [max(round(min(xs)), 0), max(round(min(ys)), 0), max(round(max(xs)) + 1, 0), max(round(max(ys)) + 1, 0)]
