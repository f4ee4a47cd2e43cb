"""Models' cases as a plot."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan

import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.evaluation.curves import FROC, OF_RANKING, CurveKind, against_the_rest, froc_limit
from monai_mammo.evaluation.from_table.api import FrocCurve
from monai_mammo.evaluation.kinds.decisions import DECISIONS
from monai_mammo.evaluation.labels import Classes
from monai_mammo.evaluation.paired_runs import seed_means
from monai_mammo.evaluation.run_cases import RunCases
from monai_mammo.evaluation.study_table import with_interval, with_sd
from monai_mammo.report.plot import Curve, Plot, Point

MOST_BANDS = 4  # more would hide each other

Series = Mapping[str, Sequence[RunCases] | FrocCurve]


def _by_class(kind: CurveKind, models: Series) -> Iterator[tuple[str, Sequence[RunCases] | FrocCurve]]:
    """The models, with a model of K classes as each class against the rest."""
    for name, runs in models.items():
        if isinstance(runs, FrocCurve):
            if kind is not FROC:
                raise InputError(f"{name!r} is a FROC curve. Draw it with plot_froc.")
            yield name, runs
            continue
        for run in runs:
            if obstacle := kind.obstacle(run.pooled):
                raise InputError(f"{name!r} has no {kind.title} curve, since {obstacle}.")
        if kind is FROC or not isinstance(runs[0].pooled.labels, Classes):
            yield name, runs
            continue
        classes: dict[str, list[RunCases]] = {}
        for run in runs:
            for each, pooled in against_the_rest(run.pooled):
                classes.setdefault(each, []).append(run._replace(pooled=pooled, known={}))
        for each, own in classes.items():
            yield (f"{name}, class {each}" if len(models) > 1 else f"Class {each}"), own


def _legend(kind: CurveKind, name: str, value: str) -> str:
    return ": ".join(filter(None, [name, f"{kind.short_label} {value}"]))


def _curves(kind: CurveKind, name: str, runs: Sequence[RunCases], colour: int, band_to: float) -> Iterator[Curve]:
    """A model's curve, or those of its runs. The band reaches to `band_to`; there is none for 0."""
    scored = [run.scored([kind.measure], len(runs) == 1) for run in runs]
    found = [run.estimates[kind.measure] for run in scored]
    if len(runs) == 1:
        pooled = runs[0].pooled
        band = kind.band(pooled, band_to) if band_to and pooled.settings.bootstrap else None
        legend = _legend(kind, name, with_interval(found[0].value, found[0].interval))
        yield Curve(name, *kind.points(pooled), band, legend, colour)
        return
    values = np.array([each.value for each in found])
    mean = seed_means(scored).get(kind.measure)
    value = with_sd(values.mean(), values.std(ddof=1), mean.interval if mean else None)
    legend = _legend(kind, name, f"{value}, {len(runs)} runs")
    for number, run in enumerate(runs, 1):
        yield Curve(f"{name}, run {number}", *kind.points(run.pooled), None, legend * (number == 1), colour, "run")


def _highest_rate(runs: Sequence[RunCases] | FrocCurve) -> float:
    return runs.curve()[0][-1] if isinstance(runs, FrocCurve) else max(FROC.points(r.pooled)[0][-1] for r in runs)


def plot_models(
    kind: CurveKind, models: Series, bands: bool | None, decisions: bool, x_limit: float | None = None
) -> Plot:
    """The plot of these models. With `decisions`, it marks where each binary model operates."""
    series = dict(_by_class(kind, models))
    x_limit = x_limit or (froc_limit(max(map(_highest_rate, series.values()))) if kind is FROC else 1.0)
    banded = len(series) <= MOST_BANDS if bands is None else bands
    plot, guides = Plot(kind, [], [], x_limit=x_limit), set()
    for colour, (name, runs) in enumerate(series.items()):
        if isinstance(runs, FrocCurve):
            legend = _legend(kind, name, f"{runs.sensitivity(1):.3f}")
            plot.curves.append(Curve(name, *runs.curve(), None, legend, colour))
            continue
        plot.curves += _curves(kind, name, runs, colour, x_limit * banded)
        for run in runs:
            guides.add(kind.guide(run.pooled))
            if decisions and name in models and kind in OF_RANKING and run.pooled.is_binary:
                x, y = kind.operating_point(DECISIONS.of(run.pooled))
                plot.points += [] if isnan(x + y) else [Point(name, x, y, colour=colour)]
    plot.guide = guides.pop() if len(guides) == 1 else None  # test sets can differ in their share of cancers
    return plot
