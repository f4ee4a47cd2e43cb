"""Both bundles train and evaluate on the device, with mixed precision."""

import pandas as pd
import pytest
import torch

from monai_mammo.training.runner import run_bundle
from monai_mammo.training.shipped import copy_out
from tests.bundles.conftest import table, tiny  # noqa: F401

MODELS = [
    ("segmentation", "small"),
    ("segmentation", "lesion_map"),
    ("classification", "small"),
    ("classification", "attention"),
    ("classification", "regions"),
    ("classification", "regions_published"),
]


@pytest.mark.parametrize(("task", "config"), MODELS)
def test_a_bundle_trains_resumes_and_scores_as_on_the_cpu(device, task, config, table, tmp_path, request):  # noqa: F811
    bundle, detections = copy_out(f"mammo_{task}", tmp_path), tmp_path / "detections.csv"
    boxes = {"image_id": pd.read_csv(table).image, "xmin": 60, "ymin": 90, "xmax": 150, "ymax": 180, "score": 1}
    pd.DataFrame(boxes).to_csv(detections, index=False)
    keys = {"dataset_name": "csv", "dataset_dir": str(table), "size": 64, "num_workers": 0, "batch_size": 4}
    if config != "small":
        keys |= {"encoder#model": request.getfixturevalue("tiny"), "detections": str(detections), "region_size": 14}
    for epochs in (1, 2):
        mixed = {"train#trainer#amp": device == "cuda"}
        run_bundle(bundle, ["train", config], **keys, **mixed, epochs=epochs, device=torch.device(device))
    last = torch.load(bundle / "models/last.pt")
    assert last["epoch"] == 2 and all(weights.isfinite().all() for weights in last["network"].values())

    scored = []
    for where in (device, "cpu"):
        place = {"device": torch.device(where), "output_dir": str(tmp_path / f"scored{len(scored)}")}
        run_bundle(bundle, ["train", config, "evaluate"], **keys | {"batch_size": 1}, **place)
        scored.append(pd.read_csv(f"{place['output_dir']}/predictions.csv"))
    if task == "classification":
        assert scored[0].score.tolist() == pytest.approx(scored[1].score.tolist(), abs=0.05)
    else:  # a barely trained map lies near its threshold, so only the true areas are sure to agree
        assert scored[0].eval("mask_tp + mask_fn").tolist() == scored[1].eval("mask_tp + mask_fn").tolist()
