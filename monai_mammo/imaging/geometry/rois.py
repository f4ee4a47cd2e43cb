"""Choosing square regions of interest, from scored boxes or from a mask."""

import cv2
import numpy as np

from monai_mammo.imaging.geometry.masks import find_outlines
from monai_mammo.imaging.geometry.plan import Shape
from monai_mammo.imaging.geometry.resample import Box


def mask_boxes(mask: np.ndarray) -> np.ndarray:
    """The box of each separate part of a mask, the largest first."""
    boxes = np.array([cv2.boundingRect(outline) for outline in find_outlines(mask > 0)], np.float64).reshape(-1, 4)
    boxes = boxes[np.argsort(-boxes[:, 2] * boxes[:, 3], kind="stable")]
    boxes[:, 2:] += boxes[:, :2]
    return boxes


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
