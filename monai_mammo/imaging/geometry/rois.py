"""The separate regions of a mask, and square regions of interest from those or from scored boxes."""

from collections.abc import Sequence

import cv2
import numpy as np

from monai_mammo.imaging.geometry.plan import Plan, Shape
from monai_mammo.imaging.geometry.resample import Box


def mask_boxes(mask: np.ndarray) -> np.ndarray:
    """The box of each separate part of a mask, the largest first."""
    boxes = np.array([cv2.boundingRect(outline) for outline in _outlines(mask)], np.float64).reshape(-1, 4)
    boxes = boxes[np.argsort(-boxes[:, 2] * boxes[:, 3], kind="stable")]
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def keep_small_regions(plan: Plan, mask: np.ndarray, planned: np.ndarray) -> None:
    """Give one pixel of `planned` to each region of `mask` that fell between the pixels when the plan shrank it."""
    cropped = mask[plan.window][:, :: -1 if plan.flip else 1]
    scale = np.divide(plan.size, cropped.shape)[::-1]
    if scale.min() >= 1:
        return
    for outline in _outlines(mask[plan.window]):
        points = outline[:, 0] * [-1, 1] + [cropped.shape[1] - 1, 0] if plan.flip else outline[:, 0]
        moved = ((points + 0.5) * scale).astype(int)
        (left, top), (right, bottom) = moved.min(axis=0), moved.max(axis=0)
        if not planned[top : bottom + 1, left : right + 1].any():
            middle = len(points) // 2
            planned[moved[middle, 1], moved[middle, 0]] = cropped[points[middle, 1], points[middle, 0]]


def touches_image(boxes: np.ndarray, shape: Shape) -> np.ndarray:
    """For each box, whether any of it lies on an image of `shape`."""
    return (boxes[:, 0] < shape[1]) & (boxes[:, 1] < shape[0]) & (boxes[:, 2] > 0) & (boxes[:, 3] > 0)


def best_boxes(boxes: np.ndarray, scores: np.ndarray, shape: Shape, count: int, iou: float) -> np.ndarray:
    """Up to `count` boxes, clipped to the image, best first. None overlaps a better one by more than `iou`."""
    boxes = boxes[np.argsort(-scores, kind="stable")]
    boxes = np.clip(boxes[touches_image(boxes, shape)], 0, shape[::-1] * 2)
    kept: list[np.ndarray] = []
    while len(boxes) and len(kept) < count:
        best, boxes = boxes[0], boxes[1:]
        kept.append(best)
        shared = np.maximum(np.minimum(boxes[:, 2:], best[2:]) - np.maximum(boxes[:, :2], best[:2]), 0).prod(1)
        union = (boxes[:, 2:] - boxes[:, :2]).prod(1) + (best[2:] - best[:2]).prod() - shared
        boxes = boxes[shared <= iou * union]
    return np.array(kept).reshape(-1, 4)


def square(box: np.ndarray, margin: int, shape: Shape) -> Box:
    """The square around a box with `margin` on every side, moved inside the image, and clipped if larger."""
    side = max(1, round(max(box[2:] - box[:2]) + 2 * margin))
    left, top = (
        max(0, min(round(centre - side / 2), length - side))
        for centre, length in zip((box[:2] + box[2:]) / 2, shape[::-1])
    )
    return top, left, min(top + side, shape[0]), min(left + side, shape[1])


def _outlines(mask: np.ndarray) -> Sequence[np.ndarray]:
    """The x and y of the corners around each separate region of a mask."""
    rows = np.flatnonzero(mask.max(axis=1) > 0)  # most rows are empty, and this pass is the quickest
    if not len(rows):
        return []
    marked = (mask[rows[0] : rows[-1] + 1] > 0).view(np.uint8)
    return cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(0, int(rows[0])))[0]
