import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import monai_mammo as mm
from monai_mammo.report.page import render, write_report
from tests.report.cases import IDS, LABELS, LESIONS, MASKS, boundaries, boxes, classes, scored, synthetic
from tests.report.reading import Page

pytestmark = pytest.mark.usefixtures("undrawn")

RANKING = ["ROC", "Precision-recall"]
SCORES = {"score": [0.9, 0.4, 0.6, 0.1]}
NO_MARKS = {"lesion_scores": ["", ""], "false_mark_scores": ["", ""]}
KINDS = {
    "labels": (synthetic(*LABELS), {}, [*RANKING, "Calibration"]),
    "logits": ({"label": [1, 0, 1], "score": [40, -3, 0.2]}, {}, [*RANKING, "Calibration"]),
    "decisions": (synthetic("label", "prediction"), {}, RANKING),
    "decisions as scores": ({"label": [1, 0, 1], "score": [1, 0, 0]}, {}, RANKING),
    "pooled decisions": (synthetic("label", "prediction", *IDS), {"protocol": "screening"}, RANKING),
    "BI-RADS": ({"label": [1, 0, 1], "score": [5, 2, 3]}, {"measures": ["auc"]}, RANKING),
    "no cancer": ({"label": [0] * 4, **SCORES}, {}, ["Calibration"]),
    "only cancer": ({"label": [1] * 4, **SCORES}, {}, ["Calibration"]),
    "nothing called": ({"label": [1, 0], "score": [0.1, 0.1]}, {}, [*RANKING, "Calibration"]),
    "one row": ({"label": [1], "score": [0.7]}, {}, ["Calibration"]),
    "masks": (synthetic(*MASKS), {}, []),
    "masks by breast": (synthetic(*MASKS, *IDS), {"level": "breast"}, []),
    "empty masks": (dict.fromkeys(MASKS, [0, np.nan]), {}, []),
    "lesions": (synthetic(*LESIONS), {}, ["FROC"]),
    "no lesion": (NO_MARKS, {}, []),
    "no detection": (NO_MARKS | {"lesion_scores": ["missed", ""]}, {}, ["FROC"]),
    "everything": (synthetic(*IDS, *LABELS, *MASKS, *LESIONS), {"by": "view"}, ["FROC", *RANKING, "Calibration"]),
    "classes": (classes(), {"protocol": "density"}, [*RANKING, "Calibration"]),
    "predicted classes": ({"label": [0, 1, 2, 3], "prediction": [0, 2, 2, 0]}, {}, []),
    "boxes": (*boxes(), ["FROC", *RANKING, "Calibration"]),
    "boundaries": (boundaries(), {"measures": "hd95,assd", "by": "view"}, []),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_result_has_its_tables_and_only_the_plots_it_allows(kind):
    cases, options, figures = KINDS[kind]
    page = Page.of(cases, **options)
    assert list(page.figures) == figures
    for grid in page.result.grids()[: len(page.result.sections[0].protocols)]:
        assert page.table(grid.title) == [grid.header, *grid.rows]
    for warning in page.result.warnings:
        assert f"Warning: {warning}" in page.text
    assert not re.search(r"\b(nan|inf|None)\b", page.html)
    assert "not a medical device" in page.text


def test_counts_and_the_confusion_matrix():
    label, called = np.repeat([[1, 0, 1, 0], [1, 1, 0, 0]], [2, 3, 8, 87], axis=1)
    page = Page.of({"label": label, "prediction": called, "patient_id": np.arange(100) // 4})
    assert "25 patients 100 images 10 images with cancer" in page.text
    assert page.table("Confusion matrix")[1:] == [["cancer", "2 TP", "8 FN"], ["no cancer", "3 FP", "87 TN"]]


def test_the_confusion_matrix_and_the_worst_cases_of_several_classes():
    page = Page.of({"image_id": list("abcde"), "label": [0, 0, 1, 2, 3], "prediction": [0, 1, 1, 2, 0]}, "density")
    assert page.table("Confusion matrix")[1] == ["A", "1", "1", "0", "0"]
    assert re.findall('--share: (.*?)"', page.html)[:4] == ["0.50", "0.50", "0.00", "0.00"]
    assert page.table("Each class against the rest")[1][:3] == ["A", "2", "0.5000"]
    assert page.table("Furthest from the true class")[1:] == [["e", "D", "A"], ["b", "A", "B"]]


def test_a_missed_lesion_has_the_worst_boundary():
    assert Page.of(boundaries(), measures="assd").table("Worst boundaries")[:2] == [
        ["image_id", "HD95 (mm)", "outcome"],
        ["0", "300.00", "missed"],
    ]


def test_each_level_has_its_own_section():
    page = Page.of(synthetic(*IDS, *LABELS), ["screening", "yaqub2023"])
    assert re.findall("<h2>(.*?)</h2>", page.html) == ["Results per breast", "Results per image"]
    assert "60 patients 60 exams 120 breasts 240 images" in page.text
    assert ["per breast" in text for text in page.methods] == [True, False]


def test_published_rows_stand_beside_ours_with_their_limit():
    page = Page.of({"label": [1, 1, 0, 0], **SCORES}, "sanghvi2026", measures=["f1", "auc"])
    rows = dict(page.table("Beside the published results From the paper's Table 1. Comparable only on the VinDr"))
    assert (rows["model"], rows["This result"], rows["Sanghvi et al."]) == ("AUC", "0.7500", "0.8660")
    assert "published" not in Page.of(synthetic(*MASKS)).text


def test_500_subgroups_each_have_their_counts_and_values():
    cases = {"label": [1, 0] * 500, "score": [0.2, 0.7] + [0.7, 0.2] * 499, "site": np.arange(1000) // 2}
    page = Page.of(cases, measures=["auc"], by="site", bootstrap=10)
    assert page.table("site: 0 Cases: 2 images; 1 positive.")[1][:2] == ["AUC", "0.0000"]
    assert page.table("site: 499 Cases: 2 images; 1 positive.")[1][:2] == ["AUC", "1.0000"]


def test_a_subgroup_is_drawn_at_its_value_on_the_measures_range():
    cases = {"label": [1, 0, 1, 0, 0], "prediction": [1, 0, 0, 1, 0], "site": list("aabbc")}
    page = Page.of(cases, measures=["mcc"], by="site", bootstrap=200)
    assert re.findall('--value: ([^"]*%)"', page.html) == ["100.0%", "0.0%"]
    assert page.table("MCC by site")[-1] == ["c", "", "undefined"]


@pytest.mark.parametrize("level", ["image", "breast", "exam", "patient"])
def test_row_order_changes_nothing(level):
    cases = pd.DataFrame(synthetic(*IDS, *LABELS, *MASKS, *LESIONS, "density"))
    cases["score"] = (cases.score * 4).round() / 4
    cases.loc[::2, "laterality"] = cases.laterality.map({"L": "left", "R": "right"})
    pages = [render(scored(rows, level=level, by="density")) for rows in (cases, cases.sample(frac=1, random_state=0))]
    assert pages[0] == pages[1]


def test_no_other_column_and_no_path_gets_in(tmp_path):
    cases = pd.DataFrame(synthetic(*IDS, *LABELS)).assign(secret_name="Secret, Jane", image="/secret/1.dcm")
    cases.to_csv(tmp_path / "secret.csv", index=False)
    page = render(scored(tmp_path / "secret.csv"))
    assert "P00" in page
    assert "secret" not in page.lower()
    assert tmp_path.name not in page


def test_users_text_stays_text(tmp_path):
    odd = "<i>{{7*7}}&lt;$x$"
    protocol = tmp_path / "own.yaml"
    published = f"{{note: '{odd}', rows: {{'{odd}': {{f1: 0.5}}}}}}"
    protocol.write_text(f"title: '{odd}'\nmeasures: [f1]\nnotes: {{f1: '{odd}'}}\npublished: {published}")
    cases = {"label": [odd, "b"], "score": [0.1, 0.9], "image_id": [odd, "b\udcff\x1bc"], odd: [odd, odd]}
    result = scored(cases, protocol, by=odd, positive_class=odd)
    result.warnings.append(odd)
    write_report(result, tmp_path / "report.html")
    assert "<i>" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(result)
    assert page.table("Missed positives")[1][0] == page.table("Beside")[3][0] == odd
    assert page.table(odd)[1][3].startswith(odd)
    assert page.table("Most confident")[1][0] == "b c"
    assert f"Warning: {odd}" in page.text


def test_rendering_imports_no_torch_and_draws_no_random_number():
    script = """
import random, sys, numpy as np, monai_mammo as mm
from monai_mammo.report.page import render
result = mm.evaluate({"label": [0, 1] * 20, "score": [0.2, 0.7] * 20}, bootstrap=10)
def state(): return random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
before, page = state(), render(result)
assert state() == before and not {"torch", "monai", "matplotlib.pyplot"} & set(sys.modules)
print(page.partition("<footer")[2])
"""
    footer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert f"monai-mammo {mm.__version__}" in footer
    assert f"numpy {np.__version__}" in footer


def test_the_nyu_reader_study(data):
    columns = {"score": "AI_GMIC_top5_POM", "study_id": "case_ID"}
    page = Page.of(data / "predictions/nyu_reader_study.csv", "screening", columns=columns)
    assert "720 exams 1,440 breasts" in page.text
    assert "whole exams were resampled" in page.methods[0]
    cancers = pd.read_csv(data / "predictions/nyu_reader_study.csv").query("label == 1")
    lowest = cancers.nsmallest(10, columns["score"])[["case_ID", "side"]].astype(str)
    assert [row[:2] for row in page.table("Missed cancers")[1:]] == lowest.to_numpy().tolist()
