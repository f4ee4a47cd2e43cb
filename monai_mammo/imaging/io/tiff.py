"""Reading the stored values of a TIFF file."""

from collections.abc import Iterator
from itertools import islice
from mmap import mmap
from typing import IO, cast

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import TRUNCATED, check_size, choose_frame
from monai_mammo.imaging.io.stored import StoredPicture, oriented

MOST_PAGES = 2000
TIFF_COLOURS = ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "YCBCR")
LOSSY_TIFF = ("JPEG", "JP2", "WEBP")  # parts of the names of tifffile's compressions


def read_tiff(file: mmap, frame: int | None, threads: int) -> StoredPicture:
    """Read the file's one full-size page, or the one that `frame` chooses."""
    with TiffFile(cast(IO[bytes], file)) as tiff:
        pages = list(islice(_pages(tiff), MOST_PAGES + 1))
        if len(pages) > MOST_PAGES:
            raise InputError(f"it has over {MOST_PAGES:,} pages. Save the mammogram in a file of its own.")
        # Thumbnails and the levels of a pyramid are not frames, whether or not they are marked as reduced.
        largest = max(page.imagelength * page.imagewidth for page in pages)
        pages = [page for page in pages if 2 * page.imagelength * page.imagewidth > largest and not page.is_mask]
        page = pages[choose_frame(len(pages), frame)]
        _check_page(page, len(file))
        pixels, indices = _decode(file, page, threads), None
        compression = COMPRESSION(page.compression).name
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            indices = pixels[..., 0]
            pixels = (page.colormap.T >> 8).astype(np.uint8).take(indices, axis=0)
        elif page.samplesperpixel == 1 or (page.photometric == PHOTOMETRIC.YCBCR and "JPEG" not in compression):
            pixels = pixels[..., 0]
        return StoredPicture(
            np.ascontiguousarray(pixels),
            (1 << page.bitspersample) - 1 if page.bitspersample % 8 and indices is None else None,
            oriented(page.tags.valueof("Orientation")),
            white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE,
            lossy=any(part in compression for part in LOSSY_TIFF),
            indices=indices,
        )


def _decode(file: mmap, page: TiffPage, threads: int) -> np.ndarray:
    """Rows by columns by channels."""
    plain_gray = page.samplesperpixel == 1 and page.bitspersample in (8, 16) and not page.is_subifd
    if plain_gray and page.compression == COMPRESSION.LZW:  # libtiff is twice as fast at the usual compression
        return imagecodecs.tiff_decode(file, page.index)[..., None]
    pixels = page.asarray(squeeze=False, maxworkers=threads)
    return pixels[0, 0] if len(pixels) == 1 else np.moveaxis(pixels[:, 0, ..., 0], 0, -1)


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
    if page.compression not in TIFF.DECOMPRESSORS:
        raise InputError("its compression cannot be decoded. Update tifffile and imagecodecs, or save it as PNG.")
    # tifffile would leave missing strips black.
    ends = [start + size for start, size in zip(page.dataoffsets, page.databytecounts)]
    if len(ends) < np.prod(page.chunked) or max(ends) > file_size:
        raise InputError(TRUNCATED)
