"""From a file, a data frame or a dictionary of columns to a `Table`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

import numpy as np

from monai_mammo.errors import InputError, listing
from monai_mammo.tables.table import Table, column_key, column_keys, is_compact_text

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ROWS = 20_000_000

TableSource: TypeAlias = Union[str, os.PathLike, "DataFrame", Mapping[str, Any], Table, Sequence["TableSource"]]


class Need(NamedTuple):
    """A column that a table must have, and what to say if it has none."""

    fits: Callable[[str], bool]
    what: str
    fix: str = "Rename the right one."

    @classmethod
    def one_of(cls, names: Sequence[str]) -> "Need":
        keys = column_keys(tuple(names))
        return cls(lambda name: column_key(name) in keys, " or ".join(map(repr, names)))


Needs = Sequence[str | Sequence[str] | Need]


def read_table(source: TableSource, needs: Needs = (), name: str = "cases") -> Table:
    """Read a table that has the columns in `needs`, where a tuple stands for any one of its names.

    A file may be xlsx, Parquet, or text (perhaps gzipped) in UTF-8, UTF-16 or Windows-1252 with commas, semicolons,
    tabs or bars. Its header is the first row that has the needed columns. A list holds tables to pool, or rows as
    dictionaries. Messages call a table that is no file by `name`.
    """
    wanted = [n if isinstance(n, Need) else Need.one_of([n] if isinstance(n, str) else n) for n in needs]
    if isinstance(source, Table):
        table = source
    elif isinstance(source, Mapping) or hasattr(source, "columns"):
        table = _from_columns(source, name)
    elif isinstance(source, str | os.PathLike):
        table = _from_file(source, wanted)
    elif not isinstance(source, list | tuple):
        raise InputError(f"{name}: {source!r:.60} is not a table. Give a path, a DataFrame or a dict of columns.")
    elif all(map(_is_row, source)):
        keys = dict.fromkeys(key for row in source for key in row)
        table = _from_columns({key: [row.get(key) for row in source] for key in keys}, name)
    else:
        table = pool([read_table(each, wanted, name) for each in source])
    if table.values and (absent := _unmet(wanted, [*table.headers.values(), *table.values])):
        raise InputError(
            f"{table.source}: there is no column {', nor '.join(need.what for need in absent)}. Its columns are: "
            f"{listing(dict.fromkeys(table.headers.values()), 30)}. {' '.join(dict.fromkeys(n.fix for n in absent))}"
        )
    return table


def pool(tables: Sequence[Table]) -> Table:
    """Several tables as one, such as the folds of a cross-validation."""
    first, *others = tables
    if not others:
        return first
    for table in others:
        if odd := first.values.keys() ^ table.values.keys():
            found = listing((first.headers | table.headers)[key] for key in sorted(odd))
            raise InputError(f"only one of {first.source} and {table.source} has {found}. Give all the same columns.")
    values = {key: concatenated([table.values[key] for table in tables]) for key in first.values}
    sizes = list(map(len, tables))
    _check_size(source := listing((table.source for table in tables), 3), sum(sizes))
    return replace(
        first,
        source=source,
        values=values,
        size=sum(sizes),
        rows=np.concatenate([np.arange(len(table)) if table.rows is None else table.rows for table in tables]),
        parts=tuple(table.source for table in tables),
        part_of_row=np.repeat(np.arange(len(tables)), sizes),
    )


def concatenated(columns: list[np.ndarray]) -> np.ndarray:
    """One column under another. If rows differ in shape, each becomes a cell, and reading names the odd one."""
    if all(map(is_compact_text, columns)):
        import pandas as pd

        return pd.concat(map(pd.Series, columns)).values
    if len({column.shape[1:] for column in columns}) == 1:
        return np.concatenate(list(map(np.asarray, columns)))
    return np.fromiter((row for column in columns for row in column), dtype=object)


def _unmet(needs: Sequence[Need], names: Sequence[str]) -> list[Need]:
    return [need for need in needs if not any(map(need.fits, names))]


def _is_row(item: object) -> bool:
    """Whether an item of a list is one row, and not a whole table."""
    return isinstance(item, Mapping) and any(
        isinstance(value, str | Number | None) or getattr(value, "ndim", 1) == 0 for value in item.values()
    )


def _from_file(source: str | os.PathLike, needs: Sequence[Need]) -> Table:
    from monai_mammo.tables import formats, sheets  # they import pandas

    path = Path(source)
    if path.suffix.lower() in formats.PARQUET:
        _check_size(str(source), formats.parquet_rows(path))
        return _from_columns(formats.read_parquet(path), str(source))
    sheet = sheets.read_sheet(path, lambda names: len(_unmet(needs, names)), MAX_ROWS)
    return _table(str(source), sheet.columns, sheet.rows, sheet.usual_mark)


def _from_columns(source: Any, name: str) -> Table:
    named = [(column, _array(name, column, values)) for column, values in source.items()]
    if not hasattr(source, "columns"):
        _check_aligned(source, name)
    else:  # ids often sit in a data frame's index
        levels = [level for level in source.index.names if level is not None and level not in source.columns]
        named += [(level, source.index.get_level_values(level).to_numpy()) for level in levels]
    return _table(name, named)


def _check_aligned(columns: Mapping, source: str) -> None:
    """Columns are read by position, so pandas Series must not hold the same rows in different orders."""
    series = [(name, values.index) for name, values in columns.items() if hasattr(values, "iloc")]
    for name, index in series[1:]:
        if not index.equals(series[0][1]) and set(index) == set(series[0][1]):
            raise InputError(
                f"{source}: {series[0][0]} and {name} have one index in two orders. Align them with reindex, or give "
                "arrays if their positions are right."
            )


def _array(source: str, name: object, values: Any) -> np.ndarray:
    if hasattr(values, "iloc"):
        if values.ndim == 1 and values.dtype.kind == "O" and values.dtype.name in ("str", "string", "category"):
            return values.array
        values = values.to_numpy()
    elif hasattr(values, "detach"):  # a tensor, perhaps on a GPU or in a precision that NumPy lacks
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    elif isinstance(values, list | tuple):
        if not values or isinstance(values[0], Number | np.bool_):
            with suppress(ValueError, TypeError):
                return np.asarray(values)
        return np.fromiter(values, dtype=object, count=len(values))
    array = np.asarray(values)
    if array.ndim == 0:
        raise InputError(f"{source}: {name} is a single value. Give a list or an array with one value per case.")
    return array


def _check_size(source: str, size: int) -> None:
    if size > MAX_ROWS:
        raise InputError(f"{source}: {size:,} rows are over the limit of {MAX_ROWS:,}. Split the table.")


def _table(
    source: str,
    named: Sequence[tuple[object, np.ndarray]],
    rows: np.ndarray | None = None,
    usual_mark: str | None = ".",
) -> Table:
    values: dict[str, np.ndarray] = {}
    headers: dict[str, str] = {}
    size = len(named[0][1]) if named else 0
    _check_size(source, size)
    for name, column in named:
        key = column_key(name)
        if len(column) != size:
            lengths = f"{name} has {len(column):,} values and {named[0][0]} has {size:,}"
            raise InputError(f"{source}: {lengths}. Give every column one value per case.")
        if key in values and not np.array_equal(values[key], column):
            raise InputError(f"{source}: {headers[key]!r} and {name!r} name one column twice. Remove or rename one.")
        if key:
            values[key], headers[key] = column, str(name).strip()
    return Table(source, values, headers, size, rows, usual_mark)
