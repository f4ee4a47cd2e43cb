"""Bundle copies that release 0.1.0 trained, on synthetic images, with the predictions that it made."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

from monai_mammo import InputError
from monai_mammo.cli import main
from monai_mammo.training.runner import run_bundle

OPTIONS = {"dataset_name": "csv", "dataset_dir": "data/cases.csv", "size": 32, "batch_size": 2, "num_workers": 0}
UNET = {"network_def#channels": [2, 2], "network_def#strides": [2], "network_def#num_res_units": 0}
MODELS = {
    "segmentation": (["small"], UNET),
    "classification": (["dinov2", "dinov2_rois"], {"encoder#model": "encoder", "detections": "data/detections.csv"}),
}


@pytest.fixture(params=MODELS)
def released(request, tmp_path, monkeypatch):
    """The bundle's folder, and a function that runs it."""
    if request.param == "classification":
        pytest.importorskip("transformers")
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released"), tmp_path / "released"))
    bundle, (configs, keys) = Path(f"mammo_{request.param}"), MODELS[request.param]
    return bundle, lambda first, *rest, **more: run_bundle(bundle, [first, *configs, *rest], **OPTIONS | keys | more)


def test_it_evaluates_and_predicts_as_it_did(released):
    bundle, run = released
    run("train", "evaluate", **{"benchmark#report": False})
    expected, found = pd.read_csv(bundle / "expected.csv"), pd.read_csv(bundle / "eval/fold0/predictions.csv")
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-5)
    run("inference", dataset_dir="data/6.png")
    assert [path.name for path in (bundle / "inference").iterdir()] in (["6.png.mask.png"], ["scores.csv"])


def test_its_record_still_knows_the_patients_and_the_settings(released):
    _, run = released
    pd.read_csv("data/cases.csv").assign(split="test").to_csv("data/all.csv", index=False)
    with pytest.raises(InputError, match="on 6 of these test patients"):
        run("train", "evaluate", dataset_dir="data/all.csv")
    with pytest.raises(InputError, match="voi=auto, not voi=minmax"):
        run("train", "evaluate", **{"prepare#0#voi": "minmax"})


def test_it_trains_on_and_its_record_loses_the_patients(released):
    bundle, run = released
    run("train", epochs=3)
    assert torch.load(bundle / "models/last.pt")["epoch"] == 3
    assert not {"patients", "cases"} & json.loads((bundle / "models/model.record.json").read_text()).keys()


@pytest.mark.parametrize("released", ["segmentation"], indirect=True)
def test_its_baseline_folder_predicts(released):
    Path("baseline.json").write_text(
        json.dumps({"tasks": {"segmentation": ["small"]}, "tested": [0], **OPTIONS, **UNET})
    )
    Path("result.json").touch()
    assert main(["predict", ".", "data/6.png", "-o", "out"]) == 0
    assert Path("out/masks/6.png.mask.png").is_file()
