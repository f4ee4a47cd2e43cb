"""A folder of DICOM files, such as a hospital's export, listed from the headers alone."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from monai_mammo.datasets.label_table import join_labels
from monai_mammo.datasets.listing import Column, Listing, warn
from monai_mammo.datasets.patients import padding_keys
from monai_mammo.datasets.pseudonyms import Pseudonyms
from monai_mammo.datasets.user_csv import describe
from monai_mammo.errors import InputError, listing
from monai_mammo.files import is_ours
from monai_mammo.imaging.io.folders import MASK_SUFFIX, SUFFIXES
from monai_mammo.imaging.io.header import DicomHeader, read_header
from monai_mammo.imaging.io.prepared import PREPARED_SIGNATURE

LAYOUT = "  DICOM files under any names, in any subfolders"
DICOM_SUFFIXES = {".dcm", ".dicom"}
SKIPPED = {"raw": "raw (FOR PROCESSING)", "tomosynthesis": "tomosynthesis", "other": "not mammography"}
NOT_DICOM = "not DICOM"


def read(
    root: Path, labels: Path | None = None, key_file: str | os.PathLike | None = None, pictures: bool = False
) -> Listing:
    """List the mammograms in and below `root`. With `pictures`, PNG, JPEG and such files are listed too."""
    headers, skipped, unreadable = _read_headers(root, pictures)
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


def _files(root: Path, unreadable: list[str]) -> Iterator[str]:
    """Every file that is not hidden. A linked folder is followed, once."""

    def report(error: OSError) -> None:
        unreadable.append(f"{error.filename}: {error.strerror}. Make the folder readable.")

    if root.is_file():
        yield str(root)
        return
    seen = {os.path.realpath(root)}
    for folder, folders, names in os.walk(root, onerror=report, followlinks=True):
        real = {os.path.realpath(os.path.join(folder, name)): name for name in sorted(folders) if name[0] != "."}
        folders[:] = [name for path, name in real.items() if path not in seen]
        seen.update(real)
        yield from (os.path.join(folder, name) for name in sorted(names) if name[0] != ".")


def _read_headers(root: Path, pictures: bool) -> tuple[dict[str, DicomHeader], Counter[str], list[str]]:
    """The header of each mammogram, how many files of each other kind there are, and the files that are damaged."""
    headers: dict[str, DicomHeader] = {}
    skipped: Counter[str] = Counter()
    unreadable: list[str] = []
    for path in _files(root, unreadable):
        suffix = os.path.splitext(path)[1].lower()
        try:
            header = read_header(path)
        except InputError as error:
            if suffix not in SUFFIXES and suffix[1:].isalpha():  # an empty log file is not a lost image
                skipped[NOT_DICOM] += 1
            else:
                unreadable.append(str(error))
            continue
        if header and header.kind == "mammogram":
            headers[path] = header
        elif header:
            skipped[SKIPPED[header.kind]] += 1
        elif suffix in DICOM_SUFFIXES:
            unreadable.append(f"{path}: the file is not DICOM, or its start is damaged. Copy or export it again.")
        elif not (pictures and suffix in SUFFIXES):
            skipped[NOT_DICOM] += 1
        elif not (path.endswith(MASK_SUFFIX) or is_ours(Path(path)) or is_ours(Path(path), PREPARED_SIGNATURE)):
            headers[path] = DicomHeader()
    return headers, skipped, unreadable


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
