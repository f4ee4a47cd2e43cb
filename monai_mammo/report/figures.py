"""Figures for a paper: `plot_roc`, `plot_precision_recall`, `plot_calibration` and `plot_froc`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from math import inf
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from typing_extensions import Unpack

from monai_mammo.errors import InputError, MammoWarning, option
from monai_mammo.evaluation.curves import FROC, OF_RANKING, PRECISION_RECALL, RELIABILITY, ROC, CurveKind
from monai_mammo.evaluation.from_table.api import FrocCurve
from monai_mammo.evaluation.groups import Group
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.readers.result import ReaderStudy
from monai_mammo.evaluation.result_warnings import result_warnings
from monai_mammo.evaluation.run_cases import RunCases, RunOptions, read_runs, sets_threshold
from monai_mammo.evaluation.runs import Models, Run, column_runs, list_runs
from monai_mammo.evaluation.settings import DEFAULT_RESAMPLES, checked, make_settings
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.report import reader_curves
from monai_mammo.report.model_curves import Series, plot_models
from monai_mammo.report.plot import METADATA, Plot, check_figure_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ReaderPoints: TypeAlias = Mapping[str, tuple[float, float]]
Readers: TypeAlias = str | Sequence[str] | ReaderStudy | ReaderPoints


class PlotOptions(RunOptions, total=False):
    """The options of every plot.

    Attributes:
        ax: the matplotlib axes to draw on. By default the plot gets a figure of its own.
        path: a `.pdf`, `.svg` or `.png` file to save the figure in.
        bands: whether to draw 95% confidence bands. By default they are drawn for up to four curves.
    """

    ax: "Axes | None"
    path: str | os.PathLike[str] | None
    bands: bool | None


def _series(runs: Sequence[Run], options: RunOptions) -> Series:
    """Each line of the legend. It names the model, the test set or both, as far as they differ."""
    read = read_runs([run for run in runs if not isinstance(run.source, FrocCurve)], options)
    models, test_sets = ({key[part] for key in read} for part in (0, 1))
    found: dict[str, Sequence[RunCases] | FrocCurve] = {}
    for (model, test_set), own in read.items():
        found[model if len(test_sets) == 1 else own[0].run.name if len(models) > 1 else test_set or model] = own
    doubts = (text for own in read.values() for run in own for text in result_warnings(Group(run.pooled, {})))
    for text in dict.fromkeys(doubts):
        warnings.warn(text, MammoWarning, stacklevel=4)
    return found | {run.name: run.source for run in runs if isinstance(run.source, FrocCurve)}


def _reader_columns(runs: Sequence[Run], readers: str | Sequence[str], options: RunOptions) -> dict[str, PooledCases]:
    """The readers in the first model's table, with their scores as they are."""
    if not runs:
        raise InputError(f"a reader study brings its own readers. Leave out {option('readers')}.")
    taken = {run.score_column for run in runs}
    columns = [run for run in column_runs(runs[0], readers, "readers") if run.model not in taken]
    as_given = {
        "activation": "none",
        "threshold": None,
        "threshold_from": None,
        "rule": None,
        "target": None,
        "measures": "auc",
        "by": (),
        "lesions": None,
    }
    read = read_runs(columns, cast(RunOptions, {**options, **as_given}))
    return {name: own[0].pooled for (name, _), own in read.items()}


def make_plot(
    kind: CurveKind,
    predictions: Sequence[Models | ReaderStudy],
    readers: Readers | None = None,
    reader_threshold: float | None = None,
    x_limit: float | None = None,
    **given: Unpack[PlotOptions],
) -> Plot:
    """What the four public functions and the command share."""
    ax, path, bands = given.pop("ax", None), given.pop("path", None), given.pop("bands", None)
    options = cast(RunOptions, given)
    if path is not None:
        check_figure_path(path)
    for file in (Path(model) for model in predictions if isinstance(model, str | os.PathLike)):
        if file.suffix[1:].lower() in METADATA:
            raise InputError(f"{file} is a figure, not a model. To save the plot, give {option('path', str(file))}.")
    if x_limit is not None and not (isinstance(x_limit, Real) and 0 < x_limit < inf):
        raise InputError(f"{option('max_false_positives')} is {x_limit!r:.80}. Give a number above 0, such as 4.")
    studies = [each for each in predictions if isinstance(each, ReaderStudy)]
    others = [each for each in predictions if not isinstance(each, ReaderStudy)]
    if reader_threshold is not None and not studies and isinstance(readers, Mapping | None):
        raise InputError(f"{option('reader_threshold')} needs the readers' scores. Give {option('readers')} too.")
    runs: list[Run] = []
    series: dict[str, Sequence[RunCases] | FrocCurve] = {}
    if others or not studies:
        runs = list_runs(others, options)
        series |= _series(runs, options)
    for study in studies:
        resampling = checked({name: options.get(name) for name in ("bootstrap", "interval", "seed")})
        series |= reader_curves.study_model(study, make_settings({"bootstrap": DEFAULT_RESAMPLES, **resampling}))
    if not series and kind not in OF_RANKING:
        raise InputError(f"a reader study of two modalities has no {kind.title} curve. Draw its ROC curves.")
    plot = plot_models(kind, series, bands, sets_threshold(options), x_limit)
    for each in (*(studies if kind in OF_RANKING else ()), *([] if readers is None else [readers])):
        if isinstance(each, Mapping):
            reader_curves.add_given_points(plot, each)
        elif kind not in OF_RANKING:
            raise InputError(f"a {kind.title} plot cannot show readers' scores. Leave out {option('readers')}.")
        elif isinstance(each, ReaderStudy):
            reader_curves.add_study(plot, each, reader_threshold)
        else:
            reader_curves.add_readers(plot, _reader_columns(runs, each, options), reader_threshold)
    if ax is not None:
        plot.draw(ax)
    if path is not None:
        plot.save(path)
    return plot


@expand_options()
def plot_roc(
    *predictions: Models | ReaderStudy,
    readers: Readers | None = None,
    reader_threshold: float | None = None,
    **options: Unpack[PlotOptions],
) -> Plot:
    """Plot the ROC curves of one or more models, with confidence bands and radiologists' operating points.

    A band holds the 95% interval of the sensitivity at each specificity, from resamples of whole patients. A model of
    several classes gives one curve per class, and a model with several runs one per run. With `threshold`, a dot marks
    where each model operates.

    Args:
        *predictions: the models, in any form that `summarize` takes; or the result of `compare` or `reader_study`.
        readers: the readers' columns in the first model's table, where `*` stands for any text; or a reader study; or
            each reader's sensitivity and specificity, as in `{"Reader 1": (0.85, 0.9)}`.
        reader_threshold: the score from which a reader calls a case positive. It is 0.5 by default if the scores lie
            within [0, 1]. Other ratings give only curves without it.

    Returns:
        The plot, which has `save`, the matplotlib `ax` and `figure`, and its data in `curves` and `points`.

    Examples:
        >>> import monai_mammo as mm
        >>> table = {"label": [0, 0, 1, 1], "ai": [0.1, 0.6, 0.4, 0.9], "r1": [0, 0, 0, 1]}
        >>> plot = mm.plot_roc(table, models="ai", readers=["r1"], path="roc.pdf")
        >>> plot.points[0][:3]
        ('r1', 0.0, 0.5)
    """
    return make_plot(ROC, predictions, readers, reader_threshold, **options)


@expand_options()
def plot_precision_recall(
    *predictions: Models | ReaderStudy,
    readers: Readers | None = None,
    reader_threshold: float | None = None,
    **options: Unpack[PlotOptions],
) -> Plot:
    """Plot precision against recall, in steps, so that the area under a curve is its average precision (AP).

    Args:
        *predictions: as for `plot_roc`.
        readers: as for `plot_roc`, but a dictionary has each reader's sensitivity and precision.
        reader_threshold: as for `plot_roc`.

    Examples:
        >>> import monai_mammo as mm
        >>> plot = mm.plot_precision_recall({"label": [0, 0, 1, 1], "score": [0.1, 0.2, 0.4, 0.9]})
        >>> plot.curves[0].y.tolist()
        [1.0, 1.0, 1.0, 1.0]
    """
    return make_plot(PRECISION_RECALL, predictions, readers, reader_threshold, **options)


@expand_options()
def plot_calibration(*predictions: Models | ReaderStudy, **options: Unpack[PlotOptions]) -> Plot:
    """Plot the share of positive cases against the mean probability, in the ten equal bins that the ECE uses.

    Args:
        *predictions: as for `plot_roc`. The scores must be probabilities or logits.

    Examples:
        >>> import monai_mammo as mm
        >>> curve = mm.plot_calibration({"label": [0, 0, 0, 1], "score": [0.25, 0.25, 0.75, 0.75]}).curves[0]
        >>> curve.x.tolist(), curve.y.tolist()
        ([0.25, 0.75], [0.0, 0.5])
    """
    return make_plot(RELIABILITY, predictions, **options)


@expand_options()
def plot_froc(
    *predictions: Models,
    readers: ReaderPoints | None = None,
    max_false_positives: float | None = None,
    **options: Unpack[PlotOptions],
) -> Plot:
    """Plot the share of lesions found against the false positives per image.

    Args:
        *predictions: results with lesions; a table of the images, with `detections` and `lesions`; or curves from
            `froc`, which have no bands. Several are given as for `summarize`.
        readers: each reader's sensitivity and false positives per image, as in `{"Reader 1": (0.8, 0.2)}`.
        max_false_positives: the right edge of the plot. By default it is 1, 2 or 4, as far as the curves need.

    Examples:
        >>> import monai_mammo as mm
        >>> box = {"image_id": "a", "xmin": 10, "ymin": 10, "xmax": 50, "ymax": 50}
        >>> found = [box | {"score": 0.9}, box | {"image_id": "b", "score": 0.3}]
        >>> curve = mm.plot_froc({"image_id": ["a", "b"]}, detections=found, lesions=[box]).curves[0]
        >>> curve.x[-1].item(), curve.y[-1].item()
        (0.5, 1.0)
    """
    return make_plot(FROC, predictions, readers, None, max_false_positives, **options)
