"""A segmenter's outputs: what is kept of each image, and the typed parts that come of it when the epoch ends."""

import warnings
from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from torch import Tensor

from monai_mammo.collect.answers import Reading, earlier_scores
from monai_mammo.collect.device import fetch
from monai_mammo.collect.map_lesions import LesionRule, Match, match_regions
from monai_mammo.collect.mask_counts import (
    UNKNOWN_MASK,
    MaskCounts,
    Way,
    add_pieces,
    check_logits,
    choose_way,
    count_mask,
    predicted_marks,
    read_truth,
)
from monai_mammo.collect.options import LoopSettings
from monai_mammo.collect.origins import Origin
from monai_mammo.collect.pixels import MaskRule, Pixels, is_bool, narrow, not_a_mask, on_scale, widen
from monai_mammo.collect.rows import Columns
from monai_mammo.errors import InputError, MammoWarning, option
from monai_mammo.evaluation.cases import Part
from monai_mammo.evaluation.kinds.boundaries import Distances
from monai_mammo.evaluation.kinds.lesions import Lesions
from monai_mammo.evaluation.kinds.overlap import Masks
from monai_mammo.evaluation.protocols import ScoringPlan
from monai_mammo.evaluation.scores import DEFAULT_THRESHOLD
from monai_mammo.stats.boundaries import boundary_row
from monai_mammo.stats.lesions import Marks
from monai_mammo.tables.cells import class_name

WORDS = {"none": "probabilities", "sigmoid": "logits", "softmax": "logits", "exp": "log-probabilities"}


class Map(NamedTuple):
    """One image's prediction as (channels, pixels), and what was observed of it."""

    pixels: Pixels
    reading: Reading


class Image(NamedTuple):
    """One image of a batch.

    Attributes:
        mask: what the overlap and the boundaries are measured on.
        scores: what the detections are found in; the map from before the threshold, if there was one.
        truth: as (channels, pixels).
        shape: of one channel.
    """

    mask: Map
    scores: Map
    truth: Pixels
    shape: tuple[int, ...]


class MaskReader:
    """Measures masks as the options and the plan ask. `alone` says that the loop has no class scores."""

    def __init__(self, loop: LoopSettings, plan: ScoringPlan, alone: bool) -> None:
        settings = plan.settings
        threshold = settings.threshold if loop.mask_threshold is None else loop.mask_threshold
        activation, classes = loop.mask_activation or settings.activation, loop.mask_class
        positive = list(map(class_name, settings.positive_class or ()))
        heads = alone and not classes and loop.channel is not None
        classes = (loop.channel or 0,) if heads else classes
        if alone and not classes and positive and all(map(str.isdecimal, positive)):
            classes = tuple(sorted(set(map(int, positive))))
        if activation != "none" and not 0 <= (threshold or 0) <= 1:
            raise InputError(
                f"the threshold is {threshold:g}. Give a probability, or set {option('activation', 'none')} for "
                "another scale."
            )
        ignored = tuple(float(value) for value in settings.ignore_label if str(value).lstrip("-").isdecimal())
        self.rule = MaskRule(
            DEFAULT_THRESHOLD if threshold is None else float(threshold), activation, classes, ignored, heads
        )
        self._own_threshold = threshold is not None
        self._threshold_is_for_masks = self._own_threshold and (alone or loop.mask_threshold is not None)
        hit = loop.lesions or ("centre" if plan.reads("lesions") else None)
        self._lesions = LesionRule(hit, loop.lesion_floor, loop.lesion_iou or 0.1) if hit else None
        self._tolerances = plan.tolerances if plan.reads("boundaries") else None

    @property
    def needs_pixels(self) -> bool:
        """Whether whole maps must come to the host, and not only their counts."""
        return bool(self._lesions) or self.measures_boundaries

    @property
    def measures_boundaries(self) -> bool:
        return self._tolerances is not None

    def earlier_map(self, origin: Origin) -> Tensor | None:
        """The map from before the last activation or decision, if it is of use here."""
        wanted = self._lesions or (self._own_threshold and origin.decision)
        return earlier_scores(origin) if wanted and not origin.edited else None

    def image(self, pred: Pixels, truth: Pixels, origin: Origin, earlier: Pixels | None) -> Image:
        """Check one image's shapes, and choose the maps to measure."""
        if not (hasattr(pred, "shape") and hasattr(truth, "shape")):
            raise InputError("it lacks a mask. Give one, or an empty one with mask_known=False.")
        given, true = tuple(pred.shape), tuple(truth.shape)
        shape = given if len(given) == 2 else given[1:]
        if shape not in (true, true[1:]) or 0 in given or 0 in true:
            raise InputError(
                f"the predicted mask has shape {given} and the true one {true}. Give both one size, channels first."
            )
        size, reading = prod(shape), Reading.of(origin, with_scores=False)
        if is_bool(pred) and not reading.decision:
            reading = Reading(decision="threshold")
        pred, truth = pred.reshape(-1, size), truth.reshape(-1, size)
        if self.measures_boundaries and not (self.rule.ignored or self.rule.classes):
            # The overlap and the boundaries both read every pixel, so convert them once.
            truth = narrow(truth)
            pred = narrow(pred) if reading.decision or (len(pred) == 1 and not reading.scale) else pred
        mask = scores = Map(pred, reading)
        if earlier is not None and not prod(earlier.shape) % size:
            classes = earlier.shape[-1]
            pixels = earlier.reshape(-1, size) if classes == 1 else earlier.reshape(-1, classes).T
            scores = Map(pixels, Reading.of(origin, with_scores=True)._replace(decision=None))
            if origin.log_odds and origin.activation == "softmax" and len(self.rule.classes or ()) > 1:
                scores = Map(
                    expit(pixels) if isinstance(pixels, np.ndarray) else pixels.sigmoid(), Reading("probabilities")
                )
            if self._own_threshold and origin.decision:
                mask = scores
        return Image(mask, scores, truth, shape)

    def count(self, image: Image) -> list:
        """The counts of its pieces, which may still be on the device."""
        return count_mask(image.mask.pixels, image.truth, self.rule, image.mask.reading)

    def checked(self, image: Image, pieces: list) -> MaskCounts:
        """The counts of an image, once its pieces' are on the host, unless they show a fault."""
        counts, rule = add_pieces(pieces), self.rule
        if counts.truth_is_faulty:
            raise not_a_mask(fetch([image.truth])[0], rule, "true")
        if counts.low != counts.low:
            raise nan_in_mask()
        if image.mask.reading.decision and not counts.are_decisions:
            values = fetch([image.mask.pixels])[0]
            raise nan_in_mask() if np.isnan(values).any() else not_a_mask(values, rule, "predicted")
        if counts.overlapping and not rule.classes:
            raise InputError(
                f"the true mask's channels are not one-hot. Say which is lesion with {option('mask_class')}."
            )
        return counts

    def match(self, image: Image, counts: MaskCounts) -> tuple[Match, MaskCounts]:
        """The lesions and false marks of an image on the host, and the counts of the map in which they were found."""
        assert self._lesions
        if len(image.shape) != 2:
            raise InputError(
                f"lesions are found in 2-D maps, and this one has shape {image.shape}. Leave out {option('lesions')}."
            )
        pixels, reading = image.scores
        if image.scores is not image.mask:
            counts = add_pieces(count_mask(pixels, image.truth, self.rule, reading))
        way, (true, ignored) = choose_way(counts), read_truth(image.truth, self.rule)
        activation = self.rule.owed(reading, len(pixels))[way == Way.BEYOND_UNIT]
        if reading.decision or (way == Way.DECISIONS and not reading.scale):
            scores, activation = predicted_marks(pixels, self.rule, reading, way), "none"
        else:
            scores = self.rule.lesion_map(widen(pixels), activation)
        scores = scores if ignored is None else np.where(ignored, -np.inf, scores)
        floor = on_scale(self._lesions.floor, activation)
        found, false = match_regions(
            scores.reshape(image.shape), floor, true.lesion.reshape(image.shape), self._lesions
        )
        to_probability: Callable = np.asarray if activation == "none" else np.exp if activation == "exp" else expit
        return (np.where(found > -np.inf, to_probability(found), found), to_probability(false)), counts

    def boundary(self, image: Image, counts: MaskCounts, spacing: Sequence[float] | None) -> list[float]:
        """The boundary distances of an image on the host, and last whether they are in mm."""
        pixels, reading = image.mask
        way = Way.BEYOND_UNIT if reading.scale else choose_way(counts)
        true, ignored = read_truth(image.truth, self.rule)
        marks = predicted_marks(pixels, self.rule, reading, way).reshape(image.shape)
        ignored = None if ignored is None else ignored.reshape(image.shape)
        row = boundary_row(marks, true.lesion.reshape(image.shape), spacing, self._tolerances or (), ignored)
        return [*row, spacing is not None]

    def measure(self, image: Image | None, pieces: list, spacing: Sequence[float] | None) -> dict[str, object]:
        """One image's row in each column. An image whose true mask is unknown is None."""
        counts = self.checked(image, pieces) if image else None
        row: dict[str, object] = {"mask": counts or UNKNOWN_MASK}
        if self._lesions:
            row["lesions"], row["lesion_map"] = self.match(image, counts) if image and counts else (None, UNKNOWN_MASK)
        if self._tolerances is not None:
            unknown = [np.nan] * (5 + len(self._tolerances))
            row["boundary"] = self.boundary(image, counts, spacing) if image and counts else unknown
        return row

    def parts(self, columns: Columns, readings: set[tuple[Reading, int]], left: bool) -> tuple[list[Part], list[str]]:
        """The typed parts of all images, and notes on how they were read.

        Args:
            columns: those of `measure`.
            readings: each reading of a mask that occurred, with its number of channels.
            left: as `Trace.probabilities_left`.
        """
        counts = MaskCounts(*columns["mask"].T)
        known = ~np.isnan(counts.true)
        if (counts.true_white > 0).any() and (counts.true_gray > 0).any():
            raise InputError(
                "some true masks hold 255 and others 1. If 255 marks pixels without a label, set "
                f"{option('ignore_label', 255)}. If it marks lesion, give all the masks the same two values."
            )
        way = self._way(columns["mask"][known], self.measures_boundaries)
        read = sorted({self._describe(MaskCounts(*columns["mask"][known].T), way, *each, left) for each in readings})
        hits, marked = counts.overlap(way)
        overlap = np.column_stack([hits, marked - hits, counts.true - hits])
        parts: list[Part] = [Masks(overlap, int(np.nansum(counts.ignored)))]
        notes = [f"Masks: {' and '.join(read)}."] if read else []
        if self._tolerances is not None:
            parts.append(Distances(columns["boundary"][:, :-1], self._tolerances, columns["boundary"][:, -1] == 1))
        if self._lesions:
            self._way(columns["lesion_map"][known], measured=True)
            parts.append(Lesions(_marks(columns["lesions"].tolist()), len(known), str(self._lesions)))
        return parts, notes

    def _way(self, rows: np.ndarray, measured: bool) -> Way:
        """How all the maps are read. Lesions and boundaries were `measured` as each image's own values suggested."""
        if not len(rows):
            return Way.DECISIONS
        way = choose_way(MaskCounts(*rows.T))
        each = (MaskCounts(*row) for row in rows) if measured else ()
        if any(counts.overlap(choose_way(counts)) != counts.overlap(way) for counts in each):
            raise InputError(
                "some predicted maps lie within 0 and 1 and others do not, so it is unclear what they hold. For "
                f"logits, set {option('mask_activation', 'sigmoid')}. For probabilities, set "
                f"{option('mask_activation', 'none')}."
            )
        return way

    def _describe(self, counts: MaskCounts, way: Way, reading: Reading, channels: int, left: bool) -> str:
        if reading.decision or (way == Way.DECISIONS and not reading.scale):
            if self._threshold_is_for_masks and self.rule.threshold != DEFAULT_THRESHOLD:
                advice = "To try another, leave the threshold and the steps after it out of the loop."
                text = f"the masks are already decided, so the threshold {self.rule.threshold:g} is not used. {advice}"
                warnings.warn(text, MammoWarning, stacklevel=2)
            return "the decisions given"
        rule = self.rule
        activation = rule.owed(reading, channels)[way == Way.BEYOND_UNIT]
        if way == Way.BEYOND_UNIT and not reading.scale:
            check_logits(counts, rule, reading, left)
        if activation == "softmax" and rule.activation == "auto" and counts.overlapping.any():
            raise InputError(
                "the true masks' channels overlap or leave pixels out, so no softmax can join the predicted ones. Set "
                f"{option('mask_activation', 'sigmoid')}, or apply the activation in the postprocessing."
            )
        kind = "scores" if rule.activation == "none" and not reading.scale else WORDS[activation]
        return f"read as {kind}, threshold {rule.threshold:g}"


def nan_in_mask() -> InputError:
    return InputError("the predicted mask holds NaN. Check the network and its input for overflow.")


def _marks(matches: Sequence[Match | None]) -> Marks:
    pieces = [
        (scores, not side, image) for image, match in enumerate(matches) for side, scores in enumerate(match or ())
    ]
    sizes = [len(scores) for scores, _, _ in pieces]
    scores = np.concatenate([np.empty(0), *(scores for scores, _, _ in pieces)])
    if len(scores) and np.isin(scores, (1, -np.inf)).all():
        advice = "the masks are already thresholded, so the FROC curve has one point. Give probability maps."
        warnings.warn(advice, MammoWarning, stacklevel=2)
    is_lesion, image = (np.array([piece[at] for piece in pieces], int).repeat(sizes) for at in (1, 2))
    return Marks(scores, is_lesion.astype(bool), image)
