"""A section's curves, as coordinates from 0 to 1 for the page to draw."""

from collections.abc import Iterator, Sequence
from math import ceil, isnan, log2
from typing import NamedTuple

import numpy as np

from monai_mammo.errors import counted
from monai_mammo.evaluation import layout
from monai_mammo.evaluation.groups import Group, ProtocolResult
from monai_mammo.evaluation.kinds.calibration import CALIBRATION
from monai_mammo.evaluation.kinds.decisions import DECISIONS
from monai_mammo.evaluation.kinds.lesions import LESIONS
from monai_mammo.evaluation.kinds.ranking import RANKING
from monai_mammo.evaluation.measures import measure
from monai_mammo.stats import calibration, confusion, curves

PIECES = 500  # of a curve's length; each is about as long as the line is wide
USUAL_FALSE_MARKS = 4.0  # an image: as far as a FROC plot goes, unless a measure asks for more

Points = Sequence[Sequence[float]]


class Plot(NamedTuple):
    """A curve in a square whose right edge stands for `x_limit`."""

    title: str
    x_label: str
    y_label: str
    caption: str
    curve: Points
    guide: Points = ()  # a dashed line to compare with
    dots: Points = ()
    whiskers: Points = ()  # x, low, high
    bars: Sequence[float] = ()  # of equal width, across the square
    x_limit: float = 1.0


class Span(NamedTuple):
    """One line of a forest plot. `places` has the interval's ends and the value, from 0 to 1, if there are any."""

    name: str
    text: str
    places: Sequence[float]


def thinned(x: np.ndarray, y: np.ndarray) -> Points:
    """The corners on either side of each of `PIECES` equal lengths, so that no jump is cut short."""
    length = np.concatenate([[0], (np.abs(np.diff(x)) + np.abs(np.diff(y))).cumsum()])
    crosses = np.diff(length // (max(length[-1], 1) / PIECES)) > 0
    kept = np.append(crosses, True) | np.append(True, crosses)
    return np.column_stack([x[kept], y[kept]]).tolist()


def stated(group: Group, name: str, percent: bool = False) -> str:
    """A value with its interval."""
    estimate = group.estimates[name]
    if not estimate.defined:
        return "undefined"
    span = layout.span(estimate.interval, name, percent)
    return layout.number(estimate.value, name, percent) + (f" ({span})" if span else "")


def _caption(section: ProtocolResult, name: str, *sentences: str) -> str:
    lead = f"{measure(name).label} {stated(section, name)}." if name in section.estimates else ""
    return " ".join(filter(None, [lead, *sentences]))


def _operating_point(section: ProtocolResult, across: str, up: str) -> Points:
    if not section.reads(DECISIONS):
        return []
    point = [float(measure(name).formula(DECISIONS.of(section.pooled))) for name in (across, up)]
    return [] if isnan(sum(point)) else [point]


def _roc(section: ProtocolResult) -> Plot:
    sweep = RANKING.of(section.pooled)
    false, recall = curves.operating_points(sweep)
    dots = _operating_point(section, "fpr", "sensitivity")
    caption = _caption(section, "auc", "The dot is the operating point." if dots else "", "Dashed: chance.")
    curve = thinned(false / sweep.negatives, recall)
    return Plot("ROC", "1 − specificity", "Sensitivity", caption, curve, [(0, 0), (1, 1)], dots)


def _precision_recall(section: ProtocolResult) -> Plot:
    counts = RANKING.of(section.pooled).counts
    # In steps, so that the area under the curve is the average precision.
    recall = np.append(0, confusion.sensitivity(counts)).repeat(2)[1:-1]
    curve = thinned(recall, confusion.precision(counts).repeat(2))
    share = section.counts["positives"] / section.counts["cases"]
    dots = _operating_point(section, "sensitivity", "precision")
    caption = _caption(section, "average_precision", f"Dashed: the share of cancers, {share:.2%}.")
    return Plot("Precision-recall", "Recall (sensitivity)", "Precision", caption, curve, [(0, share), (1, share)], dots)


def _reliability(section: ProtocolResult) -> Plot:
    bins = CALIBRATION.of(section.pooled)
    used = bins.cases > 0
    dots = (np.column_stack([bins.expected, bins.observed])[used] / bins.cases[used, None]).tolist()
    legend = f"Bars: the share of cases in each of {calibration.BINS} bins. Dashed: perfect calibration."
    labels = "Calibration", "Mean predicted probability", "Share of cancers"
    bars = (bins.cases / bins.total).tolist()
    return Plot(*labels, _caption(section, "ece", legend), dots, [(0, 0), (1, 1)], dots, bars=bars)


def _froc(section: ProtocolResult) -> Plot:
    froc = LESIONS.of(section.pooled)
    rate, found = froc.curve()
    marked = {float(name.rpartition("_")[2]): each for name, each in section.estimates.items() if _is_froc(name)}
    limit = 2.0 ** ceil(log2(np.clip(rate[-1], 1, max(USUAL_FALSE_MARKS, *marked))))
    inside = rate <= limit
    curve = thinned(np.append(rate[inside] / limit, 1), np.append(found[inside], froc.sensitivity(limit)))
    shown = {x / limit: each for x, each in marked.items() if x <= limit}
    dots = [(x, each.value) for x, each in shown.items()]
    whiskers = [(x, *each.interval) for x, each in shown.items() if each.interval and not isnan(each.interval[0])]
    size = f"{counted(int(froc.lesions), 'lesion')} in {counted(int(froc.images), 'image')}."
    caption = f"{size} Dots: the table's values, with their 95% intervals."
    labels = "FROC", "False positives per image", "Lesion sensitivity"
    return Plot(*labels, caption, curve, dots=dots, whiskers=whiskers, x_limit=limit)


def _is_froc(name: str) -> bool:
    return name.startswith(tuple(LESIONS.families))


def _has_probabilities(section: ProtocolResult) -> bool:
    scores = section.pooled.given_scores
    if scores is None:
        return False
    return scores.kind == "logit" or (scores.kind == "probability" and bool((scores.rank % 1).any()))


def plots(section: ProtocolResult) -> Iterator[Plot]:
    """The plots that these cases allow."""
    if section.classifies and section.pooled.is_binary:
        if RANKING.of(section.pooled).rarer_class:
            yield _roc(section)
            yield _precision_recall(section)
        if _has_probabilities(section):
            yield _reliability(section)
    if section.reads(LESIONS) and (froc := LESIONS.of(section.pooled)).lesions and froc.images:
        yield _froc(section)


def forest(groups: dict[str, Group], name: str, percent: bool) -> list[Span]:
    """One measure in each subgroup, placed on the measure's whole range."""
    floor, ceiling = measure(name).bounds
    if not np.isfinite(ceiling - floor):
        seen = np.array([x for g in groups.values() for x in (g[name], *(g.estimates[name].interval or ()))])
        floor, ceiling = seen[np.isfinite(seen)].min(initial=0), seen[np.isfinite(seen)].max(initial=1e-9)
    spans = []
    for value, group in groups.items():
        estimate = group.estimates[name]
        places = (np.array([*(estimate.interval or [np.nan]), estimate.value]) - floor) / (ceiling - floor)
        spans.append(
            Span(value, stated(group, name, percent), [] if isnan(places.sum()) else places.clip(0, 1).tolist())
        )
    return spans
