"""A folder of DICOM files, such as a hospital's export, listed from the headers alone."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_mammo.datasets.folder_scan import scan_folder
from monai_mammo.datasets.label_table import join_labels
from monai_mammo.datasets.listing import Column, Listing, warn
from monai_mammo.datasets.patients import padding_keys, spelling_keys
from monai_mammo.datasets.pseudonyms import Pseudonyms
from monai_mammo.datasets.user_csv import describe
from monai_mammo.errors import InputError, counted, listing
from monai_mammo.imaging.io.header import DicomHeader

LAYOUT = "  DICOM files under any names, in any subfolders"


def read(
    root: Path,
    labels: Path | None = None,
    key_file: str | os.PathLike | None = None,
    kinds: Collection[str] = ("mammogram",),
) -> Listing:
    """List the files in and below `root` that are of these `kinds`, which are those of `scan_folder`."""
    headers, skipped, unreadable = scan_folder(root, kinds)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(skipped.items()))
    if not headers:
        details = [f"Skipped files: {counts}."] * bool(skipped) + unreadable[:3]
        raise InputError(" ".join([f"{root} holds no mammogram that can be read. Check the path.", *details]))
    if skipped:
        warn(f"skipped {counted(skipped.total(), 'file')} in {root}: {counts}.")
    if labels:
        headers, table = join_labels(labels, root, headers)
    patients = _patients(headers.values())
    places = _places(patients, headers.values())
    # By patient, exam and time, so that a view which was taken again comes after the first attempt.
    times = [
        (header.study_date, header.study_uid, header.acquired, header.instance_number) for header in headers.values()
    ]
    rows = [row for *_, row in sorted(zip(places, times, headers, range(len(headers))))]
    columns: dict[str, Column] = {
        name: [values[row] for row in rows]
        for name, values in _columns(root, headers, patients, Pseudonyms(key_file)).items()
    }
    if labels:
        found = describe(columns, table.take(np.array(rows)), labels.parent, LAYOUT)
    else:
        found = Listing(columns, LAYOUT, None)
    return replace(found, split_order=sorted(places), unreadable=unreadable)


def _patients(headers: Collection[DicomHeader]) -> list[str]:
    """The patient of each file. Ids that may be one patient's count as one, so that they always share a split."""
    ids = spelling_keys(header.patient_id for header in headers)
    patients = padding_keys(ids)
    if merged := len(set(ids)) - len(set(patients)):
        warn(
            f"found {counted(merged, 'patient id')} that only zeros or punctuation distinguish from another, as with "
            "007 and 7. Such ids count as one patient."
        )
    return patients


def _places(patients: list[str], headers: Collection[DicomHeader]) -> list[int]:
    """The place of each file's patient in an order that needs no key. A UID is mixed in, so it reveals no id."""
    uids = dict(sorted(zip(patients, (header.instance_uid for header in headers))))
    order = sorted(uids, key=lambda patient: hashlib.sha256(os.fsencode(patient + uids[patient])).digest())
    places = {patient: place for place, patient in enumerate(order)}
    return [places[patient] for patient in patients]


def _columns(
    root: Path, headers: dict[str, DicomHeader], patients: list[str], pseudonym: Pseudonyms
) -> dict[str, Column]:
    """The items' fields. Of a header's text, only pseudonyms and known codes go on."""
    uses = Counter(header.instance_uid for header in headers.values())
    if copies := [path for path, header in headers.items() if header.instance_uid and uses[header.instance_uid] > 1]:
        warn(
            f"{len(copies):,} files share a SOPInstanceUID with another, and all are listed. "
            f"Remove those that are copies: {listing(copies, 4)}."
        )
    start = len(str(root.parent if root.is_file() else root))
    images = [
        (uses[header.instance_uid] == 1 and header.instance_uid) or path[start:].replace(os.sep, "/")
        for path, header in headers.items()
    ]
    studies = [  # without a UID, a patient's files of one day are an exam
        header.study_uid or (patient and header.study_date and f"{patient} {header.study_date}")
        for patient, header in zip(patients, headers.values())
    ]
    patient_names = {patient: pseudonym("patient", patient) for patient in set(patients)}
    study_names = {study: pseudonym("study", study) for study in set(studies)}
    return {
        "image": list(headers),
        "image_id": [pseudonym("image", image) for image in images],
        "patient_id": [patient_names[patient] for patient in patients],
        "study_id": [study_names[study] for study in studies],
        "laterality": [header.laterality for header in headers.values()],
        "view": [header.view for header in headers.values()],
        "view_modifier": [", ".join(header.view_modifiers) for header in headers.values()],
        "synthesized": [str(int(header.synthesized)) for header in headers.values()],
    }
