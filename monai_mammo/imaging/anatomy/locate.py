"""Looking for the breast on a small copy of an image, and planning the flip and the crop from what is found."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.anatomy.breast import WORK_SIZE, Breast, find_breast
from monai_mammo.imaging.anatomy.margins import Window, film_window, unpadded_window
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.geometry.resample import Box
from monai_mammo.imaging.io.decoded import DecodedImage, sample

BEHIND = 0.015  # how much of a film's clear edge stays at the chest wall, as a fraction of the long side


@dataclass(frozen=True)
class BreastLocation:
    """The breast in `small`, which is a sample of the image and, if `mirrored`, its mirror image."""

    small: np.ndarray
    breast: Breast
    mirrored: bool

    @property
    def chest_on_right(self) -> bool:
        """The side of the chest wall in the image itself."""
        return self.breast.chest_on_right != self.mirrored

    @property
    def on_its_side(self) -> bool:
        """Whether the breast is wider than it is tall, as hardly any upright one is."""
        _, _, width, height = cv2.boundingRect(self.breast.mask.view(np.uint8))
        return self.breast.found and width > height

    def unmirror(self, mask: np.ndarray) -> np.ndarray:
        """A mask of `small`, the way round that the image is."""
        return np.ascontiguousarray(mask[:, ::-1]) if self.mirrored else mask

    def window(self, pixels: np.ndarray) -> Window:
        """The part of a larger copy inside padding and frames. The small copy cannot show their exact lines."""
        rows, columns = film_window(pixels) if self.breast.on_film else unpadded_window(pixels)
        if self.chest_on_right:
            return rows, slice(columns.start, columns.stop + _clear_edge(pixels[:, columns.stop :], pixels.shape))
        return rows, slice(columns.start - _clear_edge(pixels[:, : columns.start][:, ::-1], pixels.shape), columns.stop)


def _clear_edge(behind: np.ndarray, shape: tuple[int, ...]) -> int:
    """How many columns `behind` the chest wall stay, since a lesion that the film cuts off runs on into them.

    Padding, whose outermost column has one value throughout, holds nothing.
    """
    is_film = behind.size > 0 and np.ptp(behind[:, -1]) > 0
    return min(behind.shape[1], round(BEHIND * max(shape))) if is_film else 0


def locate_breast(image: DecodedImage) -> BreastLocation:
    """Find the breast.

    The search always sees the brighter half on the left. An image and its mirror image therefore get exactly mirrored
    answers, and the order of flipping and cropping cannot matter.
    """
    small = image.shown(sample(image.pixels, WORK_SIZE))
    low, high = small.min(), small.max()
    if not np.isfinite(high - low):
        raise InputError("the image holds NaN or infinite values. Fix the transform that made them.")
    if low < 0 or high > 1:
        small = (small - low) / (high - low or 1)
    half = small.shape[1] // 2
    mirrored = half > 0 and cv2.sumElems(small[:, -half:])[0] > cv2.sumElems(small[:, :half])[0]
    small = cv2.flip(small, 1) if mirrored else np.ascontiguousarray(small)
    return BreastLocation(small, find_breast(small), mirrored)


def plan_breast(image: DecodedImage, orient: bool = True, crop: bool = True) -> Plan:
    """The plan that puts the chest wall on the left and crops to the breast; none of it if no breast is found."""
    found = locate_breast(image) if orient or crop else None
    if found is None or not found.breast.found:
        return Plan.cut(image.shape)
    rows, columns = image.shape
    top, left, bottom, right = found.breast.box if crop else (0, 0, 1, 1)
    first, last = math.floor(left * columns), math.ceil(right * columns)
    if found.mirrored:
        first, last = columns - last, columns - first
    box = math.floor(top * rows), first, math.ceil(bottom * rows), last
    if crop and found.breast.framed:
        box = _inside(box, found.window(image.pixels), rows / len(image.pixels), columns / image.pixels.shape[1])
    return Plan.cut(image.shape, box, orient and found.chest_on_right)


def _inside(box: Box, window: Window, row_scale: float, column_scale: float) -> Box:
    """The part of a box in a window. The scales are above 1 if the window was found on a reduced image."""
    rows, columns = window
    top, bottom = max(box[0], math.ceil(rows.start * row_scale)), min(box[2], int(rows.stop * row_scale))
    left, right = max(box[1], math.ceil(columns.start * column_scale)), min(box[3], int(columns.stop * column_scale))
    return (top, left, bottom, right) if top < bottom and left < right else box
