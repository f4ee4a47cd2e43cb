"""Cutting a fixed number of square regions from an image, as Sanghvi et al. do."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform
from numpy.typing import ArrayLike

from monai_mammo.errors import InputError, MammoWarning
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.geometry.restore import to_numpy
from monai_mammo.imaging.geometry.rois import best_boxes, mask_boxes, square, touches_image
from monai_mammo.imaging.io.annotations import from_json, read_boxes
from monai_mammo.imaging.io.decoded import check_whole
from monai_mammo.transforms.box_record import BoxRecord, check_followed, current_boxes
from monai_mammo.transforms.keys import BOX_KEY, EachImage, Item
from monai_mammo.transforms.overlay import overlay
from monai_mammo.transforms.tensors import Pixels, TensorImage, threads

KEPT_META = ("filename_or_obj", "laterality", "view", "voi", "inverted", "transposed")


class ExtractRois(Transform):
    """Cut the best-scored boxes from an image, as squares of one size.

    The result has the shape (count, channels, size, size), best first, and is filled up with black crops. Its metadata
    has `roi_boxes`, each square's xmin, ymin, xmax, ymax in the image, and `roi_valid`, true for the real crops.

    Args:
        count: the number of crops.
        size: their side, in pixels.
        margin: the pixels added on every side of a box, once it is square.
        iou: a box that overlaps a better one by more than this is dropped.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> crops = mm.ExtractRois(count=2, size=32)(torch.rand(1, 200, 160), [[50, 60, 70, 70]])
        >>> tuple(crops.shape), crops.meta["roi_valid"].tolist()
        ((2, 1, 32, 32), [True, False])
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

    def __call__(
        self, img: Pixels, boxes: ArrayLike | None = None, scores: ArrayLike | None = None, mask: Pixels | None = None
    ) -> MetaTensor:
        """Cut the regions.

        Args:
            img: the image.
            boxes: rows of xmin, ymin, xmax, ymax, where x is the column, and perhaps a fifth column of scores.
            scores: one for each box. Without any, boxes count in the order given.
            mask: used if there are no `boxes`, and accepted in their place. Each of its separate parts is a region,
                the largest first.
        """
        image = TensorImage.of(img)
        if isinstance(boxes, Pixels) and boxes.ndim == 3:
            boxes, mask = None, boxes
        if from_json(boxes) is None:
            rows, scores = _boxes_of_mask(mask, image), None
        else:
            rows = _checked_boxes(boxes, image)
        chosen = best_boxes(rows[:, :4], _scores(scores, rows, image.name), image.shape, self.count, self.iou)
        crops = np.zeros((self.count, len(image.channels), self.size, self.size), np.float32)
        squares = np.zeros((self.count, 4), np.float32)
        for i, box in enumerate(chosen):
            top, left, bottom, right = crop = square(box, self.margin, image.shape)
            plan = Plan.cut(image.shape, crop).fitted((self.size, self.size))
            for channel, out in zip(image.channels, crops[i]):
                (out.T if image.transposed else out)[:] = plan.apply(channel, threads=threads())
            squares[i] = left, top, right, bottom
        # The crops are in no one space, so they keep neither the image's affine nor its history.
        meta = {key: value for key, value in image.meta.items() if key in KEPT_META}
        meta |= {"roi_boxes": torch.from_numpy(squares), "roi_valid": torch.arange(self.count) < len(chosen)}
        return MetaTensor(torch.from_numpy(crops).to(image.device, image.float_dtype), meta=meta)


class ExtractRoisd(EachImage):
    """Dictionary form of [`ExtractRois`][monai_mammo.ExtractRois]. It adds the keys `roi_boxes` and `roi_valid`.

    Boxes that our loader has seen follow the image through MONAI's flips, crops, rotations and resizes.

    Args:
        keys: the image.
        box_key: its boxes.
        score_key: their scores, if the item has any.
        mask_key: its lesion mask, used if the item has no boxes.
        new_keys: where the crops go. By default they replace the image.
        allow_missing_keys: skip keys that an item lacks.
        count: the number of crops.
        size: their side, in pixels.
        margin: the pixels added on every side of a box, once it is square.
        iou: a box that overlaps a better one by more than this is dropped.
        trust_boxes: accept boxes that no earlier transform of ours has followed, although the image has moved. They
            must be in the present pixels of the image.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> item = mm.ExtractRoisd("image", count=1)({"image": torch.rand(1, 200, 160), "boxes": [[50, 60, 70, 70]]})
        >>> item["roi_boxes"].tolist()
        [[30.0, 35.0, 90.0, 95.0]]
    """

    def __init__(
        self,
        keys: KeysCollection,
        box_key: Hashable | None = BOX_KEY,
        score_key: Hashable | None = "scores",
        mask_key: Hashable | None = "mask",
        new_keys: KeysCollection | None = None,
        allow_missing_keys: bool = False,
        *,
        count: int = 5,
        size: int = 448,
        margin: int = 20,
        iou: float = 0.5,
        trust_boxes: bool = False,
    ) -> None:
        super().__init__(keys, ExtractRois(count, size, margin, iou), new_keys, allow_missing_keys)
        self.box_key = box_key
        self.score_key = score_key
        self.mask_key = mask_key
        self.trust_boxes = trust_boxes

    def __call__(self, data: Item) -> dict[Hashable, Any]:
        """Cut the regions of one item."""
        out = super().__call__(data)
        for _, new_key in self.image_keys(data)[:1]:
            out |= {name: out[new_key].meta[name] for name in ("roi_boxes", "roi_valid")}
        return out

    def apply(self, key: Hashable, data: Item) -> MetaTensor:
        boxes = from_json(data.get(self.box_key))
        if boxes is not None and not self.trust_boxes:
            check_followed(self.box_key, boxes, TensorImage.of(data[key]))
        return self.transform(data[key], boxes, data.get(self.score_key), data.get(self.mask_key))


def _boxes_of_mask(mask: object, image: TensorImage) -> np.ndarray:
    if not isinstance(mask, Pixels):
        raise InputError(
            f"{image.name}: ExtractRois needs boxes, or a mask that is loaded. Give [] for an image with no boxes."
        )
    return mask_boxes(overlay(TensorImage.of(mask), image).channels[-1].pixels)


def _checked_boxes(value: object, image: TensorImage) -> np.ndarray:
    """The boxes in the image's present pixels. One that would give no crop is reported."""
    boxes = current_boxes(value, image)
    for box in boxes[~touches_image(boxes, image.shape), :4]:
        problem = f"{image.name}: the box {box.round(1).tolist()} lies outside the image"
        if not _was_cropped_away(box, value, image):
            raise InputError(
                f"{problem}, which has {image.shape[0]} rows and {image.shape[1]} columns. Give xmin, ymin, xmax, ymax "
                "in the pixels of this image, where x is the column."
            )
        warnings.warn(f"{problem} since that was cropped, so it gives no region.", MammoWarning, stacklevel=3)
    return boxes


def _was_cropped_away(box: np.ndarray, value: object, image: TensorImage) -> bool:
    """Whether a box is one that we have followed from a place inside the file."""
    record, to_file = BoxRecord.of(image), image.to_file()
    if record is None or to_file is None or not record.has(read_boxes(to_numpy(value), image.name)):
        return False
    centre = (to_file @ [box[[1, 3]].mean() - 0.5, box[[0, 2]].mean() - 0.5, 1])[:2]
    return bool(((centre >= 0) & (centre <= 1)).all())


def _scores(value: object, boxes: np.ndarray, name: str) -> np.ndarray:
    if from_json(value) is None:
        return boxes[:, 4] if boxes.shape[1] > 4 else np.zeros(len(boxes))
    scores = np.asarray(to_numpy(from_json(value)), np.float64).ravel()
    if len(scores) != len(boxes) or np.isnan(scores).any():
        raise InputError(f"{name}: it has {len(boxes)} boxes, and needs as many scores, none of them NaN.")
    return scores
