"""CBIS-DDSM (Lee et al. 2016), as either of TCIA's DICOM downloads or as the Kaggle JPEG edition.

The case tables have one row per lesion. Their paths exist in no download, and only name a case, a study and a series.
"""

from collections.abc import Callable, Sequence
from json.encoder import encode_basestring_ascii as quoted
from pathlib import Path

import numpy as np

from monai_mammo.datasets.listing import (
    DENSITY_NUMBERS,
    Listing,
    as_columns,
    coded,
    filled,
    find,
    read_rows,
    recode,
    require,
    views,
)
from monai_mammo.datasets.tcia import find_download, series_files
from monai_mammo.errors import InputError
from monai_mammo.tables import Table

LAYOUT = """\
  {mass,calc}_case_description_{train,test}_set.csv, here or in csv/, and one of
  TCIA:   metadata.csv and CBIS-DDSM/<case>/<study>/<series>/*.dcm, here or in manifest-*/
  TCIA:   metadata/metadata.csv and cbis_ddsm/<case>/<study>/<series>/*.dcm, from the newer retriever
  Kaggle: jpeg/<series UID>/*.jpg"""
PATHOLOGIES = {"benign": "benign", "benign_without_callback": "benign", "malignant": "malignant"}
PATHS = ("image_file_path", "roi_mask_file_path", "cropped_image_file_path")
NEEDS = ("patient_id", "breast_density", "left_or_right_breast", "image_view", "assessment", "pathology", *PATHS)

Film = tuple[str, str, str]  # patient, side and view


def read(root: Path, kinds: Sequence[str] = ("mass", "calc")) -> Listing:
    parts = [(kind, split) for kind in kinds for split in ("train", "test")]
    tables = require(root, [f"{kind}_case_description_{split}_set.csv" for kind, split in parts], LAYOUT)
    files_of = _file_finder(root)
    # A film with a mass and a calcification is in both halves, under two names. It is one image with all its lesions.
    films: dict[Film, dict[str, str]] = {}
    lesions: dict[Film, list[list[str]]] = {}
    for (kind, split), path in zip(parts, tables):
        for patient, side, view, density, birads, pathology, image, roi, crop in _lesion_rows(path):
            key = patient, side, view
            if (film := films.get(key)) is None:
                lesions[key] = []
                films[key] = film = {
                    "image": files_of(image)[0],
                    "image_id": image.partition("/")[0],
                    "patient_id": patient,
                    "laterality": side,
                    "view": view,
                    "density": density,
                    "abnormality": kind,
                    "birads": birads,
                    "pathology": pathology,
                    "split": split,
                }
            else:
                if (split, film["split"]) == ("test", "train"):  # the official test set stays whole
                    film.update(image=files_of(image)[0], image_id=image.partition("/")[0], split=split)
                if kind != film["abnormality"]:
                    film["abnormality"] = "both"
                if pathology == "malignant":
                    film["pathology"] = pathology
                film["birads"] = max(film["birads"], birads)
            # Neither the tables nor the file names distinguish a mask from a crop. The loader does, by the pixels.
            lesions[key].append(files_of(roi) + files_of(crop) if crop != roi else files_of(roi))
    columns = as_columns(list(films.values()))
    columns["mask"] = list(map(_mask, lesions.values()))
    splits = np.array(columns.pop("split"), dtype=object)
    files = [sum(candidates, []) for candidates in lesions.values()]
    return Listing(columns, LAYOUT, "pathology=malignant", {"pathology": PATHOLOGIES.values()}, splits, files)


def _mask(lesions: list[list[str]]) -> str:
    """The JSON text of `[{"one_of": files}, ...]`. The JSON encoder would take a third of the whole listing's time."""
    return "[" + ", ".join([f'{{"one_of": [{", ".join(map(quoted, files))}]}}' for files in lesions]) + "]"


def _lesion_rows(path: Path) -> zip:
    table = read_rows(path, needs=NEEDS)
    return zip(
        filled(table, "patient_id"),
        table.sides("left_or_right_breast"),
        views(table, "image_view"),
        coded(table, "breast_density", DENSITY_NUMBERS),
        recode(table.raw("assessment")),
        coded(table, "pathology", PATHOLOGIES),
        *(_series_paths(table, name) for name in PATHS),
    )


def _series_paths(table: Table, name: str) -> list[str]:
    """A column's paths as <case>/<study>/<series>."""
    paths = [path.replace("\\", "/").rpartition("/")[0] for path in table.text(name)]
    malformed = np.array([path.count("/") != 2 for path in paths])
    table.check(malformed, name, "which is not <case>/<study>/<series>/<file>. Use the table as it is published.")
    return paths


def _file_finder(root: Path) -> Callable[[str], list[str]]:
    """A function from a path in the tables to the files of that series, in whichever edition `root` holds."""
    download = find_download(root)
    if download is None:
        jpeg = find(root, "jpeg") or (find(root, "dicom_info.csv") and root / "jpeg")
        if not jpeg:
            raise InputError(f"{root} has neither metadata.csv nor a jpeg folder. Expected layout:\n{LAYOUT}")
        return lambda path: series_files(f"{jpeg}/{path.rpartition('/')[2]}", suffix=".jpg")
    base, known = download

    def files_of(path: str) -> list[str]:
        case, study, series = path.split("/")
        if known and (found := known.get(series)):
            return series_files(found[0], found[1])
        return series_files(f"{base}/cbis_ddsm/{case}/{study[-5:]}/{series[-5:]}")

    return files_of
