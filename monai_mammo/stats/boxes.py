"""Matching scored boxes to true boxes, and COCO's average precision."""

from typing import NamedTuple

import numpy as np

from monai_mammo.stats import lesions
from monai_mammo.stats.curves import Sweep
from monai_mammo.stats.lesions import Marks

# COCO's constants, computed as its reference code does, because a recall often falls exactly on one.
IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100  # of one class on one image


class Boxes(NamedTuple):
    """The boxes of all images."""

    image: np.ndarray  # (boxes,) the row of each box's image
    corners: np.ndarray  # (boxes, 4) xmin, ymin, xmax, ymax; or (boxes, 6) in three dimensions
    scores: np.ndarray | None = None  # true boxes have none
    classes: np.ndarray | None = None  # whole numbers


class Pairs(NamedTuple):
    """Every detection with every true box of its image."""

    detection: np.ndarray
    lesion: np.ndarray
    iou: np.ndarray


def faulty(corners: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
    """Which boxes have swapped corners, or a corner or a score that is not a finite number."""
    low, high = np.hsplit(corners, 2)
    bad = ~np.isfinite(corners).all(axis=1) | (high < low).any(axis=1)
    return bad if scores is None else bad | ~np.isfinite(scores)


def pair_up(found: Boxes, true: Boxes, n_images: int) -> Pairs:
    sizes = np.bincount(true.image, minlength=n_images)
    each = sizes[found.image]
    detection = np.repeat(np.arange(len(each)), each)
    place = np.arange(len(detection)) + np.repeat(sizes.cumsum()[found.image] - each.cumsum(), each)
    lesion = true.image.argsort(kind="stable")[place]
    return Pairs(detection, lesion, lesions.paired_iou(found.corners[detection], true.corners[lesion]))


def froc_marks(found: Boxes, true: Boxes, pairs: Pairs, least_iou: float | None) -> Marks:
    """Lesions and false marks, whatever their classes. Without `least_iou`, a box hits where its centre lies."""
    assert found.scores is not None
    a, b = found.corners[pairs.detection], true.corners[pairs.lesion]
    hits = np.flatnonzero(lesions.centre_inside(a, b) if least_iou is None else pairs.iou >= least_iou)
    hits = hits[np.lexsort([*a[hits].T, *b[hits].T])]  # so that ties fall by position, and not by row order
    scores, false = lesions.match_pairs(found.scores, len(true.image), *(column[hits] for column in pairs))
    is_lesion = np.arange(len(scores) + np.count_nonzero(false)) < len(scores)
    return Marks(np.append(scores, found.scores[false]), is_lesion, np.append(true.image, found.image[false]))


def coco_matches(found: Boxes, true: Boxes, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """The detections that COCO counts, by image, class and falling score, and where each matches.

    Bit t of a detection's number is set if it matches a true box of its class at `IOU_THRESHOLDS[t]`.
    """
    assert found.scores is not None and found.classes is not None and true.classes is not None
    order = np.lexsort((-found.scores, found.classes, found.image))
    position = np.arange(len(order))
    starts = (np.diff(found.image[order], prepend=-1) != 0) | (np.diff(found.classes[order], prepend=0) != 0)
    rank = np.empty(len(order), np.intp)
    rank[order] = position - np.maximum.accumulate(position * starts)
    possible = (rank[pairs.detection] < MAX_DETECTIONS) & (found.classes[pairs.detection] == true.classes[pairs.lesion])
    close = np.flatnonzero(possible & (pairs.iou >= IOU_THRESHOLDS[0]))[::-1]  # of equal overlaps, the last box wins
    matches, priority = np.zeros(len(order), np.intp), -rank
    for bit, threshold in enumerate(IOU_THRESHOLDS):
        close = close[pairs.iou[close] >= threshold]
        finder = lesions.assign(priority, len(true.image), *(column[close] for column in pairs))
        matches[finder[finder >= 0]] |= 1 << bit
    kept = order[rank[order] < MAX_DETECTIONS]
    return kept, matches[kept]


def average_precision(s: Sweep, true_boxes: np.ndarray) -> np.ndarray:
    """The mean, over 101 recalls, of the best precision at that recall or a higher one. NaN without a true box."""
    tp = s.found.cumsum(axis=-1)
    precision = tp / np.maximum(tp + s.reached, 1e-300)
    envelope = np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]
    recall = tp / np.maximum(true_boxes[..., None], 1)
    reached = (recall * (len(RECALLS) - 1) + 0.5).astype(np.intp)  # the nearest one, which is faster than a search
    reached += RECALLS[reached] <= recall
    total = (np.diff(reached, axis=-1, prepend=0) * envelope).sum(axis=-1)
    return np.where(true_boxes > 0, total / len(RECALLS), np.nan)
