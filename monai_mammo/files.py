"""Writing files so that nothing is lost: not by a failure or a kill, and not by replacing a user's own."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

from monai_mammo.errors import InputError

MIN_FREE_BYTES = 1 << 20
SIGNATURE = '"monai_mammo"'  # near the start of the results, reports and pictures that we write


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place, and move them in only when all are complete."""
    drafts = {path: path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp") for path in contents}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another place or free some space.") from error
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


def is_ours(path: Path, signature: str = SIGNATURE) -> bool:
    """Whether we wrote this file."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return signature.encode() in file.read(512)


def check_replaceable(path: Path, signature: str = SIGNATURE) -> None:
    """Fail if writing here would lose somebody else's file."""
    if path.is_file() and path.stat().st_size and not is_ours(path, signature):
        raise not_ours(path)


def not_ours(path: Path) -> InputError:
    return InputError(f"{path} was not written by monai_mammo, and would be lost. Move it, or choose another place.")


def check_writable(folder: str | Path) -> None:
    """Make `folder` and fail now, before any long work, if it is read-only or its disk is full."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose a writable folder.") from error
    if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
        raise InputError(f"cannot write to {folder}: the disk is full. Free some space or choose another folder.")
