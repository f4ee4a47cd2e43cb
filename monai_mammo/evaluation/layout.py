"""A result as tables and sentences for people to read."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from monai_mammo.errors import counted, listing
from monai_mammo.evaluation.cases import IGNORED
from monai_mammo.evaluation.groups import Group, ProtocolResult
from monai_mammo.evaluation.labels import Binary
from monai_mammo.evaluation.levels import CLUSTER_IDS
from monai_mammo.evaluation.measures import measure
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.protocols import Protocol
from monai_mammo.tables.grid import Grid

INTERVAL_NAMES = {"agresti_coull": "Agresti-Coull", "percentile": "percentile", "bca": "BCa"}


def number(value: float, name: str, percent: bool = False) -> str:
    """A value of the measure `name`, in percent if the table and the measure both allow it."""
    m = measure(name)
    if isnan(value):
        return "NaN"
    return f"{value:.2%}" if percent and m.percent else f"{value:.{m.digits}f}"


def span(interval: tuple[float, float] | None, name: str, percent: bool = False) -> str:
    if interval is None or isnan(interval[0]):
        return ""
    return " to ".join(number(limit, name, percent) for limit in interval)


def _cells(group: Group, name: str, protocol: Protocol) -> list[str]:
    estimate, m = group.estimates[name], group.measure(name)
    lost = estimate.defined and estimate.undefined_replicates
    notes = [
        "" if estimate.defined else "undefined",
        protocol.notes.get(name, m.note),
        f"{counted(lost, 'resample')} undefined" if lost else "",
    ]
    value, interval = number(estimate.value, name, protocol.percent), span(estimate.interval, name, protocol.percent)
    return [m.label, value, interval, "; ".join(filter(None, notes))]


def protocol_grid(group: Group, protocol: Protocol, title: str | None = None) -> Grid:
    """One protocol's table, for all the cases or for a subgroup."""
    rows = [_cells(group, name, protocol) for name in protocol.measures]
    return Grid(title or protocol.title, ["measure", "value", "95% interval", "note"], rows).without_empty_columns()


def detail_grids(group: Group) -> list[Grid]:
    """The tables that the kinds of measure add, such as the confusion matrix of K classes."""
    return [grid for kind in group.kinds for grid in kind.grids(group)]


def subgroup_grids(section: ProtocolResult) -> Iterator[Grid]:
    """For each column and protocol, a table with a row for each subgroup and measure."""
    for column, groups in section.subgroups.items():
        for protocol in section.protocols:
            rows = []
            for value, group in groups.items():
                size = [group.counts.get("cases", group.counts["images"]), group.counts.get("positives")]
                lead = [value, *("" if count is None else f"{count:,}" for count in size)]
                for name in protocol.measures:
                    rows.append([*lead, *_cells(group, name, protocol)])
                    lead = [""] * len(lead)
            header = [column, "cases", "positive", "measure", "value", "95% interval", "note"]
            yield Grid(f"{protocol.title}, by {column}", header, rows).without_empty_columns()


def resampled_unit(pooled: PooledCases) -> str:
    return CLUSTER_IDS.get(pooled.cluster_id or "", pooled.ids.unit)


def case_noun(pooled: PooledCases) -> str:
    """What one case is. Without pooling, it is what one row is."""
    return pooled.ids.unit if pooled.settings.level == "image" else pooled.settings.level


def case_sentence(group: Group) -> str:
    """How many cases there are, and what one case is."""
    counts, settings, unit = group.counts, group.settings, group.pooled.ids.unit
    nouns = {"images": unit, "exams": "exam", "patients": "patient"}
    parts = [counted(counts[key], noun) for key, noun in nouns.items() if key in counts]
    text = f"Cases: {', '.join(parts)}"
    if "cases" in counts and settings.level not in ("image", unit):
        text += f"; pooled by the {settings.pooling} to {counted(counts['cases'], settings.level)}"
    if "positives" in counts:
        text += f"; {counts['positives']:,} positive"
    return f"{text}."


def _label_facts(group: Group) -> Iterator[str]:
    images = group.pooled.cases.labels
    if ignored := group.counts.get("ignored"):
        marks = listing(group.settings.ignore_label) or IGNORED
        yield f"Ignored: {counted(ignored, group.pooled.ids.unit)} whose label is {marks}."
    if isinstance(images, Binary) and images.original is not None:
        positive, negative = (
            listing(np.unique(images.original[s]), 12) or "none" for s in (images.label, ~images.label)
        )
        yield f"Classes: positive {positive}; negative {negative}."


def facts(group: Group) -> Iterator[str]:
    """What a reader needs to know about how the numbers came about."""
    pooled, settings = group.pooled, group.settings
    yield case_sentence(group)
    yield from _label_facts(group)
    yield from dict.fromkeys(fact for kind in group.kinds for fact in kind.facts(group))
    if group.classifies and pooled.labels and (scores := pooled.labels.scores):
        yield f"Scores: read as {scores.reading}{'' if scores.probable else ', which cannot give pf1, brier or ece'}."
    if settings.bootstrap:
        resamples = f"{settings.bootstrap:,} resamples of whole {resampled_unit(pooled)}s"
        yield f"Intervals: {INTERVAL_NAMES[settings.interval]}, from {resamples}, seed {settings.seed}."
