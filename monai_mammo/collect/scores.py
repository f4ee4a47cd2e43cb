"""Read all of a classifier's rows, when the epoch ends, as labels, scores and decisions."""

import warnings
from math import prod

import numpy as np
from scipy.special import log_expit

from monai_mammo.collect.answers import MIXED, PERCENT_LIKE, Reading
from monai_mammo.collect.ids import row_name
from monai_mammo.collect.options import LoopSettings
from monai_mammo.collect.rows import Columns
from monai_mammo.collect.views import count_heads, pick_head, split_views
from monai_mammo.errors import InputError, MammoWarning, listing, option
from monai_mammo.evaluation.outputs import Outputs, is_ignored, positive_indices
from monai_mammo.evaluation.scores import SUM_TOLERANCE, are_probabilities
from monai_mammo.evaluation.settings import MAX_CLASSES, Activation, Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import class_name

UNSEEN = (
    "the loop's last threshold or argmax could not be followed, so cases are scored by the last values that were seen, "
    "which agree with its decisions. Any rescaling after those is missing from the Brier score and the ECE. To avoid "
    "this, make the decisions with AsDiscreted, or with >= or argmax in torch."
)


def read_classifier(columns: Columns, reading: Reading, ids: Table, loop: LoopSettings, settings: Settings) -> Outputs:
    """The label, scores and decision of each case."""
    first_row = row_name(columns, 0)
    label = columns["label"] if columns["label"].dtype != object else np.array(columns["label"].tolist(), object)
    values = split_views(columns["values"], loop, "output", first_row)
    before = _observed(columns, reading, values, loop, first_row)
    heads = count_heads(values if before is None else before, loop, first_row)
    label = _classes(pick_head(split_views(label, loop, "label", first_row), heads, loop.channel), ids, settings)
    if loop.channel is not None and before is not None and values.ndim == 1 and heads > 1:  # an argmax over the heads
        values, reading = (values == loop.channel).astype(float), reading._replace(decision="threshold")
    values = pick_head(values, heads, loop.channel)
    scores = values if before is None else pick_head(before, heads, loop.channel)
    reading = reading._replace(log_odds=reading.log_odds and before is not None)
    if reading.unseen:
        followed = _followed(values, scores, reading, settings) if before is not None else None
        scores, reading = followed or (values, MIXED)
    elif reading.decision and not _are_decisions(values, reading):  # as after rounding logits
        scores, reading = values, MIXED
    if reading.decision == "argmax" and before is not None and scores.shape[1] == 1 and not reading.unseen:
        raise InputError(
            "the loop takes the argmax of a single output, which is always class 0. Use a sigmoid and a threshold in "
            "its place, such as AsDiscreted(threshold=0.5), or give the network two outputs."
        )
    if reading.decision:
        prediction = _prediction(values, reading, settings, None if before is None else scores.shape[1], ids.source)
        # Without positive_class, nothing says which of many classes a loop has merged into its positive one.
        merged = reading.decision == "merged" and scores.shape[1] > 2 and not settings.positive_class
        if (before is None or merged) and prediction is not None:
            return Outputs(label, None, prediction)
        return Outputs(label, *_activated(scores, MIXED if before is None else reading, settings, prediction))
    if (prediction := _decisions_alone(values, label, reading, settings)) is not None:
        return Outputs(label, None, prediction)
    return Outputs(label, *_activated(scores, reading, settings, None))


def _observed(
    columns: Columns, reading: Reading, values: np.ndarray, loop: LoopSettings, first_row: str
) -> np.ndarray | None:
    """The scores from before the last activation or decision, if they are one for each of the final values."""
    if "scores" not in columns or reading == MIXED:
        return None
    per_row, final = prod(columns["scores"].shape[1:]), prod(columns["values"].shape[1:])
    recoded = reading.decision == "threshold" and final == 2 * per_row  # as one-hot
    if per_row != final and not (recoded or reading.unseen or reading.decision in ("argmax", "merged")):
        return None
    return split_views(columns["scores"], loop, "output", first_row)


def _classes(label: np.ndarray, ids: Table, settings: Settings) -> np.ndarray:
    """One class per case, from one column or from one-hot rows."""
    if label.shape[1] == 1:
        return label[:, 0]
    ignored = is_ignored(label.ravel(), settings).reshape(label.shape).all(axis=1)
    classes = label.argmax(axis=1)
    if (odd := (label != (classes[:, None] == np.arange(label.shape[1]))).any(axis=1) & ~ignored).any():
        raise ids.error(
            int(odd.argmax()),
            f"its label [{listing(label[odd][0])}] is not one-hot. If these are the labels of several heads, pick "
            f"one with {option('channel')}. If they are those of an exam's breasts or views, set {option('views')}.",
        )
    return np.where(ignored, label[:, 0], classes)


def _are_decisions(values: np.ndarray, reading: Reading) -> bool:
    largest = MAX_CLASSES if values.shape[1] == 1 and reading.decision == "argmax" else 1
    return bool((values == values.round().clip(0, largest)).all())


def _followed(
    values: np.ndarray, scores: np.ndarray, reading: Reading, settings: Settings
) -> tuple[np.ndarray, Reading] | None:
    """The last scores that were seen and their reading, if an argmax or a threshold on them gives every final value."""
    if not _are_decisions(values, Reading(decision="argmax")):
        return None
    channels = scores.shape[1]
    classes = values[:, 0] if values.shape[1] == 1 else values.argmax(axis=1)
    as_given = reading.owed(settings.activation, 1)[0] == "none" and are_probabilities(scores.min(), scores.max())
    opposite = scores[:, ::-1] if channels == 2 else 1 - scores if as_given else -scores
    for turned in (scores, opposite)[: 1 + (channels <= 2 and reading.scale != "log_probabilities")]:
        if channels > 1 and np.array_equal(turned.argmax(axis=1), classes):
            decision = "argmax"
        elif values.max() <= 1 and channels in (1, values.shape[1]) and _is_threshold(turned[:, -1], values[:, -1]):
            decision = "threshold"
        else:
            continue
        warnings.warn(UNSEEN, MammoWarning, stacklevel=2)
        return turned, reading._replace(decision=decision, edited=False)  # type: ignore[arg-type]
    return None


def _is_threshold(scores: np.ndarray, decided: np.ndarray) -> bool:
    return bool(scores[decided == 1].min(initial=np.inf) > scores[decided == 0].max(initial=-np.inf))


def first_is_positive(settings: Settings) -> bool:
    return list(map(class_name, settings.positive_class or ())) == ["0"]


def _prediction(
    values: np.ndarray, reading: Reading, settings: Settings, channels: int | None, source: str
) -> np.ndarray | None:
    """Class indices, or True for positive. None where thresholds on many classes leave the choice to the scores."""
    if values.shape[1] == 1:
        indices = reading.decision == "argmax" and (not reading.edited or channels == 2 or values.max() > 1)
        if indices or (settings.task == "multiclass" and channels in (None, 1, 2)):
            return values[:, 0]
        return values[:, 0] == (0 if first_is_positive(settings) and reading.decision != "merged" else 1)
    if channels != 1 and (values.sum(axis=1) == 1).all():
        return values.argmax(axis=1)
    if values.shape[1] == 2:
        return values[:, 0 if first_is_positive(settings) else 1] == 1
    positive = positive_indices(settings, source) if settings.positive_class else []
    return values[:, positive].sum(axis=1) > 0 if positive and max(positive) < values.shape[1] else None


def _decisions_alone(values: np.ndarray, label: np.ndarray, reading: Reading, settings: Settings) -> np.ndarray | None:
    """By convention, outputs of unknown origin are decisions if they hold nothing but 0 and 1, or class indices."""
    if reading.scale or (settings.activation != "auto" and not reading.converted) or not values[0, 0].is_integer():
        return None
    if values.shape[1] > 1:
        one_hot = _are_decisions(values, MIXED) and (values.sum(axis=1) == 1).all()
        return values.argmax(axis=1) if one_hot else None
    numbers = label[~is_ignored(label, settings)] if label.dtype != object else np.zeros(0)
    many = settings.task == "multiclass" or (not settings.positive_class and numbers.max(initial=0) > 1)
    if _are_decisions(values, MIXED) and not many:
        if values.any() and settings.positive_class and not {"0", "1"} & set(map(class_name, settings.positive_class)):
            advice = (
                "the predictions are all 0 or 1, so 1 is read as positive, not as class 1. Give every class's score."
            )
            warnings.warn(advice, MammoWarning, stacklevel=2)
        return values[:, 0] == (0 if first_is_positive(settings) else 1)
    indices = (many or settings.positive_class) and _are_decisions(values, Reading(decision="argmax"))
    return values[:, 0] if indices else None


def _activated(
    scores: np.ndarray, reading: Reading, settings: Settings, prediction: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None, Activation]:
    """The scores, the prediction, and the activation that the scores still need."""
    channels = scores.shape[1]
    within, beyond = reading.owed(settings.activation, channels)
    if reading.log_odds and reading.activation == "softmax" and channels > 1:
        if channels > 2:
            return log_expit(scores), prediction, "softmax"
        if np.array_equal(scores[:, 0], -scores[:, 1]):
            return scores / 2, prediction, "softmax"
    if reading.scale == "probabilities" and not reading.log_odds:
        scores = np.where(np.isfinite(scores), scores.clip(0, 1), scores)  # cubic resampling passes 0 and 1
    as_given = within == "none" and (beyond == "none" or are_probabilities(scores.min(), scores.max()))
    two_compared = as_given and reading.decision == "argmax" and channels == 2
    if two_compared and np.abs(scores.sum(axis=1) - 1).max() > SUM_TOLERANCE:  # it is their difference that decides
        difference = scores[:, 1:] - scores[:, :1]
        scores = (1 + np.hstack([-difference, difference])) / 2
    if (
        reading.converted
        and within != beyond
        and settings.activation == "auto"
        and scores.min() >= 0
        and scores.max() > PERCENT_LIKE
    ):
        raise InputError(
            f"the postprocessing gives scores from {scores.min():g} to {scores.max():g}, which look like percent. If "
            f"they are, set {option('activation', 'none')} and a {option('threshold')} on that scale. If they are "
            f"logits, set {option('activation', 'sigmoid')}."
        )
    if within == beyond:
        return scores, prediction, within
    return scores, prediction, "auto" if as_given or settings.activation == "auto" else beyond
