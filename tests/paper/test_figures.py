import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.calibration import calibration_curve

import monai_mammo as mm
from monai_mammo.cli import main
from tests.paper.models import auc, model, wide
from tests.report.cases import boxes, classes, readings

A, B = model(), model(0.5, 1)


def area(curve):
    return np.trapezoid(curve.y, curve.x)


def limits(curve, x):
    (place,) = np.flatnonzero(np.isclose(curve.band.x, x))
    return curve.band.low[place], curve.band.high[place]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("digits", [1, 9])
def test_curves_and_operating_points_agree_with_scikit_learn(digits):
    cases = A.assign(score=(A.score * 0.98).round(digits) + 0.001)
    label, score, called = cases.label, cases.score, cases.score >= 0.4
    roc, precision = (plot(cases, threshold=0.4, bootstrap=0) for plot in (mm.plot_roc, mm.plot_precision_recall))
    assert area(roc.curves[0]) == pytest.approx(auc(cases))
    assert area(precision.curves[0]) == pytest.approx(metrics.average_precision_score(label, score))
    assert roc.points[0][1:3] == pytest.approx((called[~label].mean(), called[label].mean()))
    assert precision.points[0][1:3] == pytest.approx((called[label].mean(), label[called].mean()))
    assert precision.guide == (label.mean(),) * 2
    curve = mm.plot_calibration(cases, bootstrap=0).curves[0]
    np.testing.assert_allclose([curve.y, curve.x], calibration_curve(label, score, n_bins=10))


@pytest.mark.parametrize("interval", ["agresti_coull", "percentile", "bca"])
def test_a_band_holds_the_intervals_of_the_tables(interval):
    options = {"interval": interval, "bootstrap": 200}
    tied = A.assign(score=A.score.round(1))
    expected = mm.evaluate(tied, measures="recall_at_fpr_0.3", **options).interval("recall_at_fpr_0.3")
    assert limits(mm.plot_roc(tied, **options).curves[0], 0.3) == pytest.approx(expected, abs=1e-4)
    images, tables = boxes()
    expected = mm.evaluate(images, **tables, **options).interval("lesion_sensitivity_at_1")
    assert limits(mm.plot_froc(images, **tables, **options).curves[0], 1) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("plot", [mm.plot_roc, mm.plot_precision_recall, mm.plot_calibration])
def test_more_views_of_the_same_patients_do_not_narrow_a_band(plot):
    repeated = pd.concat([A] * 4).drop(columns="image_id")
    once, often = (plot(cases, bootstrap=200).curves[0] for cases in (A, repeated))
    assert np.median(often.band.high - often.band.low) == pytest.approx(np.median(once.band.high - once.band.low), 0.1)
    height = np.interp(once.band.x + 1e-9 * (plot is mm.plot_roc) - 1e-9 * (plot is not mm.plot_roc), once.x, once.y)
    assert ((once.band.low <= height + 1e-6) & (height <= once.band.high + 1e-6)).all()


def test_a_froc_curve_solvable_on_paper():
    # Two images. From the top: a lesion, a false mark, a lesion, two false marks. Two lesions are never found.
    marks = {"lesion_scores": ["0.9 missed", "0.5 missed"], "false_mark_scores": ["0.7 0.2", "0.1"]}
    plot = mm.plot_froc(marks, readers={"reader": (0.8, 0.2)}, bands=False)
    assert area(plot.curves[0]) == pytest.approx(0.5 * 0.25 + 1 * 0.5)
    assert plot.ax.lines[0].get_xydata()[-1].tolist() == [2, 0.5]
    assert plot.points[0][:3] == ("reader", 0.2, 0.8)


def test_the_curve_of_froc_and_several_detectors():
    images, tables = boxes()
    both = mm.plot_froc(
        images,
        detections={"a": tables["detections"], "b": tables["detections"][9:]},
        lesions=tables["lesions"],
        bootstrap=0,
    )
    alone = mm.plot_froc({"c": mm.froc(*tables.values(), n_images=120)})
    assert [curve.name for curve in both.curves + alone.curves] == list("abc")
    np.testing.assert_array_equal(both.curves[0].y, alone.curves[0].y)


def test_classes_runs_and_test_sets_each_get_a_curve():
    cases = classes()
    expected = metrics.roc_auc_score(cases["label"], cases["score"], multi_class="ovr", average=None)
    assert list(map(area, mm.plot_roc(cases, bootstrap=20).curves)) == pytest.approx(expected)
    runs = mm.plot_roc({"a": [A, B]}).curves
    assert list(map(area, runs)) == pytest.approx([auc(A), auc(B)]) and "± " in runs[0].legend and not runs[0].band
    assert mm.summarize({"a": [A, B]}).cell("a").text() in runs[0].legend
    assert len(mm.plot_roc({"a": [classes()] * 2}, bootstrap=20).curves) == 2 * len(expected)
    plot = mm.plot_precision_recall({"a": {"x": A, "y": model(test_set=1)}}, bootstrap=0)
    assert [curve.name for curve in plot.curves] == ["x", "y"] and plot.guide is None


def test_readers_from_columns_and_from_a_study_are_the_same():
    table = wide()
    study = mm.reader_study(table, readers="Reader*", model="AI_a")
    called = table.Reader2 >= 0.3
    columns = mm.plot_roc(table, models="AI_*", readers="Reader*", reader_threshold=0.3, bootstrap=0)
    for plot in columns, mm.plot_roc(study, reader_threshold=0.3, bands=False):
        assert [point.name for point in plot.points] == ["Reader2", "Reader3", "Reader4"]
        assert plot.points[0][1:3] == pytest.approx((called[~table.label].mean(), called[table.label].mean()))
        assert area(plot.curves[-1]) == pytest.approx(study.arms[1].value, abs=0.002)
    assert mm.plot_roc(A, readers={"r": (0.8, 0.9)}, bootstrap=0).points[0][1:3] == pytest.approx((0.1, 0.8))


def test_ratings_get_points_only_with_a_threshold():
    options = {"models": "ai", "readers": "r*", "bootstrap": 0}
    assert not mm.plot_roc(readings(), **options).points
    assert len(mm.plot_roc(readings(), reader_threshold=4, **options).points) == 3


def test_names_stay_text_on_given_axes_and_nothing_global_changes(tmp_path):
    before, ax = matplotlib.rcParams.copy(), Figure().add_subplot()
    ax.plot([0, 1], [1, 1], label="mine")
    mm.plot_roc({"_a $\\x^$": A}, ax=ax, bootstrap=20)
    plot = mm.plot_roc({"<b>": B}, ax=ax, bootstrap=0, path=tmp_path / "roc.svg")
    assert ax.get_legend().get_title().get_text() == "Shaded: 95% confidence intervals"
    assert plot.ax is ax and len(ax.collections) == 1
    assert [text.partition(":")[0] for text in legend(ax)] == ["_a $\\x^$", "<b>", "mine"]
    assert all(text in (tmp_path / "roc.svg").read_text("utf-8") for text in (">_a $\\x^$: AUC", ">&lt;b&gt;: AUC"))
    assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("svg", b"<?xml")])
def test_a_figure_replaces_only_our_own_file(tmp_path, suffix, start):
    plot, path = mm.plot_roc(A, bootstrap=0), tmp_path / f"roc.{suffix}"
    path.write_bytes(start)
    with pytest.raises(mm.InputError, match="would be lost"):
        plot.save(path)
    path.unlink()
    plot.save(path, dpi=50)
    plot.save(path, dpi=50)
    assert path.read_bytes().startswith(start) and b"/Type3" not in path.read_bytes()


def test_a_long_curve_is_drawn_with_few_corners():
    cases = model(cases=100_000)[["label", "score"]]
    x, y = mm.plot_roc(cases, bootstrap=0).ax.lines[0].get_data()
    assert len(x) < 4100 and np.trapezoid(y, x) == pytest.approx(auc(cases), abs=0.001)


@pytest.mark.filterwarnings("ignore::monai_mammo.MammoWarning")
@pytest.mark.parametrize(
    ("plot", "given", "options", "message"),
    [
        (mm.plot_roc, A[A.label], {}, "of one class"),
        (mm.plot_roc, {"label": [0, 1, 2], "prediction": [0, 1, 1]}, {}, "no scores"),
        (mm.plot_calibration, A.assign(score=A.score * 4 // 1 + 1), {}, "no probabilities"),
        (mm.plot_froc, A, {}, "no detections"),
        (mm.plot_froc, A, {"max_false_positives": 0}, "above 0"),
        (mm.plot_roc, A, {"path": "roc.csv"}, r"ends in \.pdf"),
        (mm.plot_roc, "roc.png", {}, "give path="),
        (mm.plot_roc, A, {"readers": {"r": (85, 90)}}, "sensitivity and the specificity"),
        (mm.plot_roc, A, {"reader_threshold": 0.5}, "needs the readers' scores"),
        (mm.plot_roc, wide(), {"models": "AI_a", "readers": "R*", "reader_threshold": 4}, "run from"),
    ],
)
def test_what_cannot_be_drawn_is_refused(plot, given, options, message):
    with pytest.raises(mm.InputError, match=message):
        plot(given, bootstrap=0, **options)


def test_the_command_draws_or_prints_the_points(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wide().to_csv("wide.csv", index=False)
    words = ["plot", "roc", "wide.csv", "--models", "AI_*", "--readers", "Reader*", "--bootstrap", "20"]
    assert main([*words, "--points"]) == 0
    points = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert area(points.query("name == 'AI_a' and part == 'curve'")) == pytest.approx(auc(A))
    assert set(points.part) == {"curve", "band", "point"} and not list(tmp_path.glob("*.pdf"))
    assert main(words) == 0 and (tmp_path / "roc.pdf").exists()


def test_the_command_draws_a_long_table_of_readers_into_several_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sessions = {"alone": 0.5, "aided": 2}
    rows = {name: [model(skill, i).assign(who=i, session=name) for i in range(3)] for name, skill in sessions.items()}
    pd.concat(rows["alone"] + rows["aided"]).to_csv("long.csv", index=False)
    words = [
        "plot",
        "roc",
        "long.csv",
        "--reader-column",
        "who",
        "--modality-column",
        "session",
        "-o",
        "a.pdf",
        "-o",
        "a.svg",
    ]
    assert main(words) == 0 and (tmp_path / "a.pdf").exists()
    assert f"aided: AUC {np.mean(list(map(auc, rows['aided']))):.3f}" in (tmp_path / "a.svg").read_text("utf-8")
    assert main([*words, "--level", "patient"]) != 0 and "does not apply" in capsys.readouterr().err


def test_only_drawing_imports_matplotlib():
    script = """
import sys, monai_mammo as mm, monai_mammo.cli.plot, monai_mammo.cli.table
cases = {"label": [0, 1] * 20, "score": [0.2, 0.7] * 20}
mm.write_report, mm.summarize(cases), mm.plot_roc(cases).to_csv()
assert "matplotlib" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
