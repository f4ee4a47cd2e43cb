"""The manual's page of timings, which has one table per group of benchmarks."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks.timing import Row

PATH = Path(__file__).parents[1] / "docs" / "timings.md"
INTRODUCTION = """# Timings

`python -m benchmarks --write` writes this page. [Performance](performance.md) explains the method and the limits.
A ratio above 1 means that monai_mammo is faster. A ratio in **bold** misses its goal.
"""
HEADER = "| feature | size | ours | fastest peer | the peer's cost | ratio | goal |\n|---|---|--:|---|--:|--:|--:|"


def machine() -> str:
    """The sentence that says where a table was measured."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "monai", "numpy"))
    processor = named[1] if named else platform.processor()
    return f"Measured on {os.cpu_count()} cores of {processor}, with Python {platform.python_version()}, {packages}."


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _amount(value: float, unit: str) -> str:
    return f"{_number(value * 1000)} ms" if unit == "s" and value < 1 else f"{_number(value)} {unit}"


def line(row: Row) -> str:
    """One row of a table, with one number per cell."""
    cells = [row.feature, row.size, _amount(row.ours, row.unit), "", "", "", ""]
    if row.theirs is not None:
        ratio = row.theirs / row.ours
        shown = f"{ratio:.1f}x" if ratio < 10 else f"{ratio:,.0f}x"
        if row.goal is not None and ratio < row.goal:
            shown = f"**{shown}**"
        cells[3:] = [row.peer, _amount(row.theirs, row.unit), shown, f"{row.goal:.3g}x" if row.goal else ""]
    return f"| {' | '.join(cells)} |"


def replace_section(path: Path, group: str, text: str) -> None:
    """Write one group's table, and keep those of the other groups."""
    parts = re.split(r"^## (.+)\n", path.read_text("utf-8"), flags=re.MULTILINE) if path.exists() else []
    sections = dict(zip(parts[1::2], parts[2::2])) | {group: text}
    body = "".join(f"\n## {name}\n\n{sections[name].strip()}\n" for name in sorted(sections))
    path.write_text(INTRODUCTION + body, "utf-8")
