"""The pictures that we write, and finding a user's images among them."""

import io
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, PngImagePlugin
from pydicom.misc import is_dicom

from monai_mammo.errors import InputError, MammoWarning
from monai_mammo.files import SIGNATURE, is_ours

SUFFIXES = {".dcm", ".dicom", ".png", ".pgm", ".jpg", ".jpeg", ".tif", ".tiff"}
MASK_SUFFIX = ".mask.png"


def signed_png(image: Image.Image, signature: str = SIGNATURE) -> bytes:
    """A PNG file that `is_ours` can distinguish from a user's."""
    file, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    notes.add_text("Software", signature)
    image.save(file, "PNG", pnginfo=notes, compress_level=3)
    return file.getvalue()


def files_in(root: Path, on_error: Callable[[OSError], object]) -> Iterator[str]:
    """A file as it is, or every file in and below a folder that is not hidden. A linked folder is followed, once."""
    seen: set[tuple[int, int]] = set()

    def walk(folder: str) -> Iterator[str]:
        try:
            status = os.stat(folder)
            if (place := (status.st_dev, status.st_ino)) in seen and status.st_ino:  # some drives number nothing
                return
            seen.add(place)
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            on_error(error)
            return
        for entry in entries:
            if entry.name[0] == ".":
                continue
            if entry.is_dir():
                yield from walk(entry.path)
            elif entry.is_file() or entry.is_symlink():  # a broken link is reported when it is read
                yield entry.path

    return iter([str(root)]) if root.is_file() else walk(str(root))


def images_in(given: Path) -> list[Path]:
    """A file as it is, or the images anywhere in a folder."""

    def report(error: OSError) -> None:
        warnings.warn(f"{error.filename} is left out: {error.strerror}.", MammoWarning, stacklevel=2)

    if not given.exists():
        raise InputError(f"{given} does not exist. Check the path.")
    found = [given] if given.is_file() else sorted(filter(_is_image, map(Path, files_in(given, report))))
    if not found:
        raise InputError(f"{given} holds no DICOM, PNG, PGM, JPEG or TIFF file. Check the path.")
    return found


def _is_image(path: Path) -> bool:
    if path.name == "DICOMDIR" or path.name.endswith(MASK_SUFFIX):
        return False
    try:  # archives often name DICOM files by their UID alone
        return not is_ours(path) if path.suffix.lower() in SUFFIXES else is_dicom(path)
    except OSError:
        return True  # the loader will name it and the cause
