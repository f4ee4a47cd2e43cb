"""What every transform that moves pixels shares: one plan for all keys, the affine, and the inverse."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform
from monai.utils import TraceKeys

from monai_mammo.errors import InputError
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.geometry.restore import restore_channels, to_numpy
from monai_mammo.imaging.prepare import move_mask
from monai_mammo.transforms.box_record import current_boxes, in_form_of, record_boxes
from monai_mammo.transforms.keys import ImagesAndMasks, Item, KeyRoles
from monai_mammo.transforms.overlay import overlay
from monai_mammo.transforms.tensors import Pixels, TensorImage, threads


class GeometricTransform(InvertibleTransform):
    """A transform that makes a plan from an image, follows it, and can undo it."""

    @abstractmethod
    def plan(self, image: TensorImage) -> Plan:
        """The plan for an image."""

    def __call__(self, img: Pixels) -> MetaTensor:
        """Transform one image of shape (channels, rows, columns)."""
        image = TensorImage.of(img)
        return self.follow(self.plan(image), image, is_mask=bool(image.meta.get("is_mask")))

    def move_image(self, plan: Plan, image: TensorImage) -> list[np.ndarray]:
        """The planned channels of an image that is not a mask."""
        return [plan.apply(channel, threads=threads()) for channel in image.channels]

    def follow(self, plan: Plan, image: TensorImage, is_mask: bool) -> MetaTensor:
        """Move an image or a mask, and record the plan for the inverse."""
        planes = move_mask(plan, image.channels, image.name) if is_mask else self.move_image(plan, image)
        out = image.tensor(planes, image.float_dtype if plan.resizes and not is_mask else None, plan.matrix())
        if is_mask:
            out.meta["is_mask"] = True
        if self.tracing:
            # Invertd's nearest_interp works by rewriting the entry called "mode".
            details = {**vars(plan), "mode": "nearest" if is_mask else "bilinear"}
            size = plan.shape[::-1] if image.transposed else plan.shape
            record = {TraceKeys.ORIG_SIZE: size, TraceKeys.LAZY: False, TraceKeys.EXTRA_INFO: details}
            out.push_applied_operation({**self.get_transform_info(), **record})
        return out

    def last_plan(self, data: Pixels) -> tuple[Plan, bool]:
        """The plan that this transform last followed for a tensor, and whether to undo it by nearest neighbour."""
        # The whole plan is in the record, so any instance can undo it: one in a spawned worker has another id.
        last = [None, *getattr(data, "applied_operations", [])][-1]
        if not isinstance(last, Mapping) or last[TraceKeys.CLASS_NAME] != type(self).__name__:
            raise InputError(
                f"{type(self).__name__} is not the last transform applied to this tensor, so it cannot be undone. "
                "Give Invertd the whole preprocessing, and decollate the batch first."
            )
        return Plan.from_dict(last[TraceKeys.EXTRA_INFO]), last[TraceKeys.EXTRA_INFO]["mode"] == "nearest"

    def inverse(self, data: Pixels) -> MetaTensor:
        """Put an image, a mask, probabilities or logits back on the original pixels, with background around it."""
        (plan, nearest), image = self.last_plan(data), TensorImage.of(data)
        if image.shape != plan.canvas:
            raise InputError(
                f"{image.name}: {type(self).__name__} made {plan.canvas} pixels, but is asked to undo {image.shape}. "
                "Resize the prediction to the network's input first."
            )
        pixels = to_numpy(data)
        planes = restore_channels(plan, pixels.swapaxes(1, 2) if image.transposed else pixels, nearest, threads())
        out = image.tensor(
            planes, image.float_dtype if plan.resizes and not nearest else None, np.linalg.inv(plan.matrix())
        )
        out.pop_applied_operation()
        return out


class GeometricTransformd(ImagesAndMasks, InvertibleTransform):
    """The dictionary form of a `GeometricTransform`: masks and boxes follow the plan of their image."""

    def __init__(
        self,
        transform: GeometricTransform,
        keys: KeysCollection,
        mask_keys: KeysCollection | None,
        box_keys: KeysCollection,
        source_key: Hashable | None,
        allow_missing_keys: bool,
    ) -> None:
        super().__init__(keys, mask_keys, box_keys, source_key, allow_missing_keys)
        self.transform = transform

    def open(self, data: Item, roles: KeyRoles) -> dict[Hashable, TensorImage]:
        """The pixels of the source, the other images and the masks."""
        return {key: TensorImage.of(data[key]) for key in dict.fromkeys([roles.source, *roles.images, *roles.masks])}

    def __call__(self, data: Item) -> dict[Hashable, Any]:
        """Transform the images, masks and boxes of one item."""
        out, roles = dict(data), self.roles(data)
        if not (roles.images or roles.masks or roles.boxes):
            return out
        if roles.source is None:
            raise InputError(f"{type(self).__name__} needs an image to work from. Add its key, or give `source_key`.")
        opened = self.open(data, roles)
        source = opened[roles.source]
        self.check_no_unlisted_mask({key: image for key, image in opened.items() if key not in roles.masks})
        other_views = [key for key in roles.images if self._has_own_breast(opened[key], source)]
        self.check_one_image([roles.source, *other_views], roles.masks + roles.boxes)

        plan = self.transform.plan(source)
        boxes = {key: plan.move_boxes(current_boxes(data[key], source)) for key in roles.boxes}
        for key in roles.images + roles.masks:
            if key in other_views:
                out[key] = self.transform.follow(self.transform.plan(opened[key]), opened[key], is_mask=False)
            else:
                image = source if key == roles.source else overlay(opened[key], source)
                out[key] = self.transform.follow(plan, image, is_mask=key in roles.masks)
        return self._with_boxes(out, boxes, roles)

    def inverse(self, data: Item) -> dict[Hashable, Any]:
        """Put images, masks and boxes back on the original pixels."""
        roles = self.roles(data)
        keys = roles.images + roles.masks
        out = {**data, **{key: self.transform.inverse(data[key]) for key in keys}}
        if not (keys and roles.boxes):
            return out
        source = data[roles.source if roles.source in keys else keys[0]]
        plan, image = self.transform.last_plan(source)[0], TensorImage.of(source)
        boxes = {key: plan.move_boxes(current_boxes(data[key], image), back=True) for key in roles.boxes}
        return self._with_boxes(out, boxes, roles)

    def _has_own_breast(self, image: TensorImage, source: TensorImage) -> bool:
        """Another view has a breast of its own. A copy of the source, such as an enhanced one, follows the source."""
        is_copy = "filename_or_obj" in image.meta and (image.name, image.shape) == (source.name, source.shape)
        return self.source_key is None and image is not source and not is_copy

    @staticmethod
    def _with_boxes(
        out: dict[Hashable, Any], boxes: dict[Hashable, np.ndarray], roles: KeyRoles
    ) -> dict[Hashable, Any]:
        for key in roles.images:
            record_boxes(out[key], boxes, out)
        return out | {key: in_form_of(out[key], rows) for key, rows in boxes.items()}
