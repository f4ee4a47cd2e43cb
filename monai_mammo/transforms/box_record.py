"""Keeping boxes on their lesions while the image moves.

Boxes are plain numbers, so MONAI's flips, crops and resizes leave them behind. Those transforms do update the image's
affine. Each of our transforms therefore notes, in the image's metadata, the boxes that it saw and the affine that they
belonged to. If the next one finds the same boxes and another affine, it moves the boxes by the difference. Boxes that
have changed were moved or replaced by the user, and are not moved again.
"""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from monai.data import MetaTensor
from scipy.spatial import KDTree

from monai_mammo.errors import InputError
from monai_mammo.imaging.geometry.restore import to_numpy
from monai_mammo.imaging.io.annotations import read_boxes
from monai_mammo.transforms.tensors import TensorImage, affine_2d

META_KEY = "box_record"
SAME_BOX_PIXELS = 1.5  # a change of type or a rounding does not make a box another one


@dataclass(frozen=True)
class BoxRecord:
    """What our last transform saw. The metadata holds it as JSON text, which collates and can be cached.

    Attributes:
        affine: the image's 3 x 3 affine at that time, in the order of the tensor's axes.
        boxes: the corners under each key of boxes.
        other_keys: the item's other keys, none of which it moved as boxes.
    """

    affine: list[list[float]]
    boxes: dict[str, list[list[float]]]
    other_keys: list[str]

    @classmethod
    def of(cls, image: TensorImage) -> "BoxRecord | None":
        """The record in an image's metadata."""
        return cls(**json.loads(image.meta[META_KEY])) if META_KEY in image.meta else None

    def is_outdated(self, image: TensorImage) -> bool:
        """Whether the image has moved since."""
        return bool(np.abs(affine_2d(image.meta["affine"]) - self.affine).max() > 1e-9)

    @property
    def all_boxes(self) -> np.ndarray:
        """The boxes of every key."""
        return np.array([box for rows in self.boxes.values() for box in rows], np.float64).reshape(-1, 4)

    def has(self, boxes: np.ndarray) -> bool:
        """Whether each of these boxes is one of the recorded ones."""
        return _are_among(boxes, self.all_boxes)

    def move(self, boxes: np.ndarray, image: TensorImage) -> np.ndarray:
        """Move boxes as the image has moved since. After a rotation, each is the upright box around the turned one."""
        if image.was_swapped:
            raise InputError(
                f"{image.name}: its boxes cannot follow it through Transposed. Load it with transpose=True instead."
            )
        step = np.linalg.solve(affine_2d(image.meta["affine"]), self.affine)
        axes = [0, 1] if image.transposed else [1, 0]  # those of x and y
        corners = boxes[:, [0, 1, 2, 1, 0, 3, 2, 3]].reshape(-1, 4, 2) - 0.5  # an affine counts from a pixel's centre
        moved = corners @ step[np.ix_(axes, axes)].T + step[axes, 2] + 0.5
        return np.hstack([moved.min(axis=1), moved.max(axis=1), boxes[:, 4:]])


def record_boxes(image: MetaTensor, boxes: Mapping[Hashable, np.ndarray], item: Mapping) -> None:
    """Note that `boxes` are in the present pixels of `image`, which belongs to `item`."""
    corners = {str(key): rows[:, :4].round(1).tolist() for key, rows in boxes.items()}
    other_keys = [str(key) for key, value in item.items() if key not in boxes and not _is_unknown(value)]
    record = BoxRecord(affine_2d(image.meta["affine"]).tolist(), corners, other_keys)
    image.meta[META_KEY] = json.dumps(vars(record))


def current_boxes(value: object, image: TensorImage) -> np.ndarray:
    """Boxes as an array in the image's present pixels, however MONAI has moved it since we last saw them."""
    boxes, record = read_boxes(to_numpy(value), image.name), BoxRecord.of(image)
    if record and len(boxes) and record.is_outdated(image) and record.has(boxes):
        return record.move(boxes, image)
    return boxes


def check_followed(key: Hashable, value: object, image: TensorImage) -> None:
    """Refuse boxes that may belong to the image as it is now, or as it was before it moved."""
    boxes, record = read_boxes(to_numpy(value), image.name), BoxRecord.of(image)
    if record is None or str(key) in record.other_keys:
        followed = not image.has_moved
    else:  # boxes that are new since the record, such as a detector's, belong to the image if that has stayed still
        followed = (
            not record.is_outdated(image)
            or record.has(boxes)
            or _are_among(boxes, record.move(record.all_boxes, image))
        )
    if len(boxes) and not followed:
        raise InputError(
            f"{image.name}: the image was flipped, cropped or resized without the boxes under {key!r}. "
            f"Put them in the item before LoadMammogramd or PrepareMammogramd, with box_keys={key!r}. "
            "If they are already in the present pixels of the image, give trust_boxes=True."
        )


def in_form_of(given: object, boxes: np.ndarray) -> object:
    """Boxes as a tensor, an array, JSON text or a list, whichever was given."""
    if isinstance(given, torch.Tensor):
        tensor = torch.from_numpy(boxes).to(given.device, torch.promote_types(given.dtype, torch.float32))
        return MetaTensor(tensor).copy_meta_from(given) if isinstance(given, MetaTensor) else tensor
    if isinstance(given, np.ndarray):
        return boxes
    return json.dumps(boxes.tolist()) if isinstance(given, str) else boxes.tolist()


def _is_unknown(value: object) -> bool:
    return value is None or (isinstance(value, str) and value == "null")


def _are_among(boxes: np.ndarray, known: np.ndarray) -> bool:
    return bool(len(known) and (KDTree(known).query(boxes[:, :4], p=np.inf)[0] <= SAME_BOX_PIXELS).all())
