"""The bridge between MONAI's tensors and the arrays that `imaging` works on."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import torch
from monai.data import MetaTensor
from monai.utils import TraceKeys

from monai_mammo.errors import InputError
from monai_mammo.imaging.anatomy.locate import locate_breast
from monai_mammo.imaging.geometry.restore import to_numpy
from monai_mammo.imaging.io.decoded import DecodedImage

Pixels = np.ndarray | torch.Tensor
MOST_THREADS = 8
SWAP_AXES = np.ix_([1, 0, 2], [1, 0, 2])


def threads() -> int:
    """How many threads one image may use: as many as torch does, which is one in a DataLoader worker."""
    if torch.utils.data.get_worker_info() is not None:
        cv2.setNumThreads(0)  # not 1, which would wait for the pool's threads, and a fork has lost them
    return min(torch.get_num_threads(), MOST_THREADS)


def is_from_our_loader(meta: Mapping) -> bool:
    """Whether a tensor with this metadata was loaded by `LoadMammogram`, which alone records the order of the axes."""
    return "transposed" in meta


def affine_2d(affine: Pixels) -> np.ndarray:
    """The 3 x 3 part of an affine that acts on the first two axes."""
    return to_numpy(affine)[[0, 1, -1]][:, [0, 1, -1]]


@dataclass
class TensorImage:
    """An image or a mask between two tensors.

    Attributes:
        channels: always rows by columns, whatever the order of the tensor's axes.
        meta: MONAI's metadata.
        operations: MONAI's record of the transforms applied.
        transposed: whether the tensor is (channels, columns, rows).
    """

    channels: list[DecodedImage]
    meta: dict[str, Any]
    operations: list[dict] = field(default_factory=list)
    transposed: bool = False
    dtype: torch.dtype = torch.float32
    device: torch.device | None = None

    @classmethod
    def of(cls, img: object) -> "TensorImage":
        """View a channel-first tensor or array, without copying its pixels."""
        if not isinstance(img, Pixels):
            raise InputError(
                f"an image tensor was expected, not {type(img).__name__}. Put LoadMammogram first. "
                "If these are boxes, name their key in `box_keys`."
            )
        meta, operations = (img.meta, img.applied_operations) if isinstance(img, MetaTensor) else ({}, [])
        plain = img.as_tensor() if isinstance(img, MetaTensor) else img
        if plain.ndim != 3 or 0 in plain.shape:
            raise InputError(
                f"an image must have the shape (channels, rows, columns), not {tuple(plain.shape)}. "
                "Give one image at a time, as LoadMammogram returns it."
            )
        transposed = is_from_our_loader(meta) and bool(meta["transposed"]) != bool(_count_swaps(operations) % 2)
        channels = [DecodedImage(plane.T if transposed else plane) for plane in to_numpy(plain)]
        if isinstance(plain, torch.Tensor):
            return cls(channels, meta, operations, transposed, plain.dtype, plain.device)
        return cls(channels, meta, operations, transposed, torch.from_numpy(np.empty(0, plain.dtype)).dtype)

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.meta.get("filename_or_obj", "the image"))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.channels[0].shape

    @property
    def loaded_shape(self) -> tuple[int, ...]:
        """The tensor's two sides before any transform that recorded them."""
        sizes = (step.get(TraceKeys.ORIG_SIZE) for step in self.operations if isinstance(step, Mapping))
        return tuple(map(int, next((size for size in sizes if size is not None), self.shape)))

    @property
    def float_dtype(self) -> torch.dtype:
        """The type for interpolated values."""
        return self.dtype if self.dtype.is_floating_point else torch.float32

    @property
    def is_from_other_loader(self) -> bool:
        """Whether it came from a file through a loader that does not record the order of the axes."""
        return "filename_or_obj" in self.meta and not is_from_our_loader(self.meta)

    @property
    def was_swapped(self) -> bool:
        """Whether MONAI's `Transposed` was applied. It leaves the affine as it was, so that is no longer true."""
        return _count_swaps(self.operations) > 0

    @property
    def has_moved(self) -> bool:
        """Whether it has been flipped, cropped or resized since it was loaded."""
        now, then = (self._by_row_and_column(self.meta.get(key)) for key in ("affine", "original_affine"))
        return bool(self.operations) and not np.allclose(now, then)

    def to_file(self) -> np.ndarray | None:
        """The 3 x 3 matrix from a pixel's row and column to fractions of its file's height and width, if known."""
        if "spatial_shape" not in self.meta or self.was_swapped:
            return None
        original = self._by_row_and_column(self.meta.get("original_affine"))
        if not np.linalg.det(original):  # a slice of a volume
            return None
        rows, columns = to_numpy(self.meta["spatial_shape"])[:2][:: -1 if self.transposed else 1]
        to_fractions = np.array([[1 / rows, 0, 0.5 / rows], [0, 1 / columns, 0.5 / columns], [0, 0, 1]])
        return to_fractions @ np.linalg.solve(original, self._by_row_and_column(self.meta["affine"]))

    def upright(self) -> DecodedImage:
        """The first channel, for work that must distinguish up from sideways."""
        if self.is_from_other_loader and locate_breast(self.channels[0]).on_its_side:
            raise InputError(
                f"{self.name}: the breast lies on its side, as MONAI's LoadImage leaves it. Load it with "
                "LoadMammogram, which takes transpose=True for a model trained on that layout."
            )
        return self.channels[0]

    def tensor(
        self,
        planes: Sequence[np.ndarray] | np.ndarray,
        dtype: torch.dtype | None = None,
        move: np.ndarray | None = None,
    ) -> MetaTensor:
        """New pixels in this image's layout, with a copy of its metadata.

        Args:
            planes: one for each channel, rows by columns.
            dtype: the result's type, if it is not this image's.
            move: the 3 x 3 matrix from a new pixel's row and column to the old ones, if the pixels have moved.
        """
        array = planes[0][None] if len(planes) == 1 else np.asarray(planes)
        if self.transposed:
            array = np.ascontiguousarray(array.swapaxes(1, 2))
        if min(array.strides) < 0 or not array.flags.writeable:  # torch cannot share these
            array = array.copy()
        meta = {key: value.clone() if torch.is_tensor(value) else copy(value) for key, value in self.meta.items()}
        if is_from_our_loader(meta):  # `of` will apply the recorded swaps to this again
            meta["transposed"] = self.transposed != bool(_count_swaps(self.operations) % 2)
        if move is not None:
            affine = to_numpy(meta.get("affine", np.eye(4)))
            step = np.eye(len(affine))
            step[np.ix_([0, 1, -1], [0, 1, -1])] = move[SWAP_AXES] if self.transposed else move
            meta["affine"] = affine @ step
        data = torch.from_numpy(array).to(self.device, dtype or self.dtype)
        return MetaTensor(data, meta=meta, applied_operations=list(self.operations))

    def _by_row_and_column(self, affine: Pixels | None) -> np.ndarray:
        matrix = np.eye(3) if affine is None else affine_2d(affine)
        return matrix[SWAP_AXES] if self.transposed else matrix


def _count_swaps(operations: list[dict]) -> int:
    return sum(
        operation[TraceKeys.CLASS_NAME] == "Transposed"
        and list(operation[TraceKeys.EXTRA_INFO]["indices"]) == [0, 2, 1]
        for operation in operations
        if isinstance(operation, Mapping)
    )
