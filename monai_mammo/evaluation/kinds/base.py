"""What a measure is, and what every kind of measure provides."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from monai_mammo.evaluation.cases import Part
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.stats import intervals
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.tables.grid import Grid

if TYPE_CHECKING:
    from monai_mammo.evaluation.groups import Group

Summary = TypeVar("Summary")
Interval = tuple[float, float]

BIAS_ALLOWANCE = 2.0  # resamples show only about half of the bias of a maximum or an absolute value


class Resamples(NamedTuple):
    """One measure on every resample."""

    values: np.ndarray  # NaN where undefined
    centre: float  # the value of the sample itself, computed as for a resample
    clusters: float  # how many independent cases the measure rests on
    jackknife: np.ndarray | None = None  # its value without each cluster in turn

    @property
    def defined(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]


def proportion_interval(m: "Measure", value: float, resamples: Resamples, pooled: PooledCases) -> Interval:
    """Agresti and Coull's interval on the measure's range, at the effective sample size that the resamples give."""
    floor, width, defined = m.bounds[0], m.bounds[1] - m.bounds[0], resamples.defined

    def limits(value: float) -> Interval:
        share = min(max((value - floor) / width, 0), 1)
        return intervals.score_interval(share, defined.var(ddof=1) / width**2, resamples.clusters, m.dispersion)

    low, high = limits(value)
    if m.optimistic:
        low = limits(value - BIAS_ALLOWANCE * max(defined.mean() - resamples.centre, 0))[0]
    return floor + width * low, floor + width * high


@dataclass(frozen=True)
class Measure:
    """A formula on its kind's summary, with what its interval and its line in a table need."""

    label: str
    formula: Callable[[Any], np.ndarray]
    base: str  # the summary's count of the cases that the measure rests on
    dispersion: float = 1.0  # its variance as a share of a proportion's on that many cases, until the data say better
    if_undefined: float = 0.0
    bounds: Interval = (0.0, 1.0)
    optimistic: bool = False  # noise alone raises it
    smaller_is_better: bool = False
    percent: bool = False  # whether a table in percent shows it so
    digits: int = 4
    note: str = ""
    definition: str = ""  # a sentence for the methods paragraph
    interval: Callable[["Measure", float, Resamples, PooledCases], Interval] = proportion_interval
    interval_note: str = ""  # how that differs from the usual one, as a clause for the methods paragraph


class Family(NamedTuple):
    """Measures whose name ends in a number, such as `recall_at_fpr_0.1`."""

    largest: float
    make: Callable[[float], Measure]


class Kind(Generic[Summary]):
    """Measures that read one summary of the cases. The summary is made of sums, so it serves resamples too."""

    name: str
    needs: str  # what the cases must hold, in words
    part: type[Part] | None = None  # the per-image output that it reads; None for labels, which are pooled
    measures: Mapping[str, Measure] = {}
    families: Mapping[str, Family] = {}
    stepwise = False  # whether its measures move in steps of whole cases

    def applies(self, pooled: PooledCases) -> bool:
        """Whether the cases hold the output that it reads."""
        return self.part is not None and pooled.cases.find(self.part) is not None

    def adapt(self, name: str, measure: Measure, pooled: PooledCases) -> Measure | None:
        """The measure as it is on cases to which the kind applies, or None if they still cannot give it."""
        return measure

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Summary]:
        """The summary as sums over rows. Unless it must be `exact`, it may be coarser where that saves time."""
        raise NotImplementedError

    def summarize(self, pooled: PooledCases) -> Summary:
        return self.tally(pooled, exact=True).total()

    def of(self, pooled: PooledCases) -> Summary:
        """The summary of the cases as they are."""
        if self.name not in pooled.summaries:
            pooled.summaries[self.name] = self.summarize(pooled)
        return cast(Summary, pooled.summaries[self.name])

    def smooth(self, summary: Summary, rows_per_cluster: float, rng: np.random.Generator) -> Summary:
        """The summaries of resamples, as the default interval method sees them."""
        return summary

    def counts(self, pooled: PooledCases) -> Mapping[str, float | np.ndarray]:
        """Its entries in `Result.counts`."""
        return {}

    def details(self, pooled: PooledCases) -> dict[str, object]:
        """Its further entries in `result.json`."""
        return {}

    def grids(self, group: "Group") -> Iterable[Grid]:
        """Its tables beside those of the protocols."""
        return ()

    def facts(self, group: "Group") -> Iterable[str]:
        """Its lines under the tables."""
        return ()

    def warnings(self, group: "Group") -> Iterable[str]:
        """Why its numbers could mislead."""
        return ()

    def methods(self, group: "Group") -> Iterable[str]:
        """Its sentences in the methods paragraph."""
        return ()


class BinaryKind(Kind[Summary]):
    """Measures of malignant against the rest."""

    needs = "a binary label, and a score or a prediction"

    def applies(self, pooled: PooledCases) -> bool:
        return pooled.is_binary
