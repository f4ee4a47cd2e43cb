"""Pseudonyms for the ids in DICOM headers, under a secret key that stays with the user.

A plain hash would not do: patient ids are short, so anyone could hash every possible id and compare.
"""

import hashlib
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from monai_mammo.datasets.listing import warn
from monai_mammo.errors import InputError, option

KEY_VARIABLE = "MONAI_MAMMO_KEY_FILE"
MIN_KEY_BYTES = 16
DIGITS = 16  # 64 bits: among a million images, two share a pseudonym with a chance of 3 in 100 million


def key_path(key_file: str | os.PathLike | None = None) -> Path:
    """The file that the user named, else the one that the environment names, else the one in the user's settings.

    Where the settings cannot be written, as in many containers, it is a file in the temporary folder.
    """
    if named := key_file or os.environ.get(KEY_VARIABLE):
        return Path(named).expanduser()
    path = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "monai_mammo" / "pseudonym.key"
    with suppress(OSError):
        _ensure_key(path)
        return path
    user = os.getuid() if hasattr(os, "getuid") else 0  # on Windows, each user has a temporary folder
    spare = Path(tempfile.gettempdir(), f"monai_mammo-{user}.key")
    fix = f"Name a file with {option('key_file')} or {KEY_VARIABLE}"
    if spare.exists() and spare.lstat().st_uid != user:
        raise InputError(f"{path} cannot be written, and {spare} is another user's. {fix}.")
    warn(f"{path} cannot be written, so the key for pseudonyms is {spare}. {fix} to keep the same pseudonyms.")
    return spare


class Pseudonyms:
    """Gives the same id the same pseudonym, for as long as the key file is kept. A missing key file is created."""

    def __init__(self, key_file: str | os.PathLike | None = None) -> None:
        path = key_path(key_file)
        try:
            _ensure_key(path)
            self._key = path.read_bytes().strip()
        except OSError as error:
            raise InputError(
                f"cannot use {path} as the key for pseudonyms: {error.strerror}. "
                f"Name another file with {option('key_file')} or {KEY_VARIABLE}."
            ) from error
        if len(self._key) < MIN_KEY_BYTES:
            raise InputError(
                f"the key in {path} is under {MIN_KEY_BYTES} characters long, so it could be guessed. "
                "Name a file that does not exist yet, and it gets a random key."
            )

    def __call__(self, kind: str, identifier: str) -> str:
        """The pseudonym of a patient, a study or an image. A blank id stays blank."""
        message = os.fsencode(f"{kind}:{identifier}")
        return identifier and f"{kind}-{hmac.digest(self._key, message, hashlib.sha256).hex()[:DIGITS]}"


def _ensure_key(path: Path) -> None:
    """Write a key that only the user can read, unless there is one. Of several processes, the first one wins."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_hex(32) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
