"""Inputs for the classifiers on DINOv2: the features of a whole image, and a detector's boxes."""

import json
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import Transform

from monai_mammo.errors import InputError
from monai_mammo.tables import read_table
from monai_mammo.training.features import FrozenEncoderTransform, loaded


class Dinov2Featuresd(FrozenEncoderTransform):
    """Replace an image by its class token and its mean patch token, side by side, for a linear head.

    The crops of `ExtractRois` give the mean over the real ones, and zeros if there are none.

    Args:
        keys: images of shape (1, rows, columns), or crops of shape (count, 1, rows, columns), in [0, 1].
        model: as for `FrozenEncoderTransform`.
        device: likewise.
        feature_dir: likewise.
        bfloat16: likewise. It must be as it was when the head was trained.
    """

    def __init__(
        self,
        keys: KeysCollection,
        model: str = "facebook/dinov2-small",
        device: str | torch.device = "cpu",
        feature_dir: str | Path | None = None,
        bfloat16: bool = False,
    ) -> None:
        super().__init__(keys, model, device, feature_dir, bfloat16)

    @property
    def width(self) -> int:
        """The number of features."""
        return 2 * self.encoder.width

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        out = dict(data)
        for key in self.key_iterator(data):
            images = data[key][None] if data[key].ndim == 3 else data[key].as_tensor()[data[key].meta["roi_valid"]]
            out[key] = loaded(self.features(images, self._encode, "pooled")) if len(images) else torch.zeros(self.width)
        return out

    def _encode(self, images: torch.Tensor) -> torch.Tensor:
        class_tokens, patch_tokens = self.encoder.tokens(images)
        return torch.cat([class_tokens, patch_tokens.mean(1)], 1).mean(0)


class AddDetectionsd(Transform):
    """Give an item the `boxes` that a detector found in it, for `BreastRegionsd` or `ExtractRoisd`.

    Args:
        table: has `image_id`, `xmin`, `ymin`, `xmax`, `ymax` in the file's own pixels, and `score`. An
            image without detections has one row with blank corners, so that a wrong id cannot pass for that.
    """

    def __init__(self, table: str | None) -> None:
        if not table:
            raise InputError("crops need a detector's boxes, as true ones give the label away. Give --detections.")
        names = ["xmin", "ymin", "xmax", "ymax", "score"]
        rows = read_table(table, needs=["image_id", *names])
        values = np.stack([rows.numbers(name, blank_ok=True) for name in names], axis=1)
        none = np.isnan(values[:, :4]).all(axis=1)
        for name, column in zip(names, values.T):
            rows.check(np.isnan(column) & ~none, name, "but a box needs four corners and a score. Fix the row.")
        self.table = table
        self.boxes: dict[str, list[list[float]]] = {image: [] for image in rows.text("image_id")}
        for image, box in zip(rows.text("image_id")[~none], values[~none].tolist()):
            self.boxes[image].append(box)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        if (image := data["image_id"]) not in self.boxes:
            raise InputError(f"{self.table} has no row for {image!r}. If none was found, add one with blank corners.")
        return {**data, "boxes": json.dumps(self.boxes[image])}
