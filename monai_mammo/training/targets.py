"""The lesion map's training target, kept so small that a dataset can hold it in memory for every image."""

from collections.abc import Hashable, Mapping
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform
from torch.nn import functional

from monai_mammo.networks.lesion_map import CELLS


class CompressMaskd(MapTransform):
    """Reduce a lesion mask to the cells of `LesionDecoder`, as PNG bytes, and drop the image.

    Args:
        keys: the mask.
        patch_size: the side of the encoder's patches, in pixels.
    """

    def __init__(self, keys: KeysCollection, patch_size: int) -> None:
        super().__init__(keys)
        self.patch_size = patch_size

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        mask = np.asarray(data[self.keys[0]][0]) > 0
        mask = np.pad(mask, [(0, -side % self.patch_size) for side in mask.shape])
        rows, columns = (side // self.patch_size * CELLS for side in mask.shape)
        cells = functional.adaptive_avg_pool2d(torch.from_numpy(mask)[None].float(), (rows, columns))[0]
        compressed = cv2.imencode(".png", (255 * cells).round().byte().numpy())[1]
        return {"patches": data["patches"], "label": data["label"], self.keys[0]: compressed}


class LesionTargetd(MapTransform):
    """Make the `label` for `LesionMapLoss`: every lesion, and then the lesions of a positive image.

    Args:
        keys: the mask, as `CompressMaskd` left it.
    """

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        lesions = torch.from_numpy(cv2.imdecode(data[self.keys[0]], cv2.IMREAD_GRAYSCALE)) / 255
        return {"image": data["image"], "label": torch.stack([lesions, lesions * data["label"]])}
