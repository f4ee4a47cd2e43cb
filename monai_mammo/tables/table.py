"""Columns by name, converted on request, with errors that point at the row."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from monai_mammo.errors import InputError, listing, option
from monai_mammo.tables import cells
from monai_mammo.tables.ids import ALIASES, factorize


@lru_cache(maxsize=4096)
def column_key(name: object) -> str:
    """What is left of a column's name without case, spaces and punctuation: `Patient ID` is `patient_id`."""
    return re.sub(r"[\W_]", "", str(name).casefold())


@lru_cache(maxsize=4096)
def column_keys(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(column_key, names))


def is_compact_text(column: np.ndarray) -> bool:
    """Whether a column is in pandas's own array for text, which has most of the methods of NumPy's."""
    return not isinstance(column, np.ndarray) and column.dtype.name == "str"


def _short(source: str) -> str:
    return "/".join(Path(source).parts[-2:])


def _is_nested(cell: object) -> bool:
    return isinstance(cell, list | tuple | np.ndarray) or hasattr(cell, "detach")


def _stacked(values: np.ndarray) -> np.ndarray:
    """A column whose cells are tensors, arrays or lists, as one array. If they differ in shape, as lists."""
    plain = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in values]
    with suppress(ValueError):
        return np.array(plain)
    return np.fromiter(plain, dtype=object, count=len(plain))


@dataclass(frozen=True)
class Table:
    """Columns of equal length, found by name in any spelling."""

    source: str
    values: dict[str, np.ndarray]  # by column_key; text may stay in pandas's compact arrays until `raw` is asked for it
    headers: dict[str, str]  # column_key to the name as it was written
    size: int
    rows: np.ndarray | None = None  # each row's number in its file; None counts from 0, as Python does
    usual_mark: str | None = "."  # how to read "1.234" when no cell decides it
    parts: tuple[str, ...] = ()  # the sources of the tables that were pooled into this one
    part_of_row: np.ndarray | None = None
    classes: tuple[str, ...] = ()  # what the columns of a two-dimensional score stand for, where headers said so
    notes: tuple[str, ...] = ()  # sentences for the result, on how the table was read
    unit: str = "image"  # what one row is: an image or, where exams were split into sides, a breast
    joined: "Table | None" = None  # the columns that came from another table, with its name and row numbers
    _groups: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.size

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.values

    def has_any(self, names: tuple[str, ...]) -> bool:
        return not column_keys(names).isdisjoint(self.values)

    @property
    def name(self) -> str:
        """The file with the folder that holds it, and no more of a path that may go into a report."""
        return _short(self.source)

    @property
    def columns(self) -> list[str]:
        """The names, in lower case with underscores."""
        return [re.sub(r"[\W_]+", "_", name.casefold()).strip("_") for name in self.headers.values()]

    def raw(self, name: str) -> np.ndarray:
        if not self.values:  # an empty list of rows lacks no column
            return np.empty(0)
        if (key := column_key(name)) not in self.values:
            found = listing(self.headers.values(), 30)
            raise InputError(f"{self.source}: there is no column {name!r}. Its columns are: {found}.")
        values = np.asarray(self.values[key])
        if values.dtype == object and values.ndim == 1 and self.size and _is_nested(values[0]):
            values = _stacked(values)
        self.values[key] = values
        return values

    def compact(self, name: str) -> np.ndarray:
        """`raw`, except that text stays in pandas's own array, which compares and converts faster."""
        stored = self.values.get(column_key(name))
        return self.raw(name) if stored is None or isinstance(stored, np.ndarray) else stored

    def is_numeric(self, name: str) -> bool:
        """Whether a column is an array of numbers, and not of text or other cells."""
        return name in self and self.values[column_key(name)].dtype.kind in "biuf"

    def holds_lists(self, name: str) -> bool:
        """Whether each row of a column has several values, in an array or as Python prints a list."""
        column = self.values[column_key(name)]
        if column.dtype.kind in "biuf":
            return column.size > self.size
        first = column[0] if self.size else None
        if isinstance(first, str):
            return len(cells.items(first.strip())) > 1
        return len(first) > 1 if isinstance(first, list | tuple) else prod(getattr(first, "shape", ())) > 1

    def header(self, name: str) -> str:
        """The column's name as the user wrote it."""
        return self.headers[column_key(name)]

    def with_columns(self, columns: Mapping[str, tuple[str, np.ndarray]]) -> "Table":
        """The table with these columns added or replaced. Each comes with the header that messages call it by."""
        values = {column_key(name): column for name, (_, column) in columns.items()}
        headers = {column_key(name): header for name, (header, _) in columns.items()}
        return replace(self, values=self.values | values, headers=self.headers | headers)

    def without(self, names: Iterable[str]) -> "Table":
        gone = set(map(column_key, names))
        values = {key: column for key, column in self.values.items() if key not in gone}
        return replace(self, values=values, headers={key: self.headers[key] for key in values})

    def with_note(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, note))

    def take(self, rows: np.ndarray) -> "Table":
        """The table of these rows, by position."""
        values = {key: column[rows] for key, column in self.values.items()}
        numbers = rows if self.rows is None else self.rows[rows]
        parts = None if self.part_of_row is None else self.part_of_row[rows]
        joined = None if self.joined is None else self.joined.take(rows)
        return replace(self, values=values, size=len(rows), rows=numbers, part_of_row=parts, joined=joined)

    def with_aliases(self) -> "Table":
        """The table in which an id that has its other usual name, such as `side`, also has ours."""
        found = {ours: theirs for ours, theirs in ALIASES.items() if theirs in self and ours not in self}
        return self.with_columns({ours: (self.header(theirs), self.raw(theirs)) for ours, theirs in found.items()})

    def row_number(self, i: int) -> object:
        number = i if self.rows is None else self.rows[i]
        return number if self.part_of_row is None else f"{number} of {_short(self.parts[self.part_of_row[i]])}"

    def error(self, i: int, message: str, column: str = "") -> InputError:
        """The error for row `i`, which it names by its number in the table that `column` came from, and by its id."""
        origin = self.joined if self.joined is not None and column in self.joined else self
        case = f" (image_id {cells.as_text(self.raw('image_id')[i])!r})" if "image_id" in self else ""
        return InputError(f"{origin.source}, row {origin.row_number(i)}{case}: {message}")

    def check(self, bad: np.ndarray, name: str, problem: str) -> None:
        """Refuse the table if any row is `bad`, and quote the first such cell."""
        if bad.any():
            i, count = int(bad.argmax()), np.count_nonzero(bad)
            value = self.raw(name)[i]
            text = value.strip() if isinstance(value, str) else str(value)
            more = f" {count:,} rows are like this." if count > 1 else ""
            raise self.error(i, f"{self.header(name)} is {repr(text[:60]) if text else 'empty'}, {problem}{more}", name)

    def check_unique(self, name: str, fix: str = "Remove one, or give each its own id.") -> None:
        """Refuse an empty or repeated id."""
        texts = self.compact_text(name)
        self.check(np.asarray(texts == ""), name, "but every row needs one. Fill it in.")
        codes, distinct = factorize(texts)
        if len(distinct) < len(self):
            i = int(np.argmax(codes != np.arange(len(self))))  # codes count up until the first repeat
            earlier = self.row_number(int(codes[i]))
            raise self.error(i, f"{self.header(name)} {texts[i]!r} repeats row {earlier}. {fix}")

    def _flat(self, name: str) -> np.ndarray:
        values = self.raw(name)
        if values.size != len(self):
            raise InputError(f"{self.source}: {name} has shape {values.shape}. Give one value per row.")
        return values.reshape(-1)

    @staticmethod
    def _texts(values: np.ndarray) -> list[str]:
        items = values.tolist()
        try:
            return list(map(str.strip, items))
        except TypeError:
            return list(map(str if values.dtype.kind in "iu" else cells.as_text, items))

    def text(self, name: str) -> np.ndarray:
        """The cells as stripped text, "" where blank."""
        return np.array(self._texts(self._flat(name)), dtype=object)

    def compact_text(self, name: str) -> np.ndarray:
        """`text`, in pandas's own array if the column is in one."""
        values: Any = self.compact(name)
        if is_compact_text(values):
            import pandas as pd

            return pd.Series(values).str.strip().fillna("").array
        return self.text(name)

    def distinct(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A code for each row, and the cells that the codes stand for, in the order in which they first occur."""
        values = self.compact(name)
        codes, distinct = factorize(self._flat(name) if isinstance(values, np.ndarray) else values)
        return codes, np.asarray(distinct)

    def groups(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A code for each row, and the sorted texts that the codes stand for. Row order plays no part."""
        if name not in self._groups:
            codes, distinct = self.distinct(name)
            texts = self._texts(distinct)
            if not "".join(texts).isascii():  # macOS stores an accent apart from its letter
                texts = [normalize("NFC", text) for text in texts]
            # Fixed-width text sorts faster, but one long cell would make every cell as long.
            width = max(map(len, texts), default=0)
            fixed = np.array(texts, dtype=f"U{width or 1}" if width <= 64 else object)
            names, order = np.unique(fixed, return_inverse=True)
            self._groups[name] = order[codes], names
        return self._groups[name]

    def _lookup(self, name: str, meaning: Callable[[str], object], problem: str, kind: type = bool) -> np.ndarray:
        """Translate each distinct cell once. `meaning` gives None for a cell that it does not know."""
        codes, distinct = self.distinct(name)
        meanings = [meaning(cells.class_name(value)) for value in distinct.tolist()]
        self.check(np.array([m is None for m in meanings], dtype=bool)[codes], name, problem)
        return np.array(meanings, kind)[codes]

    def labels(self, name: str, positive: Iterable[object] | None = None) -> np.ndarray:
        """True for the positive class: 1, yes, malignant and the like, or one of `positive`."""
        if positive is not None:
            return self._members(name, {cells.class_name(value) for value in positive})
        if self.is_numeric(name):
            values = self._flat(name)
            ones = values == 1
            if np.count_nonzero(ones) + np.count_nonzero(values == 0) == len(self):
                return ones
        fix = f"Use 0 and 1, or name the positive classes with {option('positive_class')}."
        return self._lookup(name, cells.LABELS.get, f"which is not a binary label. {fix}")

    def _members(self, name: str, positive: Collection[str]) -> np.ndarray:
        # 0/1 labels may be spelt as words; then "malignant" and "1" are one class.
        wanted = {cells.LABELS.get(text) for text in positive if text in ("0", "1")} - {None}

        def member(text: str) -> bool | None:
            if text in cells.NO_CLASS or not cells.is_class(text):
                return None
            return cells.is_among(text, positive) or cells.LABELS.get(text) in wanted

        return self._lookup(
            name, member, "which is not a class. Give each row a whole number or a name, or leave it out."
        )

    def sides(self, name: str) -> np.ndarray:
        """The laterality as "L" or "R", and "" where blank."""
        return self._lookup(name, cells.SIDES.get, "which is not a side. Use L or R.", object)

    def id_text(self, name: str) -> np.ndarray:
        """An id as text that can be compared between tables."""
        return self.sides(name) if name == "laterality" else self.text(name)

    def on_right(self, name: str) -> np.ndarray:
        """True for a right breast, in a column that must have no blank."""
        return self._lookup(name, cells.ON_RIGHT.get, "which is not a side. Give every row L or R.")

    def numbers(self, name: str, blank_ok: bool = False, flat: bool = True) -> np.ndarray:
        """The cells as finite float64, in a new array; with `blank_ok`, NaN where blank.

        Unless `flat`, each row may hold several numbers.
        """
        numbers = self._as_floats(name)
        if flat and numbers.size > len(self):
            self.check(np.ones(len(self), bool), name, "where one number is needed.")
        if np.count_nonzero(np.isfinite(numbers)) < numbers.size:
            bad = np.asarray(~np.isfinite(numbers).reshape(len(self), -1).all(axis=1))
            if blank_ok:
                rows = np.flatnonzero(bad)
                bad[rows] = [text.casefold() not in cells.BLANKS for text in self._texts(self.raw(name)[rows])]
            self.check(bad, name, "where a finite number is needed. Fix that case or leave it out.")
        return numbers.reshape(-1) if flat else numbers

    def _as_floats(self, name: str) -> np.ndarray:
        """Most columns convert as they are. Text that pandas keeps in Arrow does so five times as fast there."""
        if self.usual_mark == "." or self.is_numeric(name):
            stored: Any = self.compact(name)
            with suppress(ValueError, TypeError):
                if getattr(stored.dtype, "storage", "") == "pyarrow":
                    return stored.astype("float64[pyarrow]").to_numpy(float, copy=True, na_value=np.nan)
                return self.raw(name).astype(np.float64)
        values = self.raw(name)
        texts = self._texts(values.reshape(-1))
        if values.ndim == 1 and any(map("".join(texts).__contains__, ")]")):
            return self._parse_lists(name, texts)
        mark = cells.decimal_mark(texts, self.usual_mark)
        if mark is None:  # the numbers in other columns may decide it
            others = (cell for column in self.values.values() for cell in column[:1000] if isinstance(cell, str))
            mark = cells.decimal_mark([*texts, *(cell for cell in others if re.fullmatch(r"\d+[.,]\d+", cell))], None)
        if mark is None:
            marked = np.array([bool(re.search("[,.]", text)) for text in texts]).reshape(len(self), -1).any(axis=1)
            self.check(
                np.asarray(marked), name, "whose mark may be decimal or between thousands. Save it without grouping."
            )
        return cells.as_numbers(texts, mark or ".").reshape(values.shape)

    def _parse_lists(self, name: str, texts: list[str]) -> np.ndarray:
        codes, distinct = factorize(np.array(texts, dtype=object))
        rows = list(map(cells.items, distinct))
        width = len(rows[0])
        odd = np.fromiter(map(len, rows), int) != max(width, 1)
        self.check(odd[codes], name, f"but the first row holds {width}. Give every row the same number of values.")
        numbers = cells.as_numbers([text for row in rows for text in row], ".")
        return (numbers if width == 1 else numbers.reshape(-1, width))[codes]
