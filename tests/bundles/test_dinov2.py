"""The frozen encoder. Only the slow test downloads; the rest use a tiny DINOv2 with random weights."""

import pandas as pd
import pytest
import torch

import monai_mammo as mm
from monai_mammo.training.dinov2 import AddDetectionsd, Dinov2Featuresd

transformers = pytest.importorskip("transformers")
NO_REPORT = {"benchmark#report": False}


def test_features_are_the_class_token_and_the_mean_patch(tiny):
    image = torch.rand(1, 56, 56)
    colour = (image - torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)) / torch.tensor([0.229, 0.224, 0.225]).view(
        3, 1, 1
    )
    classifier = transformers.Dinov2ForImageClassification.from_pretrained(tiny).eval()
    classifier.classifier = torch.nn.Identity()
    torch.testing.assert_close(
        Dinov2Featuresd("image", tiny)({"image": image})["image"], classifier(colour[None]).logits[0]
    )


def test_black_filler_crops_do_not_count(tiny):
    image, encode = torch.rand(1, 200, 200), Dinov2Featuresd("image", tiny)
    crops = mm.ExtractRois(size=56)(image, [[0, 0, 30, 30], [100, 100, 150, 160]])
    each = [encode({"image": crop})["image"] for crop in crops.as_tensor()[:2]]
    torch.testing.assert_close(encode({"image": crops})["image"], sum(each) / 2)
    assert not encode({"image": mm.ExtractRois(size=56)(image, [])})["image"].any()


def test_an_image_that_the_detections_lack_is_not_taken_for_clear(tmp_path):
    (tmp_path / "boxes.csv").write_text("image_id,xmin,ymin,xmax,ymax,score\n007,1,2,3,4,0.5\nclear,,,,,\n")
    add = AddDetectionsd(tmp_path / "boxes.csv")
    assert [add({"image_id": name})["boxes"] for name in ("007", "clear")] == ["[[1.0, 2.0, 3.0, 4.0, 0.5]]", "[]"]
    with pytest.raises(mm.InputError, match="no row for '7'"):
        add({"image_id": "7"})


@pytest.mark.parametrize("configs", [["dinov2"], ["dinov2", "dinov2_rois"]], ids=["whole", "crops"])
def test_the_head_trains_scores_and_predicts(fresh, table, tiny, tmp_path, configs):
    bundle, names = fresh("classification"), pd.read_csv(table).image
    boxes = pd.DataFrame({"image_id": names, "xmin": 60, "ymin": 90, "xmax": 150, "ymax": 180, "score": 1})
    boxes.to_csv(tmp_path / "boxes.csv", index=False)
    options = {"encoder#model": tiny, "detections": str(tmp_path / "boxes.csv")}
    bundle.run("train", *configs, **options)
    assert torch.load(bundle.folder / "models/model.pt")["1.weight"].shape == (2, 32)
    bundle.run("train", *configs, "evaluate", **options, **NO_REPORT)
    tested = pd.read_csv(bundle.folder / "eval/fold0/predictions.csv").iloc[0]
    bundle.run("inference", *configs, dataset_dir=str(table.with_name(tested.image_id)), **options)
    assert pd.read_csv(bundle.folder / "inference/scores.csv").score.tolist() == pytest.approx([tested.score], abs=1e-5)


@pytest.mark.slow
def test_the_published_encoder_sees_synthetic_masses(fresh):
    bundle, options = fresh("classification"), {"size": 224, "epochs": 20}
    bundle.run("train", "dinov2", **options)
    bundle.run("train", "dinov2", "evaluate", **options, **NO_REPORT)
    assert mm.evaluate(bundle.folder / "eval/fold0/predictions.csv")["auc"] > 0.8
