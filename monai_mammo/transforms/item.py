"""The bridge between MONAI's tensors and the arrays that ``imaging`` works on."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import torch
from monai.data import MetaTensor

from monai_mammo.errors import InputError
from monai_mammo.imaging.anatomy.locate import locate_breast
from monai_mammo.imaging.io.decoded import DecodedImage

MOST_THREADS = 8


def threads() -> int:
    """How many threads one image may use: as many as torch does, which is one in a DataLoader worker."""
    if torch.utils.data.get_worker_info() is not None:
        cv2.setNumThreads(0)  # not 1, which would wait for the pool's threads, and a fork has lost them
    return min(torch.get_num_threads(), MOST_THREADS)


def is_array(value: object) -> bool:
    """Whether a value holds pixels already, or still has to be loaded."""
    return isinstance(value, np.ndarray | torch.Tensor)


def to_numpy(value: Any) -> Any:
    """A tensor as an array on the CPU; anything else as it is."""
    if not isinstance(value, torch.Tensor):
        return value
    tensor = value.as_tensor() if isinstance(value, MetaTensor) else value
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


@dataclass
class Item:
    """An image or a mask between tensors: a scan for each channel, always rows by columns, and its MONAI metadata."""

    scans: list[DecodedImage]
    meta: dict[str, Any]
    operations: list[dict] = field(default_factory=list)
    dtype: torch.dtype = torch.float32
    device: torch.device | None = None

    @classmethod
    def of(cls, img: Any) -> "Item":
        """The item for a channel-first tensor or array, whose memory it shares."""
        if not is_array(img):
            raise InputError(f"an image tensor was expected, not {type(img).__name__}. Put LoadMammogram first.")
        array = to_numpy(img)
        if array.ndim != 3 or not array.size:
            raise InputError(
                f"an image must have the shape (channels, rows, columns), not {array.shape}. "
                "Give one image at a time, as LoadMammogram returns it."
            )
        meta, operations = (img.meta, img.applied_operations) if isinstance(img, MetaTensor) else ({}, [])
        scans = [DecodedImage(plane.T if meta.get("transposed") else plane) for plane in array]
        if isinstance(img, torch.Tensor):
            return cls(scans, meta, operations, img.dtype, img.device)
        return cls(scans, meta, operations, torch.from_numpy(np.empty(0, array.dtype)).dtype)

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.meta.get("filename_or_obj", "the image"))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.scans[0].shape

    @property
    def float_dtype(self) -> torch.dtype:
        """The type for interpolated values."""
        return self.dtype if self.dtype.is_floating_point else torch.float32

    def upright(self) -> DecodedImage:
        """The first channel, for work that needs to know up from sideways."""
        # Another loader's tensors do not say whether they are still transposed, so the pixels must.
        if (
            "filename_or_obj" in self.meta
            and "transposed" not in self.meta
            and locate_breast(self.scans[0]).on_its_side
        ):
            raise InputError(
                f"{self.name}: the breast lies on its side, as MONAI's LoadImage leaves it. Load it with "
                "LoadMammogram, which takes transpose=True for a model trained on that layout."
            )
        return self.scans[0]

    def tensor(self, planes: Sequence[np.ndarray], dtype: torch.dtype | None = None) -> MetaTensor:
        """New pixels, a plane for each channel, in this item's layout and with a copy of its metadata."""
        array = planes[0][None] if len(planes) == 1 else np.stack(planes)
        if self.meta.get("transposed"):
            array = np.ascontiguousarray(array.swapaxes(1, 2))
        if min(array.strides) < 0 or not array.flags.writeable:  # torch cannot share these
            array = array.copy()
        data = torch.from_numpy(array).to(self.device, dtype or self.dtype)
        meta = {key: value.clone() if torch.is_tensor(value) else copy(value) for key, value in self.meta.items()}
        return MetaTensor(data, meta=meta, applied_operations=list(self.operations))
