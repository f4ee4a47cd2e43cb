"""From a network's outputs and class indices to typed labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation.labels import (
    Binary,
    Classes,
    class_names,
    ignore_advice,
    is_multiclass,
    plausible_classes,
    unknown_label_advice,
)
from monai_mammo.evaluation.scores import Scores, class_scores, one_channel, positive_channels
from monai_mammo.evaluation.settings import MAX_CLASSES, Activation, Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import class_name
from monai_mammo.tables.ids import factorize


class Outputs(NamedTuple):
    """A classifier's answers, one row per image.

    Attributes:
        label: the true class indices, as any numbers; or words.
        scores: of shape (images,) or (images, channels).
        prediction: the predicted class indices; or booleans, which say that a case is positive.
        activation: what is known to turn `scores` into probabilities. It replaces the option of that name.
    """

    label: np.ndarray
    scores: np.ndarray | None = None
    prediction: np.ndarray | None = None
    activation: Activation | None = None


def _first(label: np.ndarray, bad: np.ndarray) -> float:
    value = float(label[bad.argmax()])
    return int(value) if value.is_integer() else value


def positive_indices(settings: Settings, source: str) -> list[int]:
    """The indices of the classes that count as malignant, which the user may have given by name."""
    names = list(map(class_name, settings.class_names))
    given = list(map(class_name, settings.positive_class or [1]))
    if settings.positive_class and set(given) <= set(names):
        return list(map(names.index, given))
    if not all(name.removeprefix("-").isdecimal() for name in given):
        raise InputError(
            f"{source}: {option('positive_class')} is {listing(settings.positive_class or ())}, but the classes are "
            f"numbered. Give their indices, or name them all with {option('class_names')}."
        )
    return list(map(int, given))


def binary_scores(output: np.ndarray, settings: Settings, activation: Activation, source: str) -> Scores:
    """The score for malignancy from a network's (cases, channels) output."""
    channels = output.shape[1]
    if channels == 1:
        scores = one_channel(output[:, 0], activation, source)
        flipped = list(map(class_name, settings.positive_class or ())) == ["0"]  # a single channel scores class 1
        return scores.reversed() if flipped else scores
    positive = positive_indices(settings, source)
    if not set(positive) < set(range(channels)):
        raise InputError(
            f"{source}: {option('positive_class')} is {listing(positive)}, but the scores have classes 0 to "
            f"{channels - 1}. Give the indices of some of them, not all."
        )
    return positive_channels(output, np.isin(range(channels), positive), activation, source)


def _check_indices(ids: Table, name: str, values: np.ndarray, n_classes: int) -> None:
    if (bad := ~((values >= 0) & (values < n_classes) & (values == np.floor(values)))).any():
        value, advice = _first(values, bad), ""
        if name == "label" and np.isfinite(value):
            advice = f" {unknown_label_advice(value, np.unique(values).tolist(), n_classes)}"
        problem = f"but the classes are 0 to {n_classes - 1}. Give each case its class index.{advice}"
        raise ids.error(int(bad.argmax()), f"the {name} is {value:g}, {problem}")


def _check_any_classes(ids: Table, label: np.ndarray, positive: list[int]) -> None:
    """With one score per case, nothing says which classes exist. Still, -100 and 255 are no classes."""
    plausible = plausible_classes(np.unique(label).tolist(), max(positive) + 1)
    if (bad := ~np.isin(label, [*plausible[:MAX_CLASSES], *positive])).any():
        value = _first(label, bad)
        raise ids.error(int(bad.argmax()), f"the label is {value:g}, which is no class. {ignore_advice(value)}")


def _check_binary(ids: Table, label: np.ndarray) -> None:
    if (bad := (label != 0) & (label != 1)).any():
        value = _first(label, bad)
        advice = f"Use 0 and 1, or name the malignant classes with {option('positive_class')}. "
        advice += unknown_label_advice(value, np.unique(label).tolist(), 2)
        if value % 1 != 0:
            advice = "Give each case its class, as a whole number."
        elif not -1 <= value < MAX_CLASSES:
            advice = ignore_advice(value)
        raise ids.error(int(bad.argmax()), f"the label is {value:g}, which is not a binary label. {advice}")


def _count_classes(outputs: Outputs, settings: Settings) -> int:
    """By the channels. Predicted classes alone show only how many there are at least."""
    if outputs.scores is not None:
        return max(outputs.scores.shape[1], 2)
    assert outputs.prediction is not None
    if outputs.prediction.dtype == bool and settings.task != "multiclass":
        return 2
    seen = np.append(outputs.label, outputs.prediction)
    return len(settings.class_names) or int(seen[seen < MAX_CLASSES].max(initial=1)) + 1


def _by_class_name(ids: Table, label: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """The labels as indices. Where the classes are called by numbers, such as 1 to 4, the labels are those numbers."""
    if not all(name.isdecimal() for name in names):
        return label
    matches = label[:, None] == np.array(names, dtype=int)
    if (bad := ~matches.any(axis=1)).any():
        value = _first(label, bad)
        fix = f"If the labels are indices, leave out {option('class_names')}." if value == 0 else ignore_advice(value)
        raise ids.error(int(bad.argmax()), f"the label is {value:g}, but the classes are {listing(names)}. {fix}")
    return matches.argmax(axis=1)


def _read(ids: Table, outputs: Outputs, settings: Settings) -> Binary | Classes:
    label, output, prediction, _ = outputs
    activation, n_classes = outputs.activation or settings.activation, _count_classes(outputs, settings)
    # With positive_class, one score can stand for several classes.
    merged = settings.positive_class and settings.task != "multiclass" and n_classes == 2
    names = () if merged else class_names(n_classes, settings, ids.source)
    decided = prediction is not None and prediction.dtype == bool
    if prediction is not None and not decided:
        _check_indices(ids, "predicted class", prediction, n_classes)
    if is_multiclass(n_classes, settings):
        _check_indices(ids, "label", label, n_classes)
        scores = None if output is None else class_scores(output, activation, ids.source)
        chosen = None if prediction is None or (decided and scores) else prediction.astype(np.intp)
        return Classes(label.astype(np.intp), names, scores, chosen)
    positive = positive_indices(settings, ids.source)
    if output is not None and output.shape[1] > 1:
        _check_indices(ids, "label", label, n_classes)
    elif settings.positive_class:
        _check_any_classes(ids, label, positive)
    else:
        _check_binary(ids, label)
    if prediction is not None and not decided:
        prediction = np.isin(prediction, positive)
    scores = None if output is None else binary_scores(output, settings, activation, ids.source)
    if not settings.positive_class:
        return Binary(label == 1, scores, prediction)
    original = label.astype(np.intp)
    return Binary(
        np.isin(label, positive), scores, prediction, np.array(names)[original] if len(names) > 2 else original
    )


def _read_words(ids: Table, outputs: Outputs, settings: Settings) -> Binary | Classes:
    """Labels that are words: the names of the classes, or else words such as "malignant"."""
    table = ids.with_columns({"label": ("the label", outputs.label)})
    codes, words = table.groups("label")
    if settings.class_names:
        index = {class_name(name): i for i, name in enumerate(settings.class_names)}
        label = np.array([index.get(class_name(word), -1) for word in words])[codes]
        table.check(label < 0, "label", f"which is none of the classes {listing(settings.class_names)}.")
        return _read(ids, outputs._replace(label=label), settings)
    label = table.labels("label", settings.positive_class)
    read = _read(ids, outputs._replace(label=label.view(np.uint8)), replace(settings, positive_class=None))
    if isinstance(read, Classes):
        raise InputError(f"{ids.source}: the labels are words. List them in order with {option('class_names')}.")
    return replace(read, original=words[codes] if settings.positive_class else None)


def is_ignored(label: np.ndarray, settings: Settings) -> np.ndarray:
    """Which labels, numbers or words, are in `ignore_label`."""
    codes, distinct = factorize(label)
    ignored = set(map(class_name, settings.ignore_label))
    return np.array([class_name(value) in ignored for value in distinct.tolist()], dtype=bool)[codes]


def read_outputs(ids: Table, outputs: Outputs, settings: Settings) -> tuple[Binary | Classes | None, np.ndarray | None]:
    """Check a classifier's answers, and read them as the settings say.

    Returns:
        The `labels` and `labelled` of `Cases`. The labels are None if every one is ignored.
    """
    label, scores, prediction, activation = outputs
    labelled = None
    if settings.ignore_label and (ignored := is_ignored(label, settings)).any():
        labelled, rows = ~ignored, np.flatnonzero(~ignored)
        if not len(rows):
            return None, labelled
        ids, label = ids.take(rows), label[rows]
        scores, prediction = (None if each is None else each[rows] for each in (scores, prediction))
    if scores is not None:
        scores = scores.astype(float, copy=False).reshape(len(label), -1)
        if not np.isfinite(scores).all():
            row = int(np.isfinite(scores).all(axis=1).argmin())
            found = listing(f"{value:g}" for value in scores[row])
            raise ids.error(
                row, f"the score is {found}, but it must be a finite number. Check the model and its input."
            )
    read = _read if label.dtype.kind in "biuf" else _read_words
    label = label.view(np.uint8) if label.dtype == bool else label
    if read is _read and len(settings.class_names) > 2 and (scores is None or scores.shape[1] > 2):
        label = _by_class_name(ids, label, settings.class_names)
    return read(ids, Outputs(label, scores, prediction, activation), settings), labelled
