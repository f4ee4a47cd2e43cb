"""Drawing a plot with matplotlib. This is the one module that imports it at the top, so import it only to draw."""

import io
import re
from itertools import groupby
from weakref import WeakSet

import numpy as np
from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from monai_mammo.errors import InputError
from monai_mammo.evaluation.curves import FROC, RELIABILITY, ROC
from monai_mammo.report.plot import Curve, Plot
from monai_mammo.tables.grid import one_line

# Okabe and Ito's colours, which readers with colour blindness can distinguish, with a darker yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c8c00")
DASHES = ("-", "--", ":", "-.")  # once the colours run out
GREY = "#444444"
LINES: dict[str, dict] = {
    "model": {"linewidth": 1.6, "zorder": 3},
    "run": {"linewidth": 0.9, "alpha": 0.75, "zorder": 3},
    "reader": {"linewidth": 0.6, "alpha": 0.3, "zorder": 2},
    "mean reader": {"linewidth": 1.6, "zorder": 3},
}
MARKERS = {"model": {"marker": "o", "markersize": 7}, "reader": {"marker": "D", "markersize": 4.5}}
SIDE, PAGE_SIDE = 4.4, 3.0  # inches: a figure of its own, and one in the report
MARGIN = 0.015  # so that a curve along an edge shows
MOST_INSIDE = 3  # a longer legend would hide the curves, so it goes below them
PIECES = 2000  # of a curve's length; each is shorter than the line is wide

_IN_LEGEND: WeakSet[Line2D] = WeakSet()


def _colour(number: int | None) -> str:
    return GREY if number is None else COLOURS[number % len(COLOURS)]


def _thinned(x: np.ndarray, y: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """The corners on either side of each of `PIECES` equal lengths, so that no jump is cut short."""
    length = np.concatenate([[0], (np.abs(np.diff(x)) / width + np.abs(np.diff(y))).cumsum()])
    crosses = np.diff(length // (2 / PIECES)) > 0
    kept = np.append(crosses, True) | np.append(True, crosses)
    kept[[0, -1]] = True
    return x[kept], y[kept]


def _draw_curve(ax: Axes, curve: Curve, plot: Plot) -> Line2D:
    colour, binned = _colour(curve.colour), plot.kind is RELIABILITY
    x, y = curve.x, curve.y
    if plot.kind is FROC and x[-1] < plot.x_limit:  # the curve stays flat after the last detection
        x, y = np.append(x, plot.x_limit), np.append(y, y[-1])
    if curve.band and binned:
        ax.vlines(*curve.band, color=colour, linewidth=1, alpha=0.6)
    elif curve.band:
        ax.fill_between(*curve.band, color=colour, alpha=0.15, linewidth=0, zorder=1)
    style: dict = LINES[curve.style] | {"linestyle": DASHES[(curve.colour or 0) // len(COLOURS) % len(DASHES)]}
    dots: dict = {"marker": "o", "markersize": 4} if binned else {}
    return ax.plot(*((x, y) if binned else _thinned(x, y, plot.x_limit)), color=colour, **style, **dots)[0]


def _legend(ax: Axes, entries: list[tuple[Line2D, str]], plot: Plot, below: bool) -> None:
    """A legend of these entries, of those from earlier plots on the axes, and of the user's own labelled artists."""
    for line, text in entries:
        line.set_label(one_line(text))
        _IN_LEGEND.add(line)
    handles: list = [line for line in ax.lines if line in _IN_LEGEND]
    handles += [each for each in ax.get_legend_handles_labels()[0] if each not in _IN_LEGEND]
    place: dict = {"loc": "lower right" if plot.kind in (ROC, FROC) else "best", "framealpha": 0.85}
    if below:
        place = {"loc": "upper left", "bbox_to_anchor": (-0.12, -0.15), "frameon": False, "borderaxespad": 0}
    if any(curve.band for curve in plot.curves):
        title = "Bars: 95% confidence intervals" if plot.kind is RELIABILITY else "Shaded: 95% confidence intervals"
    else:
        title = earlier.get_title().get_text() if (earlier := ax.get_legend()) else ""
    place |= {"title": title, "title_fontsize": "small", "alignment": "left"}
    # The names go in afterwards, since matplotlib hides one that starts with an underscore and reads $ as mathematics.
    legend = ax.legend(handles, ["name"] * len(handles), fontsize="small", **place)
    for label, handle in zip(legend.get_texts(), handles):
        label.set_text(handle.get_label())
        if handle in _IN_LEGEND:
            label.set(parse_math=False, usetex=False)


def _new_axes(side: float) -> Axes:
    return Figure(figsize=(side, side)).add_axes((0.65 / side, 0.5 / side, 1 - 0.8 / side, 1 - 0.6 / side))


def _draw_data(plot: Plot, ax: Axes) -> list[tuple[Line2D, str]]:
    """Draw all but the legend, and give its entries."""
    entries = [(_draw_curve(ax, curve, plot), curve.legend) for curve in plot.curves]
    for (style, colour), group in groupby(plot.points, lambda point: (point.style, point.colour)):
        points = list(group)
        look: dict = {"color": _colour(colour), "markeredgecolor": "white", "markeredgewidth": 0.6, **MARKERS[style]}
        (line,) = ax.plot([p.x for p in points], [p.y for p in points], linestyle="none", zorder=4, **look)
        entries.append((line, points[0].legend))
    if plot.guide:
        ax.plot((0, 1), plot.guide, color="#888888", linestyle=(0, (4, 4)), linewidth=0.8, zorder=1)
    ax.set(xlim=(-MARGIN * plot.x_limit, (1 + MARGIN) * plot.x_limit), ylim=(-MARGIN, 1 + MARGIN))
    ax.set(xlabel=plot.kind.x_label, ylabel=plot.kind.y_label)
    if plot.kind is not FROC:
        ax.set_xticks(np.linspace(0, 1, 6))
    ax.grid(color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    return [entry for entry in entries if entry[1]]


def draw(plot: Plot, given: Axes | None) -> Axes:
    if not isinstance(given, Axes | None):
        raise InputError(f"ax is {given!r:.80}. Give one matplotlib Axes, as from plt.subplots().")
    ax = given or _new_axes(SIDE)
    entries = _draw_data(plot, ax)
    fits_inside = plot.kind in (ROC, FROC) and len(entries) <= MOST_INSIDE
    _legend(ax, entries, plot, below=given is None and not fits_inside)
    return ax


def inline_svg(plot: Plot, name: str) -> tuple[str, list[tuple[str, str, str]]]:
    """The plot for an HTML page, and its legend's colours, signs and texts, which the page lays out.

    `name` keeps the ids in this plot apart from those in the page's other plots.
    """
    defaults = {key: value for key, value in rcParamsDefault.items() if not key.startswith(("backend", "interactive"))}
    with rc_context(defaults | {"svg.fonttype": "none", "svg.hashsalt": name}):
        ax, file = _new_axes(PAGE_SIDE), io.StringIO()
        entries = _draw_data(plot, ax)
        ax.figure.figure.savefig(file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    # Inside HTML, it needs no prologue, fixed size or namespace. The groups' ids would repeat in the next plot.
    svg = re.sub(r'(?s)^.*?<svg [^>]*?(viewBox="[^"]*")[^>]*>', r'<svg \1 role="img">', file.getvalue())
    legend = [(str(line.get_color()), "◆" if line.get_marker() == "D" else "━", text) for line, text in entries]
    return re.sub(r'<g id="[^"]*"', "<g", svg), legend
