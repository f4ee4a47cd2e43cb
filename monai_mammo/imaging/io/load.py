"""From a path to pixels, whatever the format."""

import mmap
import os

import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import DecodedImage, ReadOptions
from monai_mammo.imaging.io.dicom import is_dicom, read_dicom
from monai_mammo.imaging.io.pictures import read_picture

DEFAULTS = ReadOptions()


def read_image(path: str | os.PathLike, options: ReadOptions = DEFAULTS, threads: int = 1) -> DecodedImage:
    """Decode a file.

    Raises:
        InputError: the file cannot be used. The message names it and the cause.
    """
    path = os.fspath(path)
    file = _open(path)
    try:
        return read_dicom(file, path, options, threads) if is_dicom(file) else read_picture(file, options)
    except InputError as error:
        cause = str(error)
    except (Warning, MemoryError):
        raise
    except Exception as error:
        # Only the type: a parser's own message may quote the header, and so the patient.
        cause = f"the file is damaged or truncated ({type(error).__name__}). Copy or export it again."
    raise InputError(f"{path}: {cause}")


def load_image(path: str | os.PathLike, options: ReadOptions = DEFAULTS) -> np.ndarray:
    """A file as a 2-D float32 array in [0, 1], tissue bright."""
    return read_image(path, options).image()


def _open(path: str) -> mmap.mmap:
    """Mapped, not read: only the pixels that are used are touched, and no length in a header can claim memory."""
    try:
        with open(path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise InputError(f"{path}: the file is empty. Copy or download it again.")
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of one image file.") from None
