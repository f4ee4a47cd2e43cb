"""Measures of masks, from each image's pixel counts."""

from typing import NamedTuple

import numpy as np

from monai_mammo.stats import confusion
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.confusion import Counts, ratio


class Overlap(NamedTuple):
    """Sums over the images in which either mask has a pixel."""

    images: np.ndarray
    jaccard: np.ndarray
    dice: np.ndarray
    pixels: Counts

    @property
    def union(self) -> np.ndarray:
        return self.pixels.union


def pixel_counts(masks: np.ndarray) -> Counts:
    """Counts from TP, FP and FN on the last axis. Background pixels enter no measure."""
    return Counts(masks[..., 0], masks[..., 1], masks[..., 2], np.zeros(()))


def overlap_tally(masks: np.ndarray) -> Tally[Overlap]:
    """`masks` has TP, FP and FN for each image, and NaN where the true mask is unknown."""
    rows = np.flatnonzero(pixel_counts(masks).union > 0)
    each = pixel_counts(masks[rows])
    columns = [np.ones(len(rows)), confusion.jaccard(each), confusion.f1(each), each.tp, each.fp, each.fn]
    parts = [(rows, slot, values) for slot, values in enumerate(columns)]
    return Tally(6, parts, lambda t: Overlap(t[..., 0], t[..., 1], t[..., 2], pixel_counts(t[..., 3:])))


def jaccard(o: Overlap) -> np.ndarray:
    return ratio(o.jaccard, o.images)


def jaccard_distance(o: Overlap) -> np.ndarray:
    return 1 - jaccard(o)


def jaccard_pooled(o: Overlap) -> np.ndarray:
    return confusion.jaccard(o.pixels)


def dice(o: Overlap) -> np.ndarray:
    return ratio(o.dice, o.images)
