"""Which pixels of a mask are lesion.

Pixels are arrays of (channels, pixels): NumPy on the CPU, where it counts many times faster, and torch elsewhere.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any

import cv2
import numpy as np
import torch
from scipy.special import logit

from monai_mammo.errors import InputError
from monai_mammo.evaluation.scores import DEFAULT_THRESHOLD
from monai_mammo.evaluation.settings import Settings, checked
from monai_mammo.tables.cells import class_name

# Small enough that a piece stays in the processor's cache for every pass after the first.
PIECE_BYTES = 1 << 19
# NumPy is slow at float16, so those masks are compared by their bits.
HALF_BITS = {value: np.float16(value).view(np.uint16) for value in (1, 255)}


@dataclass(frozen=True)
class MaskRule:
    """What counts as lesion.

    Attributes:
        threshold: a probability, or any number if ``activation`` is "none".
        activation: as the user set it.
        classes: the channels, or the values of a map of class indices, that are lesion.
        one_channel: the network has a single output, so its 0s and 1s are not class indices.
    """

    threshold: float
    activation: str
    classes: tuple[int, ...] | None
    one_channel: bool = False

    @classmethod
    def of(cls, settings: Settings, threshold: float | None, activation: str | None, classes: Any) -> "MaskRule":
        """The rule from the options for masks, with the evaluation's ``settings`` for those that are not given."""
        chosen = replace(settings, **checked({"threshold": threshold, "activation": activation}))
        cut = DEFAULT_THRESHOLD if chosen.threshold is None else float(chosen.threshold)
        if classes is not None and not class_indices(classes):
            raise InputError(f"mask_class is {classes!r}. Give a class index or a list of them.")
        if chosen.activation != "none" and not 0 <= cut <= 1:
            raise InputError(f"the threshold is {cut:g}. Give a probability, or activation='none' for another scale.")
        return cls(cut, chosen.activation, class_indices(classes))

    @cached_property
    def logit_threshold(self) -> float:
        return float(logit(self.threshold))

    def channels(self, count: int) -> tuple[int, ...]:
        """The lesion channels among ``count`` of them, two or more."""
        chosen = self.classes or (1,)
        if max(chosen) >= count or len(chosen) == count or (count > 2 and not self.classes):
            raise InputError(f"the mask has {count} channels. Say which are lesion with mask_class, counting from 0.")
        return chosen

    def lesion_map(self, pred: Any, as_logits: bool) -> Any:
        """One score a pixel: the lesion's probability, or its logit."""
        if len(pred) == 1:
            return pred[0]
        chosen = self.channels(len(pred))
        inside = [pred[channel] for channel in chosen]
        xp = np if isinstance(pred, np.ndarray) else torch
        if self.activation == "sigmoid":
            return reduce(xp.maximum, inside)
        if not as_logits:
            return reduce(xp.add, inside)
        outside = [pred[channel] for channel in range(len(pred)) if channel not in chosen]
        return reduce(xp.logaddexp, inside) - reduce(xp.logaddexp, outside)


def class_indices(classes: Any) -> tuple[int, ...] | None:
    """Class indices as a tuple; None for none, or for names."""
    names = [] if classes is None else list(map(class_name, np.atleast_1d(classes).tolist()))
    return tuple(sorted(set(map(int, names)))) if names and all(map(str.isdecimal, names)) else None


def as_pixels(pred: torch.Tensor, truth: torch.Tensor) -> tuple[Any, Any, tuple[int, ...]]:
    """One image's masks as (channels, pixels) on one device, and the image's shape."""
    given, true = tuple(pred.shape), tuple(truth.shape)
    shape = given if len(given) == 2 else given[1:]
    if shape not in (true, true[1:]) or 0 in given or 0 in true:
        raise InputError(
            f"the predicted mask has shape {given} and the true one {true}. Give both one size, channels first."
        )
    truth = truth if truth.is_cpu and pred.is_cpu else truth.to(pred.device)
    return _flat(pred, len(given) > len(shape)), _flat(truth, len(true) > len(shape)), shape


def _flat(mask: torch.Tensor, has_channels: bool) -> Any:
    pixels = mask.numpy(force=True) if _numpy_can(mask) else mask.detach()
    return pixels.reshape(len(pixels) if has_channels else 1, -1)


def _numpy_can(mask: torch.Tensor) -> bool:
    return mask.is_cpu and mask.dtype is not torch.bfloat16


def widen(mask: Any) -> Any:
    """Half precision as float32, where a difference or a threshold is not rounded. Torch converts it faster."""
    if isinstance(mask, np.ndarray):
        return torch.from_numpy(mask).float().numpy() if mask.dtype == np.float16 else mask
    mask = mask.float() if mask.dtype in (torch.float16, torch.bfloat16) else mask
    return mask.numpy() if _numpy_can(mask) else mask


def pieces(pred: Any, truth: Any, decisions: bool = False) -> Iterable[tuple[Any, Any]]:
    """The two masks, a stretch of pixels at a time. Off the CPU they stay whole, since each count is a round trip."""
    step = PIECE_BYTES // max(pred.itemsize, truth.itemsize)
    if decisions and _is_large_float(pred) and _is_large_float(truth):
        step *= 8  # worth sharing between threads
    if pred.shape[1] <= step or not getattr(pred, "is_cpu", True):
        return [(pred, truth)]
    return ((pred[:, at : at + step], truth[:, at : at + step]) for at in range(0, pred.shape[1], step))


def count(marks: Any) -> int:
    return int(np.count_nonzero(marks) if isinstance(marks, np.ndarray) else torch.count_nonzero(marks))


class Marks:
    """Reads the pieces of one mask of 0/1, 0/255, one-hot channels or class indices."""

    def __init__(self, rule: MaskRule, predicted: bool = False) -> None:
        self._rule = rule
        self._classes = None if predicted and rule.one_channel else rule.classes
        self._lesion_values: tuple[int, ...] = (1, 255)  # until a piece shows which

    def read(self, mask: Any) -> tuple[Any, int] | None:
        """The lesion pixels and how many they are; None if the mask is of another kind."""
        mask = mask if isinstance(mask, np.ndarray) else widen(mask)
        if len(mask) > 1:
            planes: list = [self._two_valued(plane) for plane in mask]
            if None in planes:
                return None
            return _any_of(planes[channel][0] for channel in self._rule.channels(len(mask)))
        plane = mask[0]
        if (self._classes in (None, (1,)) or _is_bool(plane)) and (found := self._two_valued(plane)):
            return found
        if not self._classes or 1 not in self._lesion_values:
            return None
        self._lesion_values = (1,)
        plane = widen(plane)
        rounded = plane.round()
        if not (rounded.min() >= 0 and rounded.max() <= max(254, *self._classes)) or count(rounded != plane):
            return None
        return _any_of(plane == value for value in self._classes)

    def read_true(self, truth: Any) -> tuple[Any, int]:
        """As ``read``, for a mask that has to be one of these kinds."""
        if (found := self.read(truth)) is None:
            raise _not_a_mask(torch.as_tensor(truth).double().flatten())
        if len(truth) == 2 and not self._classes and count((widen(truth[0]) != 0) == found[0]):
            raise InputError("the true mask's two channels are not one-hot. Say which is lesion with mask_class.")
        return found

    def _two_valued(self, plane: Any) -> tuple[Any, int] | None:
        if _is_bool(plane):
            return plane, count(plane)
        if _is_large_float(plane) and 1 in self._lesion_values:
            # Reading memory is the whole cost here, and torch does that on all cores. 1s sum to their count, and
            # fractions, class indices and 255s do not.
            marks = (tensor := torch.from_numpy(plane)).bool().numpy()
            if float(tensor.sum()) == (marked := count(marks)):
                self._lesion_values = (1,) if marked else self._lesion_values
                return marks, marked
        half = isinstance(plane, np.ndarray) and plane.dtype == np.float16
        values = plane.view(np.uint16) if half else plane
        # OpenCV counts narrow integers in one pass; for the rest, a comparison first is faster.
        narrow = isinstance(values, np.ndarray) and values.dtype.char in "BH"
        if not (marked := cv2.countNonZero(values) if narrow else count(values != 0)):
            return np.zeros(len(values), bool) if isinstance(values, np.ndarray) else values != 0, 0
        for value in self._lesion_values:
            marks = values == (HALF_BITS[value] if half else value)
            if count(marks) == marked:
                self._lesion_values = (value,)
                return marks, marked
        return self._two_valued(widen(plane)) if half else None  # -0.0 has bits of its own


def _is_large_float(mask: Any) -> bool:
    return isinstance(mask, np.ndarray) and mask.dtype == np.float32 and mask.shape[-1] > PIECE_BYTES // 2


def _is_bool(plane: Any) -> bool:
    return plane.dtype.kind == "b" if isinstance(plane, np.ndarray) else plane.dtype is torch.bool


def _any_of(planes: Iterable[Any]) -> tuple[Any, int]:
    marks = reduce(or_, planes)
    return marks, count(marks)


def _not_a_mask(values: torch.Tensor) -> InputError:
    if len(fractions := values[values != values.round()]):
        return InputError(
            f"the true mask holds {float(fractions[0]):.3g}, not only 0 and 1. Resize masks with mode='nearest', and "
            "keep intensity transforms off them."
        )
    odd = values[(values != 0) & (values != 1) & (values != 255)]
    return InputError(
        f"the true mask holds {float(odd[0]) if len(odd) else 255:g} among other values. Give 0/1 or 0/255, resized "
        "with mode='nearest', or name the lesion's classes with mask_class."
    )
