"""Radiologists in a plot: their operating points, and the curves of their ratings."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from monai_mammo.errors import InputError, counted, option
from monai_mammo.evaluation.curves import FROC, ROC, CurveKind, binary_cases
from monai_mammo.evaluation.kinds.ranking import RANKING
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.readers.result import Arm, ReaderStudy
from monai_mammo.evaluation.resampling import Estimate
from monai_mammo.evaluation.run_cases import RunCases
from monai_mammo.evaluation.runs import Run
from monai_mammo.evaluation.scores import DEFAULT_THRESHOLD, Scores, are_probabilities
from monai_mammo.evaluation.settings import Settings
from monai_mammo.evaluation.study_table import with_interval
from monai_mammo.report.plot import Curve, Plot, Point
from monai_mammo.stats import confusion
from monai_mammo.stats.curves import auc

MEAN_PLACES = np.linspace(0, 1, 501)


def _cases(study: ReaderStudy, scores: np.ndarray, settings: Settings) -> PooledCases:
    probable = are_probabilities(scores.min(), scores.max())
    read = Scores(scores, "probability" if probable else "raw", "none", "as given")
    return binary_cases(study.label, read, study.unit, settings)


def study_model(study: ReaderStudy, settings: Settings) -> dict[str, list[RunCases]]:
    """The model of a reader study, with the study's own interval for its AUC. Two modalities have none."""
    arm = study.arms[0]
    if len(arm.readers) > 1:
        return {}
    pooled = _cases(study, arm.scores[0], settings)
    known = {"auc": Estimate(arm.value, True, arm.interval)} if study.measure == "auc" else {}
    return {arm.name: [RunCases(Run(arm.name, "", {}), pooled, (), known)]}


def _threshold(readers: Mapping[str, PooledCases], given: float | None) -> float | None:
    """Ratings have no threshold unless one is given."""
    low = min(each.scores.value.min() for each in readers.values())
    high = max(each.scores.value.max() for each in readers.values())
    if given is None:
        return DEFAULT_THRESHOLD if are_probabilities(low, high) else None
    if not isinstance(given, Real) or not low < given <= high:
        raise InputError(
            f"the readers' scores run from {low:g} to {high:g}, but {option('reader_threshold')} is {given!r:.80}. "
            "Give the score from which a case is positive."
        )
    return given


def _operating_point(kind: CurveKind, label: np.ndarray, called: np.ndarray) -> tuple[float, float]:
    return kind.operating_point(confusion.counts_tally(label, called.astype(float)).total())


def _mean_curve(curves: list[Curve], readers: Mapping[str, PooledCases], arm: Arm | None, name: str) -> Curve:
    """The readers' mean sensitivity at each specificity. The area under it is their mean AUC."""
    height = np.mean([np.interp(MEAN_PLACES, curve.x, curve.y) for curve in curves], axis=0)
    areas = [auc(RANKING.of(pooled)) for pooled in readers.values()]
    legend = f"{name}: AUC {with_interval(float(np.mean(areas)), arm and arm.interval)}"
    return Curve(name, np.append(0, MEAN_PLACES), np.append(0, height), None, legend, curves[0].colour, "mean reader")


def add_readers(
    plot: Plot,
    readers: Mapping[str, PooledCases],
    threshold: float | None,
    modality: tuple[str, int] | None = None,
    arm: Arm | None = None,
) -> None:
    """Add readers: in grey, or with the name and the colour of their modality. `arm` has their mean AUC's interval."""
    kind, (group, colour) = plot.kind, modality or ("", None)
    lead, everyone = f"{group}, " * bool(group), counted(len(readers), "reader")
    for name, pooled in readers.items():
        if obstacle := kind.obstacle(pooled) or "they have several classes. Set positive_class" * (
            not pooled.is_binary
        ):
            raise InputError(f"the reader {name!r} has no {kind.title} curve, since {obstacle}.")
    cut = _threshold(readers, threshold)
    rated = any(len(np.unique(each.scores.rank)) > 2 for each in readers.values())
    if rated or cut is None:
        curves = [Curve(lead + name, *kind.points(p), None, "", colour, "reader") for name, p in readers.items()]
        if kind is ROC:
            curves.append(_mean_curve(curves, readers, arm, group or "Mean reader"))
        else:
            curves[0] = curves[0]._replace(legend=f"{lead}{everyone}")
        plot.curves += curves
    if cut is not None:
        legend = f"{lead}{everyone}" + f", positive from a score of {cut:g}" * rated
        for name, pooled in readers.items():
            place = _operating_point(kind, pooled.label, pooled.scores.value >= cut)
            plot.points.append(Point(lead + name, *place, legend, colour, "reader"))


def add_study(plot: Plot, study: ReaderStudy, threshold: float | None) -> None:
    """Add the readers of a study in each modality, and the threshold of its model if the plot has that model."""
    model = study.arms[0]
    for curve in plot.curves:
        if curve.name == model.name and model.threshold is not None:
            place = _operating_point(plot.kind, study.label, model.scores[0] >= model.threshold)
            plot.points.append(Point(model.name, *place, colour=curve.colour))
    arms = [arm for arm in study.arms if len(arm.readers) > 1]
    for arm in arms:
        readers = {name: _cases(study, scores, Settings()) for name, scores in zip(arm.readers, arm.scores)}
        colour = 1 + max((each.colour for each in (*plot.curves, *plot.points) if each.colour is not None), default=-1)  # type: ignore[attr-defined]
        modality = (arm.name, colour) if len(arms) > 1 else None
        cut = arm.threshold if threshold is None else threshold
        add_readers(plot, readers, cut, modality, arm if study.measure == "auc" else None)
        plot.guide = plot.guide or plot.kind.guide(next(iter(readers.values())))


def add_given_points(plot: Plot, points: Mapping[str, tuple[float, float]]) -> None:
    """Add readers from their sensitivity and the plot's other measure."""
    kind: CurveKind = plot.kind
    other = "specificity" if kind is ROC else "false positives per image" if kind is FROC else "precision"
    legend = counted(len(points), "reader") if len(points) != 1 else str(next(iter(points)))
    for name, pair in points.items():
        numbers = np.shape(pair) == (2,) and all(isinstance(each, Real) and each >= 0 for each in pair)
        if not numbers or pair[0] > 1 or (pair[1] > 1 and kind is not FROC):
            raise InputError(
                f"the reader {name!r} is {pair!r:.80}. Give the sensitivity and the {other}, as in (0.85, 0.9)."
            )
        sensitivity, second = map(float, pair)
        x, y = (1 - second, sensitivity) if kind is ROC else (second, sensitivity) if kind is FROC else pair
        plot.points.append(Point(str(name), x, y, legend, None, "reader"))
