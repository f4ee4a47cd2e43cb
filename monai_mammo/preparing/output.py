"""The output folder: what may be replaced in it, and its manifest."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from monai_mammo.datasets.user_csv import MANIFEST
from monai_mammo.errors import InputError, listing, option
from monai_mammo.files import check_replaceable, check_writable, is_ours, write_files
from monai_mammo.imaging.io.prepared import PREPARED_SIGNATURE
from monai_mammo.preparing.convert import IMAGES, MASKS, Job, Preparation
from monai_mammo.tables import csv_text

RECORD = "prepare.json"
FORMAT_VERSION = 1
DRAFTS = ".*.????????.tmp"  # what `write_files` leaves behind if it is killed


class PreparedFolder:
    """A folder that is free, or that holds an earlier run of the same work.

    A CSV file has no room for a signature, and people add columns to a manifest. So the record keeps its checksum,
    and a manifest is replaced only while it is exactly as it was written.
    """

    def __init__(self, path: Path, settings: Preparation, jobs: Sequence[Job], overwrite: bool) -> None:
        self.path = path
        self.settings = json.loads(json.dumps(asdict(settings)))
        check_writable(path)
        check_replaceable(path / RECORD)
        record = self._read_record()
        self.checksums: list[str] = record.get("manifest_sha256", [])
        self._check_manifest()

        wanted = {path / name for job in jobs for name in (job.image_path, job.mask_path) if name}
        present = {file for part in (IMAGES, MASKS) for file in (path / part).glob("*.png")}
        self.stale = sorted(file for file in present - wanted if is_ours(file, PREPARED_SIGNATURE))
        self.overwrite = overwrite
        fix = f"Choose another folder, or replace them with {option('overwrite', True)}."
        if not overwrite and self.stale and present.isdisjoint(wanted):
            raise InputError(f"{path} holds images from another source, or with pseudonyms from another key. {fix}")
        self.changes = _differences(record.get("settings"), self.settings)
        if not overwrite and self.changes and present & wanted:
            raise InputError(f"{path} holds images that were prepared with {listing(self.changes)}. {fix}")

    def begin(self) -> None:
        """Record the settings, so that only the same work resumes here."""
        if self.changes:  # after a kill, the old rows would describe the new images wrongly
            (self.path / MANIFEST).unlink(missing_ok=True)
        self._write_record(self.checksums)

    def finish(self, columns: Mapping[str, Sequence[object]]) -> None:
        """Write the manifest, and remove what earlier runs have left behind."""
        self._check_manifest()  # again, since hours may have passed
        text = csv_text(columns).encode(errors="backslashreplace")
        # Whenever this is killed, the record names the manifest that is in place.
        self._write_record([*self.checksums, _checksum(text)])
        write_files({self.path / MANIFEST: text})
        self._write_record([_checksum(text)])
        drafts = [*self.path.glob(f".{MANIFEST}.*.tmp"), *self.path.glob(f".{RECORD}.*.tmp")]
        drafts += [file for part in (IMAGES, MASKS) for file in (self.path / part).glob(DRAFTS)]
        for file in drafts + (self.stale if self.overwrite else []):
            file.unlink(missing_ok=True)

    def _check_manifest(self) -> None:
        manifest = self.path / MANIFEST
        if manifest.exists() and _checksum(manifest.read_bytes()) not in self.checksums:
            raise InputError(
                f"{manifest} was edited, or was not written by this command, and would be lost. "
                "Rename it, or choose another folder."
            )

    def _read_record(self) -> dict:
        path = self.path / RECORD
        try:
            return json.loads(path.read_bytes()) if is_ours(path) else {}
        except ValueError as error:
            raise InputError(f"{path} is damaged. Remove it and {MANIFEST}. The images are kept.") from error

    def _write_record(self, checksums: list[str]) -> None:
        record = {"written_by": "monai_mammo", "format_version": FORMAT_VERSION, "settings": self.settings}
        write_files({self.path / RECORD: json.dumps(record | {"manifest_sha256": checksums}, indent=2) + "\n"})


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _differences(old: dict | None, new: dict) -> list[str]:
    """The earlier settings that differ from the new ones."""
    changes = []
    for name, value in (old or {}).items():
        if isinstance(value, dict):
            changes += _differences(value, new.get(name, {}))
        elif value != new.get(name, value):
            changes.append(f"{name} {value}, not {new[name]}")
    return changes
