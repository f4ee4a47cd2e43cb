"""The cases of each run, whether it came as a table or as a result. Tables for papers and figures both start here."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from monai_mammo.errors import InputError, column_option, option, unknown
from monai_mammo.evaluation import selection
from monai_mammo.evaluation.from_table.matching import box_sources
from monai_mammo.evaluation.from_table.model import TableOptions, read_models, split_options
from monai_mammo.evaluation.from_table.roles import Columns
from monai_mammo.evaluation.groups import Group, ProtocolResult, subgroup_rows
from monai_mammo.evaluation.kinds.base import Resamples
from monai_mammo.evaluation.kinds.boxes import Hit
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.protocols import Protocol, Protocols, ScoringPlan, make_plan
from monai_mammo.evaluation.resampling import Estimate, offers_for, point_estimate, resample_measures, with_interval
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.run_thresholds import Thresholds, run_thresholds
from monai_mammo.evaluation.runs import ListingOptions, Models, Run, list_runs
from monai_mammo.evaluation.settings import DEFAULT_RESAMPLES, Settings, SharedOptions, checked
from monai_mammo.evaluation.thresholds import Rule, threshold_of
from monai_mammo.tables import TableSource, read_table

THRESHOLD_OPTIONS = ("threshold", "threshold_from", "rule", "target")
# The other settings that can still be changed once the cases have been read.
LATE_SETTINGS = ("level", "pooling", "bootstrap", "interval", "seed", "by")


class RunOptions(ListingOptions, TableOptions, SharedOptions, total=False):
    """The options for reading and scoring several models.

    Attributes:
        threshold: a case is positive at or above this probability. Give one for all the models, or a list or a
            dictionary with one for each. There, a model with several runs can have a list with one for each run.
        threshold_from: the models' validation predictions, given like the test predictions. Each run gets its own
            threshold from them. The models are matched by name, or in their order if no name is the same.
        rule: what those thresholds are chosen for, as for `choose_threshold`. By default `"f1"`.
        target: as for `choose_threshold`.
        protocol: as for `evaluate`.
        columns: as for `evaluate`.
        lesions: as for `evaluate`.
        hit: as for `evaluate`.
        iou: as for `evaluate`.
    """

    threshold: Thresholds | None
    threshold_from: Models | None
    rule: Rule | None
    target: float | None
    protocol: Protocols
    columns: Columns | None
    lesions: TableSource | None
    hit: Hit | None
    iou: float | None


@dataclass(frozen=True)
class ScoredRun(Group):
    """A run's measures, and the resamples behind any new intervals, which a paired test can use again."""

    resamples: Mapping[str, Resamples]


class RunCases(NamedTuple):
    """A run's cases, with the measures that were asked for, or else its main one."""

    run: Run
    pooled: PooledCases
    measures: Sequence[str]
    known: Mapping[str, Estimate]  # what a result had computed already, under the same settings

    def scored(self, names: Sequence[str], intervals: bool = True) -> ScoredRun:
        """These measures. Intervals also need resamples in the settings."""
        pooled, found = self.pooled, dict(self.known)
        offers = offers_for([name for name in names if name not in found], pooled)
        for name in set(names) - {*found, *offers}:
            raise selection.lacking_error(pooled, name)
        resampled = intervals and offers and pooled.settings.bootstrap
        resamples = resample_measures([pooled], list(offers))[0] if resampled else {}
        for name, offer in offers.items():
            value = point_estimate(pooled, offer)
            found[name] = with_interval(offer.measure, value, resamples[name], pooled) if resamples else value
        return ScoredRun(pooled, {name: found[name] for name in names}, resamples)

    def with_settings(self, **changes: object) -> "RunCases":
        settings = replace(self.pooled.settings, **changes)  # type: ignore[arg-type]
        if settings == self.pooled.settings:
            return self
        return self._replace(pooled=PooledCases(self.pooled.cases, settings), known={})


def _measures(pooled: PooledCases, protocols: Sequence[Protocol], by_default: bool) -> list[str]:
    """Those that were named. By default only the main one, which is the AUC for a binary classifier."""
    if not by_default or protocols[0].strict:
        return list(dict.fromkeys(name for protocol in protocols for name in protocol.measures))
    classifier = pooled.is_binary and protocols[0].name != "detection"
    return ["auc" if classifier else protocols[0].primary]


def _from_result(run: Run, plan: ScoringPlan, late: Mapping[str, object]) -> RunCases:
    assert isinstance(run.source, Result | ProtocolResult)
    sections = run.source.sections if isinstance(run.source, Result) else [run.source]
    asked = {protocol.name for protocol in plan.protocols if not plan.by_default}
    section = next((each for each in sections if asked & {protocol.name for protocol in each.protocols}), sections[0])
    known = {name: each for name, each in section.estimates.items() if each.interval is not None}
    changes = {"by": (), "bootstrap": section.settings.bootstrap or DEFAULT_RESAMPLES, **late}
    found = RunCases(run, section.pooled, (), known).with_settings(**changes)
    protocols = section.protocols if plan.by_default else selection.applicable(plan.protocols, found.pooled)
    if not protocols:
        raise selection.lacking_error(found.pooled, plan.protocols[0].primary)
    return found._replace(measures=_measures(found.pooled, protocols, plan.by_default))


def _in_memory(source: object) -> bool:
    return not isinstance(source, str | os.PathLike)


def _from_tables(
    runs: Sequence[Run], plan: ScoringPlan, settings: Sequence[Settings], layout: TableOptions, options: RunOptions
) -> Iterator[RunCases]:
    columns, iou = options.get("columns") or {}, options.get("iou")
    if isinstance(columns, Mapping) and isinstance(scores := columns.get("score"), list | tuple):
        raise InputError(
            f"are the columns {scores!r:.200} models or classes? For models, set {option('models', list(scores))}. "
            f"For the classes of one model, set {column_option('score', ','.join(scores))}."
        )
    own = [{**columns, "score": run.score_column} if run.score_column else columns for run in runs]
    rule = options.get("hit") or "centre", 0.5 if iou is None else iou
    boxes = [box_sources(run.detections, options.get("lesions"), *rule) for run in runs]
    # Messages call a table that is no file by its model's name.
    sources = [read_table(run.source, name=run.name) if _in_memory(run.source) else run.source for run in runs]
    read = read_models(sources, plan, own, layout, boxes)
    for run, model, scoring in zip(runs, read, settings):
        pooled, protocols = selection.select(model.cases(scoring), scoring, plan.protocols, plan)
        if not protocols:
            raise selection.lacking_error(pooled, plan.protocols[0].primary)
        yield RunCases(run, pooled, _measures(pooled, protocols, plan.by_default), {})


def _with_subgroups(whole: RunCases) -> Iterator[RunCases]:
    """The run, and then each of its subgroups as a further test set."""
    by, run = whole.pooled.settings.by, whole.run
    plain = whole.with_settings(by=())
    yield (
        plain._replace(run=run._replace(test_set=run.test_set or "All", within=(run.test_set, "All"))) if by else plain
    )
    for column in by:
        for value, rows in subgroup_rows(plain.pooled.ids, column):
            name = ", ".join(filter(None, [run.test_set, f"{column} {value}"]))
            part = run._replace(test_set=name, within=(run.test_set, f"{column} {value}"))
            yield RunCases(part, plain.pooled.take(rows), whole.measures, {})


def sets_threshold(options: RunOptions) -> bool:
    return options.get("threshold") is not None or options.get("threshold_from") is not None


def _chosen(runs: Sequence[Run], validation: Models, options: RunOptions) -> Thresholds:
    """The threshold of each run of each model, from its validation predictions."""
    unused = (*THRESHOLD_OPTIONS, "names", "by", "measures", "detections", "lesions")
    own = cast(RunOptions, {name: value for name, value in options.items() if name not in unused})
    read = read_runs(list_runs([validation], own), own | {"by": ()})
    rule, target = options.get("rule") or "f1", options.get("target")
    found = {model: [threshold_of(run.pooled, rule, target) for run in each] for (model, _), each in read.items()}
    if len(found) < len(read):
        raise InputError(f"{option('threshold_from')} has several sets of cases for one model. Give each model one.")
    models = list(dict.fromkeys(run.model for run in runs))
    in_order = len(found) == len(models) and found.keys().isdisjoint(models)
    return dict(zip(models, found.values())) if in_order else found


def _thresholds(runs: Sequence[Run], options: RunOptions) -> list[dict[str, Any]]:
    """For each run, the setting of its threshold if it has one."""
    given, name = options.get("threshold"), "threshold"
    if (validation := options.get("threshold_from")) is not None:
        if given is not None:
            raise InputError(f"{option(name)} and {option('threshold_from')} both set the threshold. Give one of them.")
        given, name = _chosen(runs, validation, options), "threshold_from"
    elif options.get("rule") or options.get("target") is not None:
        raise InputError(
            f"{option('rule')} and {option('target')} choose a threshold on validation predictions. "
            f"Add {option('threshold_from')}."
        )
    cuts = [None] * len(runs) if given is None or not runs else run_thresholds(runs, given, name)
    return [checked({"threshold": cut}) for cut in cuts]


def read_runs(runs: Sequence[Run], options: RunOptions) -> dict[tuple[str, str], list[RunCases]]:
    """The runs' cases, by model and test set. There are 2,000 resamples by default."""
    for name in options.keys() - RunOptions.__annotations__.keys():
        raise unknown("option", name, RunOptions.__annotations__)
    known = TableOptions.__annotations__ | SharedOptions.__annotations__
    layout, scoring = split_options(
        cast(TableOptions, {name: value for name, value in options.items() if name in known})
    )
    plan = make_plan(options.get("protocol"), **scoring)
    if len(plan.steps) > 1:
        raise InputError("these protocols score the cases in different ways. Use one at a time.")
    given = {**plan.protocols[0].options, **checked(scoring)}
    settings = replace(plan.settings, bootstrap=given.get("bootstrap", DEFAULT_RESAMPLES))
    tables = [run for run in runs if run.is_table]
    for name in (
        () if tables else options.keys() - {*LATE_SETTINGS, *THRESHOLD_OPTIONS, "names", "protocol", "measures", "hit"}
    ):
        if options.get(name) not in (None, {}) and options.get(name) is not False:
            raise InputError(f"{option(name)} is for reading tables, but these are results. Give it to evaluate.")
    cuts = _thresholds(runs, options)
    own = [replace(settings, **cut) for run, cut in zip(runs, cuts) if run.is_table]
    read = _from_tables(tables, plan, own, layout, options)
    late = {name: value for name, value in given.items() if name in ("threshold", *LATE_SETTINGS)}
    found: dict[tuple[str, str], list[RunCases]] = {}
    for run, cut in zip(runs, cuts):
        for each in _with_subgroups(next(read) if run.is_table else _from_result(run, plan, late | cut)):
            found.setdefault((each.run.model, each.run.test_set), []).append(each)
    return found
