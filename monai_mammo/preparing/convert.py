"""Preparing one image, unless an earlier run has done it.

Each PNG file carries its own part of the manifest and a fingerprint of its inputs. It is written whole or not at all,
after its mask, so the files themselves are the record of progress and a kill cannot make the two disagree.
"""

import hashlib
import os
import re
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

from monai_mammo import __version__
from monai_mammo.datasets.listing import NO_LESION, UNKNOWN, as_json
from monai_mammo.datasets.user_csv import EMPTY_MASK
from monai_mammo.errors import InputError, called_from
from monai_mammo.files import check_replaceable, is_ours, write_files
from monai_mammo.imaging.io.decoded import ReadOptions
from monai_mammo.imaging.io.folders import MASK_SUFFIX
from monai_mammo.imaging.io.prepared import PREPARED_SIGNATURE, prepared_png, read_notes
from monai_mammo.imaging.prepare import PrepareOptions, prepare_file

IMAGES, MASKS = "images", "masks"
END_OF_PNG = b"IEND\xaeB`\x82"
SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True)
class Preparation:
    """Everything that decides what the files hold, other than their sources."""

    prepare: PrepareOptions
    read: ReadOptions
    keep_classes: bool = False
    mask_background: int | None = None
    compress: bool = False


@dataclass(frozen=True)
class Job:
    """One image, with its `mask` and `boxes` as in a datalist, and the files that the mask names."""

    image_id: str
    image: str
    mask: str = UNKNOWN
    boxes: str = UNKNOWN
    mask_files: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The stem of its files. No two ids share one, even where the file system ignores case."""
        stem = re.sub(r"[^\w-]+", "_", self.image_id, flags=re.ASCII)[:80].lstrip("-")
        if stem == self.image_id.lower() == self.image_id:
            return stem
        return f"{stem}~{hashlib.sha256(self.image_id.encode(errors='surrogatepass')).hexdigest()[:12]}"

    @property
    def image_path(self) -> str:
        """Its prepared file, relative to the output folder."""
        return f"{IMAGES}/{self.name}.png"

    @property
    def mask_path(self) -> str | None:
        """Its prepared mask, likewise. An image with no lesion, or with an unknown mask, has no such file."""
        return None if self.mask in (UNKNOWN, NO_LESION) else f"{MASKS}/{self.name}{MASK_SUFFIX}"


@dataclass(frozen=True)
class JobResult:
    """What became of a job: the cells of its row in the manifest, or an error that names the file and the cause."""

    cells: dict[str, str] = field(default_factory=dict)
    error: str = ""
    reused: bool = False
    warnings: tuple[str, ...] = ()


def convert(folder: Path, settings: Preparation, job: Job) -> JobResult:
    """Write a job's files into `folder`. Only a failure to write is raised, since every later job would fail too."""
    with warnings.catch_warnings(record=True) as caught, called_from("command"):
        try:
            targets = [folder / path for path in (job.mask_path, job.image_path) if path]
            for target in targets:
                check_replaceable(target, PREPARED_SIGNATURE)
            fingerprint = _fingerprint(settings, job)
            if notes := _finished(targets, job, fingerprint):
                return JobResult(_cells(job, notes), reused=True)
            notes, contents = _encode(settings, job, fingerprint)
        except InputError as error:
            return JobResult(error=str(error))
        except OSError as error:
            return JobResult(error=f"{error.filename}: {error.strerror}.")
        except Exception as error:  # one odd file must not end a run of hours
            return JobResult(error=f"{job.image}: it could not be prepared ({type(error).__name__}: {error}).")
    write_files(dict(zip(targets, contents)))
    return JobResult(_cells(job, notes), warnings=tuple(str(warning.message) for warning in caught))


def _encode(settings: Preparation, job: Job, fingerprint: str) -> tuple[dict[str, str], list[bytes]]:
    """The notes that the image's file carries, and the files: the mask's if it has one, and then the image's."""
    mask = job.mask if job.mask_path else None
    done = prepare_file(
        job.image,
        settings.prepare,
        settings.read,
        mask=mask,
        boxes=job.boxes,
        keep_classes=settings.keep_classes,
        mask_background=settings.mask_background,
    )
    notes = {
        "fingerprint": fingerprint,
        "laterality": done.facts.laterality,
        "view": done.facts.view,
        "spacing": as_json(done.spacing) if done.spacing else "",
        "boxes": "" if done.boxes is None else as_json(done.boxes.tolist()),
        "geometry": done.plan.to_json(),
    }
    facts = replace(done.facts, spacing=done.spacing)
    contents = [prepared_png(done.image, facts, notes, settings.compress)]
    if done.mask is not None:
        pixels = done.mask if settings.keep_classes else done.mask * 255
        contents.insert(0, prepared_png(pixels, facts, {"fingerprint": fingerprint}, compress=True))
    return notes, contents


def _cells(job: Job, notes: dict[str, str]) -> dict[str, str]:
    mask = job.mask_path or (EMPTY_MASK if job.mask == NO_LESION else "")
    return {"image": job.image_path, "mask": mask} | {name: notes[name] for name in notes if name != "fingerprint"}


def _fingerprint(settings: Preparation, job: Job) -> str:
    """A checksum of the inputs. It covers no path, which could name a patient, and only the ends of each file."""
    drawn = "" if job.mask_files else job.mask
    digest = hashlib.sha256(repr((__version__, settings, drawn, job.boxes)).encode())
    for path in (job.image, *job.mask_files):
        with open(path, "rb") as file:
            digest.update(file.read(SAMPLE_BYTES))
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - SAMPLE_BYTES, 0))
            digest.update(b"%d" % size + file.read())
    return digest.hexdigest()[:32]


def _finished(targets: list[Path], job: Job, fingerprint: str) -> dict[str, str] | None:
    """The image's notes, if its files are complete and were made from these inputs after their last change."""
    # The time of a change catches an edit in the middle of a source file, which the fingerprint does not cover.
    # That is st_ctime, since a copy may keep an old st_mtime. On Windows, only st_mtime shows an edit.
    changed = max(max(stat.st_ctime_ns, stat.st_mtime_ns) for stat in map(os.stat, (job.image, *job.mask_files)))
    notes = None
    for target in targets:
        if not is_ours(target, PREPARED_SIGNATURE) or target.stat().st_mtime_ns < changed:
            return None
        with target.open("rb") as file:
            file.seek(-len(END_OF_PNG), os.SEEK_END)
            notes = read_notes(target) if file.read() == END_OF_PNG else None
        if not notes or notes.get("fingerprint") != fingerprint:
            return None
    return notes
