"""Telling labels, tape and frames from the breast."""

import numpy as np

from monai_mammo.imaging.anatomy.breast import Breast, full_mask
from monai_mammo.imaging.anatomy.film import film_window
from monai_mammo.imaging.anatomy.locate import locate_breast
from monai_mammo.imaging.anatomy.shapes import grow, pixels
from monai_mammo.imaging.io.decoded import DecodedImage, sample

GUARD = 0.015  # the rim kept around the outline, as a fraction of the image's long side
EVEN = 0.03  # how much a line of a frame may vary, of the image's range


def find_kept(image: np.ndarray) -> np.ndarray:
    """What is no artifact in a 2-D image, as a uint8 0/1 mask of its shape; all 1 if no breast is found."""
    found = locate_breast(DecodedImage(image))
    if not found.breast.found:
        return np.ones(image.shape, np.uint8)
    return without_frame(full_mask(found.unmirror(_with_rim(found.small, found.breast)), image.shape), image)


def without_frame(mask: np.ndarray, image: np.ndarray) -> np.ndarray:
    """A mask of the image's shape, cut at the very line where a frame ends, which a small copy cannot tell."""
    window = film_window(image, EVEN * float(np.ptp(sample(image, 64))))
    cut = np.zeros_like(mask)
    cut[window] = mask[window]
    return cut


def _with_rim(small: np.ndarray, breast: Breast) -> np.ndarray:
    """The pixels of ``small`` to keep, as booleans: the breast, and a rim that protects its faint skin line.

    What is brighter than the darkest quarter of the breast and lies in that rim is no skin, but a label or a frame.
    """
    mask = breast.mask.astype(np.uint8)
    bright = (small > np.percentile(small[breast.mask], 25)) & (grow(mask, 1) == 0)
    return (grow(mask, pixels(GUARD, small)) > 0) & ~bright
