"""What every transform that moves pixels shares: one plan for all keys, the affine, and the inverse."""

import json
import warnings
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.data.utils import to_affine_nd
from monai.transforms import InvertibleTransform
from monai.utils import TraceKeys, ensure_tuple

from monai_mammo.errors import InputError, MammoWarning
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.annotations import fit_mask, from_json, looks_like_mask, read_boxes
from monai_mammo.transforms.item import Item, threads, to_numpy
from monai_mammo.transforms.keys import BOX_NAME, ImagesAndMasks


class Planned(InvertibleTransform):
    """A transform that works out a plan from an image, and then follows it."""

    @abstractmethod
    def plan(self, item: Item) -> Plan:
        """The plan for an image."""

    def open(self, img: Any) -> Item:
        """The item for this transform's input."""
        return Item.of(img)

    def __call__(self, img: Any) -> MetaTensor:
        item = self.open(img)
        return self.follow(self.plan(item), item, nearest=bool(item.meta.get("is_mask")))

    def follow(self, plan: Plan, item: Item, nearest: bool) -> MetaTensor:
        """Move an item, and record the plan for the inverse."""
        planes = [plan.apply(scan, nearest, threads()) for scan in item.scans]
        if nearest and not _marked(planes) and _marked(scan.pixels for scan in item.scans):
            warnings.warn(
                f"{item.name}: nothing is left of the mask. It lies outside the breast, or is smaller than a pixel.",
                MammoWarning,
                stacklevel=2,
            )
        out = item.tensor(planes, item.float_dtype if plan.resizes and not nearest else None)
        _move_affine(out, plan.matrix())
        if self.tracing:
            # Invertd's nearest_interp works by rewriting the entry called "mode".
            details = {**asdict(plan), "mode": "nearest" if nearest else "bilinear"}
            size = plan.shape[::-1] if item.meta.get("transposed") else plan.shape
            record = {TraceKeys.ORIG_SIZE: size, TraceKeys.LAZY: False, TraceKeys.EXTRA_INFO: details}
            out.push_applied_operation({**self.get_transform_info(), **record})
        return out

    def recorded(self, data: Any) -> tuple[Plan, bool]:
        """The plan that this transform last followed for a tensor, and whether by nearest neighbour."""
        # The plan is all in the record, so any instance can undo it: one in a spawned worker has another id.
        last = [None, *getattr(data, "applied_operations", [])][-1]
        if not isinstance(last, Mapping) or last[TraceKeys.CLASS_NAME] != type(self).__name__:
            raise InputError(
                f"{type(self).__name__} is not the last transform applied to this tensor, so it cannot be undone. "
                "Give Invertd the whole preprocessing, and decollate the batch first."
            )
        details = dict(last[TraceKeys.EXTRA_INFO])
        nearest, flip = details.pop("mode") == "nearest", bool(details.pop("flip"))
        extents: dict[str, Any] = {name: tuple(map(int, values)) for name, values in details.items()}
        return Plan(flip=flip, **extents), nearest

    def inverse(self, data: Any) -> MetaTensor:
        """Put a tensor back on the original pixels, with 0 outside the crop."""
        (plan, nearest), item = self.recorded(data), Item.of(data)
        if item.shape != plan.canvas:
            raise InputError(
                f"{item.name}: {type(self).__name__} made {plan.canvas} pixels, but is asked to undo {item.shape}. "
                "Resize the prediction to the network's input first."
            )
        planes = [plan.undo(scan.pixels, nearest, threads()) for scan in item.scans]
        out = item.tensor(planes, item.float_dtype if plan.resizes and not nearest else None)
        _move_affine(out, np.linalg.inv(plan.matrix()))
        out.pop_applied_operation()
        return out


class Plannedd(ImagesAndMasks, InvertibleTransform):
    """The dictionary form of a :class:`Planned` transform."""

    def __init__(
        self,
        transform: Planned,
        keys: KeysCollection,
        mask_keys: KeysCollection | None,
        box_keys: KeysCollection,
        source_key: Hashable | None,
        allow_missing_keys: bool,
    ) -> None:
        super().__init__(keys, mask_keys, source_key, allow_missing_keys)
        self.transform = transform
        named = tuple(key for key in self.keys if BOX_NAME.search(str(key)))
        self.box_keys = tuple(dict.fromkeys(ensure_tuple(box_keys) + named))

    def pixel_keys(self, data: Mapping[Hashable, Any]) -> list[Hashable]:
        return [key for key in super().pixel_keys(data) if key not in self.box_keys]

    def open(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Item]:
        """The item for each key, and for the source."""
        keys = self.pixel_keys(data)
        return {key: Item.of(data[key]) for key in [*keys, self.source(keys)] if key is not None}

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        out, items, keys = dict(data), self.open(data), self.pixel_keys(data)
        source_key, boxes = self.source(keys), self._boxes_at_hand(data, keys)
        if not keys and not boxes:
            return out
        if source_key is None:
            raise InputError(f"{type(self).__name__} needs an image to work from. Add its key, or give `source_key`.")
        source = items[source_key]
        masks = [key for key in keys if key != source_key and self._is_mask(key, items[key])]
        others = [key for key in keys if key not in masks and self._is_other_image(items[key], source)]
        self.check_one_image([source_key, *others], masks + boxes)
        plan = self.transform.plan(source)
        for key in keys:
            item = items[key]
            if key in others:
                out[key] = self.transform.follow(self.transform.plan(item), item, nearest=False)
            else:
                out[key] = self.transform.follow(plan, _overlay(item, source), nearest=key in masks)
        for key in boxes:
            out[key] = _move_boxes(data[key], plan, source.name)
        return out

    def inverse(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        """Put images, masks and boxes back on the original pixels."""
        out, keys = dict(data), self.pixel_keys(data)
        for key in keys:
            out[key] = self.transform.inverse(data[key])
        for key in self._boxes_at_hand(data, keys) if keys else ():
            out[key] = _move_boxes(data[key], self.transform.recorded(data[keys[0]])[0], "the image", back=True)
        return out

    def _boxes_at_hand(self, data: Mapping[Hashable, Any], keys: list[Hashable]) -> list[Hashable]:
        """Known boxes. Those that are not in ``keys`` move only if their image does, so never twice."""
        with_image = self.source(keys) in keys
        return [k for k in self.box_keys if (with_image or k in self.keys) and from_json(data.get(k)) is not None]

    def _is_mask(self, key: Hashable, item: Item) -> bool:
        named, marked = self.named_mask(key), item.meta.get("is_mask")
        return looks_like_mask(item.scans[0].pixels) if named is None and marked is None else bool(named or marked)

    def _is_other_image(self, item: Item, source: Item) -> bool:
        """Another view has a breast of its own. A map derived from the source follows the source."""
        other_file = "filename_or_obj" in item.meta and item.name != source.name
        return self.source_key is None and (other_file or item.shape != source.shape)


def _marked(planes: Iterable[np.ndarray]) -> bool:
    """Whether any pixel is set. A few rows usually tell."""
    return any(plane[::16].max() > 0 or plane.max() > 0 for plane in planes)


def _overlay(item: Item, source: Item) -> Item:
    """An item at the size of the source whose plan it follows."""
    if item.shape == source.shape:
        return item
    scans = [replace(scan, pixels=fit_mask(scan.pixels, source.shape, item.name, source.name)) for scan in item.scans]
    return replace(item, scans=scans, meta={**item.meta, "affine": source.meta.get("affine", torch.eye(4))})


def _move_affine(tensor: MetaTensor, matrix: np.ndarray) -> None:
    if tensor.meta.get("transposed"):
        matrix = matrix[[1, 0, 2]][:, [1, 0, 2]]
    affine = to_numpy(tensor.affine)
    tensor.affine = torch.from_numpy(affine @ to_affine_nd(len(affine) - 1, matrix))


def _move_boxes(value: Any, plan: Plan, image: str, back: bool = False) -> Any:
    """Moved boxes, in the form in which they came. They are not clipped, so the inverse is exact."""
    boxes = read_boxes(to_numpy(value), image)
    boxes[:, :4] = plan.move_boxes(boxes[:, :4], back)
    if isinstance(value, torch.Tensor):
        return torch.from_numpy(boxes).to(value.device, torch.promote_types(value.dtype, torch.float32))
    if isinstance(value, np.ndarray):
        return boxes
    return json.dumps(boxes.tolist()) if isinstance(value, str) else boxes.tolist()
