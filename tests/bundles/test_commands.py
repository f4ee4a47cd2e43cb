"""`monai-mammo init`, `baseline` and `demo`."""

import json
import shutil

import pandas as pd
import pydicom
import pytest
from sklearn.metrics import roc_auc_score

from monai_mammo.cli import demo, main

TINY = ["--network", "densenet", "--size", "64", "--epochs", "1"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_init_copies_and_overwrites_nothing(here, capsys):
    assert main(["init"]) == 0
    for name in [line.split()[0] for line in capsys.readouterr().out.splitlines()]:
        assert main(["init", name]) == 0
    for name in [
        "mammo_segmentation/docs/README.md",
        "mammo_classification/LICENSE",
        "screening.yaml",
        "validate.json",
    ]:
        assert (here / name).is_file()
    configs = here / "mammo_segmentation/configs"
    (configs / "train.yaml").write_text("mine")
    (configs / "small.yaml").unlink()
    assert main(["init", "mammo_segmentation"]) == 1
    assert (configs / "train.yaml").read_text() == "mine" and not (configs / "small.yaml").exists()
    assert main(["init", "screenign"]) == 1
    assert "Did you mean 'screening'" in capsys.readouterr().err


def test_cross_validation_pools_each_image_once(here, table, capsys):
    cases = pd.read_csv(table).drop(columns="split")
    unknown = cases.image[cases.label == 1].iloc[0]
    cases.loc[cases.image == unknown, "mask"] = ""
    cases.to_csv(table.with_name("unsplit.csv"), index=False)
    assert (
        main(["baseline", "csv", str(table.with_name("unsplit.csv")), "--cross-validate", "--folds=3", "--json", *TINY])
        == 0
    )
    measures = json.loads(capsys.readouterr().out)["measures"]

    pooled = pd.read_csv(here / "baseline-csv/predictions.csv", index_col="image_id")
    assert pooled.label.to_dict() == dict(zip(cases.image, cases.label))
    folds = [pd.read_csv(path) for path in here.glob("baseline-csv/mammo_classification/eval/fold*/predictions.csv")]
    assert sum(fold.patient_id.nunique() for fold in folds) == 20 and len(folds) == 3
    assert measures["auc"]["value"] == pytest.approx(roc_auc_score(pd.concat(folds).label, pd.concat(folds).score))
    assert pooled.index[pooled.mask_tp.isna()].tolist() == [unknown]
    jaccard = pooled.mask_tp / (pooled.mask_tp + pooled.mask_fp + pooled.mask_fn)
    assert measures["jaccard"]["value"] == pytest.approx(jaccard.mean())
    assert len(measures["auc"]["interval"]) == 2


def test_the_same_command_resumes_and_another_gets_its_own_folder(here, table, capsys):
    command = ["baseline", "csv", str(table), "--task", "classification", *TINY]
    assert main(command) == 0
    first = capsys.readouterr().out
    assert first.endswith("Report: baseline-csv/report.html\n")
    assert main(command) == 0
    again = capsys.readouterr()
    assert again.out == first and "Resuming after epoch 1" in again.err
    assert main([*command, "--seed", "1", "-o", "baseline-csv"]) == 1
    assert main([*command, "--seed", "1"]) == 0
    assert sorted(path.name for path in here.iterdir()) == ["baseline-csv", "baseline-csv-2"]


def test_a_run_that_was_killed_while_copying_resumes(here, table):
    command = ["baseline", "csv", str(table), "--task", "classification", "-o", "run", *TINY]
    (here / "run").mkdir()
    (here / "run/.baseline.json.1234abcd.tmp").write_text("{")
    assert main(command) == 0
    first = (here / "run/predictions.csv").read_text()
    (here / "run/mammo_classification/configs/train.yaml").unlink()
    assert main(command) == 0 and (here / "run/predictions.csv").read_text() == first


def test_the_demo_resumes_after_ctrl_c(here, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(demo, "PATIENTS", 20)
    monkeypatch.setitem(demo.DEMO.overrides, "epochs", 1)
    with monkeypatch.context() as patch:
        patch.setattr("monai_mammo.demo.images.write_files", interrupt)
        assert main(["demo", "-o", "d"]) == 130
    assert main(["demo", "-o", "d"]) == 0
    assert main(["predict", "d", str(next(here.glob("d/data/*.dcm")))]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cross-validate"], "test set of its own"),
        (["--network", "densenet", "--size", "100"], "multiple of 32"),
        (["--split", "test"], "Give --trained too"),
        (["--trained", "absent"], "no readable baseline.json"),
        (["--epochs", "0"], "1 or more"),
        (["--fold", "7"], "fold below folds"),
        (["--label", "view=XX"], "unknown view"),
    ],
)
def test_baseline_finds_mistakes_before_it_writes(here, table, capsys, options, message):
    assert main(["baseline", "csv", str(table), *options]) == 1
    assert message in capsys.readouterr().err
    assert not list(here.iterdir())


def test_baseline_names_a_damaged_image(here, table, capsys):
    data = shutil.copytree(table.parent, here / "data")
    damaged = next(data.glob("synthetic001_L*.dcm"))
    damaged.write_bytes(damaged.read_bytes()[:2000])
    assert main(["baseline", "csv", str(data / table.name), *TINY]) == 1
    printed = capsys.readouterr()
    assert damaged.name in printed.err.splitlines()[-1] and "Traceback" not in printed.err + printed.out


def test_the_demo_files_vary_as_real_ones_do(table):
    files = [pydicom.dcmread(path) for path in table.parent.glob("*.dcm")]
    assert len({(file.PhotometricInterpretation, file.ImageLaterality, file.ViewPosition) for file in files}) == 8


def test_the_demo_refuses_a_folder_with_files(here):
    (here / "mine.txt").write_text("mine")
    assert main(["demo", "-o", "."]) == main(["demo", "-o", "mine.txt"]) == 1
    assert [path.read_text() for path in here.iterdir()] == ["mine"]


@pytest.mark.slow
def test_the_demo_learns(here, capsys):
    (here / "mammo-demo").mkdir()
    (here / "mammo-demo/report.html").write_text("mine")
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("Yaqub", "Sanghvi", "synthetic"))
    assert printed.endswith("Report: mammo-demo-2/report.html\n")
    assert (here / "mammo-demo/report.html").read_text() == "mine"
    assert "synthetic" in (here / "mammo-demo-2/report.html").read_text()
    measures = json.loads((here / "mammo-demo-2/result.json").read_text())["measures"]
    assert measures["auc"]["value"] > 0.9 and measures["mcc"]["value"] > 0.5 and measures["jaccard"]["value"] > 0.5
