"""Choosing how much of a JPEG 2000 image to decode."""

import math

from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.decoded import DecodedImage


def decode_for(plan: Plan | None, image: DecodedImage, reduce: bool = True) -> DecodedImage:
    """The coarsest level of a preview at which the plan's crop still has the resolution of its output.

    Without a plan, or without ``reduce``, every pixel is decoded. An image that is not a preview is returned as it is.
    """
    if image.at_level is None:
        return image
    if plan is None or not reduce:
        return image.at_level(0)
    top, left, bottom, right = plan.crop
    shrink = min((bottom - top) / plan.size[0], (right - left) / plan.size[1])
    level = int(math.log2(max(shrink, 1)))
    return image if level >= image.level else image.at_level(level)
