"""Tables, figures and the report, against the scripts that a researcher would write with the fastest libraries."""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scors
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.calibration import calibration_curve

import monai_mammo as mm
from benchmarks import timing
from benchmarks.timing import Row
from monai_mammo.cli import main
from monai_mammo.report.plot import SAVING

MODELS = ["a", "b", "c"]
RESAMPLES = 500  # for both sides; with the usual 2,000, the scripts would take minutes
PLACES = np.linspace(0, 1, 101)

race = partial(timing.race, seconds=0.4)  # so that a script which takes seconds runs only once

Curve = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def predictions(images: int) -> pd.DataFrame:
    rng = np.random.default_rng(images)
    label = np.repeat(rng.random(images // 2) < 0.06, 2)
    scores = {name: 1 / (1 + np.exp(2 - 2 * label - rng.normal(size=images))) for name in MODELS}
    return pd.DataFrame({"patient_id": np.arange(images) // 4, "label": label, **scores})


def resampled(table: pd.DataFrame, name: str, measure: Callable[..., object], resamples: int) -> tuple[object, list]:
    """A measure on the sample and on its resamples. The cases are sorted once, and weights draw the patients."""
    ranked = table.sort_values(name, ascending=False)
    label, score, patient = (ranked[column].to_numpy() for column in ("label", name, "patient_id"))
    rng, count = np.random.default_rng(0), patient.max() + 1
    weights = (np.bincount(rng.integers(0, count, count), minlength=count)[patient] for _ in range(resamples))
    return measure(label, score, np.ones(len(label))), [measure(label, score, each.astype(float)) for each in weights]


def table_script(table: pd.DataFrame) -> str:
    def auc(label: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        return scors.roc_auc(label, score, weights=weights, order=scors.Order.DESCENDING)

    found = {name: resampled(table, name, auc, RESAMPLES) for name in MODELS}
    rows = []
    for name, (value, values) in found.items():
        low, high = np.percentile(values, [2.5, 97.5])
        below = np.mean(np.subtract(values, found["a"][1]) < 0)
        rows.append(rf"{name} & {value:.3f} ({low:.3f}--{high:.3f}) & {2 * min(below, 1 - below):.3f} \\")
    return "\n".join(rows)


def roc(label: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return metrics.roc_curve(label, score, sample_weight=weights)[:2]


def precision_recall(label: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    precision, recall, _ = metrics.precision_recall_curve(label, score, sample_weight=weights)
    return recall[::-1], precision[::-1]


def calibration(label: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return calibration_curve(label.repeat(weights.astype(int)), score.repeat(weights.astype(int)), n_bins=10)[::-1]


def figure_script(table: pd.DataFrame, curves: list[Curve], resamples: int, path: Path) -> None:
    for curve in curves:
        ax = Figure(figsize=(4.4, 4.4)).add_subplot(xlabel="x", ylabel="y")
        points, others = resampled(table, "a", curve, resamples)
        ax.plot(*points, label=f"a: {metrics.roc_auc_score(table.label, table.a):.3f}")
        if others:
            band = np.percentile([np.interp(PLACES, *each) for each in others], [2.5, 97.5], axis=0)
            ax.fill_between(PLACES, *band, alpha=0.15)
        ax.grid()
        ax.legend(loc="lower right")
        with rc_context(SAVING):  # the same kind of file as ours, with its fonts as journals ask for them
            ax.figure.savefig(path, bbox_inches="tight")


def froc_script(table: pd.DataFrame, path: Path) -> None:
    """Each row is a mark that is matched already: a lesion where the label is 1, and else a false mark."""

    def froc(label: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        false, found = roc(label, score, weights)
        return false * weights[~label].sum() / weights.sum(), found

    figure_script(table, [froc], RESAMPLES, path)


def command(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([*map(str, words), "--bootstrap", str(RESAMPLES)]) == 0


def rows(images: int, folder: Path) -> Iterator[Row]:
    table, size = predictions(images), f"{images:,} images"
    file, ours, theirs = folder / "predictions.csv", folder / "ours.pdf", folder / "theirs.pdf"
    table.to_csv(file, index=False)
    loop, script = "a weighted scors loop", "scikit-learn and matplotlib"
    yield race(
        "`summarize`, 3 models with p-values",
        size,
        lambda: mm.summarize(table, models=MODELS, reference="a", bootstrap=RESAMPLES).to_latex(),
        {loop: lambda: table_script(table)},
    )
    words = "table", file, "--models", ",".join(MODELS), "--reference", "a", "--format", "latex"
    yield race("`table`", size, lambda: command(*words), {loop: lambda: table_script(pd.read_csv(file))})
    plots = {"roc": roc, "precision_recall": precision_recall, "calibration": calibration}
    for name, curve in plots.items():
        plot = partial(getattr(mm, f"plot_{name}"), table, models="a", path=ours, bootstrap=RESAMPLES)
        yield race(f"`plot_{name}`", size, plot, {script: partial(figure_script, table, [curve], RESAMPLES, theirs)})
    yield race(
        "`plot_roc` without intervals",
        size,
        lambda: mm.plot_roc(table, models="a", path=ours, bootstrap=0),
        {script: lambda: figure_script(table, [roc], 0, theirs)},
    )
    yield race(
        "`plot roc`",
        size,
        lambda: command("plot", "roc", file, "--models", "a", "-o", ours),
        {script: lambda: figure_script(pd.read_csv(file), [roc], RESAMPLES, theirs)},
    )
    marks = table.a.astype(str)
    lists = table.assign(lesion_scores=marks.where(table.label, ""), false_mark_scores=marks.mask(table.label, ""))
    found = mm.evaluate(lists.drop(columns="label"))
    froc = partial(mm.plot_froc, found, path=ours, bootstrap=RESAMPLES)
    yield race("`plot_froc`", size, froc, {script: lambda: froc_script(table, theirs)})
    result = mm.evaluate(table, columns={"score": "a"}, bootstrap=RESAMPLES)
    yield race(
        "`write_report`",
        size,
        lambda: mm.write_report(result, folder / "report.html"),
        {f"{script}, the figures alone": lambda: figure_script(table, [*plots.values()], RESAMPLES, folder / "a.svg")},
    )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        mm.plot_roc(predictions(400), models="a", path=Path(folder, "ours.pdf"))  # no row should pay for the imports
        for images in 400, 4000, 40_000:
            yield from rows(images, Path(folder))
