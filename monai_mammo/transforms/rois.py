"""Cutting a fixed number of square regions from an image, as Sanghvi et al. do."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from monai_mammo.errors import InputError
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.geometry.rois import best_boxes, mask_boxes, square
from monai_mammo.imaging.io.annotations import fit_mask, from_json, read_boxes
from monai_mammo.imaging.io.decoded import check_whole
from monai_mammo.transforms.item import Item, is_array, threads, to_numpy
from monai_mammo.transforms.keys import EachImage

KEPT_META = ("filename_or_obj", "laterality", "view", "voi")


class ExtractRois(Transform):
    """Cut the best-scored boxes from an image, as squares of one size.

    The result has the shape (count, channels, size, size), best first, and is filled up with black crops. Its metadata
    has ``roi_boxes``, each square's xmin, ymin, xmax, ymax in the image, and ``roi_valid``, true for the real crops.

    Args:
        count: the number of crops.
        size: their side, in pixels.
        margin: the pixels added on every side of a box, once it is square.
        iou: a box that overlaps a better one by more than this is dropped.
    """

    def __init__(self, count: int = 5, size: int = 448, margin: int = 20, iou: float = 0.5) -> None:
        check_whole("count", count, 1, 1000)
        check_whole("size", size, 1, 4096)
        check_whole("margin", margin, 0)
        if not 0 <= iou <= 1:
            raise InputError(f"iou must be from 0 to 1, not {iou!r}.")
        self.count = count
        self.size = size
        self.margin = margin
        self.iou = iou

    def __call__(self, img: Any, boxes: Any = None, scores: Any = None, mask: Any = None) -> MetaTensor:
        """Cut the regions.

        Args:
            img: the image.
            boxes: rows of xmin, ymin, xmax, ymax, where x is the column, and perhaps a fifth column of scores.
            scores: one for each box. Without any, boxes count in the order given.
            mask: used if there are no ``boxes``, and accepted in their place: each of its separate parts is a region,
                the largest first.
        """
        item = Item.of(img)
        chosen = best_boxes(*_candidates(item, boxes, scores, mask), item.shape, self.count, self.iou)
        crops = np.zeros((len(item.scans), self.count, self.size, self.size), np.float32)
        squares = np.zeros((self.count, 4), np.float32)
        for i, box in enumerate(chosen):
            top, left, bottom, right = crop = square(box, self.margin, item.shape)
            plan = Plan.cut(item.shape, crop).fitted((self.size, self.size))
            crops[:, i] = [plan.apply(scan, threads=threads()) for scan in item.scans]
            squares[i] = left, top, right, bottom
        # The crops are in no one space, so they keep neither the image's affine nor its history.
        meta = {key: value for key, value in item.meta.items() if key in KEPT_META}
        meta |= {"roi_boxes": torch.from_numpy(squares), "roi_valid": torch.arange(self.count) < len(chosen)}
        data = torch.from_numpy(crops).permute((1, 0, 3, 2) if item.meta.get("transposed") else (1, 0, 2, 3))
        return MetaTensor(data.contiguous().to(item.device, item.float_dtype), meta=meta)


class ExtractRoisd(EachImage):
    """Dictionary form of :class:`ExtractRois`. It adds the keys ``roi_boxes`` and ``roi_valid``.

    Args:
        keys: the image.
        box_key: its boxes.
        score_key: their scores, if the item has any.
        mask_key: its lesion mask, used if the item has no boxes.
        new_keys: where the crops go. By default they replace the image.
        allow_missing_keys: skip keys that an item lacks.
        options: as for :class:`ExtractRois`.
    """

    def __init__(
        self,
        keys: KeysCollection,
        box_key: Hashable | None = "boxes",
        score_key: Hashable | None = "scores",
        mask_key: Hashable | None = "mask",
        new_keys: KeysCollection | None = None,
        allow_missing_keys: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(keys, ExtractRois(**options), new_keys, allow_missing_keys)
        self.sources = box_key, score_key, mask_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        out = super().__call__(data)
        for _, new_key in self.image_keys(data)[:1]:
            out |= {name: out[new_key].meta[name] for name in ("roi_boxes", "roi_valid")}
        return out

    def apply(self, img: Any, data: Mapping[Hashable, Any]) -> MetaTensor:
        return self.transform(img, *map(data.get, self.sources))


def _candidates(item: Item, boxes: Any, scores: Any, mask: Any) -> tuple[np.ndarray, np.ndarray]:
    """Boxes and a score for each."""
    if is_array(boxes) and boxes.ndim == 3:
        boxes, mask = None, boxes
    if from_json(boxes) is None:
        if not is_array(mask):
            raise InputError(
                f"{item.name}: ExtractRois needs boxes, or a mask that is loaded. Give [] for an image with no boxes."
            )
        lesions = Item.of(mask)
        found = mask_boxes(fit_mask(lesions.scans[-1].pixels, item.shape, lesions.name, item.name))
        return found, np.zeros(len(found))
    rows = read_boxes(to_numpy(boxes), item.name)
    if from_json(scores) is None:
        return rows[:, :4], rows[:, 4] if rows.shape[1] > 4 else np.zeros(len(rows))
    scores = np.asarray(to_numpy(from_json(scores)), np.float64).ravel()
    if len(scores) != len(rows) or np.isnan(scores).any():
        raise InputError(f"{item.name}: it has {len(rows)} boxes, and needs as many scores, none of them NaN.")
    return rows[:, :4], scores
