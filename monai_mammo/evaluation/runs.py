"""From the many ways to give several models to one list of runs, each with its model's and its test set's name."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, TypeAlias, Union

import numpy as np
from typing_extensions import TypedDict

from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation.differences import Comparison
from monai_mammo.evaluation.from_table.api import FrocCurve
from monai_mammo.evaluation.groups import ProtocolResult, subgroup_rows
from monai_mammo.evaluation.readers.readings import choose_names
from monai_mammo.evaluation.result import Result
from monai_mammo.tables import Table, TableSource, read_table
from monai_mammo.tables.reading import Need
from monai_mammo.tables.table import column_key

Source: TypeAlias = Union[TableSource, Result, ProtocolResult, FrocCurve]  # noqa: UP007
Models: TypeAlias = Union[Source, Comparison, Sequence["Models"], Mapping[str, "Models"]]  # noqa: UP007

SOURCE_TYPES = os.PathLike, Mapping, Iterator, Table, ProtocolResult, FrocCurve
MAX_RUNS = 2000
FORMS = "Give tables or results, as in {'A': 'a.csv', 'B': ['b_seed0.csv', 'b_seed1.csv']} or {'A': {'test': result}}."


class ListingOptions(TypedDict, total=False):
    """The options that say which models and runs there are.

    Attributes:
        names: what to call the models. By default their keys, files or columns name them.
        models: in a table with one score column per model, those columns. `*` stands for any text, as in `"AI_*"`.
            Several such tables are several test sets.
        runs: in a table that holds several seeds or folds, the column that distinguishes them. A table without that
            column is one run.
        detections: as for `evaluate`; or a list or a dictionary of such tables, with one for each model.
    """

    names: Sequence[str] | None
    models: str | Sequence[str] | None
    runs: str | None
    detections: Models | None


class Run(NamedTuple):
    """One set of predictions: one seed or fold of a model, on one test set."""

    model: str
    test_set: str
    source: Source
    score_column: str | None = None
    detections: TableSource | None = None
    within: tuple[str, str] | None = None  # where there are subgroups: the whole test set, and the subgroup

    @property
    def name(self) -> str:
        return f"{self.model} on {self.test_set}" if self.test_set else self.model

    @property
    def is_table(self) -> bool:
        return not isinstance(self.source, Result | ProtocolResult | FrocCurve)


def _holds_sources(value: object) -> bool:
    """Whether this is, or holds nothing but, tables and results. The cells of a dictionary of columns are neither."""
    if isinstance(value, str):
        return Path(value).suffix[1:2].isalpha() or "/" in value or os.path.exists(value)
    if isinstance(value, list | tuple):
        return all(map(_holds_sources, value))
    return isinstance(value, SOURCE_TYPES) or hasattr(value, "columns")


def _is_named(value: object) -> bool:
    """Whether this is a dictionary of models or of test sets."""
    return isinstance(value, Mapping) and not isinstance(value, Result) and all(map(_holds_sources, value.values()))


def _is_several(value: object) -> bool:
    """Whether this is a list of tables or results, and not the rows of one table."""
    if not isinstance(value, list | tuple):
        return isinstance(value, Iterator)  # as from Path.glob
    first = value[0] if value else None
    return not isinstance(first, dict) or _is_named(first) or not any(map(np.isscalar, first.values()))


def _sources(value: Models, name: str) -> list[Source]:
    """The runs of one model on one test set. A folder stands for the predictions that a loop stored in it."""
    found: list = list(value) if _is_several(value) else [value]  # type: ignore[arg-type]
    if not found:
        raise InputError(f"{name!r} has an empty list of runs. Give at least one, or check the pattern of its files.")
    for each in found:
        if isinstance(each, Comparison) or _is_named(each):
            raise InputError(f"{name!r} holds several models or test sets where one run is needed. {FORMS}")
    return [Path(each, "predictions.csv") if _is_folder(each) else each for each in found]


def _is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(source)


def default_names(values: Sequence[object]) -> list[str]:
    """The shortest part of the files' paths that distinguishes them, or else numbers."""
    paths = [Path(value) for value in values if isinstance(value, str | os.PathLike)]
    stems = [path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem for path in paths]
    for names in stems, [path.parent.name for path in paths], list(map(str, paths)):
        if len(set(names) - {""}) == len(values):
            return names
    return [f"model {number}" for number in range(1, len(values) + 1)] if len(values) > 1 else ["model"]


def _named(given: Sequence[Models]) -> list[tuple[str, Models]]:
    """Each model, with its name if it was given one."""
    values: Sequence = list(given[0]) if len(given) == 1 and _is_several(given[0]) else given  # type: ignore[arg-type]
    found: list[tuple[str, Models]] = []
    for value, default in zip(values, default_names(values)):
        if isinstance(value, Comparison):
            found += value.models.items()
        elif _is_named(value):
            found += [(str(name), each) for name, each in value.items()]
        elif isinstance(value, str) or _holds_sources(value):
            found.append((default, value))
        else:
            raise InputError(f"cannot use this {type(value).__name__} as a model. {FORMS}")
    return found


def _renamed(runs: list[Run], names: Sequence[str]) -> list[Run]:
    old = list(dict.fromkeys(run.model for run in runs))
    new = [names] if isinstance(names, str) else list(map(str, names))
    if len(new) != len(old) or len(set(new)) != len(old):
        raise InputError(f"{option('names')} is {names!r:.200}. Give each of the {len(old)} models a name of its own.")
    return [run._replace(model=new[old.index(run.model)]) for run in runs]


def _table(run: Run, patterns: Sequence[str], name: str) -> Table:
    """The run's table, whose header is the first row with one of these names."""
    if not run.is_table:
        raise InputError(f"{option(name)} names columns, but {run.name!r} is a result. Give its table.")

    def fits(header: str) -> bool:
        return any(
            column_key(header) == column_key(p) or fnmatchcase(header.casefold(), p.casefold()) for p in patterns
        )

    need = Need(fits, listing(map(repr, patterns)), f"Check {option(name)}.")
    return read_table(run.source, [need], run.name)


def column_runs(run: Run, patterns: str | Sequence[str], name: str) -> Iterator[Run]:
    """One run for each column of a wide table that the option `name` chooses. `*` stands for any text."""
    wanted = [patterns] if isinstance(patterns, str) else list(map(str, patterns))
    table = _table(run, wanted, name)
    for column in choose_names("column", wanted, list(table.headers.values()), table.source):
        yield Run(column, run.test_set, table, column)


def _split(runs: Sequence[Run], column: str) -> Iterator[Run]:
    """The runs in each table that has this column. At least one must have it."""
    refusals = []
    for run in runs:
        try:
            table = _table(run, [column], "runs")
        except InputError as error:  # any other fault of the table is reported when it is scored
            refusals.append(error)
            yield run
        else:
            yield from (run._replace(source=table.take(rows)) for _, rows in subgroup_rows(table, column))
    if refusals and len(refusals) == len(runs):
        raise refusals[0]


def _with_detections(runs: list[Run], detections: Models) -> list[Run]:
    """One table of images serves several detectors. Otherwise each run has its own table of detections."""
    found = [(name, each) for name, value in _named([detections]) for each in _sources(value, name)]
    if len(runs) == 1:
        return [runs[0]._replace(model=name, detections=each) for name, each in found]
    if len(found) != len(runs):
        raise InputError(
            f"{option('detections')} has {len(found)} tables for {len(runs)} tables of images. Give one for each, or "
            "give only one table of images."
        )
    return [run._replace(detections=each) for run, (_, each) in zip(runs, found)]


def list_runs(given: Sequence[Models], options: ListingOptions) -> list[Run]:
    """The runs in what the user gave, in that order."""
    named = _named(given)
    if not named:
        raise InputError(f"there are no models. {FORMS}")
    if repeated := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
        raise InputError(f"several models are called {repeated[0]!r}. Give each a name of its own.")
    found = []
    for name, value in named:
        test_sets: Mapping = value if _is_named(value) else {"": value}  # type: ignore[assignment]
        found += [Run(name, str(test), each) for test, own in test_sets.items() for each in _sources(own, name)]
    if (models := options.get("models")) is not None:  # then the columns are the models, and each table is a test set
        tables = [run._replace(test_set=run.test_set or run.model * (len(named) > 1)) for run in found]
        found = [each for run in tables for each in column_runs(run, models, "models")]
    if (runs := options.get("runs")) is not None:
        found = list(_split(found, runs))
    if (detections := options.get("detections")) is not None:
        found = _with_detections(found, detections)
    if not 0 < len(found) <= MAX_RUNS:
        raise InputError(f"there are {len(found):,} sets of predictions. Give 1 to {MAX_RUNS:,}.")
    return found if (names := options.get("names")) is None else _renamed(found, names)
