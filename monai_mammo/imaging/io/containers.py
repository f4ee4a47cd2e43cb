"""Recognising a picture's format, and reading the stored values of PNG, PGM and JPEG files."""

import io
import re
from contextlib import suppress
from dataclasses import replace
from mmap import mmap

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngImageFile

from monai_mammo.errors import InputError
from monai_mammo.files import SIGNATURE
from monai_mammo.imaging.io.codestreams import decode_jpeg
from monai_mammo.imaging.io.decoded import TRUNCATED, Facts, check_size
from monai_mammo.imaging.io.prepared import prepared_facts
from monai_mammo.imaging.io.stored import StoredPicture, oriented
from monai_mammo.imaging.io.tiff import read_tiff

PNG, JPEG = b"\x89PNG", b"\xff\xd8\xff"
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PGM_HEADER = re.compile(rb"P([25])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d{1,12})" * 3 + rb"\s")
UNREAD = 171  # any value will do: a picture that really ends in it is only decoded twice


def read_stored(file: mmap, frame: int | None, threads: int) -> StoredPicture:
    """Read a file of any of the four formats."""
    start = file[: 1 << 16]
    if start.startswith(PNG):
        return _png(file)
    if start.startswith(JPEG):
        pixels, header = decode_jpeg(file[:])
        white = (1 << header.precision) - 1 if header.precision < 16 else None
        return StoredPicture(pixels, white, _exif_facts(header.exif), lossy=True)
    if start.startswith(TIFF):
        return read_tiff(file, frame, threads)
    if pgm := PGM_HEADER.match(start):
        return _pgm(memoryview(file), pgm)
    raise InputError("it is not a DICOM, PNG, PGM, JPEG or TIFF file. Check the path, or convert the image.")


class _MarkedPng(PngImageFile):
    """Pillow leaves rows black, with no error, if the data ends early. The last pixel is marked to notice that."""

    def load_prepare(self) -> None:
        super().load_prepare()
        self.im.putpixel((self.width - 1, self.height - 1), UNREAD)


def _png(file: mmap) -> StoredPicture:
    image = _MarkedPng(io.BytesIO(file))
    check_size(image.height, image.width)
    if file.rfind(b"IEND", 0) < 0:
        raise InputError(TRUNCATED)
    # Pillow is the faster, but keeps every bit only of gray.
    pixels = np.asarray(image) if image.mode in ("L", "I;16") else None
    if pixels is None or pixels[-1, -1] == UNREAD:
        pixels = imagecodecs.png_decode(file)
    if image.mode == "1":
        pixels = pixels > 0
    if facts := prepared_facts(image):
        return StoredPicture(pixels, np.iinfo(pixels.dtype.name).max, facts)
    facts = replace(_exif_facts(image.info.get("exif", b"")), exact=SIGNATURE in image.info.get("Software", ""))
    return StoredPicture(pixels, facts=facts, indices=np.asarray(image) if image.mode == "P" else None)


def _exif_facts(data: bytes) -> Facts:
    exif = Image.Exif()
    with suppress(SyntaxError):  # viewers show a picture with unreadable EXIF data as it is stored
        exif.load(data)
    return oriented(exif.get(ExifTags.Base.Orientation))


def _pgm(data: memoryview, header: re.Match[bytes]) -> StoredPicture:
    """Pillow would rescale the values of a file with 10, 12 or 14 bits, and takes seconds to do so."""
    kind, columns, rows, white = map(int, header.groups())
    check_size(rows, columns)
    if not 1 <= white <= 65535:
        raise InputError(f"its maxval is {white}, and must be from 1 to 65535. Export the image again.")
    body, dtype = data[header.end() :], np.dtype("u1" if white < 256 else ">u2")
    if kind == 2:
        pixels = np.array(bytes(body).split(), dtype)
    else:
        pixels = np.frombuffer(body, dtype, len(body) // dtype.itemsize)
    if len(pixels) < rows * columns:
        raise InputError(TRUNCATED)
    pixels = pixels[: rows * columns].reshape(rows, columns)
    return StoredPicture(pixels.astype(dtype.newbyteorder("="), copy=False), white)
