"""Finding the header and the data rows in delimited text."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from monai_mammo.errors import InputError, listing
from monai_mammo.tables.cells import as_number
from monai_mammo.tables.formats import HEAD_ROWS, NARROW, read_texts
from monai_mammo.tables.spreadsheet import unescape

MAX_COLUMNS = 5_000
MAX_UNWRITTEN_CELLS = 10_000_000  # that short rows leave out
HEAD_CHARACTERS = 130_000  # the csv module takes no longer cell
SEPARATORS = ",;\t|"
TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
TOO_LONG = "it has more cells than the header. Delete stray cells, and quote any cell that holds the separator."
STRAY_QUOTE = 'Remove it, or quote the whole cell and write the mark twice ("").'


class Sheet(NamedTuple):
    columns: list[tuple[str, np.ndarray]]
    rows: np.ndarray  # numbered as a spreadsheet shows them
    usual_mark: str | None


class Header(NamedTuple):
    unmet: int
    row: int
    separator: str
    names: list[str]
    text: str

    @property
    def usual_mark(self) -> str:
        """The decimal mark. Where semicolons separate, a point often groups thousands."""
        return "," if self.separator == ";" else "."

    def place(self, path: Path, i: int) -> str:
        return f"{path}, row {i + self.row + 2}"


def read_sheet(path: Path, unmet: Callable[[list[str]], int], max_rows: int) -> Sheet:
    """The columns under the row that leaves the fewest needs `unmet`."""
    sheets = {name: list(_headers(text, unmet)) for name, text in read_texts(path).items()}
    if len(fitting := [name for name, headers in sheets.items() if any(not h.unmet for h in headers)]) > 1:
        raise InputError(
            f"{path}: the sheets {listing(map(repr, fitting))} each hold such a table. Save one by itself."
        )
    # A title that happens to name the columns has fewer cells than the header under it.
    header = min(chain(*sheets.values()), key=lambda h: (h.unmet, -sum(map(bool, h.names)), h.row), default=None)
    if header is None:
        raise InputError(f"{path}: the file is empty. It needs a header and one row per case.")
    if header.unmet:  # the caller names what is missing
        return Sheet([(name, np.array([])) for name in header.names], np.array([]), ".")
    grid = _grid(path, header, max_rows)
    keep = _data_rows(path, grid, header)
    columns = [(name, column if len(keep) == len(column) else column[keep]) for name, column in zip(header.names, grid)]
    if "'" in header.text and re.search(r"'[=+\-@]", header.text):
        columns = [(name, np.array(list(map(unescape, column.tolist())), dtype=object)) for name, column in columns]
    return Sheet(columns, keep + header.row + 2, header.usual_mark)


def _records(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text[:HEAD_CHARACTERS], newline=""), delimiter=separator, skipinitialspace=True)


def _headers(text: str, unmet: Callable[[list[str]], int]) -> Iterator[Header]:
    """For each separator, the first row that comes closest to being the header."""
    head = text[:HEAD_CHARACTERS]
    for separator in [each for each in SEPARATORS if each in head] or SEPARATORS[0]:
        best: tuple[tuple[int, bool], Header] | None = None
        for row, cells in enumerate(islice(_records(text, separator), HEAD_ROWS)):
            names = [unescape(cell.strip()) for cell in cells]
            filled = list(filter(None, names))
            rank = unmet(filled), len(filled) < 2
            if filled and (best is None or rank < best[0]):
                best = rank, Header(rank[0], row, separator, names, text)
            if not any(rank):
                break
        if best:
            yield best[1]


def _grid(path: Path, header: Header, max_rows: int) -> list[np.ndarray]:
    """The cells below the header, as columns of text."""
    text, separator = header.text, header.separator
    data = text.encode()
    if (lines := np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) > max_rows + HEAD_ROWS:
        raise InputError(f"{path}: it is over the limit of {max_rows:,} rows. Split the table.")
    if len(header.names) > NARROW and not header.names[-1]:  # a spreadsheet saves every column that was ever formatted
        text = "\n".join(line.rstrip(separator) for line in text.split("\n"))
        data = text.encode()
    width = max(map(len, islice(_records(text, separator), header.row + HEAD_ROWS))) + 1
    if width > MAX_COLUMNS + 1:
        raise InputError(f"{path}: it is over the limit of {MAX_COLUMNS:,} columns. Keep only the needed ones.")
    if lines * (width - 1) > len(text) + MAX_UNWRITTEN_CELLS:
        raise InputError(f"{path}: most rows are empty or far shorter than the header. Delete the stray cells.")
    # A first row of words keeps every cell as text. pandas 3.1 reads that six times as fast as with dtype=str.
    words = separator.join(["text"] * width)
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{words}\n".encode() + data),
            sep=separator,
            header=None,
            low_memory=False,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if line := re.search(r"in line (\d+)", str(error)):
            raise InputError(f"{path}, row {int(line[1]) - 1}: {TOO_LONG}") from error
        if row := re.search(r"starting at row (\d+)", str(error)):
            raise InputError(
                f"{path}, row {row[1]}: a quote mark opens here and never closes. {STRAY_QUOTE}"
            ) from error
        raise InputError(f"{path}: not a readable table ({str(error).strip()}). Save it again as CSV.") from error
    grid = [frame[i].values[header.row + 2 :] for i in range(width)]
    if len(frame) <= lines - text.endswith("\n") + 1:
        _check_quotes(path, grid, header)
    for column in grid[len(header.names) :]:
        if (extra := np.flatnonzero(column != "")).size:
            raise InputError(f"{header.place(path, extra[0])}: {TOO_LONG}")
    return grid[: len(header.names)]


def _check_quotes(path: Path, grid: list[np.ndarray], header: Header) -> None:
    """Two stray quote marks make one cell of all the rows between them. A real cell's lines do not look like rows."""
    separator = re.escape(header.separator)
    spaced = header.text.count(f"{header.separator} ") > header.text.count(header.separator) / 2
    between_cells = re.compile(separator if spaced else f"{separator}(?! )")  # prose has a space after its commas
    grid = list(map(np.asarray, grid))
    for i in sorted({i for column in grid for i, cell in enumerate(column) if "\n" in cell and "\n" in cell.strip()}):
        cells = [column[i] for column in grid]
        least = max(place or 1 for place, cell in enumerate(cells) if cell)
        lines = header.separator.join(cells[: least + 1]).split("\n")
        if sum(len(between_cells.findall(line)) >= least for line in lines) > 1:
            raise InputError(
                f"{header.place(path, i)}: a quote mark opens here and closes {len(lines) - 1:,} lines later, which "
                f"hides the rows between. {STRAY_QUOTE}"
            )


def _data_rows(path: Path, grid: list[np.ndarray], header: Header) -> np.ndarray:
    """The positions of the rows that are not empty, a repeat of the header, or a total or remark under the data."""
    empty, repeats = (np.flatnonzero(grid[0] == text) for text in ("", header.names[0]))
    for name, column in zip(header.names, grid):
        empty = empty[column[empty] == ""]
        repeats = repeats[column[repeats] == name]
    keep = np.ones(len(grid[0]), dtype=bool)
    keep[empty] = keep[repeats] = False
    rows = np.flatnonzero(keep)
    for _ in range(min(len(rows) - 1, HEAD_ROWS) * (len(grid) > 1)):
        filled = [column[rows[-1]].strip() for column in grid if column[rows[-1]].strip()]
        if not (_is_remark(filled) or _is_total(path, grid, rows, header)):
            break
        rows = rows[:-1]
    return rows


def _is_remark(filled: list[str]) -> bool:
    """A lone id or label right under the data is a row with cells missing, which must be reported, not dropped."""
    return not filled or (len(filled) == 1 and (len(filled[0].split()) > 2 or filled[0].startswith(("#", "```"))))


def _is_total(path: Path, grid: list[np.ndarray], rows: np.ndarray, header: Header) -> bool:
    """Whether the last row is called a total and is one. A case may be called "total" too."""
    above, last = rows[:-1], rows[-1]
    filled = [column for column in grid if column[last].strip()]
    if not TOTAL.fullmatch(filled[0][last].strip()):
        return False
    first, *others = map(np.asarray, filled)
    if any(TOTAL.fullmatch(cell.strip()) for cell in first[above]):
        return False
    if all(_sums_up(column[last], column[above], header.usual_mark) for column in others):
        return True
    raise InputError(
        f"{header.place(path, last)}: it is called {first[last].strip()!r}, but does not hold the totals of the rows "
        "above. Delete it or, if it is a case, rename it."
    )


def _sums_up(cell: str, column: np.ndarray, mark: str) -> bool:
    """Whether a cell is the sum, the mean or the count of a column, perhaps rounded."""
    numbers = np.array([as_number(text.strip(), mark) for text in column])
    total = np.nansum(numbers)
    given = as_number(cell.strip(), mark)
    return any(
        math.isclose(given, value, abs_tol=0.005, rel_tol=0.005) for value in (total, total / len(column), len(column))
    )
