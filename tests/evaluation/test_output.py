import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

import monai_mammo as mm
from monai_mammo.report.output import save
from tests.evaluation.studies import from_counts, study

STORED = Path(__file__).parent / "format_1"
AWKWARD = "=1+1 | <b>_x_</b> 100% {\\a}"


def test_the_printed_table_has_counts_threshold_and_reading():
    cases = from_counts(2, 3, 8, 87)
    text = " ".join(str(mm.evaluate({"label": cases["label"], "score": 4.0 * cases["prediction"] - 2})).split())
    for part in "F1 26.67%", "MCC 0.2294", "F1 0.2667", "TP 2, FP 3, FN 8, TN 87", "0.5 (the default)", "as logits":
        assert part in text
    assert "tuned on this set" in text


def test_users_text_stays_text_in_every_export():
    result = mm.evaluate(study() | {"@site": [AWKWARD] * 240}, measures="auc", by="@site")
    assert r"| =1+1 \| \<b\>\_x\_\</b\> 100% {\\a} |" in result.to_markdown()
    assert r"\_x\_\textless{}/b\textgreater{} 100\% \{\textbackslash{}a\} &" in result.to_latex()
    whole, group = csv.DictReader(io.StringIO(result.to_csv()))
    assert (group["by"], group["subgroup"], float(whole["value"])) == ("'@site", f"'{AWKWARD}", result["auc"])


def outputs():
    rng = np.random.default_rng(0)
    cases = study() | {"image_id": [AWKWARD, "007", "7", "NA", "'=x", *map(str, range(100, 335))]}
    marks = [[-np.inf, 0.3][: i % 3] for i in range(240)], [rng.random(i % 2).tolist() for i in range(240)]
    masks = {f"mask_{name}": np.r_[np.nan, rng.integers(0, 3, 239)] for name in ("tp", "fp", "fn")}
    classes = {"label": np.repeat(rng.integers(0, 4, 120), 2), "score": rng.normal(size=(240, 4))}
    return [
        (cases, {"threshold": 0.3}, {}),
        (cases | {"score": rng.normal(50, 5, (240, 1))}, {}, {}),
        (cases | {"score": rng.random(240)}, {"activation": "sigmoid"}, {}),
        (cases | {"score": rng.integers(1, 6, 240)}, {"threshold": 4}, {}),
        (cases | classes, {"positive_class": [0, 3]}, {}),
        (cases | classes, {}, {"positive_class": [0, 3], "level": "breast", "by": "view"}),
        (cases | masks | dict(zip(["lesion_scores", "false_mark_scores"], marks)), {}, {}),
    ]


@pytest.mark.parametrize(("cases", "first", "both"), outputs())
def test_saved_predictions_score_the_same(tmp_path, cases, first, both):
    result = mm.evaluate(cases, bootstrap=50, **first, **both)
    save(result, tmp_path)
    again = mm.evaluate(tmp_path / "predictions.csv", bootstrap=50, **both)
    assert again.to_dict()["measures"] == json.loads((tmp_path / "result.json").read_text())["measures"]
    assert list(again.sections[0].pooled.ids.text("image_id")) == cases["image_id"]


def test_only_ids_and_asked_for_columns_are_saved(tmp_path):
    save(mm.evaluate(study() | {"patient_name": ["Private"] * 240}), tmp_path)
    assert not any("Private" in path.read_text() for path in tmp_path.iterdir())


def test_files_of_format_1_still_mean_the_same():
    def check(stored, now):
        if isinstance(stored, dict):
            for key in stored.keys() - {"monai_mammo", "interval", "undefined_replicates"}:
                check(stored[key], now[key])
        else:
            assert now == (pytest.approx(stored) if isinstance(stored, float) else stored)

    result = mm.evaluate(STORED / "predictions.csv", STORED / "protocol.yaml")
    check(json.loads((STORED / "result.json").read_text()), result.to_dict())
