"""Bringing boxes up to date after MONAI's own transforms."""

from collections.abc import Hashable
from typing import Any

import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform

from monai_mammo.imaging.io.annotations import from_json
from monai_mammo.transforms.box_record import check_followed, current_boxes, in_form_of, record_boxes
from monai_mammo.transforms.keys import BOX_KEY, Item
from monai_mammo.transforms.tensors import TensorImage


class AlignBoxesd(MapTransform):
    """Move boxes as MONAI's flips, crops, pads, rotations and resizes have moved their image.

    Put it after those transforms. The boxes must have been in the item when one of our transforms loaded or moved the
    image. Boxes that have been moved already are not moved twice, and no box is clipped or dropped.

    Args:
        keys: rows of xmin, ymin, xmax, ymax, where x is the picture's column. Further columns are kept.
        image_key: their image.
        as_tensor: give a float32 tensor, as detection networks need. By default boxes keep their form.
        trust_boxes: accept boxes that none of our transforms has followed. They must be in the image's present pixels.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> from monai.transforms import Compose, Flipd
        >>> steps = Compose([mm.CropBreastd("image"), Flipd("image", spatial_axis=1), mm.AlignBoxesd("boxes")])
        >>> steps({"image": torch.zeros(1, 80, 100), "boxes": [[10, 5, 20, 15]]})["boxes"]
        [[80.0, 5.0, 90.0, 15.0]]
    """

    def __init__(
        self,
        keys: KeysCollection = BOX_KEY,
        image_key: Hashable = "image",
        *,
        as_tensor: bool = False,
        trust_boxes: bool = False,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.image_key = image_key
        self.as_tensor = as_tensor
        self.trust_boxes = trust_boxes

    def __call__(self, data: Item) -> dict[Hashable, Any]:
        """Move the boxes of one item."""
        # Unknown boxes stay unknown. No tensor can say that, so there they are an error.
        keys = [key for key in self.key_iterator(data) if self.as_tensor or from_json(data[key]) is not None]
        if not keys:
            return dict(data)
        given = data[self.image_key]
        image = TensorImage.of(given)
        for key in () if self.trust_boxes else keys:
            check_followed(key, data[key], image)
        boxes = {key: current_boxes(data[key], image) for key in keys}
        noted = MetaTensor(given, meta={**image.meta}, applied_operations=[*image.operations])
        record_boxes(noted, boxes, data)
        moved = {key: in_form_of(torch.empty(0) if self.as_tensor else data[key], boxes[key]) for key in keys}
        return {**data, self.image_key: noted, **moved}
