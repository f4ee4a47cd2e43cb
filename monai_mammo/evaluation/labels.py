"""A classifier's answers with the true labels: for two classes, or for K."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation.scores import Scores
from monai_mammo.evaluation.settings import MAX_CLASSES, Settings

CLASS_LABEL = "class_label"  # in predictions.csv: the label as it was, before positive_class made it binary
HIGHEST_GRADE = 8  # scales such as BI-RADS end below this, and codes for a missing label start at 9


def _take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]


@dataclass(frozen=True)
class Binary:
    """Malignant or not. There are scores, decisions or both.

    Attributes:
        label: True for a positive case.
        scores: one per case.
        prediction: the decisions that came with the cases, as booleans.
        original: each case's class as it was given, where `positive_class` made the labels binary.
    """

    label: np.ndarray
    scores: Scores | None
    prediction: np.ndarray | None = None
    original: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Binary":
        scores = self.scores and self.scores.take(rows)
        return Binary(self.label[rows], scores, _take(self.prediction, rows), _take(self.original, rows))

    def columns(self) -> dict[str, np.ndarray]:
        """The columns of `predictions.csv`."""
        found = {"label": self.label.astype(int)}
        if self.scores is not None:
            found["score"] = self.scores.value
            if self.scores.kind == "logit":
                found["logit"] = self.scores.rank
        if self.prediction is not None:
            found["prediction"] = self.prediction.astype(int)
        return found if self.original is None else found | {CLASS_LABEL: self.original}

    def sort_keys(self) -> list[np.ndarray]:
        """Everything about a case that a measure can see."""
        return [self.prediction if self.scores is None else self.scores.rank, self.label]  # type: ignore[list-item]


@dataclass(frozen=True)
class Classes:
    """One of K classes, such as the four of breast density. There are scores, predicted classes or both.

    Attributes:
        label: each case's index into `names`.
        names: all the classes in their order, including any that no case has.
        scores: of shape (cases, K), from `class_scores`.
        prediction: the predicted indices that came with the cases.
    """

    label: np.ndarray
    names: tuple[str, ...]
    scores: Scores | None
    prediction: np.ndarray | None = None

    @property
    def decision(self) -> np.ndarray:
        """The predicted class: the cases' own, or else the one with the highest score."""
        if self.prediction is not None:
            return self.prediction
        assert self.scores is not None
        return self.scores.rank.argmax(axis=1)

    def take(self, rows: np.ndarray) -> "Classes":
        return Classes(
            self.label[rows], self.names, self.scores and self.scores.take(rows), _take(self.prediction, rows)
        )

    def columns(self) -> dict[str, np.ndarray]:
        """The columns of `predictions.csv`."""
        names = np.array(self.names, dtype=object)
        scores = {} if self.scores is None else dict(zip("score_" + names, self.scores.rank.T))
        return {"label": names[self.label], "prediction": names[self.decision], **scores}

    def sort_keys(self) -> list[np.ndarray]:
        """Everything about a case that a measure can see."""
        return [*(() if self.scores is None else self.scores.rank.T), self.decision, self.label]


def is_multiclass(n_classes: int, settings: Settings) -> bool:
    """Whether so many classes are scored as they are, and not as malignant against the rest."""
    return n_classes > 2 and (settings.task == "multiclass" or not settings.positive_class)


def class_names(n_classes: int, settings: Settings, source: str) -> tuple[str, ...]:
    """The names of a model's classes: the user's or the protocol's, or else their indices."""
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"{source}: {n_classes:,} classes are over the limit of {MAX_CLASSES}. Are these class scores?"
        )
    if settings.class_names and len(settings.class_names) != n_classes:
        raise InputError(
            f"{source}: the scores are for {n_classes} classes, but {len(settings.class_names)} are named "
            f"({listing(settings.class_names)}). Name the model's {n_classes} classes with {option('class_names')}."
        )
    usual = settings.usual_class_names if len(settings.usual_class_names) == n_classes else ()
    return settings.class_names or usual or tuple(map(str, range(n_classes)))


def plausible_classes(numbers: Collection[float], count: int = 0) -> range:
    """The numbers that could be classes, where nothing lists them. The others, such as -100 and 99, mark no label.

    Args:
        numbers: the distinct labels that are numbers.
        count: how many classes there may be, if more than these suggest.
    """
    lowest = -1 if set(numbers) <= {-1, 1} else 0
    return range(lowest, max(HIGHEST_GRADE + 1, min(2 * len(numbers), MAX_CLASSES), count))


def ignore_advice(label: object) -> str:
    return f"If it marks a case without a label, set {option('ignore_label', label)}."


def unknown_label_advice(label: object, numbers: Collection[float], count: int) -> str:
    """The fix for a label that is none of `count` classes. A real class must never be ignored, which shifts the rest.

    Args:
        label: the odd label.
        numbers: the distinct labels that are numbers.
        count: the number of classes.
    """
    if count == 2 and set(numbers) in ({-1, 1}, {1, 2}):
        higher = option("positive_class", int(max(numbers)))
        return f"If there are two classes, and the higher one is malignant, set {higher}."
    if label == count and 0 not in numbers:
        return f"If the labels count from 1, set {option('class_names', list(range(1, count + 1)))}."
    return ignore_advice(label)
