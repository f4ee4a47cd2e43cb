"""The pictures that we write, and finding a user's images among them."""

import io
from pathlib import Path

from PIL import Image, PngImagePlugin
from pydicom.misc import is_dicom

from monai_mammo.errors import InputError
from monai_mammo.files import SIGNATURE, is_ours

SUFFIXES = {".dcm", ".dicom", ".png", ".pgm", ".jpg", ".jpeg", ".tif", ".tiff"}
MASK_SUFFIX = ".mask.png"


def signed_png(image: Image.Image, signature: str = SIGNATURE) -> bytes:
    """A PNG file that `is_ours` can distinguish from a user's."""
    file, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    notes.add_text("Software", signature)
    image.save(file, "PNG", pnginfo=notes, compress_level=3)
    return file.getvalue()


def images_in(given: Path) -> list[Path]:
    """A file as it is, or the images anywhere in a folder."""
    found = [given] if given.is_file() else sorted(filter(_is_image, given.rglob("[!.]*")))
    if not found:
        problem = "holds no DICOM, PNG, PGM, JPEG or TIFF file" if given.is_dir() else "does not exist"
        raise InputError(f"{given} {problem}. Check the path.")
    return found


def _is_image(path: Path) -> bool:
    if not path.is_file() or path.name == "DICOMDIR" or path.name.endswith(MASK_SUFFIX):
        return False
    try:  # archives often name DICOM files by their UID alone
        return not is_ours(path) if path.suffix.lower() in SUFFIXES else is_dicom(path)
    except OSError:
        return True  # the loader will name it and the cause
