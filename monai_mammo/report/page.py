"""A result, a comparison or a reader study as one HTML page that needs no network and no scripts."""

import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from monai_mammo import __version__
from monai_mammo.errors import InputError
from monai_mammo.evaluation import layout
from monai_mammo.evaluation.differences import Comparison
from monai_mammo.evaluation.groups import ProtocolResult
from monai_mammo.evaluation.measures import measure
from monai_mammo.evaluation.methods import comparison_methods, methods, reader_methods
from monai_mammo.evaluation.protocols import Protocol
from monai_mammo.evaluation.readers.result import ReaderStudy
from monai_mammo.evaluation.result import Result
from monai_mammo.files import check_replaceable, write_files
from monai_mammo.report.page_figures import forest, model_figures, study_figures
from monai_mammo.report.worst import worst_cases
from monai_mammo.tables.grid import Grid, one_line

PACKAGES = ("numpy", "scipy", "monai", "pytorch-ignite", "torch", "matplotlib")
PAGES = {Result: "result.html", Comparison: "comparison.html", ReaderStudy: "reader_study.html"}


def _printable(value: Any) -> Any:
    """An id can hold controls, or bytes of a file name that UTF-8 cannot encode."""
    return one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    texts = comparison_methods, methods, published_grid, reader_methods, row_shares, sizes, worst_cases
    environment.globals |= {f.__name__: f for f in (*texts, forest, model_figures, study_figures)} | {"layout": layout}
    return environment


@cache
def _versions() -> dict[str, str]:
    found = {"monai-mammo": __version__, "Python": platform.python_version()}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # scoring a table needs no torch
            found[name] = metadata.version(name)
    return found


def sizes(section: ProtocolResult) -> Iterator[tuple[int, str]]:
    """How many there are of each thing, with its name."""
    counts, level = section.counts, layout.case_noun(section.pooled)
    breasts = {"cases": "breast"} if level == "breast" != section.pooled.ids.unit else {}
    nouns = {
        "patients": "patient",
        "exams": "exam",
        **breasts,
        "images": section.pooled.ids.unit,
        "positives": level,
        "lesions": "lesion",
    }
    positive = " with a positive label" if section.settings.positive_class else " with cancer"
    for key, noun in nouns.items():
        if key in counts:
            yield counts[key], noun + "s" * (counts[key] != 1) + positive * (key == "positives")


def row_shares(grid: Grid) -> list[list[float]]:
    """For a confusion matrix, which has the same names down as across, each count's share of its row."""
    if [row[0] for row in grid.rows] != list(grid.header[1:]):
        return []
    counts = [[int(cell.replace(",", "")) for cell in row[1:]] for row in grid.rows]
    return [[count / max(sum(row), 1) for count in row] for row in counts]


def published_grid(section: ProtocolResult, protocol: Protocol) -> Grid | None:
    """Our row above the published ones, for the measures that both have."""
    published = protocol.published.get("rows", {})
    names = [name for name in protocol.measures if any(name in row for row in published.values())]
    if not names:
        return None

    def cells(values: dict[str, float]) -> list[str]:
        return [layout.number(values[name], name, protocol.percent) if name in values else "" for name in names]

    ours = {name: section[name] for name in names if section.estimates[name].defined}
    rows = [
        ["This result", *cells(ours)],
        ["95% interval", *(layout.span(section.estimates[name].interval, name, protocol.percent) for name in names)],
        *([model, *cells(row)] for model, row in published.items()),
    ]
    return Grid("Beside the published results", ["model", *(measure(name).label for name in names)], rows)


def render(found: Result | Comparison | ReaderStudy) -> str:
    """The page. A result must have its intervals already."""
    for kind, name in PAGES.items():
        if isinstance(found, kind):
            return _environment().get_template(name).render(found=found, versions=_versions())
    raise InputError(f"a {type(found).__name__} has no report. Give the result of evaluate, compare or reader_study.")


def write_report(result: Result | Comparison | ReaderStudy, path: str | os.PathLike[str]) -> None:
    """Write one self-contained HTML page, with tables, intervals, figures and a methods paragraph.

    Args:
        result: what `evaluate`, a handler, `compare` or `reader_study` gave.
        path: the file to write. An existing file is replaced only if it is a report that monai-mammo made.

    Examples:
        >>> import monai_mammo as mm
        >>> result = mm.evaluate({"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]})
        >>> mm.write_report(result, "report.html")
    """
    check_replaceable(Path(path))
    write_files({Path(path): render(result.with_intervals() if isinstance(result, Result) else result)})
