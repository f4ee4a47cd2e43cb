"""Measures on resamples of whole patients, and the intervals that follow."""

from collections.abc import Mapping, Sequence
from math import isnan, nan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from monai_mammo.evaluation import levels
from monai_mammo.evaluation.kinds.base import Interval, Kind, Measure, Resamples
from monai_mammo.evaluation.measures import Offer, offer_for
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.stats import bootstrap, intervals

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class Estimate(NamedTuple):
    """One measure. An undefined one has the value that the benchmarks give it, or NaN, and no interval."""

    value: float
    defined: bool
    interval: Interval | None = None
    undefined_replicates: int = 0


def offers_for(names: Sequence[str], pooled: PooledCases) -> dict[str, Offer]:
    """The measures, which must all apply to the cases."""
    return {name: offer for name in names if (offer := offer_for(name, pooled))}


def point_estimate(pooled: PooledCases, offer: Offer) -> Estimate:
    value = float(offer.measure.formula(offer.kind.of(pooled)))
    return Estimate(offer.measure.if_undefined if isnan(value) else value, not isnan(value))


def cluster_codes(models: Sequence[PooledCases]) -> list[np.ndarray]:
    """The cluster of each model's images, numbered by id or else by content, so that row order plays no part."""
    if name := models[0].cluster_id:
        return [levels.group_codes(pooled.ids, [name]) for pooled in models]
    order = np.lexsort([key for pooled in models for key in pooled.cases.sort_keys()])
    clusters = np.empty(len(order), np.intp)
    clusters[order] = np.arange(len(order))
    return [clusters] * len(models)


class _Job:
    """The measures of one kind for one model, on any weights of the clusters."""

    def __init__(
        self, pooled: PooledCases, kind: Kind[Any], measures: Mapping[str, Measure], clusters: np.ndarray
    ) -> None:
        self.pooled, self.kind, self.measures = pooled, kind, measures
        self.count = int(clusters.max()) + 1
        self.members = clusters if kind.part else pooled.by_case(clusters)
        self.efron = pooled.settings.interval != "agresti_coull"
        self.read, self.matrix = self._sums(exact=self.efron)
        self.rng = np.random.default_rng(pooled.settings.seed)
        self.pieces = [self._values(self._summary(np.ones((self.count, 1), np.float32)))]  # the sample itself

    def _sums(self, exact: bool) -> tuple[Any, "csc_array"]:
        tally = self.kind.tally(self.pooled, exact)
        return tally.read, tally.matrix(self.members, self.count)

    def _summary(self, weights: np.ndarray) -> object:
        return self.read((self.matrix @ weights).T.astype(float, order="C"))  # curves are summed along rows

    def _values(self, summary: object) -> np.ndarray:
        return np.array([[m.formula(summary), getattr(summary, m.base)] for m in self.measures.values()])

    def weigh(self, weights: np.ndarray) -> None:
        summary = self._summary(weights)
        if not self.efron:
            summary = self.kind.smooth(summary, max(len(self.members) / self.count, 1), self.rng)
        self.pieces.append(self._values(summary))

    def _jackknife(self) -> np.ndarray:
        read, matrix = self._sums(exact=False)  # it gives only the skew, which a coarser curve keeps
        return np.concatenate([self._values(read(totals))[:, 0] for totals in bootstrap.leave_one_out(matrix)], axis=1)

    def resamples(self) -> dict[str, Resamples]:
        left_out = self._jackknife() if self.pooled.settings.interval == "bca" else [None] * len(self.measures)
        return {
            name: Resamples(values[1:], values[0], intervals.independent_cases(bases[0], bases[1:]), jackknife)
            for name, (values, bases), jackknife in zip(self.measures, np.concatenate(self.pieces, axis=2), left_out)
        }


def resample_measures(models: Sequence[PooledCases], names: Sequence[str]) -> list[dict[str, Resamples]]:
    """The measures of each model under the same weights. The models have the same cases, so they stay paired."""
    settings, jobs = models[0].settings, []
    for pooled, clusters in zip(models, cluster_codes(models)):
        by_kind: dict[Kind[Any], dict[str, Measure]] = {}
        for name, (kind, measure) in offers_for(names, pooled).items():
            by_kind.setdefault(kind, {})[name] = measure
        jobs.append([_Job(pooled, kind, measures, clusters) for kind, measures in by_kind.items()])
    draw = bootstrap.drawn_weights if jobs[0][0].efron else bootstrap.poisson_weights
    for weights in draw(jobs[0][0].count, settings.bootstrap, settings.seed):
        for own in jobs:
            for job in own:
                job.weigh(weights)
    return [{name: each for job in own for name, each in job.resamples().items()} for own in jobs]


def with_interval(m: Measure, estimate: Estimate, resamples: Resamples, pooled: PooledCases) -> Estimate:
    """The estimate with its interval, by the method that the settings name."""
    defined = resamples.defined
    if not estimate.defined or len(defined) < 2:
        interval = nan, nan
    elif pooled.settings.interval == "agresti_coull":
        interval = m.interval(m, estimate.value, resamples, pooled)
    else:
        interval = intervals.bootstrap_test(resamples.centre, defined, resamples.jackknife).interval
    return estimate._replace(interval=interval, undefined_replicates=len(resamples.values) - len(defined))


def estimates(pooled: PooledCases, names: Sequence[str]) -> dict[str, Estimate]:
    """The measures, with intervals if the settings ask for resamples."""
    offers = offers_for(names, pooled)
    found = {name: point_estimate(pooled, offer) for name, offer in offers.items()}
    if not pooled.settings.bootstrap:
        return found
    resamples = resample_measures([pooled], names)[0]
    return {name: with_interval(offers[name].measure, found[name], resamples[name], pooled) for name in names}
