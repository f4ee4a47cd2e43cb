"""Finding the mammograms in a folder, and counting the other files, without decoding any pixels."""

import multiprocessing
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from monai_mammo.errors import InputError
from monai_mammo.files import is_ours
from monai_mammo.imaging.io.folders import MASK_SUFFIX, SUFFIXES
from monai_mammo.imaging.io.header import DicomHeader, read_header
from monai_mammo.imaging.io.prepared import PREPARED_SIGNATURE
from monai_mammo.imaging.processes import FORKS, available_cores, run_jobs

DICOM_SUFFIXES = {".dcm", ".dicom"}
SKIPPED = {"raw": "raw (FOR PROCESSING)", "tomosynthesis": "tomosynthesis", "other": "not mammography"}
NOT_DICOM = "not DICOM"
BATCH = 250  # files, for one process at a time
PARALLEL_FROM = 2000  # with fewer files, starting the processes costs about as much as it saves

Reading = DicomHeader | InputError | None  # None for a file that is not DICOM


def scan_folder(root: Path, pictures: bool) -> tuple[dict[str, DicomHeader], Counter[str], list[str]]:
    """The header of each mammogram, how many files of each other kind there are, and why some could not be read.

    With `pictures`, a PNG, JPEG or such file that we did not write is a mammogram with an empty header.
    """
    headers: dict[str, DicomHeader] = {}
    skipped: Counter[str] = Counter()
    unreadable: list[str] = []
    for path, reading in _read_all(list(_files(root, unreadable))).items():
        suffix = os.path.splitext(path)[1].lower()
        if isinstance(reading, DicomHeader):
            if reading.kind == "mammogram":
                headers[path] = reading
            else:
                skipped[SKIPPED[reading.kind]] += 1
        elif reading and not _is_empty_note(path, suffix):
            unreadable.append(str(reading))
        elif suffix in DICOM_SUFFIXES:
            unreadable.append(f"{path}: the file is not DICOM, or its start is damaged. Copy or export it again.")
        elif not (pictures and suffix in SUFFIXES):
            skipped[NOT_DICOM] += 1
        elif not (path.endswith(MASK_SUFFIX) or is_ours(Path(path)) or is_ours(Path(path), PREPARED_SIGNATURE)):
            headers[path] = DicomHeader()
    return headers, skipped, unreadable


def _is_empty_note(path: str, suffix: str) -> bool:
    """Whether a file is empty and named like a log or a note, so that no image was lost."""
    return suffix not in SUFFIXES and suffix[1:].isalpha() and os.path.isfile(path) and not os.path.getsize(path)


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


def _read_all(paths: list[str]) -> dict[str, Reading]:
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
