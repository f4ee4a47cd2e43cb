"""A study's table as a LaTeX body that fits the page."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from monai_mammo.tables.grid import latex_text

# In points: the text width of LaTeX's `article`, a little over the mean width of a small character, and a column's gap.
PAGE, CHARACTER, GAP = 345, 4.7, 8


class Column(NamedTuple):
    """A column of numbers. `part` is equal for neighbours that must stay together, such as a measure and its p."""

    test_set: str
    part: str
    heading: str
    cells: list[str]


def _number(text: str) -> str:
    return text.replace("-", "$-$").replace("–", "--").replace("±", r"$\pm$").replace("<", "$<$")


def _lines(cell: str, stacked: bool) -> list[str]:
    """A stacked cell has its interval on a second line."""
    return re.split(r" (?=\()", cell) if stacked else [cell]


def _width(names: Sequence[Sequence[str]], columns: Sequence[Column], stacked: bool) -> float:
    def widest(texts: Sequence[str]) -> float:
        return CHARACTER * max(map(len, texts)) + GAP

    total = 1.15 * sum(map(widest, names))  # names have capitals
    for test_set, own in groupby(columns, lambda column: column.test_set):
        texts = [[each.heading, *(line for cell in each.cells for line in _lines(cell, stacked))] for each in own]
        total += max(sum(map(widest, texts)), widest([test_set]))
    return total


def _panels(names: Sequence[Sequence[str]], columns: Sequence[Column], stacked: bool) -> list[list[Column]]:
    """The columns in as few panels, one below the other, as fit the page."""
    pieces: list[list[Column]] = []
    for _, together in groupby(columns, lambda column: column.test_set):
        whole = list(together)
        fits = _width(names, whole, stacked) <= PAGE  # a test set is split only if it must be
        pieces += [whole] if fits else [list(own) for _, own in groupby(whole, lambda column: column.part)]
    panels = pieces[:1]
    for piece in pieces[1:]:
        if _width(names, [*panels[-1], *piece], stacked) <= PAGE:
            panels[-1] += piece
        else:
            panels.append(piece)
    return panels


def _row(cells: Sequence[str]) -> str:
    # After a rule or a row's end, booktabs would take a parenthesis for an option.
    return re.sub(r"^\(", "{(}", " & ".join(cells)) + r" \\"


def _test_sets(indent: int, columns: Sequence[Column]) -> Iterator[str]:
    names, rules, start = [""] * indent, [], indent + 1
    for test_set, own in groupby(column.test_set for column in columns):
        width = len(list(own))
        names.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_text(test_set)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}")
        start += width
    yield from (_row(names), " ".join(rules))


def _tabular(names: Sequence[Sequence[str]], columns: Sequence[Column], stacked: bool) -> Iterator[str]:
    header, *rows = ([latex_text(text) for text in row] for row in zip(*names))
    yield rf"\begin{{tabular}}{{{'l' * len(names)}{'c' * len(columns)}}}"
    yield r"\toprule"
    if any(column.test_set for column in columns):
        yield from _test_sets(len(names), columns)
    yield _row([*header, *(latex_text(column.heading) for column in columns)])
    yield r"\midrule"
    for number, row in enumerate(rows):
        if number and len(row) > 1 and row[0]:  # the next subgroup
            yield r"\addlinespace"
        cells = [_lines(_number(column.cells[number]), stacked) for column in columns]
        yield _row([*row, *(lines[0] for lines in cells)])
        if any(len(lines) > 1 for lines in cells):
            yield _row([*[""] * len(row), *("".join(lines[1:]) for lines in cells)])
    yield from (r"\bottomrule", r"\end{tabular}")


def latex_body(names: Sequence[Sequence[str]], columns: Sequence[Column]) -> Iterator[str]:
    """The lines of the table. `names` has the columns that name the rows, each led by its heading.

    If the table is too wide, the intervals go below their values. If it still is, it continues in further panels.
    """

    def cost(stacked: bool) -> tuple[bool, int]:
        panels = _panels(names, columns, stacked)
        return any(_width(names, panel, stacked) > PAGE for panel in panels), len(panels)

    stacked = cost(True) < cost(False)
    yield rf"\small\setlength{{\tabcolsep}}{{{GAP // 2}pt}}"
    for number, panel in enumerate(_panels(names, columns, stacked)):
        if number:
            yield r"\par\medskip"
        yield from _tabular(names, panel, stacked)
