"""How many bits the values of a PNG or TIFF file have. Exports often put 12 bits in a file that declares 16."""

import cv2
import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import sample

DEPTHS = (8, 10, 12, 14, 16)
PAINT = (32767, 65280, 65535)  # the whites with which programs draw and pad a 16-bit image
JUST_ABOVE = 1.2  # times a depth's limit
WIDEST_STROKE = 0.02  # of text or a line, as a fraction of the long side
MOST_STRAYS = 5e-4  # the part of an image that may be hot pixels
MOST_CLIPPED = 0.05  # the part that may lie above a depth that the user gave


def find_white(pixels: np.ndarray, bits: int | None) -> int:
    """The value of white: that of `bits`, or else of the least depth that holds the tissue."""
    brightest = int(pixels.max())
    if brightest <= 1 and not (bits and pixels.itemsize == 2):
        return 1
    if pixels.itemsize == 1:
        return 255
    if bits is None:
        return (1 << next(depth for depth in DEPTHS if _holds(pixels, brightest, 1 << depth))) - 1
    if brightest >> bits and _part_above(pixels, 1 << bits) > MOST_CLIPPED:
        raise InputError(f"bits={bits} was asked for, but its pixels need {brightest.bit_length()}. Raise bits.")
    return (1 << bits) - 1


def _holds(pixels: np.ndarray, brightest: int, limit: int) -> bool:
    """Whether nothing lies above `limit` but hot pixels, text, lines and padding.

    Tissue that passes a limit does so gradually, so it has many values just above it. Marks jump past those.
    """
    if brightest <= limit:
        return True
    if _part_above(pixels, limit) > MOST_CLIPPED:  # the usual answer, from a small sample
        return False
    above = pixels > limit
    just_above = above & (pixels < JUST_ABOVE * limit)
    unpainted = above & (pixels < brightest) if brightest in PAINT else above
    return bool(
        np.count_nonzero(just_above) <= MOST_STRAYS * pixels.size
        and not _has_square(just_above, 3)
        and not _has_square(unpainted, max(3, round(WIDEST_STROKE * max(pixels.shape))))
        # Something must be left below the limit too, or the bright pixels are the picture and no marks on it.
        and np.count_nonzero(pixels) > np.count_nonzero(above) + np.count_nonzero(unpainted)
    )


def _has_square(marked: np.ndarray, side: int) -> bool:
    return bool(cv2.erode(marked.view(np.uint8), np.ones((side, side), np.uint8)).any())


def _part_above(pixels: np.ndarray, limit: int) -> float:
    some = sample(pixels, 64)
    return np.count_nonzero((some > limit) & ~np.isin(some, PAINT)) / some.size
