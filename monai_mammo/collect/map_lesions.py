"""Turn a probability map into detections, and match them with a true mask's lesions."""

from dataclasses import dataclass

import numpy as np

from monai_mammo.collect.options import HitRule
from monai_mammo.collect.regions import Regions, find_regions
from monai_mammo.stats.lesions import centre_inside, match

Match = tuple[np.ndarray, np.ndarray]  # the lesions' scores, and the false marks'


@dataclass(frozen=True)
class LesionRule:
    """What a detection is, and when it hits. `LoopOptions` documents the fields."""

    hit: HitRule
    floor: float
    iou: float

    def __str__(self) -> str:
        hit = "its centre lies in the lesion's box" if self.hit == "centre" else f"their IoU is at least {self.iou:g}"
        return (
            f"A detection is a connected region with probability at least {self.floor:g}, scored by its peak. "
            f"It hits a lesion if {hit}."
        )


def match_regions(scores: np.ndarray, floor: float, truth: np.ndarray, rule: LesionRule) -> Match:
    """One image's match, from a 2-D map of scores, the lowest score of a detection, and the true mask."""
    found, lesions = find_regions(scores >= floor), find_regions(truth)
    peaks = np.full(len(found.areas), -np.inf)
    np.maximum.at(peaks, found.region, scores.ravel()[found.where].astype(float))
    if not len(peaks) or not len(lesions.areas):
        return np.full(len(lesions.areas), -np.inf), peaks
    if rule.hit == "iou":
        fit = _overlaps(found, lesions)
        return match(peaks, np.where(fit >= rule.iou, fit, 0))
    return match(peaks, _closeness(found.boxes, lesions.boxes))


def _closeness(found: np.ndarray, lesions: np.ndarray) -> np.ndarray:
    """0 where a detection's centre is outside a lesion's box, and else larger the nearer it is to the box's centre."""
    a, b = found.repeat(len(lesions), axis=0), lesions[np.arange(len(found) * len(lesions)) % len(lesions)]
    distance = np.hypot(*(a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]).T)
    return (centre_inside(a, b) / (1 + distance)).reshape(len(found), -1)


def _overlaps(found: Regions, lesions: Regions) -> np.ndarray:
    """The IoU of each detection with each lesion, in pixels."""
    at = np.searchsorted(found.where, lesions.where).clip(max=len(found.where) - 1)
    shared = found.where[at] == lesions.where
    both = np.zeros((len(found.areas), len(lesions.areas)))
    np.add.at(both, (found.region[at[shared]], lesions.region[shared]), 1.0)
    return both / (found.areas[:, None] + lesions.areas - both)
