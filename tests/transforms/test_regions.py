"""Masks of the anatomy, CLAHE and regions of interest."""

import cv2
import numpy as np
import pytest
import torch
from monai.data.box_utils import non_max_suppression
from pytest import approx

import monai_mammo as mm
from benchmarks.image_files import write_dicom
from monai_mammo.imaging.geometry.rois import best_boxes
from tests.transforms.conftest import overlap


@pytest.mark.parametrize("transpose", [False, True])
def test_masks_and_removal(case, transpose):
    image = mm.LoadMammogram(transpose=transpose)(case.image)
    breast, muscle, label = (
        torch.from_numpy(m.T if transpose else m)[None] for m in (case.view.breast, case.view.muscle, case.view.label)
    )
    for kind, right, least in [(mm.BreastMask, breast, 0.95), (mm.PectoralMask, muscle, 0.8)]:
        mask = kind()(image)
        assert mask.shape == image.shape and mask.unique().tolist() == [0, 1] and overlap(mask, right) > least
        assert torch.equal(mask.affine, image.affine)
    clean = mm.RemoveArtifacts()(image)
    assert torch.equal(clean[breast], image[breast]) and image[label].all() and not clean[label].any()
    assert torch.equal(mm.RemovePectoral()(image), image * (1 - mm.PectoralMask()(image)))


def test_nothing_is_removed_from_a_cc_view(case, tmp_path):
    """The picture has a muscle, so only the view's name can save it."""
    tagged = mm.LoadMammogram()(write_dicom(tmp_path / "a.dcm", case.stored, ViewPosition="CC"))
    listed = mm.LoadMammogramd("image")({"image": case.image, "view": "cc"})
    assert torch.equal(mm.RemovePectoral()(tagged), tagged)
    assert torch.equal(mm.RemovePectorald("image")(listed)["image"], tagged)
    assert not mm.PectoralMaskd("image")(listed)["image"].any()


@pytest.mark.parametrize("kind", [mm.RemoveArtifactsd, mm.RemovePectorald, mm.Clahed, mm.BreastMaskd, mm.PectoralMaskd])
@pytest.mark.parametrize("keys", [["image", "mask"], ["mask", "image"]])
def test_a_mask_among_the_keys_is_left_alone(case, kind, keys):
    item = mm.LoadMammogramd(keys)(case.item)
    out = kind(keys)(item)
    assert out["mask"] is item["mask"] and not torch.equal(out["image"], item["image"])


def test_a_new_mask_moves_as_a_mask(case):
    item = mm.BreastMaskd("image", new_keys="breast")(mm.LoadMammogramd("image")(case.item))
    out = mm.PrepareMammogramd(["image", "breast"], 100)(item)
    assert out["breast"].unique().tolist() == [0, 1] and overlap(out["breast"], out["image"] > 0.05) > 0.9


@pytest.mark.parametrize(("clip_limit", "tiles"), [(2.0, 8), (4.0, 4), (1000, 1)])
def test_clahe_agrees_with_opencv_on_8_bit_values(clip_limit, tiles):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(1024, 768)), (0, 0), 4)
    levels = np.clip(128 + 40 * noise / noise.std() + np.linspace(-60, 60, 768), 0, 255).astype(np.uint8)
    right = cv2.createCLAHE(clip_limit, (tiles, tiles)).apply(levels) / 255
    ours = mm.Clahe(clip_limit, tiles)((levels[None] + 0.99) / 256).numpy()[0]  # OpenCV maps a bin to its top
    assert np.abs(ours - right).max() < 0.015 and np.abs(ours - right).mean() < 0.003
    assert np.abs(levels / 255 - right).mean() > 0.03


def test_clahe_keeps_16_bits_and_black():
    ramp = np.arange(65536, dtype=np.float32).reshape(1, 256, 256) / 65535
    out = mm.Clahe(tiles=1)(ramp).numpy()
    assert len(np.unique(out)) > 65000 and out == approx(ramp, abs=2e-4) and out.min() == 0 and out.max() <= 1
    assert not mm.Clahe()(np.zeros((1, 3, 5))).any()
    with pytest.raises(mm.InputError, match=r"values in \[0, 1\]"):
        mm.Clahe()(ramp * 255)


def test_rois_on_paper():
    image = torch.rand(1, 600, 500, generator=torch.Generator().manual_seed(0))
    boxes = [
        [100, 100, 108, 200],  # thin, so its height sets the side
        [100, 102, 108, 200],  # overlaps the first
        [470, 580, 520, 610],  # over the corner
    ]
    crops = mm.ExtractRois(size=140)(image, boxes, [0.8, 0.7, 0.9])
    assert crops.shape == (5, 1, 140, 140) and crops.meta["roi_valid"].tolist() == [True, True, False, False, False]
    assert crops.meta["roi_boxes"][:2].tolist() == [[430, 530, 500, 600], [34, 80, 174, 220]]
    assert torch.equal(crops[1], image[:, 80:220, 34:174]) and not crops[2:].any()
    assert np.allclose(crops[0, 0], cv2.resize(image[0, 530:, 430:].numpy(), (140, 140)), atol=1e-5)
    assert mm.ExtractRois()(image, []).shape == (5, 1, 448, 448)


@pytest.mark.parametrize("seed", range(5))
def test_suppression_agrees_with_monai(seed):
    rng = np.random.default_rng(seed)
    corners, scores = rng.uniform(0, 60, (50, 2)), rng.random(50)
    boxes = np.c_[corners, corners + rng.uniform(30, 60, (50, 2))]
    assert best_boxes(boxes, scores, (200, 200), 8, 0.5) == approx(boxes[non_max_suppression(boxes, scores, 0.5, 8)])


def test_rois_from_a_mask(case):
    item = mm.LoadMammogramd(["image", "mask"])({**case.item, "mask": [{"box": [5, 5, 9, 9]}, {"box": case.boxes[0]}]})
    from_boxes = mm.ExtractRoisd("image", size=32)(item)
    from_mask = mm.ExtractRoisd("image", size=32)({**item, "boxes": "null"})
    assert (from_boxes["roi_valid"].sum(), from_mask["roi_valid"].sum()) == (1, 2)
    assert torch.equal(from_boxes["image"][0], from_mask["image"][0])
    assert torch.equal(mm.ExtractRois(size=32)(item["image"], item["mask"]), from_mask["image"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "needs boxes"),
        (([[340, 10, 400, 50]],), "outside the image, which has 420 rows"),
        (([[1, 2, 3]],), "malformed"),
        (([[1, 2, 3, 4]], [0.5, 0.1]), "as many scores"),
    ],
)
def test_bad_boxes_name_the_image(case, arguments, cause):
    with pytest.raises(mm.InputError, match=f"view.dcm.*{cause}"):
        mm.ExtractRois()(mm.LoadMammogram()(case.image), *arguments)
