"""The cases at the level that is scored, with their decisions."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from monai_mammo.errors import InputError, counted, option
from monai_mammo.evaluation import levels
from monai_mammo.evaluation.cases import Cases
from monai_mammo.evaluation.labels import Binary, Classes
from monai_mammo.evaluation.reused_ids import check_ids_not_reused, split_cases
from monai_mammo.evaluation.scores import DEFAULT_THRESHOLD, Scores
from monai_mammo.evaluation.settings import Settings

MEAN_THRESHOLD = "threshold_for_mean"  # a column of predictions.csv


def averages_scores(settings: Settings) -> bool:
    """Whether a case's score is the mean of its images', so that their own decisions cannot be used."""
    return settings.level != "image" and settings.pooling == "mean"


def _with_stored_threshold(cases: Cases, settings: Settings) -> Settings:
    """Stored predictions say at which threshold their mean was cut. It applies unless the user gives another."""
    if settings.threshold is None and averages_scores(settings) and MEAN_THRESHOLD in cases.ids:
        stored = np.unique(cases.ids.numbers(MEAN_THRESHOLD, blank_ok=True))
        if len(stored) == 1 and not np.isnan(stored[0]):
            return replace(settings, threshold=float(stored[0]))
    return settings


class PooledCases:
    """Images, breasts, exams or patients. Only labels are pooled: masks and lesions are always scored per image.

    Attributes:
        cases: the images.
        ids: their ids.
        labels: one row per case. Decisions without scores stand in for the scores.
        unit: above the image level, the case of each labelled image.
        disagreeing: how many cases have images with different labels.
        warnings: what pooling found that could mislead.
        summaries: what each kind of measure has computed, by the kind's name.
    """

    def __init__(self, cases: Cases, settings: Settings) -> None:
        settings = _with_stored_threshold(cases, settings)
        self.cases, self.settings, self.ids = cases, settings, cases.ids
        self.unit: np.ndarray | None = None
        self.disagreeing = 0
        self.warnings: list[str] = []
        self.summaries: dict[str, object] = {}
        labels = cases.labels
        if isinstance(labels, Binary):
            if labels.scores is None:
                assert labels.prediction is not None
                hard = Scores(labels.prediction.astype(float), "probability", "none", "hard 0/1 predictions")
                labels = replace(labels, scores=hard)
            elif settings.threshold is not None:
                labels = replace(labels, prediction=None)
        self.labels = labels if settings.level == "image" else self._pool(labels)

    def _pool(self, images: Binary | Classes | None) -> Binary | Classes | None:
        level, pooling, labelled = self.settings.level, self.settings.pooling, self.cases.labelled
        ids = self.ids if labelled is None else self.ids.take(np.flatnonzero(labelled))
        self.unit = unit = levels.group_codes(ids, levels.level_ids(ids, level))
        if images is None:
            return None
        check_ids_not_reused(ids, unit, level, self.settings.by)
        self.warnings = list(split_cases(ids, unit, level, self.settings.by))
        pooled: Binary | Classes
        if isinstance(images, Binary):
            pooled = levels.pool_binary(images, unit, pooling)
        else:
            pooled = levels.pool_classes(images, unit, pooling)
        self.disagreeing = len(set(unit[pooled.label[unit] != images.label].tolist()))
        return pooled

    @property
    def notes(self) -> list[str]:
        """Sentences for the result about how the cases were read and pooled."""
        level, notes = self.settings.level, list(self.cases.notes)
        if self.disagreeing and (level == "breast" or not self.is_binary):
            rule = "each counts as positive" if self.is_binary else "each takes its highest class"
            notes.append(f"Labels: the images of {counted(self.disagreeing, level)} disagree; {rule}.")
        return notes

    def take(self, rows: np.ndarray) -> "PooledCases":
        """The cases that these images make."""
        return PooledCases(self.cases.take(rows), self.settings)

    def by_case(self, values: np.ndarray) -> np.ndarray:
        """From a value for each image, that of one image of each case."""
        values = values if self.cases.labelled is None else values[self.cases.labelled]
        return values if self.unit is None else values[levels.one_row_each(self.unit)]

    @property
    def cluster_id(self) -> str | None:
        """The column whose groups are resampled whole."""
        return next((name for name in levels.CLUSTER_IDS if name in self.ids), None)

    @property
    def is_binary(self) -> bool:
        return isinstance(self.labels, Binary)

    @property
    def label(self) -> np.ndarray:
        assert self.labels is not None
        return self.labels.label

    @property
    def scores(self) -> Scores:
        assert self.labels is not None and self.labels.scores is not None
        return self.labels.scores

    @property
    def given_scores(self) -> Scores | None:
        """The images' scores, if there are more than decisions."""
        return None if self.cases.labels is None else self.cases.labels.scores

    @property
    def threshold(self) -> float | None:
        """None where the decisions came with the cases, or are among K classes."""
        if isinstance(self.labels, Classes) or (self.labels is not None and self.labels.prediction is not None):
            return None
        return DEFAULT_THRESHOLD if self.settings.threshold is None else self.settings.threshold

    @property
    def decidable(self) -> bool:
        """False for scores on an unknown scale that have neither decisions nor a threshold on that scale."""
        named = self.settings.activation == "none" and self.settings.threshold is not None
        chosen = getattr(self.threshold, "on_own_scale", False)
        return self.threshold is None or self.scores.kind != "unsure" or self.threshold > 1 or named or chosen

    def _scale_error(self, need: str) -> InputError:
        assert self.given_scores is not None
        rank = self.given_scores.rank
        return InputError(
            f"{self.ids.source}: the scores run from {rank.min():g} to {rank.max():g}, which is ambiguous: {need}. "
            f"For logits, set {option('activation', 'sigmoid')}. For percent, divide by 100. For a scale such as "
            f"BI-RADS, set {option('activation', 'none')} with a {option('threshold')} on that scale, or ask only for "
            f"measures of ranking, as in {option('measures', 'auc')}."
        )

    def check_threshold(self, threshold: float) -> None:
        """Refuse a threshold that is on another scale than the scores."""
        scores, source = self.scores, self.ids.source
        chosen_on_own_scale = getattr(threshold, "on_own_scale", None)
        if not self.decidable:
            raise self._scale_error("a decision needs a threshold on their scale")
        if chosen_on_own_scale == scores.probable:
            scale = "scores on their own scale" if chosen_on_own_scale else "probabilities"
            raise InputError(
                f"{source}: the threshold was chosen on {scale}, but these scores are {scores.reading}. Save both sets "
                f"of predictions in the same way, and give both the same {option('activation')}."
            )
        # No logit has a probability of 0 or 1, so such a threshold is meant for the logits themselves.
        at_an_end = scores.kind == "logit" and threshold in (0, 1) and chosen_on_own_scale is None
        if scores.probable and (at_an_end or not 0 <= threshold <= 1):
            same = option("threshold", round(0.5 + float(np.tanh(threshold / 2)) / 2, 6))
            as_logit = f" A logit of {threshold:g} is {same}."
            raise InputError(
                f"{source}: the threshold is {threshold:g}, but the scores are {scores.reading}. Give a probability "
                f"between 0 and 1.{as_logit * (scores.kind == 'logit')}"
            )

    @cached_property
    def decision(self) -> np.ndarray:
        """Which cases are called positive."""
        assert isinstance(self.labels, Binary)
        if self.threshold is None:
            assert self.labels.prediction is not None
            return self.labels.prediction
        self.check_threshold(self.threshold)
        return self.scores.value >= self.threshold

    @property
    def probability(self) -> np.ndarray:
        if not self.scores.probable:
            raise self._scale_error("pf1, brier and ece need probabilities")
        return self.scores.value
