"""From a listing to a folder of prepared images and their manifest."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from monai_mammo.datasets.listing import UNKNOWN
from monai_mammo.errors import InputError, option
from monai_mammo.imaging.processes import run_jobs
from monai_mammo.preparing.convert import Job, JobResult, Preparation, convert
from monai_mammo.preparing.output import PreparedFolder
from monai_mammo.preparing.ranks import Ranks

CRASHED = "it crashed the decoder, or needs more memory than there is. Export it again, or leave it out."
ALWAYS = ("image", "image_id", "laterality", "view", "spacing", "geometry")
FIRST = ("image", "mask", "label", "image_id", "patient_id", "study_id", "laterality", "view")
LAST = ("boxes", "spacing", "geometry")
LOG_SECONDS = 30  # between lines of progress, where they go to a log file


@dataclass(frozen=True)
class Summary:
    """What a run has done, over all its processes."""

    prepared: int
    reused: int  # of the prepared images, those that an earlier run had finished
    errors: list[str]
    stale: list[Path]  # our files that stay in the folder although the source no longer has them


def prepare_all(
    fields: Mapping[str, np.ndarray],
    mask_files: Sequence[Sequence[str]],
    folder: Path,
    settings: Preparation,
    *,
    workers: int,
    ranks: Ranks,
    overwrite: bool = False,
) -> Summary:
    """Prepare this process's share of the images. Once all processes are done, the first writes the manifest.

    Args:
        fields: The items' fields as columns. All but the paths go into the manifest.
        mask_files: The files that each item's mask names, if any has files.
        folder: The output folder.
        settings: How to prepare.
        workers: How many images this process prepares at a time.
        ranks: The processes that share the work.
        overwrite: Replace images that we prepared from another source or with other settings.
    """
    unknown = [UNKNOWN] * len(fields["image"])
    masks, boxes = fields.get("mask", unknown), fields.get("boxes", unknown)
    files = map(tuple, mask_files or [()] * len(unknown))
    jobs = list(map(Job, fields["image_id"], fields["image"], masks, boxes, files))
    work = settings, list(fields["image_id"])
    if any(other != work for other in ranks.gather(work)):
        raise InputError(
            "the processes do not have the same work. Give every machine the same command, the same files and the "
            f"same key for pseudonyms ({option('key_file')})."
        )
    output = PreparedFolder(folder, settings, jobs, overwrite)
    ranks.gather(None)  # nothing changes until every process has checked the folder
    if ranks.rank == 0:
        output.begin()

    share = _convert_share(jobs[ranks.rank :: ranks.count], folder, settings, workers, ranks)
    by_id = {image_id: outcome for part in ranks.gather(share) for image_id, outcome in part.items()}
    outcomes = [by_id[job.image_id] for job in jobs]
    rows = [row for row, outcome in enumerate(outcomes) if not outcome.error]
    if ranks.rank == 0 and rows:
        if not all((folder / jobs[row].image_path).is_file() for row in rows):
            raise InputError(
                f"{folder} lacks the images of the other machines. Choose a folder that all of them share."
            )
        output.finish(_manifest({name: values[rows] for name, values in fields.items()}, [outcomes[r] for r in rows]))
    errors = [outcome.error for outcome in outcomes if outcome.error]
    return Summary(len(rows), sum(outcome.reused for outcome in outcomes), errors, [] if overwrite else output.stale)


def _convert_share(
    jobs: list[Job], folder: Path, settings: Preparation, workers: int, ranks: Ranks
) -> dict[str, JobResult]:
    """The outcome of each job, by its image id."""
    outcomes = {}
    title = "Preparing" if ranks.count == 1 else f"Preparing, rank {ranks.rank}"
    interval = 0.1 if sys.stderr.isatty() else LOG_SECONDS
    with tqdm(total=len(jobs), desc=title, unit="image", mininterval=interval, maxinterval=2 * LOG_SECONDS) as progress:
        for job, outcome in run_jobs(partial(convert, folder, settings), jobs, workers):
            outcomes[job.image_id] = outcome = outcome or JobResult(error=f"{job.image}: {CRASHED}")
            for message in outcome.warnings:
                progress.write(f"warning: {message}", sys.stderr)
            progress.update()
    return outcomes


def _manifest(fields: dict[str, np.ndarray], outcomes: list[JobResult]) -> dict[str, list]:
    """The manifest's columns. Every path, and everything that is measured in the original's pixels, is replaced."""
    columns = {name: values.tolist() for name, values in fields.items()}
    for name in outcomes[0].cells:
        cells = [outcome.cells[name] for outcome in outcomes]
        if name in ("laterality", "view"):  # a table's word counts for more than a header's
            cells = [listed or cell for listed, cell in zip(columns[name], cells)]
        columns[name] = cells
    filled = {name for name, values in columns.items() if name in ALWAYS or any(value != "" for value in values)}
    if "boxes" in filled:  # without a column of masks, the boxes would be read as masks
        filled.add("mask")
    order = [*FIRST, *(name for name in columns if name not in FIRST + LAST), *LAST]
    return {name: columns[name] for name in order if name in filled}
