"""A model against radiologists, or two modalities, by the method of Obuchowski, Rockette and Hillis."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from monai_mammo.errors import InputError, MammoWarning, column_option, option, unknown
from monai_mammo.evaluation.levels import group_codes
from monai_mammo.evaluation.readers.readings import ROLES, UNITS, Readings, read_readings
from monai_mammo.evaluation.readers.result import MEASURE_LABELS, Arm, ReaderStudy
from monai_mammo.evaluation.result_warnings import unused_ids
from monai_mammo.evaluation.scores import DEFAULT_THRESHOLD, are_probabilities
from monai_mammo.stats.intervals import wald_test
from monai_mammo.stats.reader_study import Jackknife, jackknife_auc, jackknife_proportion, reader_mean
from monai_mammo.tables import TableSource

ReaderMeasure = Literal["auc", "sensitivity", "specificity"]


def _as_list(value: object) -> list | None:
    return None if value is None else np.atleast_1d(np.array(value, object)).tolist()


def _two_arms(readings: Readings, has_model: bool) -> list[tuple[str, list[str], np.ndarray]]:
    """Each arm's name, readers and scores."""
    _, _, readers, modalities, scores = readings
    if has_model:
        return [(readers[0], readers[:1], scores[0, :1]), ("Mean reader", readers[1:], scores[0, 1:])]
    if len(modalities) < 2:
        raise InputError(
            f"{readings.cases.source}: there is nothing to compare the readers with. Name the model with "
            f"{option('model')}, or give two modalities in the column that {column_option('modality')} names."
        )
    return [(f"Modality {name}" if len(name) < 3 else name, readers, arm) for name, arm in zip(modalities, scores)]


def _units(readings: Readings, measure: ReaderMeasure) -> tuple[np.ndarray, str]:
    """A number for each case's patient, or else for its exam, and the word for that unit."""
    cases, label = readings.cases, readings.label
    role = next((role for role in UNITS if role in cases), None)
    unit, word = (group_codes(cases, [role]), UNITS[role]) if role else (np.arange(len(label)), "case")
    for name, members, not_needed_by in ("positive", label, "specificity"), ("negative", ~label, "sensitivity"):
        if measure != not_needed_by and (count := len(np.unique(unit[members]))) < 2:
            raise InputError(
                f"{cases.source}: the variance of the {MEASURE_LABELS[measure]} needs at least two {name} {word}s, "
                f"but there are {count}. Give more cases, or check the labels and {option('positive_class')}."
            )
    return unit, word


def _threshold(name: str, scores: np.ndarray, given: float | None, flag: str) -> float:
    low, high = scores.min(), scores.max()
    if given is None and are_probabilities(low, high):
        return DEFAULT_THRESHOLD
    if given is None or not low < given <= high:
        problem = "are not probabilities" if given is None else f"all lie on one side of the threshold {given:g}"
        raise InputError(
            f"the scores of {name!r} run from {low:g} to {high:g}, so they {problem}. "
            f"Give the score from which a case is positive with {option(flag)}."
        )
    return float(given)


def _jackknife(
    measure: ReaderMeasure, label: np.ndarray, scores: np.ndarray, unit: np.ndarray, threshold: float | None
) -> Jackknife:
    if threshold is None:
        return jackknife_auc(label, scores, unit)
    return jackknife_proportion(label == (measure == "sensitivity"), (scores >= threshold) == label, unit)


def _zero_is_suspicious(label: np.ndarray, ratings: np.ndarray) -> bool:
    """Whether ratings from 0 to 6 behave like BI-RADS, in which 0 is a recall and not the lowest rating."""
    if ratings.min() != 0 or not 2 <= ratings.max() <= 6:
        return False
    positive = np.broadcast_to(label, ratings.shape)
    zero, low = positive[ratings == 0], positive[(ratings == 1) | (ratings == 2)]
    return bool(len(low) and zero.mean() > low.mean())


def _warnings(readings: Readings, arms: Sequence[Arm]) -> Iterator[str]:
    if not any(role in readings.cases for role in UNITS):
        yield from unused_ids(readings.cases, [*readings.readers, *ROLES])
    for arm in arms:
        if _zero_is_suspicious(readings.label, arm.scores):
            yield (
                f"in the ratings of {arm.name!r}, 0 ranks as the least suspicious, but those cases are positive "
                "more often than those rated 1 or 2. If 0 is BI-RADS 0, replace it with a number such as 3.5."
            )
        if arm.interval[0] == arm.interval[1]:
            yield f"the result of {arm.name!r} is the same without any one patient, so its interval has no width."


def reader_study(
    table: TableSource,
    *,
    readers: str | Sequence[str] | None = None,
    model: str | None = None,
    modalities: str | Sequence[str] | None = None,
    measure: ReaderMeasure = "auc",
    threshold: float | None = None,
    model_threshold: float | None = None,
    margin: float | None = None,
    positive_class: object = None,
    columns: Mapping[str, str | None] | None = None,
) -> ReaderStudy:
    """Test a model against the mean radiologist, or one modality against another, such as with and without AI.

    The method is that of Obuchowski and Rockette, with Hillis's degrees of freedom. Both the readers and the patients
    count as random samples. Every reader must have read every case.

    Args:
        table: A file, a DataFrame or a dictionary of columns. A wide table has `label` and one column per reader.
            A long one has one row per reading, with `reader`, `label`, `score` and ids that name the case. Either can
            have a `modality` column. Cases with the same `patient_id`, else `study_id`, else `case_id`, stay together.
        readers: The readers' columns in a wide table. In a long table, the readers to use; all by default. `*` stands
            for any text, as in `"Reader*"`.
        model: The model's column, or its name in the `reader` column.
        modalities: The modalities to use, in order. By default all of them, sorted by name.
        measure: What to compare.
        threshold: For sensitivity and specificity, the score from which a case is positive. It is 0.5 by default if
            all scores lie within [0, 1].
        model_threshold: The same for the model, if it differs from `threshold`.
        margin: Also test that the model, or the first modality, is worse by less than this, such as 0.05.
        positive_class: The label or labels that count as malignant, if the labels are not binary.
        columns: The table's own name for a column, as in `{"patient_id": "woman"}`.

    Returns:
        The model minus the mean reader, or the first modality minus the second, with its interval and p-value.

    Examples:
        >>> import monai_mammo as mm
        >>> table = {"label": [0, 0, 1, 1], "ai": [0.1, 0.3, 0.2, 0.4], "r1": [1, 3, 2, 5], "r2": [3, 2, 1, 4]}
        >>> study = mm.reader_study(table, readers=["r1", "r2"], model="ai")
        >>> study.difference, study.p_value > 0.05
        (0.125, True)
    """
    if measure not in MEASURE_LABELS:
        raise unknown("measure for a reader study", measure, MEASURE_LABELS)
    if margin is not None and not 0 < margin < 1:
        raise InputError(f"the margin is {margin:g}. Give a fraction between 0 and 1, as in {option('margin', 0.05)}.")
    if measure == "auc" and (threshold, model_threshold) != (None, None):
        raise InputError(f"the AUC has no threshold. Leave it out, or add {option('measure', 'sensitivity')}.")
    if model is None and model_threshold is not None:
        raise InputError(
            f"{option('model_threshold')} needs {option('model')}. For readers, use {option('threshold')}."
        )
    readings = read_readings(
        table, _as_list(readers), model, _as_list(modalities), columns or {}, _as_list(positive_class)
    )
    sides, label = _two_arms(readings, model is not None), readings.label
    unit, word = _units(readings, measure)

    arms, jackknives = [], []
    for name, members, scores in sides:
        own = len(members) == 1  # the model's
        given = model_threshold if own and model_threshold is not None else threshold
        cut = None if measure == "auc" else _threshold(name, scores, given, "model_threshold" if own else "threshold")
        jackknives.append(_jackknife(measure, label, scores, unit, cut))
        mean = reader_mean(jackknives[-1])
        low, high = wald_test(*mean).interval
        values = dict(zip(members, jackknives[-1].values.tolist()))
        arms.append(Arm(name, mean.value, (max(low, 0.0), min(high, 1.0)), values, scores, cut))
    difference = reader_mean(jackknives[0].minus(jackknives[1]))
    interval, p_value = wald_test(*difference)
    p_margin = None
    if margin is not None:
        tail = wald_test(*difference, null=-margin).p_value / 2
        p_margin = tail if difference.value > -margin else 1 - tail

    units = int(unit.max()) + 1
    notes = [
        f"{len(arms[1].readers)} readers, {len(label):,} cases, {label.sum():,} of them positive.",
        *(f"{arm.name}: positive from a score of {arm.threshold:g}." for arm in arms if arm.threshold is not None),
        f"Obuchowski-Rockette-Hillis analysis with random readers and cases, on {difference.degrees_of_freedom:,.1f} "
        f"degrees of freedom. The jackknife leaves out each of {units:,} {word}s in turn.",
        *readings.cases.notes,
    ]
    doubts = list(_warnings(readings, arms))
    for text in doubts:
        warnings.warn(text, MammoWarning, stacklevel=2)
    return ReaderStudy(
        measure=measure,
        arms=(arms[0], arms[1]),
        difference=difference.value,
        interval=interval,
        p_value=p_value,
        standard_error=difference.variance**0.5,
        degrees_of_freedom=difference.degrees_of_freedom,
        margin=margin,
        p_non_inferiority=p_margin,
        label=label,
        unit=unit,
        unit_name=word,
        notes=notes,
        warnings=doubts,
    )
