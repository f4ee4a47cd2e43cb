"""How many bits the values of a PNG or TIFF file have. Exports often put 12 bits in a file that declares 16."""

import cv2
import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import sample

DEPTHS = (8, 10, 12, 14, 16)
PAINT = (32767, 65535)  # the white with which programs draw text on a 16-bit image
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
    """Whether nothing lies above `limit` but painted text and scattered hot pixels."""
    if brightest <= limit:
        return True
    if _part_above(pixels, limit) > MOST_CLIPPED:  # the usual answer, from a small sample
        return False
    if brightest in PAINT:  # smoothed letters have a rim of other values
        pixels = np.where(cv2.dilate((pixels == brightest).view(np.uint8), np.ones((5, 5), np.uint8)), 0, pixels)
    above = (pixels > limit).view(np.uint8)
    # Something must be left below the limit too, or the bright pixels are the picture and no marks on it.
    return (
        cv2.countNonZero(above) <= MOST_STRAYS * pixels.size
        and not cv2.erode(above, np.ones((3, 3), np.uint8)).any()
        and cv2.countNonZero(pixels) > 2 * cv2.countNonZero(above)
    )


def _part_above(pixels: np.ndarray, limit: int) -> float:
    some = sample(pixels, 64)
    return np.count_nonzero((some > limit) & (some != PAINT[0]) & (some != PAINT[1])) / some.size
