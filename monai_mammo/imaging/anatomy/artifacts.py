"""Separating labels, tape and frames from the breast."""

import cv2
import numpy as np

from monai_mammo.imaging.anatomy.breast import Breast, full_mask
from monai_mammo.imaging.anatomy.locate import locate_breast
from monai_mammo.imaging.anatomy.margins import only_inside
from monai_mammo.imaging.anatomy.shapes import grow, pixels
from monai_mammo.imaging.io.decoded import DecodedImage

GUARD = 0.015  # the rim kept around the outline, as a fraction of the image's long side


def find_kept(image: np.ndarray) -> np.ndarray:
    """What is no artifact in a 2-D image, as a uint8 0/1 mask of its shape; all 1 if no breast is found."""
    found = locate_breast(DecodedImage(image))
    if not found.breast.found:
        return np.ones(image.shape, np.uint8)
    kept = full_mask(found.unmirror(_with_rim(found.small, found.breast)), image.shape)
    return only_inside(kept, found.window(image)) if found.breast.framed else kept


def _with_rim(small: np.ndarray, breast: Breast) -> np.ndarray:
    """The pixels of `small` to keep, as booleans: the breast, and a rim that protects its faint skin line.

    What is brighter than the darkest quarter of the breast and lies in that rim is no skin, but a label or a frame.
    Behind the chest wall the whole rim stays, because a lesion may be cut off there.
    """
    mask, guard = breast.mask.view(np.uint8), pixels(GUARD, small)
    tissue = np.sort(small[::2, ::2][breast.mask[::2, ::2]])
    bright = (small > tissue[len(tissue) // 4]) & (grow(mask, 1) == 0)
    left, _, width, _ = cv2.boundingRect(mask)
    bright[:, slice(left + width, None) if breast.chest_on_right else slice(left)] = False
    return (grow(mask, guard) > 0) & ~bright
