"""A plot as data, and the files that it saves. Matplotlib is imported only when something is drawn."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.evaluation.curves import Band, CurveKind
from monai_mammo.files import not_ours, write_files
from monai_mammo.tables.grid import one_line
from monai_mammo.tables.spreadsheet import csv_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CREATOR = "monai_mammo"
# No date, so that the same plot gives the same file.
METADATA = {
    "pdf": {"Creator": CREATOR, "CreationDate": None},
    "svg": {"Creator": CREATOR, "Date": None},
    "png": {"Software": CREATOR},
}
# Journals refuse PDF's Type 3 fonts, and text that stays text can be edited.
SAVING: dict = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": CREATOR}


class Curve(NamedTuple):
    """One line of a plot.

    Attributes:
        name: its model, class or reader.
        x: where its corners lie across.
        y: their heights.
        band: the confidence band, with the arrays `x`, `low` and `high`, if there is one.
        legend: its line in the legend, if it has one.
        colour: the number of its colour. None is grey.
        style: `"run"` is one of a model's several seeds or folds.
    """

    name: str
    x: np.ndarray
    y: np.ndarray
    band: Band | None = None
    legend: str = ""
    colour: int | None = 0
    style: Literal["model", "run", "reader", "mean reader"] = "model"


class Point(NamedTuple):
    """An operating point. Its fields are those of a `Curve`."""

    name: str
    x: float
    y: float
    legend: str = ""
    colour: int | None = 0
    style: Literal["model", "reader"] = "model"


def check_figure_path(path: str | os.PathLike[str]) -> str:
    """The format of this file. Fail if it has none of ours, or if somebody else's file is there."""
    path = Path(path)
    if (form := path.suffix[1:].lower()) not in METADATA:
        raise InputError(f"cannot save a figure as {path}. Give a name that ends in .pdf, .svg or .png.")
    if path.is_file() and (content := path.read_bytes()) and CREATOR.encode() not in content:
        raise not_ours(path)
    return form


@dataclass(eq=False, repr=False)
class Plot:
    """What `plot_roc` and the other plot functions return. A notebook shows it as a picture.

    Attributes:
        kind: has the plot's `title`, `x_label` and `y_label`.
        curves: each line, with its `name`, its points in `x` and `y`, and its `band`.
        points: each operating point, with its `name`, `x` and `y`.
        guide: the heights at both ends of the dashed line, which marks chance or perfect calibration.
        x_limit: the right edge.

    Examples:
        >>> import monai_mammo as mm
        >>> plot = mm.plot_roc({"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]})
        >>> plot.curves[0].y.tolist()
        [0.0, 0.0, 0.5, 0.5, 1.0, 1.0]
        >>> title = plot.ax.set_title("Synthetic cases")
        >>> plot.save("roc.svg")
    """

    kind: CurveKind
    curves: list[Curve]
    points: list[Point]
    guide: tuple[float, float] | None = None
    x_limit: float = 1.0
    _ax: "Axes | None" = field(default=None, init=False)

    def draw(self, ax: "Axes | None" = None) -> "Axes":
        """Draw on these axes, or on a new figure that pyplot does not know of."""
        from monai_mammo.report import drawing

        self._ax = drawing.draw(self, ax)
        return self._ax

    @property
    def ax(self) -> "Axes":
        """The matplotlib axes, to change before saving."""
        return self._ax or self.draw()

    @property
    def figure(self) -> "Figure":
        """The matplotlib figure."""
        return self.ax.figure.figure  # the whole, also where the axes are in a subfigure

    def _bytes(self, form: str, dpi: float) -> bytes:
        from matplotlib import rc_context

        file, figure = io.BytesIO(), self.figure
        with rc_context(SAVING):
            figure.savefig(file, format=form, dpi=dpi, bbox_inches="tight", metadata=METADATA[form])
        return file.getvalue()

    def save(self, path: str | os.PathLike[str], dpi: float = 300) -> None:
        """Save the figure as PDF, SVG or PNG. An existing file is replaced only if monai-mammo made it."""
        write_files({Path(path): self._bytes(check_figure_path(path), dpi)})

    def _repr_png_(self) -> bytes:
        return self._bytes("png", 110)

    def to_csv(self) -> str:
        """One row for each corner of a curve, place on a band and operating point."""
        rows: list[list[object]] = [["name", "part", "x", "y", "low", "high"]]
        for curve in self.curves:
            rows += [[curve.name, "curve", x, y, "", ""] for x, y in zip(curve.x.tolist(), curve.y.tolist())]
            places = np.transpose(curve.band).tolist() if curve.band else []
            rows += [[curve.name, "band", x, "", low, high] for x, low, high in places]
        return csv_rows([*rows, *([point.name, "point", point.x, point.y, "", ""] for point in self.points)])

    def __repr__(self) -> str:
        entries = [each.legend for each in (*self.curves, *self.points) if each.legend]  # type: ignore[attr-defined]
        return "\n  ".join([f"{self.kind.title} plot", *map(one_line, dict.fromkeys(entries))])
