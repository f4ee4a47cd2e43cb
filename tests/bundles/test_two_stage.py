"""The default baseline, `predict` and external validation, on a tiny encoder with random weights."""

import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pydicom
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from monai_mammo.cli import main
from monai_mammo.demo.images import write_data_set
from monai_mammo.training.applying import Findings
from monai_mammo.training.choices import Choices
from monai_mammo.training.pictures import sort_examples
from monai_mammo.training.runner import run_bundle

TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc_per_node=2"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def images(table, here):
    """A folder of the test images alone."""
    (here / "images").mkdir()
    for name in pd.read_csv(table).query("split == 'test'").image:
        shutil.copy(table.with_name(name), here / "images")
    return here / "images"


def read(path):
    return pd.read_csv(path, index_col="image_id").sort_index()


def quick(tiny, *options):
    return ["--encoder", tiny, "--size", "70", "--epochs", "1", *options]


def test_the_baseline_reports_scores_masks_and_froc(two_stage):
    measures, cases = (
        json.loads((two_stage / "result.json").read_text())["measures"],
        read(two_stage / "predictions.csv"),
    )
    assert measures["auc"]["value"] == pytest.approx(roc_auc_score(cases.label, cases.score))
    assert measures["f1"]["value"] == pytest.approx(f1_score(cases.label, cases.prediction))
    assert {"jaccard", "lesion_sensitivity_at_1"} <= measures.keys()
    chosen = json.loads((two_stage / "choices/fold0.json").read_text())["chosen"]
    assert read(two_stage / f"scores/{chosen}.csv").score.tolist() == pytest.approx(cases.score.tolist())
    assert cv2.imread(str(two_stage / "lesions.png")).std() > 10


def test_nothing_about_the_test_split_changes_a_prediction(two_stage, table, tiny, here):
    data = shutil.copytree(table.parent, here / "data")
    cases = pd.read_csv(table)
    cases.loc[cases.split == "test", "label"] = 1 - cases.label
    cases.loc[cases.split == "test", "mask"] = "empty"
    cases.to_csv(data / table.name, index=False)
    assert main(["baseline", "csv", str(data / table.name), *quick(tiny, "--size=126", "--epochs=3", "-o=b")]) == 0
    assert (here / "b/choices/fold0.json").read_text() == (two_stage / "choices/fold0.json").read_text()
    assert read("b/predictions.csv").score.equals(read(two_stage / "predictions.csv").score)


def test_predict_gives_what_was_scored_on_the_original_pixels(two_stage, table, images, here, capsys):
    (images / "z.dcm").write_bytes(b"cut short")
    assert main(["predict", str(two_stage), str(images), "-o", "out"]) == 1
    assert "z.dcm" in capsys.readouterr().err
    scored, boxes = read(two_stage / "predictions.csv"), read("out/boxes.csv")
    pd.testing.assert_frame_equal(read("out/scores.csv"), scored[["score", "prediction"]], atol=1e-6)
    threshold = json.loads((two_stage / "choices/fold0.json").read_text())["lesion_threshold"]
    assert (scored.mask_tp + scored.mask_fp).sum() > 0
    for name, row in scored.iterrows():
        mask = cv2.imread(f"out/masks/{name}.mask.png", 0) > 0
        assert (
            mask.shape
            == cv2.imread(f"out/overlays/{name}.png", 0).shape
            == pydicom.pixels.pixel_array(images / name).shape
        )
        lesion = table.with_name(name).with_suffix(".png")
        truth = cv2.imread(str(lesion), 0) > 0 if lesion.exists() else np.zeros_like(mask)
        assert [(mask & truth).sum(), (mask & ~truth).sum()] == [row.mask_tp, row.mask_fp]
        for left, top, right, bottom, _ in boxes.loc[[name]].query(f"score >= {threshold}").to_numpy(int):
            mask[top:bottom, left:right] = False
        assert not mask.any()
    assert main(["predict", str(two_stage), str(images), "-o", str(images)]) == 1


def test_predictions_on_prepared_files_go_back_to_the_originals(two_stage, table, images, here):
    cases = pd.read_csv(table).query("split == 'test'").drop(columns="mask")
    cases.to_csv(images / "cases.csv", index=False)
    assert main(["prepare", "csv", str(images / "cases.csv"), "-o", "prepared", "--size", "126", "--workers=1"]) == 0
    assert main(["predict", str(two_stage), "prepared", "-o", "a"]) == 0
    assert main(["predict", str(two_stage), "images", "-o", "b", "--no-overlays"]) == 0
    pairs = [[cv2.imread(f"{out}/masks/{name}.mask.png", 0) > 0 for out in "ab"] for name in cases.image]
    assert sum((a & b).sum() for a, b in pairs) / sum((a | b).sum() for a, b in pairs) > 0.9
    best = [read(f"{out}/boxes.csv").sort_values("score").iloc[-1].tolist() for out in "ab"]
    assert best[0] == pytest.approx(best[1], abs=3)


def test_the_bundles_own_configs_give_the_baselines_predictions(two_stage, table, tiny, images, here):
    copy = shutil.copytree(two_stage, here / "copy")
    choices = json.loads((copy / "choices/fold0.json").read_text())
    keys = {"size": 126, "encoder#model": tiny, "dataset_name": "csv", "threshold": choices["lesion_threshold"]}
    scoring = {"dataset_dir": str(table), "benchmark#report": False}
    run_bundle(copy / "mammo_segmentation", ["train", "lesion_map", "evaluate"], **keys, **scoring, output_dir="map")
    counts = ["mask_tp", "mask_fp", "mask_fn"]
    pd.testing.assert_frame_equal(read("map/predictions.csv")[counts], read(copy / "predictions.csv")[counts])
    keys |= {"detections": str(copy / "mammo_segmentation/eval/fold0/detections.csv")}
    run_bundle(copy / "mammo_classification", ["train", "regions", "evaluate"], **keys, **scoring, output_dir="regions")
    scale = choices["scales"]["classifier"]
    scores = 1 / (1 + np.exp(-scale["slope"] * read("regions/predictions.csv").logit - scale["offset"]))
    assert scores.tolist() == pytest.approx(read(copy / "scores/classifier.csv").score.tolist(), abs=1e-4)

    keys |= {"dataset_dir": str(images), "output_dir": "new"}
    run_bundle(copy / "mammo_segmentation", ["inference", "lesion_map"], **keys)
    run_bundle(copy / "mammo_classification", ["inference", "regions"], **keys)
    assert read("new/scores.csv").score.tolist() == pytest.approx(
        read("regions/predictions.csv").score.tolist(), abs=1e-5
    )
    for name, row in read("map/predictions.csv").iterrows():
        assert (cv2.imread(f"new/{name}.mask.png", 0) > 0).sum() == row.mask_tp + row.mask_fp


def test_external_validation_keeps_the_thresholds_and_refuses_seen_patients(two_stage, table, here, capsys):
    trained = ["--trained", str(two_stage)]
    assert main(["baseline", "csv", str(table), *trained, "--split", "test", "-o", "same"]) == 0
    pd.testing.assert_frame_equal(read("same/predictions.csv"), read(two_stage / "predictions.csv"))
    other = write_data_set(here / "other", 3, seed=1)
    assert main(["baseline", "csv", str(other), *trained]) == 1
    assert "2 of these test patients" in capsys.readouterr().err
    assert main(["baseline", "csv", str(other), *trained, "--no-patient-check"]) == 0
    assert len(read("external-csv/predictions.csv")) == 6


def test_boxes_alone_train_from_a_manifest_and_a_change_retrains(table, tiny, here, capsys):
    cases = pd.read_csv(table).assign(image=lambda rows: [str(table.with_name(name)) for name in rows.image])
    boxes = [
        cv2.boundingRect(cv2.imread(str(table.with_name(name)), 0)) if name != "empty" else ()
        for name in cases.pop("mask")
    ]
    cases["boxes"] = [json.dumps([[*box[:2], box[0] + box[2], box[1] + box[3]]] if box else []) for box in boxes]
    cases.to_csv("boxes.csv", index=False)
    assert main(["prepare", "csv", "boxes.csv", "-o", "prepared", "--size", "70", "--workers=1"]) == 0
    command = ["baseline", "csv", "prepared/manifest.csv", *quick(tiny, "--task", "segmentation", "-o", "b")]
    assert main(command) == 0
    assert (read("b/predictions.csv").eval("mask_tp + mask_fn > 0") == read("b/predictions.csv").label).all()
    before = (here / "b/mammo_segmentation/models/model.pt").read_bytes()
    for path in (here / "prepared/masks").rglob("*.png"):
        cv2.imwrite(str(path), cv2.dilate(cv2.imread(str(path), 0), np.ones((5, 5))))
    assert main(command) == 0 and "The data changed" in capsys.readouterr().err
    assert (here / "b/mammo_segmentation/models-old-1/model.pt").read_bytes() == before
    assert (here / "b/mammo_segmentation/models/model.pt").read_bytes() != before


def test_labels_alone_get_attention_pooling_or_the_users_regions(table, tiny, here):
    cases = pd.read_csv(table).drop(columns="mask")
    cases.to_csv(labels := table.with_name("labels.csv"), index=False)
    assert main(["baseline", "csv", str(labels), *quick(tiny, "-o", "a")]) == 0
    assert json.loads((here / "a/baseline.json").read_text())["tasks"] == {"classification": ["attention"]}
    found = pd.DataFrame({"image_id": cases.image, "xmin": 60, "ymin": 90, "xmax": 150, "ymax": 180, "score": 1})
    found.to_csv("found.csv", index=False)
    assert main(["baseline", "csv", str(labels), *quick(tiny, "--detections", "found.csv", "-o", "b")]) == 0
    predict = ["predict", "b", str(table.with_name(cases.image[0]))]
    assert (main(predict), main([*predict, "--detections", "found.csv"])) == (1, 0)
    score = read("mammo-predictions/scores.csv").score.item()
    assert score == pytest.approx(read("b/predictions.csv").score[cases.image[0]])


def test_the_published_config_trains_the_encoder_too(fresh, table, tiny, here):
    found = pd.DataFrame(
        {"image_id": pd.read_csv(table).image, "xmin": 60, "ymin": 90, "xmax": 99, "ymax": 120, "score": 1}
    )
    found.to_csv("found.csv", index=False)
    bundle = fresh("classification")
    keys = bundle.options | {"encoder#model": tiny, "detections": "found.csv", "region_size": 14, "num_workers": 0}
    run_bundle(bundle.folder, ["train", "regions_published"], **keys | {"epochs": 1})
    run_bundle(bundle.folder, ["train", "regions_published", "evaluate"], **keys, **{"benchmark#report": False})
    assert read(bundle.folder / "eval/fold0/predictions.csv").score.nunique() == 10
    assert b"encoder.blocks" in (bundle.folder / "models/model.pt").read_bytes()


def test_a_missing_extra_is_reported_before_anything_is_written(table, here, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert main(["baseline", "csv", str(table)]) == 1
    assert "dinov2 extra" in capsys.readouterr().err and not list(here.iterdir())


def test_validation_chooses_the_better_score_and_the_best_jaccard():
    def found(lesion_map, classifier):
        boxes = np.array([[0, 0, 5, 5, 0.9], [7, 7, 9, 9, 0.51]])
        return Findings(
            {"lesion_map": lesion_map, "classifier": classifier}, boxes, np.array([25, 4]), np.array([20, 0]), 20
        )

    choices = Choices.fit([found(-2, 9), found(-1, 0), found(1, 5), found(2, -9)], [0, 0, 1, 1])
    assert (choices.chosen, choices.lesion_threshold) == ("lesion_map", 0.9)
    assert choices.score_columns([found(0.5, 0), found(1, 0)], "lesion_map")["prediction"] == [0, 1]


def test_the_sheet_sorts_hits_misses_and_false_marks():
    marks = np.array([[1, 1, 9, 9, 0.9], [40, 40, 50, 50, 0.6], [21, 21, 29, 29, 0.2], [60, 60, 70, 70, 0.1]])
    rows = sort_examples([({}, Findings(boxes=marks, true_boxes=np.array([[0, 0, 10, 10], [20, 20, 30, 30]])), 0.5)])
    assert [[example.score for example in row] for row in rows.values()] == [[0.9], [0.2], [0.6]]


@pytest.mark.slow
def test_two_processes_train_and_predict_as_one_does(table, tiny, images, here):
    for command in (["baseline", "csv", str(table), *quick(tiny)], ["predict", "baseline-csv", "images"]):
        done = subprocess.run(
            [sys.executable, *TORCHRUN, "-m", "monai_mammo", *command], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert done.stdout.count("Yaqub et al. 2023") == (command[0] == "baseline")
    assert main(["predict", "baseline-csv", "images", "-o", "alone"]) == 0
    for table in ("baseline-csv/predictions.csv", "mammo-predictions/scores.csv"):
        assert read(table).score.tolist() == pytest.approx(read("alone/scores.csv").score.tolist(), abs=1e-3)


@pytest.mark.slow
def test_the_real_encoder_finds_synthetic_masses(here):
    assert main(["baseline", "csv", str(write_data_set(here / "data", 40)), "--size", "280"]) == 0
    measures = json.loads((here / "baseline-csv/result.json").read_text())["measures"]
    assert min(measures[name]["value"] for name in ("auc", "lesion_sensitivity_at_1")) > 0.9
    assert measures["jaccard"]["value"] > 0.4
