"""From a map of lesion logits to separate, scored lesions."""

from collections.abc import Hashable, Mapping
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform
from torch.nn import functional

LOWEST_PEAK = 0.01
MAX_PEAKS = 20
OUTLINE_LEVEL = 0.5  # a lesion reaches as far as this part of its peak's probability


def outline_lesions(probability: np.ndarray) -> np.ndarray:
    """A map in which each lesion has its peak's probability throughout, and all else is 0.

    A threshold on it decides which lesions are marked, but not how large they are. A peak whose outline would enclose
    a higher one is part of that lesion, so no two lesions touch.
    """
    is_peak = (probability == cv2.dilate(probability, np.ones((3, 3), np.uint8))) & (probability >= LOWEST_PEAK)
    lesions = np.zeros_like(probability)
    for _ in range(MAX_PEAKS):
        if not len(candidates := np.flatnonzero(is_peak)):
            break
        row, column = divmod(int(candidates[probability.flat[candidates].argmax()]), probability.shape[1])
        peak, filled = float(probability[row, column]), np.zeros(np.add(probability.shape, 2), np.uint8)
        flags = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
        cv2.floodFill(probability, filled, (column, row), 0, peak * (1 - OUTLINE_LEVEL), 1, flags)
        region = filled[1:-1, 1:-1].view(bool)
        if probability[region].max() <= peak:
            lesions[region] = peak
        is_peak &= ~(region & (probability >= peak))
    return lesions


class OutlineLesionsd(MapTransform):
    """Turn logits into the map of `outline_lesions`, on the prepared image's pixels.

    Args:
        keys: the network's output, whose first channel holds the lesion logits.
        size: the side of the prepared image.
        cell_size: the pixels per logit, along a side. The logits may stop short of the image's right edge.
    """

    def __init__(self, keys: KeysCollection, size: int, cell_size: float = 1) -> None:
        super().__init__(keys)
        self.size, self.cell_size = size, cell_size

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        out = dict(data)
        for key in self.key_iterator(data):
            logits = data[key][:1].as_subclass(torch.Tensor).float().cpu()
            logits = functional.interpolate(logits[None], scale_factor=self.cell_size, mode="bilinear")[0, 0]
            found = outline_lesions(logits[: self.size, : self.size].sigmoid().contiguous().numpy())
            out[key] = MetaTensor(np.pad(found, [(0, self.size - side) for side in found.shape])[None])
        return out
