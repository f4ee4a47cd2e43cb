"""Finding the mammograms in a folder, and counting the other files, without decoding any pixels."""

import multiprocessing
import os
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from tqdm import tqdm

from monai_mammo.datasets.listing import warn
from monai_mammo.errors import InputError, counted, listing
from monai_mammo.files import is_ours
from monai_mammo.imaging.io.folders import MASK_SUFFIX, SUFFIXES, files_in
from monai_mammo.imaging.io.header import DicomHeader, read_header
from monai_mammo.imaging.io.prepared import PREPARED_SIGNATURE
from monai_mammo.imaging.processes import FORKS, available_cores, run_jobs

DICOM_SUFFIXES = {".dcm", ".dicom"}
DICOMDIR = "DICOMDIR"
SKIPPED = {"raw": "raw (FOR PROCESSING)", "tomosynthesis": "tomosynthesis", "other": "not mammography"}
NOT_DICOM = "not DICOM"
BATCH = 250  # files, for one process at a time
PARALLEL_FROM = 2000  # with fewer files, starting the processes costs about as much as it saves

Reading = DicomHeader | InputError | None  # None for a file that is not DICOM


def scan_folder(root: Path, kinds: Collection[str]) -> tuple[dict[str, DicomHeader], Counter[str], list[str]]:
    """The header of each file of these kinds, how many others there are, and why some could not be read.

    The kinds are those of `DicomHeader`, and "picture" for a PNG, JPEG or such file, which gets an empty header.
    """
    headers: dict[str, DicomHeader] = {}
    skipped: Counter[str] = Counter()
    unreadable: list[str] = []
    pictures: list[str] = []
    paths = list(
        files_in(root, lambda error: unreadable.append(f"{error.filename}: {error.strerror}. Make it readable."))
    )
    # On a disc with a DICOMDIR, the pictures are a viewer's icons and previews, and those may show a name.
    discs = tuple(path[: -len(DICOMDIR)] for path in paths if path.upper().endswith(os.sep + DICOMDIR))
    for path, reading in read_headers(paths).items():
        if isinstance(reading, DicomHeader):
            if reading.kind in kinds:
                headers[path] = reading
            else:
                skipped[SKIPPED[reading.kind]] += 1
            continue
        suffix = os.path.splitext(path)[1].lower()
        if reading and not _is_empty_note(path, suffix):
            unreadable.append(str(reading))
        elif suffix in DICOM_SUFFIXES:
            unreadable.append(f"{path}: the file is not DICOM, or its start is damaged. Copy or export it again.")
        elif "picture" not in kinds or suffix not in SUFFIXES or path.startswith(discs):
            skipped[NOT_DICOM] += 1
        elif not (path.endswith(MASK_SUFFIX) or is_ours(Path(path)) or is_ours(Path(path), PREPARED_SIGNATURE)):
            pictures.append(path)
    if headers and pictures:
        warn(
            f"taking {counted(len(pictures), 'picture')} as mammograms too: {listing(pictures, 3)}. "
            "To take only the DICOM files, write dicom before the folder."
        )
    return headers | dict.fromkeys(pictures, DicomHeader()), skipped, unreadable


def _is_empty_note(path: str, suffix: str) -> bool:
    """Whether a file is empty and named like a log or a note, so that no image was lost."""
    return suffix not in SUFFIXES and suffix[1:].isalpha() and os.path.isfile(path) and not os.path.getsize(path)


def read_headers(paths: list[str]) -> dict[str, Reading]:
    """What each file's header gave, in the order of `paths`."""
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    # A data loader's worker is a daemon, and may not start processes.
    parallel = len(paths) >= PARALLEL_FROM and FORKS and not multiprocessing.current_process().daemon
    done = run_jobs(_read_batch, batches, available_cores()) if parallel else zip(batches, map(_read_batch, batches))
    readings: dict[str, Reading] = dict.fromkeys(paths)
    with tqdm(total=len(paths), desc="Reading headers", unit="file", delay=2, leave=False, disable=None) as progress:
        for batch, results in done:
            readings.update(zip(batch, results or _read_batch(batch)))  # none if the system killed the process
            progress.update(len(batch))
    return readings


def _read_batch(paths: list[str]) -> list[Reading]:
    readings: list[Reading] = []
    for path in paths:
        try:
            readings.append(read_header(path))
        except InputError as error:
            readings.append(InputError(str(error)))  # without its traceback, which would keep the file open
    return readings
