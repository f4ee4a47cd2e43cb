"""One threshold for each model or run, given by the user or chosen on its validation predictions."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from monai_mammo.errors import InputError, counted, listing, option
from monai_mammo.evaluation.runs import Run

Thresholds: TypeAlias = float | Sequence[float | Sequence[float]] | Mapping[str, float | Sequence[float]]


def _by_model(given: Thresholds, models: Sequence[str], name: str) -> Mapping[str, float | Sequence[float]]:
    if isinstance(given, Mapping):
        named = {str(model): each for model, each in given.items()}
        if named.keys() != set(models):
            raise InputError(
                f"{option(name)} is for {listing(map(repr, named))}, but the models are {listing(map(repr, models))}. "
                "Give one for each model, under the same name."
            )
        return named
    values: list = list(given) if isinstance(given, list | tuple) else [given]
    if len(values) not in (1, len(models)):
        raise InputError(
            f"{option(name)} has {len(values)} entries for {counted(len(models), 'model')}. Give one for each model, "
            "in their order."
        )
    return dict(zip(models, values * (len(models) // len(values))))


def run_thresholds(runs: Sequence[Run], given: Thresholds, name: str = "threshold") -> list[float]:
    """Each run's threshold. A model has one for all its runs, or a list with one for each run, on every test set."""
    by_model = _by_model(given, list(dict.fromkeys(run.model for run in runs)), name)
    places: dict[tuple[str, str], list[int]] = {}
    for place, run in enumerate(runs):
        places.setdefault((run.model, run.test_set), []).append(place)
    found: dict[int, float] = {}
    for (model, _), own in places.items():
        cuts: list = list(each) if isinstance(each := by_model[model], list | tuple) else [each] * len(own)
        if len(cuts) != len(own):
            raise InputError(
                f"{runs[own[0]].name!r} has {counted(len(own), 'run')}, but {option(name)} has {len(cuts)} for it. "
                "Give one for each run, in their order."
            )
        found |= zip(own, cuts)
    return [found[place] for place in range(len(runs))]
