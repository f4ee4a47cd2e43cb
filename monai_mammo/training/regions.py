"""The input of the region classifier."""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from monai_mammo.errors import InputError
from monai_mammo.transforms import ExtractRois

KEYS = ("image", "label", "region_boxes")


class BreastRegionsd(MapTransform):
    """Replace a prepared image by crops of the whole breast and of a detector's best boxes, for `RegionClassifier`.

    The crops have the shape (count, 1, size, size), and are filled up with black ones. The new key `region_boxes`
    holds four numbers per crop: its center's row over the image's height, its column over the width, and its longer
    side over the width and over the height. They are 0 for a black crop.

    Args:
        keys: the image, as `PrepareMammogramd` gives it.
        box_key: the detections, as rows of xmin, ymin, xmax, ymax and score. Boxes without scores are refused: a data
            set's true boxes would give the label away.
        count: the number of crops, with the whole breast.
        size: their side, in pixels.
        margin: the pixels of the prepared image that are added on every side of a box, once it is square.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> item = {"image": torch.rand(1, 400, 400), "boxes": [[90, 190, 110, 210, 0.8]]}
        >>> regions = mm.BreastRegionsd("image", size=56, margin=40)(item)
        >>> regions["image"].shape, regions["region_boxes"][1].tolist()
        (torch.Size([5, 1, 56, 56]), [0.5, 0.25, 0.25, 0.25])
    """

    def __init__(
        self, keys: KeysCollection, box_key: Hashable = "boxes", count: int = 5, size: int = 448, margin: int = 20
    ) -> None:
        super().__init__(keys)
        self.box_key, self.extract = box_key, ExtractRois(count, size, margin)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        out = dict(data)
        image, given = out[self.keys[0]], out.pop(self.box_key, None)
        boxes = np.asarray(json.loads(given) if isinstance(given, str) else given, float)
        if boxes.size and boxes.shape[1:] != (5,):
            raise InputError(
                f"{data.get('image_id', 'an image')}: regions need a detector's boxes under {self.box_key!r}, as true "
                "boxes would give the label away. Give rows of xmin, ymin, xmax, ymax and score, or []."
            )
        height, width = image.shape[1:]
        boxes = boxes.reshape(-1, 5)
        whole_breast = [0, 0, width, height, boxes[:, 4].max(initial=0) + 1]
        crops = self.extract(image, np.vstack([whole_breast, boxes]))
        left, top, right, bottom = crops.meta["roi_boxes"].T
        side = torch.maximum(right - left, bottom - top)
        numbers = [(top + bottom) / (2 * height), (left + right) / (2 * width), side / width, side / height]
        return out | {self.keys[0]: crops.as_tensor(), "region_boxes": torch.stack(numbers, 1)}


def region_batch(
    batch: Mapping[str, torch.Tensor], device: torch.device | None = None, non_blocking: bool = False
) -> tuple[torch.Tensor, torch.Tensor | None, tuple[torch.Tensor], dict]:
    """The `prepare_batch` of a MONAI engine that runs a `RegionClassifier`. The batch may lack labels."""
    on_device = {key: batch[key].to(device, non_blocking=non_blocking) for key in KEYS if key in batch}
    return on_device["image"], on_device.get("label"), (on_device["region_boxes"],), {}
