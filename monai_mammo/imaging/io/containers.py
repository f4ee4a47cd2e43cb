"""The stored values of PNG, PGM, JPEG and TIFF files, and what each file says about them."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from mmap import mmap

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngImageFile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from monai_mammo.errors import InputError
from monai_mammo.files import SIGNATURE
from monai_mammo.imaging.io.codestreams import decode_jpeg
from monai_mammo.imaging.io.decoded import TRUNCATED, Facts, check_size, choose_frame
from monai_mammo.imaging.io.prepared import prepared_facts

PNG, JPEG = b"\x89PNG", b"\xff\xd8\xff"
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PGM_HEADER = re.compile(rb"P([25])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d{1,12})" * 3 + rb"\s")
MOST_PAGES = 2000
TIFF_COLOURS = ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "YCBCR")
LOSSY_TIFF = ("JPEG", "JP2", "WEBP")  # parts of the names of tifffile's compressions


@dataclass(frozen=True)
class StoredPicture:
    """A picture as its file holds it.

    Attributes:
        pixels: rows by columns, and then channels if there are several.
        white: the value of white, if the file states it.
        white_is_zero: whether the file says that it is a negative.
        indices: each pixel's place in the palette, if there is one.
    """

    pixels: np.ndarray
    white: int | None = None
    facts: Facts = field(default_factory=Facts)
    white_is_zero: bool = False
    lossy: bool = False
    indices: np.ndarray | None = None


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
        return _tiff(file, frame, threads)
    if pgm := PGM_HEADER.match(start):
        return _pgm(memoryview(file), pgm)
    raise InputError("it is not a DICOM, PNG, PGM, JPEG or TIFF file. Check the path, or convert the image.")


def _png(file: mmap) -> StoredPicture:
    image = PngImageFile(io.BytesIO(file))
    check_size(image.height, image.width)
    if file.rfind(b"IEND", 0) < 0:
        raise InputError(TRUNCATED)
    # Pillow is the faster, but keeps every bit only of gray.
    pixels = np.asarray(image) if image.mode in ("1", "L", "I;16") else imagecodecs.png_decode(file)
    if facts := prepared_facts(image):
        return StoredPicture(pixels, np.iinfo(pixels.dtype).max, facts)
    facts = replace(_exif_facts(image.info.get("exif", b"")), exact=SIGNATURE in image.info.get("Software", ""))
    return StoredPicture(pixels, facts=facts, indices=np.asarray(image) if image.mode == "P" else None)


def _exif_facts(data: bytes) -> Facts:
    exif = Image.Exif()
    with suppress(SyntaxError):  # viewers show a picture with unreadable EXIF data as it is stored
        exif.load(data)
    return _oriented(exif.get(ExifTags.Base.Orientation))


def _oriented(orientation: int | None) -> Facts:
    return Facts(orientation=int(orientation) if orientation and orientation in range(1, 9) else 1)


def _tiff(file: mmap, frame: int | None, threads: int) -> StoredPicture:
    with TiffFile(io.BytesIO(file)) as tiff:
        pages = list(islice(_pages(tiff), MOST_PAGES + 1))
        if len(pages) > MOST_PAGES:
            raise InputError(f"it has over {MOST_PAGES:,} pages. Save the mammogram in a file of its own.")
        # Thumbnails and the levels of a pyramid are not frames, whether or not they are marked as reduced.
        largest = max(page.imagelength * page.imagewidth for page in pages)
        pages = [page for page in pages if 2 * page.imagelength * page.imagewidth > largest and not page.is_mask]
        page = pages[choose_frame(len(pages), frame)]
        _check_page(page, len(file))
        pixels, indices = page.asarray(squeeze=False, maxworkers=threads), None
        pixels = pixels[0, 0] if len(pixels) == 1 else np.moveaxis(pixels[:, 0, ..., 0], 0, -1)
        compression = COMPRESSION(page.compression).name
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            indices = pixels[..., 0]
            pixels = (page.colormap.T >> 8).astype(np.uint8).take(indices, axis=0)
        elif page.samplesperpixel == 1 or (page.photometric == PHOTOMETRIC.YCBCR and "JPEG" not in compression):
            pixels = pixels[..., 0]
        return StoredPicture(
            np.ascontiguousarray(pixels),
            (1 << page.bitspersample) - 1 if page.bitspersample % 8 and indices is None else None,
            _oriented(page.tags.valueof("Orientation")),
            white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE,
            lossy=any(part in compression for part in LOSSY_TIFF),
            indices=indices,
        )


def _pages(tiff: TiffFile) -> Iterator[TiffPage]:
    """Each page and its sub-pages: some writers put a thumbnail first, and the image below it."""
    for page in tiff.pages:
        yield from (each.aspage() for each in (page, *islice(page.pages or (), MOST_PAGES)))


def _check_page(page: TiffPage, file_size: int) -> None:
    check_size(page.imagelength, page.imagewidth)
    if page.is_tiled:
        check_size(page.tilelength * page.tiledepth, page.tilewidth)
    if page.photometric not in [PHOTOMETRIC[name] for name in TIFF_COLOURS] or page.samplesperpixel > 4:
        raise InputError("its colours are not gray or RGB (CMYK?). Save it as gray.")
    if page.imagedepth != 1:
        raise InputError("it holds a volume, not one image. Save one slice.")
    # tifffile would leave missing strips black.
    ends = [start + size for start, size in zip(page.dataoffsets, page.databytecounts)]
    if len(ends) < np.prod(page.chunked) or max(ends) > file_size:
        raise InputError(TRUNCATED)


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
