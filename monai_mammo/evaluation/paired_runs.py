"""Paired tests of models that can each be one run, several seeds or several folds, and the interval of a mean."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.comparison import paired_test
from monai_mammo.evaluation.groups import Group
from monai_mammo.evaluation.kinds.base import Resamples
from monai_mammo.evaluation.pairing import align, check_paired
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.resampling import Estimate, offers_for, resample_measures, with_interval
from monai_mammo.evaluation.run_cases import ScoredRun
from monai_mammo.evaluation.settings import DEFAULT_RESAMPLES
from monai_mammo.stats.intervals import wald_test

FIRST_ROW = "row_before_pairing"


def _paired(runs: Sequence[Group]) -> list[PooledCases]:
    """The runs' cases in one row order and under the first one's resamples. Fail unless they are the same cases."""
    first = runs[0].settings
    shared = {"bootstrap": first.bootstrap or DEFAULT_RESAMPLES, "interval": first.interval, "seed": first.seed}
    tables = [run.pooled.ids for run in runs]
    numbered = [table.with_columns({FIRST_ROW: (FIRST_ROW, np.arange(len(table)))}) for table in tables]
    found: list[PooledCases] = []
    for run, table in zip(runs, align(numbered, ())):
        if run.settings.level != first.level:
            raise InputError(
                f"one model is scored per {run.settings.level} and another per {first.level}, so they cannot be "
                f"paired. Set {option('level', first.level)} for all."
            )
        cases = replace(run.pooled.cases.take(table.raw(FIRST_ROW)), ids=table.without([FIRST_ROW]))
        found.append(PooledCases(cases, replace(run.settings, **shared)))  # type: ignore[arg-type]
        check_paired(found[0], found[-1])
    return found


def _count_folds(runs: Sequence[Group]) -> int:
    """How many different sets of cases these runs have."""
    folds: list[Group] = []
    for run in runs:
        if not any(_same_cases(fold, run) for fold in folds):
            folds.append(run)
    return len(folds)


def _same_cases(first: Group, second: Group) -> bool:
    try:
        return len(first.pooled.ids) == len(second.pooled.ids) and bool(_paired([first, second]))
    except InputError:
        return False


def _values(runs: Sequence[Group], name: str) -> np.ndarray:
    return np.array([run[name] if run.estimates[name].defined else np.nan for run in runs])


def seed_means(runs: Sequence[Group]) -> dict[str, Estimate]:
    """For seeds, each measure's mean with its interval from shared resamples. Nothing for folds or one run."""
    if len(runs) == 1 or not runs[0].settings.bootstrap:
        return {}
    try:
        cases = _paired(runs)
    except InputError:
        return {}
    names, found = list(runs[0].estimates), {}
    resamples = resample_measures(cases, names)
    for name in names:
        values, centres, clusters, jackknives = zip(*(each[name] for each in resamples))
        jackknife = None if jackknives[0] is None else np.mean(jackknives, axis=0)
        mean = Resamples(np.mean(values, axis=0), float(np.mean(centres)), float(np.mean(clusters)), jackknife)
        value = float(_values(runs, name).mean())
        found[name] = with_interval(runs[0].measure(name), Estimate(value, not np.isnan(value)), mean, cases[0])
    return found


def _over_seeds(model: Sequence[Group], reference: Sequence[Group]) -> Iterator[tuple[str, float]]:
    """A t test of the difference in means. Its variance comes from the patients and from each side's runs."""
    names = list(model[0].estimates)
    resamples = resample_measures(_paired([*reference, *model]), names)
    for name in names:
        values = np.array([each[name].values for each in resamples])
        differences = values[len(reference) :].mean(axis=0) - values[: len(reference)].mean(axis=0)
        sides = [_values(runs, name) for runs in (model, reference)]
        parts = [(side.var(ddof=1) / len(side), len(side) - 1.0) for side in sides if len(side) > 1]
        if len(defined := differences[np.isfinite(differences)]) < 2:
            yield name, np.nan
            continue
        parts.append((defined.var(ddof=1), max(resamples[0][name].clusters - 1, 1)))
        variance = sum(part for part, _ in parts)
        degrees = variance**2 / sum(part**2 / own for part, own in parts) if variance else np.inf  # Satterthwaite's
        yield name, wald_test(sides[0].mean() - sides[1].mean(), variance, degrees).p_value


def _over_folds(model: Sequence[Group], reference: Sequence[Group], folds: int) -> Iterator[tuple[str, float]]:
    """Nadeau and Bengio's corrected paired t test, which allows for the training cases that the folds share."""
    if len(model) != len(reference):
        raise InputError(
            f"the reference has {len(reference)} runs on different cases, but another model has {len(model)}, so they "
            "cannot be paired. Give every model the same folds, in the same order."
        )
    for pair in zip(reference, model):
        _paired(pair)
    for name in model[0].estimates:
        differences = _values(model, name) - _values(reference, name)
        variance = differences.var(ddof=1) * (1 / len(differences) + 1 / (folds - 1))
        yield name, wald_test(differences.mean(), variance, len(differences) - 1).p_value


def _single_runs(reference: ScoredRun, others: Mapping[str, ScoredRun]) -> Iterator[tuple[tuple[str, str], float]]:
    """The tests of `compare`."""
    runs, names = [reference, *others.values()], list(reference.estimates)
    cases = _paired(runs)
    # Weights go by the patients' ids, so equal settings have resampled the same patients for every run already.
    weights = {
        (run.pooled.cluster_id, run.settings.bootstrap, run.settings.interval, run.settings.seed) for run in runs
    }
    paired = len(weights) == 1 and reference.pooled.cluster_id and all(list(run.resamples) == names for run in runs)
    base, *rest = [run.resamples for run in runs] if paired else resample_measures(cases, names)
    for name, offer in offers_for(names, cases[0]).items():
        for (model, run), own in zip(others.items(), rest):
            difference = -np.diff(_values([reference, run], name)).item()
            yield (
                (model, name),
                paired_test(offer, difference, base[name], own[name], cases[0].settings.interval).p_value,
            )


def name_of_test(model: Sequence[Group], reference: Sequence[Group]) -> str:
    """Which test `p_values` uses for these runs, for a methods paragraph."""
    if len(model) == len(reference) == 1:
        return "a two-sided paired test on the same resamples"
    if _count_folds(reference) > 1:
        return "a two-sided paired t test over the folds, with Nadeau and Bengio's correction"
    return (
        "a two-sided t test with Satterthwaite's degrees of freedom, whose variance is that of the paired resamples "
        "plus that of the mean over the runs"
    )


def p_values(models: Mapping[str, Sequence[ScoredRun]], reference: str) -> dict[tuple[str, str], float]:
    """The two-sided p-value against the reference, by model and measure. The models are all on one test set."""
    base = models[reference]
    single = {name: runs[0] for name, runs in models.items() if name != reference and len(runs) == len(base) == 1}
    found = dict(_single_runs(base[0], single)) if single else {}
    folds = _count_folds(base)
    with np.errstate(invalid="ignore"):  # a user's measure can be infinite
        for name, runs in models.items():
            if name != reference and name not in single:
                tests = _over_seeds(runs, base) if folds == 1 else _over_folds(runs, base, folds)
                found |= {(name, measure): p_value for measure, p_value in tests}
    return found
