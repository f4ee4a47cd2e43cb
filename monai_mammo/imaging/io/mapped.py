"""Opening a file for a parser, so that any failure is an error that names the file and quotes nothing in it."""

import mmap
import os
from collections.abc import Callable
from typing import TypeVar

from monai_mammo.errors import InputError

T = TypeVar("T")


def read_mapped(path: str | os.PathLike, read: Callable[[mmap.mmap], T]) -> T:
    """What `read` makes of a file.

    The file is mapped, not read: only the bytes that are used are touched, and no length in a header can claim memory.
    """
    try:
        with open(path, "rb", buffering=0) as file:
            if not os.fstat(file.fileno()).st_size:
                raise InputError(f"{path}: the file is empty. Copy or download it again.")
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of one image file.") from None
    return naming_errors(path, lambda: read(mapped))


def naming_errors(path: str | os.PathLike, read: Callable[[], T]) -> T:
    """The result of `read`. This is no context manager, since one would keep the first error attached to ours."""
    try:
        return read()
    except InputError as error:
        cause = str(error)
    except (Warning, MemoryError):
        raise
    except Exception as error:
        # Only the type: a parser's own message may quote the header, and so the patient.
        cause = f"the file is damaged or truncated ({type(error).__name__}). Copy or export it again."
    raise InputError(f"{path}: {cause}")
