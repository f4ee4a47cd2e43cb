"""Finding a folder to work in, without touching anything of the user's."""

import json
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

from monai_mammo.errors import InputError
from monai_mammo.files import check_writable, write_files


def work_folder(given: Path | None, stem: str, is_ours: Callable[[Path], bool]) -> Path:
    """`given`, or the first of stem, stem-2, stem-3..., provided that it is new, empty or ours."""
    for folder in [given] if given else (Path(stem if n == 1 else f"{stem}-{n}") for n in count(1)):
        if not folder.exists() or (folder.is_dir() and (_is_empty(folder) or is_ours(folder))):
            check_writable(folder)
            return folder
    raise InputError(f"{given} holds other files, or a run with other settings. Choose a new or empty --output.")


def marked_folder(given: Path | None, stem: str, marker: str, settings: Mapping[str, object]) -> Path:
    """A work folder that only a command with the same settings will write to again. The file `marker` holds them."""
    text = (json.dumps(settings, indent=2) + "\n").encode()
    folder = work_folder(given, stem, lambda old: (old / marker).is_file() and (old / marker).read_bytes() == text)
    write_files({folder / marker: text})
    return folder


def _is_empty(folder: Path) -> bool:
    """A kill can leave an unfinished file of `write_files` behind."""
    return all(path.match(".*.tmp") for path in folder.iterdir())
