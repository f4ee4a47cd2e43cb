"""Which pixels of a mask are lesion.

Pixels are (channels, pixels): a NumPy array on the host, where it counts many times faster, and a tensor elsewhere.
Code for a tensor never branches on its values, because each look would be a read from the device.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from math import inf, log
from operator import or_
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from monai_mammo.collect.answers import Reading
from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.scores import SUM_TOLERANCE
from monai_mammo.evaluation.settings import Activation

Pixels = Any  # an array or a tensor; the type checker cannot follow operators on a union of the two
Number = Any  # a Python number for an array, and a tensor without axes for a tensor
WHITE = 255
# Small enough that a piece of a mask stays in the processor's cache for every pass after the first.
PIECE_BYTES = 1 << 20
HALF_ONE = np.float16(1).view(np.uint16)


@dataclass(frozen=True)
class MaskRule:
    """What counts as lesion.

    Attributes:
        threshold: a probability, or any number if `activation` is "none".
        activation: as the user set it.
        classes: the channels, or the values of a map of class indices, that are lesion.
        ignored: the values of a true mask that mark pixels to leave out.
        heads: the channels are separate heads, which share no softmax.
    """

    threshold: float
    activation: Activation
    classes: tuple[int, ...] | None
    ignored: tuple[float, ...]
    heads: bool

    def owed(self, reading: Reading, channels: int) -> tuple[Activation, Activation]:
        """As `Reading.owed`."""
        return reading.owed(self.activation, 1 if self.heads else channels)

    def channels(self, count: int) -> tuple[int, ...]:
        """The lesion channels among `count` of them, two or more."""
        chosen = self.classes or (1,)
        if max(chosen) >= count or len(chosen) == count or (count > 2 and not self.classes):
            raise InputError(
                f"the mask has {count} channels. Say which are lesion, counting from 0, as in "
                f"{option('mask_class', count - 1)}."
            )
        return chosen

    def lesion_map(self, pred: Pixels, activation: Activation) -> Pixels:
        """One score per pixel, on the scale of `on_scale`."""
        if len(pred) == 1:
            return pred[0]
        chosen = self.channels(len(pred))
        inside = [pred[channel] for channel in chosen]
        xp: Any = np if isinstance(pred, np.ndarray) else torch
        if activation == "softmax":
            outside = [pred[channel] for channel in range(len(pred)) if channel not in chosen]
            return reduce(xp.logaddexp, inside) - reduce(xp.logaddexp, outside)
        if activation == "none" and len(inside) > 1:  # only the probabilities of one softmax can be added
            return xp.where(abs(pred.sum(0) - 1) <= SUM_TOLERANCE, sum(inside), reduce(xp.maximum, inside))
        return reduce(xp.logaddexp if activation == "exp" else xp.maximum, inside)


def on_scale(probability: float, activation: Activation) -> float:
    """The value that this activation turns into this probability."""
    if activation == "none":
        return probability
    logarithm = log(probability) if probability > 0 else -inf
    return logarithm if activation == "exp" else logarithm - (log(1 - probability) if probability < 1 else -inf)


def count(marks: Pixels) -> Number:
    return np.count_nonzero(marks) if isinstance(marks, np.ndarray) else torch.count_nonzero(marks)


def _count_not_zero(values: np.ndarray) -> int:
    # OpenCV counts narrow integers in one pass; for the rest, a comparison first is faster.
    return cv2.countNonZero(values) if values.dtype.char in "BH" else int(np.count_nonzero(values != 0))


def is_bool(mask: Pixels) -> bool:
    return mask.dtype is torch.bool or (isinstance(mask, np.ndarray) and mask.dtype.kind == "b")


def widen(mask: Pixels) -> Pixels:
    """As float32 or wider, where a difference or a threshold is not rounded. Torch converts half precision faster."""
    if not isinstance(mask, np.ndarray):
        return mask if mask.dtype is torch.float64 else mask.float()
    if mask.dtype.char in "fd":
        return mask
    return torch.from_numpy(mask).float().numpy() if mask.dtype.char == "e" else mask.astype(np.float32)


def narrow(mask: Pixels) -> Pixels:
    """An array of nothing but 0 and 1 as booleans, which are many times faster to count. Anything else as it is."""
    if not isinstance(mask, np.ndarray) or mask.dtype.kind == "b":
        return mask
    half = mask.dtype.char == "e"  # NumPy is slow at float16, so its bits are compared
    ones = _ones(mask.view(np.uint16) if half else mask, HALF_ONE if half else 1) if mask.item(0) in (0, 1) else None
    return ones if ones is not None else widen(mask) if half else mask


def _ones(values: np.ndarray, one: Number) -> np.ndarray | None:
    """Where the values are `one`, if all the others are 0."""
    ones, step = np.zeros(values.shape, bool), PIECE_BYTES // values.itemsize
    for at in range(0, values.shape[1], step):
        piece, found = values[:, at : at + step], ones[:, at : at + step]
        if (marked := _count_not_zero(piece)) and np.count_nonzero(np.equal(piece, one, out=found)) != marked:
            return None
    return ones


def any_of(mask: Pixels, values: Iterable[float]) -> Pixels:
    # A tensor of bytes would wrap -100 round to 156.
    return reduce(or_, (mask == float(value) for value in values))


class MarkedPixels(NamedTuple):
    """A mask of 0/1, 0/255, one-hot channels or class indices.

    Attributes:
        lesion: one boolean per pixel.
        stray: how many pixels hold a value that such a mask cannot have.
        white: how many hold 255, where that stands for 1.
        gray: above 0 if some hold any other value but 0. A mask cannot have both these and white ones.
    """

    lesion: Pixels
    stray: Number = 0
    white: Number = 0
    gray: Number = 0


def read_marks(mask: Pixels, rule: MaskRule, indices: bool) -> MarkedPixels:
    """`indices` says that a single channel holds class indices if the rule names classes."""
    if len(mask) > 1:
        lesion = reduce(or_, (mask[channel] != 0 for channel in rule.channels(len(mask))))
        return MarkedPixels(lesion, 0 if is_bool(mask) else count(~any_of(mask, (0, 1, WHITE))))
    plane, classes = mask[0], rule.classes if indices else None
    if is_bool(plane):
        lesion = plane if classes in (None, (1,)) else any_of(plane, classes or ())
        return MarkedPixels(lesion, gray=plane.any())
    marked, white = count(plane != 0), plane == WHITE
    whites = 0 if classes and WHITE in classes else count(white)
    lesion = (plane == 1) | white if classes in (None, (1,)) else any_of(plane, classes or ())
    if not classes:
        return MarkedPixels(lesion, marked - count(lesion), whites, marked - whites)
    wide = widen(plane)
    stray = count((wide != wide.round()) | (wide < 0)) + (0 if classes == (1,) else whites)
    return MarkedPixels(lesion, stray, whites, marked - whites)


def not_a_mask(values: np.ndarray, rule: MaskRule, which: str) -> InputError:
    """The error for a true or predicted mask with a stray value."""
    found = np.unique(values.astype(float))
    found = found[~np.isin(found, rule.ignored)] if which == "true" else found
    if len(fractions := found[found != found.round()]):
        return InputError(
            f"the {which} mask holds {fractions[0]:.3g}, not only 0 and 1. Resize masks with mode='nearest', and keep "
            "intensity transforms off them."
        )
    if which == "true" and (found[0] < 0 or (found[-1] == WHITE and (len(found) <= 3 or rule.classes))):
        value = int(found[0] if found[0] < 0 else WHITE)
        return InputError(
            f"the true mask holds {value} among other values. If that marks pixels without a label, set "
            f"{option('ignore_label', [*map(int, rule.ignored), value] if rule.ignored else value)}."
        )
    odd = int(next((value for value in found if value not in (0, 1, WHITE)), WHITE))
    return InputError(
        f"the {which} mask holds {odd} among other values. Give 0/1 or 0/255, resized with mode='nearest', or name "
        f"the lesion's classes with {option('mask_class')}."
    )
