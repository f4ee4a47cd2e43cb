"""Resizing a mask without losing its smallest regions."""

from collections.abc import Sequence

import cv2
import numpy as np

from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.geometry.resample import nearest_places


def resize_mask(plan: Plan, mask: np.ndarray) -> np.ndarray:
    """Follow a plan by nearest neighbour. A region that falls between the new pixels keeps one of them."""
    out, cropped = np.zeros(plan.canvas, mask.dtype), mask[plan.window]
    rows, columns = nearest_places(cropped.shape, plan.size, plan.flip)
    marked = cropped != 0
    has_lesion = marked.any(axis=1)  # lesions are small, so only their rows are resized and searched
    if not has_lesion.any():
        return out
    used = np.flatnonzero(has_lesion[rows])
    out[used, : len(columns)] = cropped[rows[used]].take(columns, axis=1)
    top, bottom = np.flatnonzero(has_lesion)[[0, -1]]
    scale = np.divide(plan.size, cropped.shape)[::-1]
    for outline in find_outlines(marked[top : bottom + 1]):
        points = outline[:, 0] + (0, top)
        centres = points + 0.5
        if plan.flip:
            centres[:, 0] = cropped.shape[1] - centres[:, 0]
        x, y = (centres * scale).astype(int).T
        if not out[y.min() : y.max() + 1, x.min() : x.max() + 1].any():
            out[y[0], x[0]] = cropped[points[0, 1], points[0, 0]]
    return out


def find_outlines(marked: np.ndarray) -> Sequence[np.ndarray]:
    """The x and y of the corners around each separate region of a boolean mask."""
    return cv2.findContours(marked.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
