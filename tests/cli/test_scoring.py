import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import monai_mammo as mm
from monai_mammo.cli import main
from tests.evaluation.studies import study
from tests.evaluation.test_lesions import DETECTIONS, LESIONS


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(study()).assign(other=study(1)["score"], site="Zoë")
    frame.to_csv("test.csv", index=False)
    frame.assign(score=frame.other).sample(frac=1, random_state=0).to_csv("rival.csv", index=False)
    frame[:120].to_csv("fold0.csv", index=False)
    frame[120:].to_csv("fold1.csv", index=False)


@pytest.fixture
def as_json(capsys):
    def run(line):
        assert main([*line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_score_gives_what_evaluate_gives_with_intervals(as_json, tmp_path):
    expected = mm.evaluate(study(), "screening", bootstrap=2000, by="view").to_dict()
    assert as_json("score test.csv --protocol screening --by view --report out/r.html") == expected
    assert as_json("score fold*.csv --protocol screening --by view") == expected
    assert "Screening study" in (tmp_path / "out/r.html").read_text("utf-8")
    assert as_json("score test.csv --bootstrap 0")["measures"]["auc"]["interval"] is None


def test_the_nyu_file_by_breast_clustered_by_exam(as_json, data):
    file = data / "predictions/nyu_reader_study.csv"
    found = as_json(f"score {file} --protocol screening --score-column AI_GMIC_top5_POM --study-column case_ID")
    assert found["measures"]["auc"]["value"] == pytest.approx(0.881174, abs=1e-6)
    assert found["protocols"]["screening"]["bootstrap"]["unit"] == "exam"


def test_a_threshold_from_validation_predictions(as_json):
    found = as_json("score fold1.csv --protocol screening --threshold-from fold0.csv --rule specificity --target 0.9")
    threshold = found["protocols"]["screening"]["threshold"]
    assert threshold["value"] == mm.choose_threshold("fold0.csv", "specificity", 0.9, level="breast")
    assert threshold["source"].endswith("60 validation breasts in fold0.csv")


def test_froc_from_box_files(as_json):
    DETECTIONS.to_csv("found.csv")
    LESIONS.to_csv("true.csv")
    pd.DataFrame({"image_id": list("abcdefghij")}).to_csv("images.csv", index=False)
    found = as_json("score images.csv --detections found.csv --lesions true.csv --hit iou")
    assert found["measures"]["lesion_sensitivity_at_0.3"]["value"] == 0.5


def test_compare_takes_files_patterns_or_columns(as_json):
    expected = mm.compare("test.csv", "rival.csv", measures="auc")["auc"]
    for models in "test.csv rival.csv", "fold*.csv rival.csv", "test.csv --score-column score --score-column other":
        (row,) = as_json(f"compare {models} --measures auc")["differences"]
        assert (row["difference"], row["p_value"]) == (expected.difference, expected.p_value)


@pytest.mark.parametrize(
    ("form", "part"), [("markdown", "| AUC |"), ("latex", "AUC & "), ("csv", ",auc,"), ("text", "AUC")]
)
@pytest.mark.parametrize("command", ["score test.csv", "compare test.csv rival.csv"])
def test_every_format(capsys, command, form, part):
    assert main([*command.split(), "--format", form]) == 0
    assert part in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score absent.csv", "absent.csv: No such file"),
        ("score .", "directory"),
        ("score test.csv --score-column nope", "no column 'nope'"),
        ("score test.csv --protocol sangvi2026", "Did you mean 'sanghvi2026'"),
        ("score test.csv --report fold0.csv", "ends in .html"),
        ("score test.csv --report test.csv/r.html", "cannot write"),
        ("score test.csv --rule youden", "--threshold-from"),
        ("score test.csv fold0.csv", "repeats"),
        ("compare test.csv", "two models or more"),
        ("compare test.csv fold0.csv", "only in test.csv: i120"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_status(capsys, line, message):
    assert main(line.split()) == 1
    out, error = capsys.readouterr()
    assert not out and message in error and error.count("\n") == 1


def test_the_real_process_needs_no_torch_no_matplotlib_and_no_unicode_console():
    command = [sys.executable, "-X", "importtime", "-m", "monai_mammo", "score", "test.csv", "--by=site"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "Zo\\xeb" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported and not imported & {"torch", "monai", "cv2", "matplotlib", "openpyxl"}


def test_a_report_replaces_only_a_report(tmp_path, capsys):
    assert main(["score", "test.csv", "--report", "r.html"]) == main(["score", "rival.csv", "--report", "r.html"]) == 0
    (tmp_path / "notes.html").write_text("mine")
    assert main(["score", "test.csv", "--report", "notes.html"]) == 1
    assert (tmp_path / "notes.html").read_text() == "mine" and "would be lost" in capsys.readouterr().err


def test_a_second_score_column_is_not_dropped(capsys):
    with pytest.raises(SystemExit):
        main(["score", "test.csv", "--score-column", "score", "--score-column", "other"])
    assert "--score-column is given twice" in capsys.readouterr().err
