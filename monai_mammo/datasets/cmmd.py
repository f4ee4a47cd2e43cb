"""CMMD, the Chinese Mammography Database (Cui et al. 2021): a biopsy result per breast, and no outlines."""

import os
from pathlib import Path

import numpy as np

from monai_mammo.datasets.folder_scan import read_headers
from monai_mammo.datasets.listing import Listing, as_columns, coded, filled, find, read_rows, recode, require, warn
from monai_mammo.datasets.tcia import find_download, series_files
from monai_mammo.errors import InputError, listing
from monai_mammo.tables import Table

LAYOUT = """\
  CMMD_clinicaldata_revision.xlsx
  metadata.csv and CMMD/<patient>/<study>/<series>/*.dcm, here or in manifest-*/"""
PATHOLOGIES = {"benign": "benign", "malignant": "malignant"}
ABNORMALITIES = {name: name for name in ("", "mass", "calcification", "both")}


def read(root: Path) -> Listing:
    path = find(root, "CMMD_clinicaldata*.xlsx") or require(root, ["CMMD_clinicaldata*.csv"], LAYOUT)[0]
    breasts = _breasts(read_rows(path, needs=["ID1", "LeftRight", "classification"]))
    rows, absent, unreadable, unlabelled = [], [], [], []
    patients = _files(root, {patient for patient, _ in breasts})
    # Only its header says which breast a file shows.
    headers = read_headers([file for files in patients.values() for file in files])
    for patient, files in patients.items():
        for number, file in enumerate(files, 1):
            header = headers[file]
            if isinstance(header, InputError):
                if os.path.isfile(file):
                    unreadable.append(str(header))
                else:
                    absent.append(file)
            elif header is None or not header.laterality:
                unreadable.append(f"{file}: it is not a DICOM file with a laterality. Download it again.")
            elif breast := breasts.get((patient, header.laterality)):
                ids = {"image": file, "image_id": f"{patient}_{number}", "patient_id": patient}
                rows.append(ids | {"laterality": header.laterality, "view": header.view} | breast)
            else:
                unlabelled.append(patient)
    if not rows:
        raise InputError(
            f"{root} has none of the labelled images. They are needed even to list CMMD, since only their headers "
            f"give the side and the view. Expected layout:\n{LAYOUT}"
        )
    if unlabelled:
        warn(
            f"{len(unlabelled):,} images are left out, because {path.name} has no row for their breast: "
            f"patients {listing(dict.fromkeys(unlabelled), 3)}."
        )
    return Listing(
        as_columns(rows),
        LAYOUT,
        "pathology=malignant",
        {"pathology": PATHOLOGIES},
        absent=absent,
        unreadable=unreadable,
    )


def _breasts(table: Table) -> dict[tuple[str, str], dict[str, str]]:
    """The fields of each breast, by patient and side."""
    keys = list(zip(recode(filled(table, "ID1"), str.upper), np.where(table.on_right("LeftRight"), "R", "L").tolist()))
    fields = {name: recode(table.raw(name)) for name in ("age", "subtype") if name in table}
    if "abnormality" in table:
        fields["abnormality"] = coded(table, "abnormality", ABNORMALITIES)
    fields["pathology"] = coded(table, "classification", PATHOLOGIES)
    breasts: dict[tuple[str, str], dict[str, str]] = {}
    for row, key in enumerate(keys):
        breast = {name: values[row] for name, values in fields.items()}
        if breasts.setdefault(key, breast) != breast:
            raise table.error(row, f"an earlier row says otherwise about the breast {' '.join(key)}. Keep one of them.")
    return breasts


def _files(root: Path, patients: set[str]) -> dict[str, list[str]]:
    """The files of each patient, with the names that they should have where they are absent."""
    download = find_download(root)
    files: dict[str, list[str]] = {}
    if download and download.series is not None:
        for folder, size, patient in sorted(download.series.values()):
            files.setdefault(patient, []).extend(series_files(folder, size))
    collection = find(download.base if download else root, "[Cc][Mm][Mm][Dd]") or root / "CMMD"
    for patient in patients - files.keys():
        found = sorted(map(str, (collection / patient).rglob("[!.]*.dcm")))
        files[patient] = found or [f"{collection}/{patient}/*.dcm"]
    return dict(sorted(files.items()))
