"""The figures that a report can show for its cases."""

from collections.abc import Iterator, Mapping
from math import isnan
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from monai_mammo.evaluation import layout
from monai_mammo.evaluation.curves import FROC, OF_RANKING, RELIABILITY, CurveKind
from monai_mammo.evaluation.groups import Group, ProtocolResult
from monai_mammo.evaluation.kinds.decisions import DECISIONS
from monai_mammo.evaluation.kinds.lesions import LESIONS
from monai_mammo.evaluation.labels import Classes
from monai_mammo.evaluation.measures import measure
from monai_mammo.evaluation.readers.result import ReaderStudy
from monai_mammo.evaluation.run_cases import RunCases
from monai_mammo.evaluation.runs import Run
from monai_mammo.report.figures import make_plot
from monai_mammo.report.model_curves import plot_models
from monai_mammo.report.plot import Plot

MOST_CURVES = 16  # as many as can be distinguished
DASHED = {"roc": "chance", "precision-recall": "the share of positive cases", "calibration": "perfect calibration"}


class PageFigure(NamedTuple):
    title: str
    svg: Markup
    legend: list[tuple[str, str, str]]  # each entry's colour, sign and text
    caption: str


class Span(NamedTuple):
    """One line of a forest plot. `places` has the interval's ends and the value, from 0 to 1, if there are any."""

    name: str
    text: str
    places: list[float]


def _figure(plot: Plot, prefix: str) -> PageFigure:
    from monai_mammo.report.drawing import inline_svg  # matplotlib is slow to import

    svg, legend = inline_svg(plot, prefix + plot.kind.name)
    bands = "Bars" if plot.kind is RELIABILITY else "Shaded"
    sentences = {
        f"{bands}: 95% intervals.": any(curve.band for curve in plot.curves),
        "Dot: the operating point.": any(point.style == "model" for point in plot.points),
        "Faint lines: each reader.": any(curve.style == "reader" for curve in plot.curves),
        f"Dashed: {DASHED.get(plot.kind.name)}.": plot.guide,
    }
    return PageFigure(
        plot.kind.title, Markup(svg), legend, " ".join(text for text, shown in sentences.items() if shown)
    )


def _allows(kind: CurveKind, section: ProtocolResult) -> bool:
    scored = section.reads(LESIONS) if kind is FROC else section.classifies
    return scored and not kind.obstacle(section.pooled)


def model_figures(models: Mapping[str, ProtocolResult], prefix: str = "") -> Iterator[PageFigure]:
    """The plots that the cases of all these models allow. `prefix` differs for each call on one page."""
    first = next(iter(models.values()))
    classes = len(first.pooled.labels.names) if isinstance(first.pooled.labels, Classes) else 1
    series = {}
    for name, section in models.items():
        known = {key: each for key, each in section.estimates.items() if each.interval}
        series[name] = [RunCases(Run(name, "", section), section.pooled, (), known)]
    for kind in FROC, *OF_RANKING, RELIABILITY:
        if len(models) * classes <= MOST_CURVES and all(_allows(kind, section) for section in models.values()):
            yield _figure(plot_models(kind, series, None, first.reads(DECISIONS)), prefix)


def study_figures(study: ReaderStudy) -> Iterator[PageFigure]:
    """ROC and precision-recall curves, if the study has both classes."""
    for kind in OF_RANKING if study.label.any() and not study.label.all() else ():
        yield _figure(make_plot(kind, [study]), "")


def _stated(group: Group, name: str, percent: bool) -> str:
    estimate = group.estimates[name]
    if not estimate.defined:
        return "undefined"
    span = layout.span(estimate.interval, name, percent)
    return layout.number(estimate.value, name, percent) + (f" ({span})" if span else "")


def forest(groups: Mapping[str, Group], name: str, percent: bool) -> tuple[tuple[float, float], list[Span]]:
    """One measure in each subgroup, and the ends of the scale: its range, or for an open one, that of the intervals."""
    floor, ceiling = measure(name).bounds
    if not np.isfinite(ceiling - floor):
        seen = np.array([x for g in groups.values() for x in (g[name], *(g.estimates[name].interval or ()))])
        floor, ceiling = seen[np.isfinite(seen)].min(initial=0), seen[np.isfinite(seen)].max(initial=1e-9)
    spans = []
    for value, group in groups.items():
        estimate = group.estimates[name]
        places = (np.array([*(estimate.interval or [np.nan]), estimate.value]) - floor) / (ceiling - floor)
        shown = [] if isnan(places.clip(0, 1).sum()) else places.clip(0, 1).tolist()
        spans.append(Span(value, _stated(group, name, percent), shown))
    return (floor, ceiling), spans
