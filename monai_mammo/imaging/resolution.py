"""Choosing how much of a JPEG 2000 image to decode. Each level that is skipped makes it almost four times as fast."""

import math

import cv2
import numpy as np

from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.decoded import DecodedImage

MOST_DIFFERENCE = 0.003  # the mean over the output, against a full decode
GRAIN_TO_DIFFERENCE = 0.5  # what white noise gives; real images give less
# A level of just the output's size lies a constant part of a pixel off its grid, and interpolating between the two
# would cost every small spot 30% of its contrast.
MARGIN = 1.02
ROWS_MEASURED = 64


def decode_for(plan: Plan | None, image: DecodedImage, reduce: bool = True) -> DecodedImage:
    """The coarsest level of a preview at which the plan's crop still has the resolution of its output.

    A very grainy image gets a finer level. Without a plan, or without `reduce`, every pixel is decoded. An image
    that is not a preview is returned as it is.
    """
    at_level = image.at_level
    if at_level is None:
        return image
    if plan is None or not reduce:
        return at_level(0)
    top, left, bottom, right = plan.crop
    shrink = min((bottom - top) / plan.size[0], (right - left) / plan.size[1])
    for level in range(min(int(math.log2(max(shrink / MARGIN, 1))), image.level), 0, -1):
        reduced = image if level == image.level else at_level(level)
        if _expected_difference(plan, reduced, shrink / (1 << level)) < MOST_DIFFERENCE:
            return reduced
    return at_level(0)


def _expected_difference(plan: Plan, image: DecodedImage, shrink: float) -> float:
    """An upper estimate of how far the output will be from that of a full decode, if `image` shrinks by this factor.

    The wavelet averages less than our resize does, so a level keeps grain that the resize would have removed.
    """
    top, left, bottom, right = (int(image.in_pixels(edge)) for edge in plan.crop)
    rows = np.linspace(top, bottom, ROWS_MEASURED).astype(int)[:, None] + [-1, 0, 1]
    strips = image.shown(image.pixels[:, left : right + 1].take(rows.ravel(), axis=0, mode="clip"))
    grain = cv2.absdiff(strips, cv2.blur(strips, (3, 3)))[1::3].mean()
    return float(GRAIN_TO_DIFFERENCE * grain / shrink * math.prod(plan.size) / math.prod(plan.canvas))
