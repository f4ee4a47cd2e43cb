"""The pages of comparisons and reader studies, and the pictures in any page."""

import re

import matplotlib
import pandas as pd
import pytest

import monai_mammo as mm
from tests.report.cases import IDS, LABELS, readings, synthetic
from tests.report.reading import Page, text

ODD = "_<i>$x^$&"


def test_a_comparison_has_every_models_curve_and_the_differences():
    first = synthetic(*IDS, *LABELS)
    second = first | {"score": synthetic("score", seed=1)["score"]}
    comparison = mm.compare(first, second, names=[ODD, "b"], measures="auc,f1", threshold=[0.5, 0.25], bootstrap=50)
    page, (grid,) = Page(comparison), comparison.grids()
    assert page.table(f"{ODD} against b") == [grid.header, *grid.rows]
    for name, value in zip((ODD, "b"), comparison["auc"].values):
        assert f"{name}: AUC {value:.3f} (" in text(page.figures["ROC"])
    assert "the same 50 resamples of whole patients" in page.methods[0]
    assert re.search(r"For b: [^.]*0\.25", page.methods[0])
    assert "<i>" not in page.html


@pytest.mark.usefixtures("undrawn")
def test_a_reader_study_has_its_test_and_each_reader(tmp_path):
    study = mm.reader_study(readings(), readers="r*", model="ai", margin=0.05)
    page = Page(study)
    assert list(page.figures) == ["ROC", "Precision-recall"]
    assert page.table("ai against Mean reader")[3][:2] == ["Difference", f"{study.difference:.4f}"]
    assert len(page.table("Each reader's AUC")) == 4
    assert all(each in page.methods[0] for each in ("3 readers", "Obuchowski", "jackknife", "margin of 0.05"))
    assert "Non-inferiority of" in page.text
    mm.write_report(study, tmp_path / "study.html")
    assert (tmp_path / "study.html").read_text("utf-8") == page.html


@pytest.mark.usefixtures("undrawn")
def test_a_study_of_cancers_alone_has_no_curves():
    cancers = pd.DataFrame(readings()).query("label")
    study = mm.reader_study(cancers, readers="r*", model="ai", measure="sensitivity", threshold=4, model_threshold=0.5)
    assert not Page(study).figures


@pytest.mark.usefixtures("undrawn")
def test_a_positive_class_is_not_called_cancer():
    page = Page(
        mm.evaluate(
            {"label": list("ABCD"), "score": [0.1, 0.6, 0.4, 0.9]}, "yaqub2023", positive_class=["C", "D"], bootstrap=20
        )
    )
    assert "2 images with a positive label" in page.text and page.table("Missed positives")
    assert [row[0] for row in page.table("Confusion matrix")[1:]] == ["positive", "negative"]


def test_pictures_need_nothing_outside_the_page_and_ignore_the_users_style():
    cases = synthetic(*IDS, *LABELS)
    page = Page.of(cases, ["screening", "yaqub2023"]).html
    assert not re.search(r'<script|<link|src=|href="[^#]|url\([^#]|@import|https?:', page)
    ids = re.findall(r' id="(.*?)"', page)
    assert len(set(ids)) == len(ids) and set(re.findall(r'(?:href="|url\()#(\w+)', page)) <= set(ids)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert Page.of(cases, ["screening", "yaqub2023"]).html == page
        assert matplotlib.rcParams["text.usetex"]


def test_what_has_no_report_is_refused(tmp_path):
    with pytest.raises(mm.InputError, match="a dict has no report. Give the result of evaluate"):
        mm.write_report({"auc": 0.5}, tmp_path / "report.html")
