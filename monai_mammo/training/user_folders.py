"""The user's own folders, for files that outlive a run and must not travel with its weights."""

import os
from pathlib import Path


def default_feature_dir() -> Path:
    """Where encoder features are cached."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "monai_mammo", "features")


def patient_list_dir() -> Path:
    """Where the lists of the patients used in training are kept."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "monai_mammo", "patients")


def make_private(folder: Path) -> None:
    """Create a folder that only its owner can read. One that exists keeps its permissions."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
