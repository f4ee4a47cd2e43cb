"""Looking for the breast on a small copy of a scan, and planning the flip and the crop from what is found."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.anatomy.breast import WORK_SIZE, Breast, find_breast
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.decoded import DecodedImage, sample


@dataclass(frozen=True)
class BreastLocation:
    """The breast in ``small``, which is a sample of the scan and, if ``mirrored``, its mirror image."""

    small: np.ndarray
    breast: Breast
    mirrored: bool

    @property
    def on_its_side(self) -> bool:
        """Whether the breast is wider than it is tall, as hardly any upright one is."""
        _, _, width, height = cv2.boundingRect(self.breast.mask.view(np.uint8))
        return self.breast.found and width > height

    def unmirror(self, mask: np.ndarray) -> np.ndarray:
        """A mask of ``small``, the way round that the scan is."""
        return np.ascontiguousarray(mask[:, ::-1]) if self.mirrored else mask


def locate_breast(scan: DecodedImage) -> BreastLocation:
    """Find the breast.

    The search always sees the brighter half on the left. An image and its mirror image therefore get exactly mirrored
    answers, and the order of flipping and cropping cannot matter.
    """
    small = scan.shown(sample(scan.pixels, WORK_SIZE))
    low, high = small.min(), small.max()
    if not np.isfinite(high - low):
        raise InputError("the image holds NaN or infinite values. Mend the transform that made them.")
    if low < 0 or high > 1:
        small = (small - low) / (high - low or 1)
    half = small.shape[1] // 2
    mirrored = bool((small[:, ::-1][:, :half] - small[:, :half]).sum(dtype=np.float64) > 0)
    small = np.ascontiguousarray(small[:, ::-1] if mirrored else small)
    return BreastLocation(small, find_breast(small), mirrored)


def plan_breast(scan: DecodedImage, orient: bool = True, crop: bool = True) -> Plan:
    """The plan that puts the chest wall on the left and crops to the breast; none of it if no breast is found."""
    found = locate_breast(scan) if orient or crop else None
    if found is None or not found.breast.found:
        return Plan.cut(scan.shape)
    rows, columns = scan.shape
    top, left, bottom, right = found.breast.box if crop else (0, 0, 1, 1)
    first, last = math.floor(left * columns), math.ceil(right * columns)
    if found.mirrored:
        first, last = columns - last, columns - first
    box = math.floor(top * rows), first, math.ceil(bottom * rows), last
    return Plan.cut(scan.shape, box, orient and found.breast.chest_on_right != found.mirrored)
