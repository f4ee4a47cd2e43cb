"""A folder of DICOM files, such as a hospital's export, listed from the headers alone."""

import os
from collections import Counter
from pathlib import Path

from monai_mammo.datasets.folder_scan import scan_folder
from monai_mammo.datasets.label_table import join_labels
from monai_mammo.datasets.listing import Column, Listing, warn
from monai_mammo.datasets.patients import padding_keys
from monai_mammo.datasets.pseudonyms import Pseudonyms
from monai_mammo.datasets.user_csv import describe
from monai_mammo.errors import InputError, listing
from monai_mammo.imaging.io.header import DicomHeader

LAYOUT = "  DICOM files under any names, in any subfolders"


def read(
    root: Path, labels: Path | None = None, key_file: str | os.PathLike | None = None, pictures: bool = False
) -> Listing:
    """List the mammograms in and below `root`. With `pictures`, PNG, JPEG and such files are listed too."""
    headers, skipped, unreadable = scan_folder(root, pictures)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(skipped.items()))
    if not headers:
        details = [f"Skipped files: {counts}."] * bool(skipped) + unreadable[:3]
        raise InputError(" ".join([f"{root} holds no mammogram that can be read. Check the path.", *details]))
    if skipped:
        warn(f"{skipped.total():,} files in {root} are skipped: {counts}.")
    columns = _columns(root, headers, Pseudonyms(key_file))
    # By patient, exam and time, so that a view which was taken again comes after the first attempt.
    times = [(header.acquired, header.instance_number) for header in headers.values()]
    order = sorted(zip(columns["patient_id"], columns["study_id"], times, headers, range(len(headers))))
    rows = {path: row for *_, path, row in order}
    if labels is None:
        return Listing(_take(columns, list(rows.values())), LAYOUT, None, unreadable=unreadable)
    files, table = join_labels(labels, root, {path: headers[path] for path in rows})
    found = describe(_take(columns, [rows[file] for file in files]), table, labels.parent, LAYOUT)
    found.unreadable = unreadable
    return found


def _take(columns: dict[str, Column], rows: list[int]) -> dict[str, Column]:
    return {name: [values[row] for row in rows] for name, values in columns.items()}


def _columns(root: Path, headers: dict[str, DicomHeader], pseudonym: Pseudonyms) -> dict[str, Column]:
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
    patients = padding_keys(header.patient_id for header in headers.values())
    studies = [header.study_uid for header in headers.values()]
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
