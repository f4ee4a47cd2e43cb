"""Reading a PNG, PGM, JPEG or TIFF file: upright, in one channel, with the table that shows it."""

from dataclasses import replace
from functools import lru_cache
from mmap import mmap

import cv2
import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.containers import read_stored
from monai_mammo.imaging.io.decoded import DecodedImage, ReadOptions, sample, upright
from monai_mammo.imaging.io.depth import find_white
from monai_mammo.imaging.io.stored import StoredPicture
from monai_mammo.imaging.polarity import POLARITY_SIZE, is_negative


def read_picture(file: mmap, options: ReadOptions, threads: int) -> DecodedImage:
    """Read a file. A negative is turned, unless `options.invert` decides."""
    if options.voi in ("table", "window"):
        raise InputError(f'voi="{options.voi}" was asked for, but only DICOM files have one. Use voi="auto".')
    stored = read_stored(file, options.frame, threads)
    stored = replace(stored, pixels=_unsigned(stored.pixels))
    pixels = _mask_values(stored, options.keep_classes) if options.mask else _gray(stored.pixels)
    pixels = upright(pixels, stored.facts.orientation)

    if options.mask:  # only its values are used
        black, white, voi = 0, np.iinfo(pixels.dtype).max, "none"
    elif options.voi == "minmax":
        black, white, voi = int(pixels.min()), int(pixels.max()), "minmax"
    else:
        black, white = 0, stored.white or find_white(pixels, options.bits)
        voi = f"none: white is {white}"
    table = _ramp(pixels.itemsize, black, white, stored.white_is_zero)
    inverted = options.invert
    if inverted is None:
        inverted = not (options.mask or stored.facts.exact) and is_negative(
            cv2.LUT(sample(pixels, POLARITY_SIZE), table)
        )
    facts = replace(stored.facts, voi=voi, inverted=bool(inverted))
    return DecodedImage(pixels, 1 - table if inverted else table, facts, lossy=stored.lossy)


def _unsigned(pixels: np.ndarray) -> np.ndarray:
    """Pixels as uint8 or uint16. A TIFF file that was saved from an array may hold such values in any type."""
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    with np.errstate(invalid="ignore"):  # a value that does not fit fails the comparison below
        whole = pixels.astype(np.uint8 if pixels.dtype == bool else np.uint16)
    if not np.array_equal(whole, pixels):
        raise InputError(f"its pixels are {pixels.dtype}. Save it with whole numbers from 0 to 65535.")
    return whole


@lru_cache(16)
def _ramp(itemsize: int, black: int, white: int, reverse: bool) -> np.ndarray:
    """The table that is 0 up to `black` and 1 from `white` on. Images share it, so it is read-only."""
    table = np.clip((np.arange(1 << 8 * itemsize, dtype=np.float32) - black) / max(white - black, 1), 0, 1)
    table = 1 - table if reverse else table
    table.flags.writeable = False
    return table


def _gray(pixels: np.ndarray) -> np.ndarray:
    """One channel: the luma of colours, which is exact for gray saved as RGB. Alpha is ignored."""
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] > 2 else np.ascontiguousarray(pixels[..., 0])


def _mask_values(stored: StoredPicture, keep_classes: bool) -> np.ndarray:
    """A mask as one channel whose lowest value is the background: what is transparent, black or index 0."""
    if keep_classes and stored.indices is not None:
        return stored.indices
    if stored.pixels.ndim == 2:
        return stored.pixels
    planes = cv2.split(stored.pixels)
    colours = planes[: 3 if len(planes) > 2 else 1]
    brightest = np.maximum.reduce(colours)
    is_gray = all(np.array_equal(plane, brightest) for plane in colours)
    if keep_classes and not is_gray:
        raise InputError("its colours do not say which class is which. Save it with a palette, or as class numbers.")
    if len(planes) % 2 == 0 and planes[-1].min() < planes[-1].max():
        return brightest * (planes[-1] > planes[-1].min()) if keep_classes else planes[-1]
    if is_gray or brightest.min() == 0:
        return brightest
    if stored.indices is None:
        raise InputError("it is a coloured mask with no black or transparent background. Save it as gray, 0 and 255.")
    return stored.indices
