"""Reduce a predicted and a true mask to a few counts, on their own device.

What an unobserved map holds is known only when the evaluation ends, so it is counted in each way that is still open.
"""

from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from itertools import chain
from math import inf, nan
from typing import NamedTuple

import numpy as np
import torch

from monai_mammo.collect.answers import PERCENT_LIKE, Reading
from monai_mammo.collect.pixels import (
    PIECE_BYTES,
    MarkedPixels,
    MaskRule,
    Number,
    Pixels,
    any_of,
    count,
    is_bool,
    narrow,
    on_scale,
    read_marks,
    widen,
)
from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.scores import are_probabilities

PIECES_PER_THREAD, MOST_THREADS = 8, 4
# Cubic resampling pushes probabilities this far past 0 and 1.
OVERSHOOT = 0.3


class Way(IntEnum):
    """A way to read predicted maps. The first two are the two activations of `Reading.owed`."""

    WITHIN_UNIT = 0
    BEYOND_UNIT = 1
    DECISIONS = 2


class MaskCounts(NamedTuple):
    """All that is kept of one image. The fields are numbers, or arrays with one for each image.

    Attributes:
        low, high: the range of the predicted values; infinite and reversed where it plays no part.
        true, ignored: the pixels of the true lesion, and those that are left out.
        overlapping: the pixels whose true channels are not one-hot.
        inside: how many more predicted values lie within 0 and 1 than outside, if none lies far outside.
        stray, white, gray: as in `MarkedPixels`, for the prediction. `true_stray` and so on are for the truth.
    """

    low: Number
    high: Number
    true: Number
    ignored: Number
    overlapping: Number
    true_stray: Number
    true_white: Number
    true_gray: Number
    inside: Number
    stray: Number
    white: Number
    gray: Number
    hits_within: Number
    marked_within: Number
    hits_beyond: Number
    marked_beyond: Number
    hits_decided: Number
    marked_decided: Number

    def overlap(self, way: Way) -> tuple[Number, Number]:
        """The pixels that are rightly marked, and all that are marked."""
        return self[2 * way - 6], self[2 * way - 5]

    @property
    def truth_is_faulty(self) -> Number:
        return (self.true_stray > 0) | ((self.true_white > 0) & (self.true_gray > 0))

    @property
    def are_decisions(self) -> Number:
        return (self.stray == 0) & ((self.white == 0) | (self.gray == 0))


UNKNOWN_MASK = (nan,) * len(MaskCounts._fields)


def count_mask(pred: Pixels, truth: Pixels, rule: MaskRule, reading: Reading) -> list[list[Number]]:
    """The fields of `MaskCounts` for each piece of an image. Off the host there is one piece."""
    step = PIECE_BYTES // max(pred.itemsize, truth.itemsize)
    if pred.shape[1] <= step or not isinstance(pred, np.ndarray):
        return [_count_piece(pred, truth, rule, reading)]

    def count_pieces(starts: range) -> list[list[Number]]:
        return [_count_piece(pred[:, at : at + step], truth[:, at : at + step], rule, reading) for at in starts]

    starts = range(0, pred.shape[1], step)
    if (threads := min(torch.get_num_threads(), len(starts) // PIECES_PER_THREAD, MOST_THREADS)) < 2:
        return count_pieces(starts)
    with ThreadPoolExecutor(threads) as pool:  # reading memory is the whole cost, and one core cannot read all of it
        return list(chain.from_iterable(pool.map(count_pieces, (starts[first::threads] for first in range(threads)))))


def add_pieces(pieces: list[list[Number]]) -> MaskCounts:
    """The counts of a whole image, from those of its pieces once they are on the host."""
    if len(pieces) == 1:
        return MaskCounts(*pieces[0])
    table = np.array(pieces, float)
    return MaskCounts(table[:, 0].min(), table[:, 1].max(), *table[:, 2:].sum(axis=0))


def read_truth(truth: Pixels, rule: MaskRule) -> tuple[MarkedPixels, Pixels | None]:
    """A true mask's marks, and the pixels to leave out if there can be any."""
    indices, truth, ignored = not is_bool(truth), narrow(truth), None
    if rule.ignored and indices:
        ignored = any_of(truth, rule.ignored).any(0)
        truth = truth * ~ignored
    marks = read_marks(truth, rule, indices)
    return marks if ignored is None else marks._replace(lesion=marks.lesion & ~ignored), ignored


def predicted_marks(pred: Pixels, rule: MaskRule, reading: Reading, way: Way) -> Pixels:
    """The pixels that a prediction marks as lesion."""
    if way == Way.DECISIONS or reading.decision:
        return read_marks(narrow(pred), rule, indices=reading.decision in (None, "argmax")).lesion
    activation = rule.owed(reading, len(pred))[way]
    return rule.lesion_map(widen(pred), activation) >= on_scale(rule.threshold, activation)


def _count_piece(pred: Pixels, truth: Pixels, rule: MaskRule, reading: Reading) -> list[Number]:
    true, ignored = read_truth(truth, rule)
    lesion = true.lesion
    n_true, n_ignored = count(lesion), 0 if ignored is None else count(ignored)
    overlapping = count((truth != 0).sum(0) != 1) - n_ignored if len(truth) > 1 else 0
    of_truth = n_true, n_ignored, overlapping, *true[1:]

    def overlap(marks: Pixels) -> tuple[Number, Number]:
        return count(marks & lesion), count(marks if ignored is None else marks & ~ignored)

    on_host, unobserved = isinstance(pred, np.ndarray), not (reading.decision or reading.scale)
    if reading.decision or (unobserved and len(pred) == 1):
        pred = narrow(pred)
    if reading.decision:
        marks = read_marks(pred, rule, indices=reading.decision == "argmax")
        return [inf, -inf, *of_truth, 0, *marks[1:], *overlap(marks.lesion) * 3]
    binary = is_bool(pred)
    pred = pred if binary else widen(pred)
    low: Number = 0 if binary else pred.min()
    # Below 0, a map's other values no longer matter to the convention.
    high = 1 if binary else pred.max() if unobserved and not (on_host and low < -1) else inf
    decisions, as_decided = (1, 0, 0), (0, 0)
    if unobserved and not (on_host and (low < 0 or high % 1 or pred.item(0) % 1)):
        marks = read_marks(pred, rule, indices=True)
        decisions, as_decided = marks[1:], overlap(marks.lesion)

    def thresholded(activation: str) -> tuple[Number, Number]:
        cut = on_scale(rule.threshold, activation)  # type: ignore[arg-type]
        if on_host and len(pred) == 1 and cut <= low:
            return n_true, len(lesion) - n_ignored
        if binary:
            return (0, 0) if cut > 1 else overlap(pred[0]) if rule.classes else as_decided
        return overlap(rule.lesion_map(pred, activation) >= cut)  # type: ignore[arg-type]

    within, beyond = rule.owed(reading, len(pred))
    as_beyond = thresholded(beyond)
    ruled_out = on_host and not are_probabilities(low, high)
    as_within = as_beyond if within == beyond or ruled_out else thresholded(within)
    if unobserved:
        inside = len(pred) * len(lesion)
        if not on_host or (ruled_out and low >= -OVERSHOOT and high <= 1 + OVERSHOOT):
            inside -= 2 * count((pred < 0) | (pred > 1))
        return [low, high, *of_truth, inside, *decisions, *as_within, *as_beyond, *as_decided]
    return [low.clip(min=inf), -inf, *of_truth, 0, 0, 0, 0, *as_beyond * 3]  # a NaN still shows


def choose_way(counts: MaskCounts) -> Way:
    """How to read unobserved maps, by the convention, from the counts of one image or of all."""
    if np.all(counts.are_decisions):
        return Way.DECISIONS
    return Way.WITHIN_UNIT if are_probabilities(np.min(counts.low), np.max(counts.high)) else Way.BEYOND_UNIT


def check_logits(counts: MaskCounts, rule: MaskRule, reading: Reading, probabilities_left: bool) -> None:
    """Ask, where maps that the convention takes for logits may well be something else."""
    low, high = np.min(counts.low), np.max(counts.high)
    if probabilities_left and reading.converted and rule.activation != "none" and low >= -OVERSHOOT:
        raise InputError(
            f"the postprocessing made probabilities, but a step outside torch then gave values from {low:g} to "
            f"{high:g}. If they are still probabilities, set {option('mask_activation', 'none')}."
        )
    if rule.activation == "auto" and -OVERSHOOT <= low < 0 and 1 < high <= 1 + OVERSHOOT and np.sum(counts.inside) > 0:
        raise InputError(
            f"the predicted masks run from {low:g} to {high:g}, and most values lie within 0 and 1. If they are "
            f"probabilities, as after cubic resampling, set {option('mask_activation', 'none')}. If they are logits, "
            f"set {option('mask_activation', 'sigmoid')}."
        )
    if rule.activation == "auto" and (low == 0 or (low > 0 and high > PERCENT_LIKE)):
        raise InputError(
            f"the predicted masks run from {low:g} to {high:g}, which are neither probabilities nor logits. For class "
            f"indices, name the lesion's with {option('mask_class')}. For another scale, set "
            f"{option('mask_activation', 'none')} and {option('mask_threshold')}."
        )
