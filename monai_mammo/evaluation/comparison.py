"""Paired comparisons of models on the same cases."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import nan
from typing import TypeVar

import numpy as np
from typing_extensions import Unpack

from monai_mammo.errors import InputError, MammoWarning, option
from monai_mammo.evaluation import selection
from monai_mammo.evaluation.cases import Cases
from monai_mammo.evaluation.differences import Comparison, Difference
from monai_mammo.evaluation.from_table.matching import box_sources
from monai_mammo.evaluation.from_table.model import Model, TableOptions, read_models, split_options
from monai_mammo.evaluation.from_table.roles import Columns
from monai_mammo.evaluation.groups import ProtocolResult, subgroup_rows
from monai_mammo.evaluation.kinds.base import Resamples
from monai_mammo.evaluation.kinds.boxes import Hit
from monai_mammo.evaluation.measures import Offer
from monai_mammo.evaluation.pairing import align, check_paired
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.protocols import Protocols, make_plan, measures_of, shipped_names
from monai_mammo.evaluation.resampling import offers_for, point_estimate, resample_measures
from monai_mammo.evaluation.result_warnings import result_warnings
from monai_mammo.evaluation.settings import DEFAULT_RESAMPLES, SharedOptions, checked
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.stats import intervals
from monai_mammo.tables import Table, TableSource
from monai_mammo.tables.cells import class_name
from monai_mammo.tables.table import column_key

Value = TypeVar("Value")

MAX_MODELS = 100


class CompareOptions(TableOptions, SharedOptions, total=False):
    """The options for reading and scoring that all the models share."""


def _each(name: str, value: Value | Sequence[Value], count: int) -> list[Value]:
    """An option that is one for all the models, or a list with one for each."""
    values: list = list(value) if isinstance(value, list | tuple) else [value]
    if len(values) not in (1, count):
        raise InputError(
            f"{option(name)} has {len(values)} entries for {count} models. Give one for all, or one for each."
        )
    return values * (count // len(values))


def _model_names(tables: Sequence[Table], names: Sequence[str] | None) -> list[str]:
    if names is not None:
        if len(set(map(str, names))) != len(tables) or len(names) != len(tables):
            raise InputError(
                f"{option('names')} is {names!r:.200}. Give each of the {len(tables)} models a name of its own."
            )
        return list(map(str, names))
    files = [table.name for table in tables]
    columns = [table.headers.get("score", table.headers.get("prediction", "")) for table in tables]
    numbered = [f"model {number}" for number in range(1, len(tables) + 1)]
    return next(found for found in (columns, files, numbered) if len(set(found)) == len(tables))


def _aligned(models: list[Model], titles: Sequence[str], by: Sequence[str]) -> Iterator[Model]:
    """The models with their rows in one order. The list is emptied on the way, which frees each table's text."""
    named = (
        replace(m.table, source=title) if m.table.source == "cases" else m.table for m, title in zip(models, titles)
    )
    tables = align(list(named), by)
    while models:
        yield replace(models.pop(0), table=tables.pop(0))


def _without_outputs(cases: Cases, by: Sequence[str]) -> Cases:
    """The cases without the text that their labels and scores were read from, which is most of their memory."""
    unused = {"label", "score", "logit", "prediction"} - set(map(column_key, by))
    return replace(cases, ids=cases.ids.without(unused))


def paired_test(offer: Offer, difference: float, a: Resamples, b: Resamples, method: str) -> intervals.Test:
    with np.errstate(invalid="ignore"):  # a user's measure can be infinite for both models
        paired = a.values - b.values
        jackknife = None if a.jackknife is None or b.jackknife is None else a.jackknife - b.jackknife
    differences, m = paired[~np.isnan(paired)], offer.measure
    if len(differences) < 2 or (clusters := min(a.clusters, b.clusters)) < 2 or np.isnan(difference):
        return intervals.Test((nan, nan), nan)
    width = m.bounds[1] - m.bounds[0]
    if method != "agresti_coull" or np.isinf(width):  # a measure without a range may have no variance either
        return intervals.bootstrap_test(a.centre - b.centre, differences, jackknife)
    # Counts of a few disagreements understate their own spread, so they get a little more (Agresti and Min's idea).
    more = intervals.PRIOR_DISAGREEMENTS * (m.dispersion * width / clusters) ** 2 * offer.kind.stepwise
    (low, high), p_value = intervals.wald_test(difference, differences.var(ddof=1) + more, clusters - 1)
    return intervals.Test((max(low, -width), min(high, width)), p_value)


def _differences(
    models: Mapping[str, PooledCases], names: Sequence[str], pairs: Sequence[tuple[str, str]], subgroup: str = ""
) -> Iterator[Difference]:
    first, *others = models.values()
    for other in others:
        check_paired(first, other)
    resamples = dict(zip(models, resample_measures([first, *others], names)))
    for name, offer in offers_for(names, first).items():
        found = {model: point_estimate(pooled, offer) for model, pooled in models.items()}
        rows = []
        for a, b in pairs:
            difference = found[a].value - found[b].value
            test = intervals.Test((nan, nan), nan)
            if found[a].defined and found[b].defined:
                test = paired_test(offer, difference, resamples[a][name], resamples[b][name], first.settings.interval)
            rows.append((a, b, (found[a].value, found[b].value), difference, test))
        adjusted = intervals.holm(np.array([row[-1].p_value for row in rows]))
        for (a, b, values, difference, test), p_value in zip(rows, adjusted.tolist()):
            yield Difference(name, (a, b), values, difference, test.interval, p_value, test.p_value, subgroup)


def _subgroups(models: Mapping[str, PooledCases], column: str) -> Iterator[tuple[str, dict[str, PooledCases]]]:
    groups: dict[str, tuple[str, dict[str, np.ndarray]]] = {}
    for model, pooled in models.items():
        for value, rows in subgroup_rows(pooled.ids, column):
            groups.setdefault(class_name(value), (f"{column} {value}", {}))[1][model] = rows
    for title, members in groups.values():
        if len(members) < len(models):
            raise InputError(f"only some of the models have cases with {title}. Give all the same {column} column.")
        yield title, {model: models[model].take(rows) for model, rows in members.items()}


def compare_pooled(models: Mapping[str, ProtocolResult], against_first: bool) -> Comparison:
    """Compare models that have been scored with the same measures."""
    pooled = {name: each.pooled for name, each in models.items()}
    first_name, first = next(iter(models.items()))
    pairs = [pair for pair in combinations(models, 2) if pair[0] == first_name or not against_first]
    rows = list(_differences(pooled, list(first.estimates), pairs))
    for column in first.settings.by:
        for title, parts in _subgroups(pooled, column):
            rows += _differences(parts, list(first.estimates), pairs, title)
    own = {name: list(result_warnings(each)) for name, each in models.items()}
    shared = [text for text in own[first_name] if all(text in texts for texts in own.values())]
    return Comparison(
        rows, dict(models), shared + [f"{n}: {text}" for n in own for text in own[n] if text not in shared]
    )


@expand_options()
def compare(
    *cases: TableSource,
    protocol: Protocols = None,
    names: Sequence[str] | None = None,
    columns: Columns | Sequence[Columns] | None = None,
    detections: Sequence[TableSource] | None = None,
    lesions: TableSource | None = None,
    hit: Hit = "centre",
    iou: float = 0.5,
    threshold: float | Sequence[float] | None = None,
    against_first: bool = False,
    **options: Unpack[CompareOptions],
) -> Comparison:
    """Compare models on the same cases, resampling the same patients for all. There are 2,000 resamples by default.

    Cases are paired by their ids, and by row order only where there are none.

    Args:
        *cases: one table for each model, as for `evaluate`. With `detections`, one table of the images is enough.
        protocol: as for `evaluate`.
        names: what to call the models.
        columns: as for `evaluate`; or a list, with one entry for each model.
        detections: a list with one table of scored boxes for each model.
        lesions: as for `evaluate`.
        hit: as for `evaluate`.
        iou: as for `evaluate`.
        threshold: one for all the models, or a list with one for each.
        against_first: compare the first model with each of the others, and not every pair.

    Returns:
        The differences: `compare(a, b)["auc"]` has `difference` (a - b), `interval` and `p_value`.

    Examples:
        >>> import monai_mammo as mm
        >>> label = [0] * 20 + [1] * 20
        >>> good, poor = ({"label": label, "score": [i / 40 for i in order]} for order in (range(40), [*range(20)] * 2))
        >>> row = mm.compare(good, poor, measures="auc")["auc"]
        >>> row.difference, row.p_value < 0.001
        (0.5, True)
    """
    if cases and isinstance(cases[-1], str) and cases[-1] in shipped_names():  # as evaluate takes it
        cases, protocol = cases[:-1], str(cases[-1])
    if isinstance(detections, list | tuple) and len(cases) == 1:
        cases *= len(detections)
    if not 2 <= (count := len(cases)) <= MAX_MODELS:
        raise InputError(f"a comparison needs 2 to {MAX_MODELS} models, not {count}. Give one table for each.")
    layout, scoring = split_options(options)
    plan = make_plan(protocol, **scoring)
    if len(plan.steps) > 1:
        raise InputError("these protocols score the cases in different ways. Compare under one at a time.")
    settings = replace(plan.settings, bootstrap=plan.settings.bootstrap or DEFAULT_RESAMPLES)
    found: list[TableSource | None] = _each("detections", detections, count)
    boxes = [box_sources(each, lesions, hit, iou) for each in found]
    read = read_models(cases, plan, _each("columns", columns, count), layout, boxes)
    titles = _model_names([model.table for model in read], names)
    thresholds, models = _each("threshold", threshold, count), {}
    for title, cut, model in zip(titles, thresholds, _aligned(read, titles, settings.by)):
        own = replace(settings, **checked({"threshold": cut}))
        models[title], asked = selection.select(
            _without_outputs(model.cases(own), settings.by), own, plan.protocols, plan
        )
        if len(models) == 1:
            protocols = asked
        if not (protocols := selection.applicable(protocols, models[title])):  # what every model has
            raise selection.lacking_error(models[title], plan.protocols[0].primary)
    scored = {}
    for title, pooled in models.items():
        values = {
            name: point_estimate(pooled, each) for name, each in offers_for(measures_of(protocols), pooled).items()
        }
        scored[title] = ProtocolResult(pooled, values, protocols, {})
    comparison = compare_pooled(scored, against_first)
    for text in comparison.warnings:
        warnings.warn(text, MammoWarning, stacklevel=2)
    return comparison
