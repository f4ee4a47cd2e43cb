"""Orienting, cropping and preparing: masks, boxes and the affine follow the image, and come back."""

import json
import tracemalloc

import cv2
import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, Invertd, LoadImage, RandFlipd, Resize, Resized, SpatialPad, Transpose
from pytest import approx

import monai_mammo as mm
from benchmarks.image_files import write_dicom
from tests.transforms.conftest import box_of, overlap

KEYS = ["image", "mask"]
PIPELINES = {
    "orient": lambda **options: [mm.LoadMammogramd(KEYS, **options), mm.OrientBreastd(KEYS)],
    "crop": lambda **options: [mm.LoadMammogramd(KEYS, **options), mm.CropBreastd(KEYS)],
    "both": lambda **options: [mm.LoadMammogramd(KEYS, **options), mm.CropBreastd(KEYS), mm.OrientBreastd(KEYS)],
    "prepare": lambda **options: [mm.PrepareMammogramd(KEYS, **options)],
    "stretch": lambda **options: [mm.PrepareMammogramd(KEYS, (500, 300), keep_aspect=False, **options)],
}
every_pipeline = pytest.mark.parametrize("steps", PIPELINES.values(), ids=PIPELINES)
both_layouts = pytest.mark.parametrize("transpose", [False, True])


def upright(tensor):
    return tensor.numpy()[0].T if tensor.meta["transposed"] else tensor.numpy()[0]


def test_the_pixels_decide_the_side_not_the_tag(case):
    image = mm.LoadMammogram()(case.image)
    turned = mm.OrientBreast()(image)
    assert image.meta["laterality"] == "L" and torch.equal(turned, image.flip(2))
    assert torch.equal(mm.OrientBreast()(turned), turned)


@pytest.mark.parametrize("transform", [mm.OrientBreast(), mm.PrepareMammogram(), mm.RemovePectoral()])
def test_a_breast_that_the_stock_loader_left_on_its_side_is_refused(transform, case, tmp_path):
    cv2.imwrite(str(path := tmp_path / "view.png"), case.stored)
    stock = LoadImage(ensure_channel_first=True)(path) / 4095
    with pytest.raises(mm.InputError, match=r"view\.png: the breast lies on its side.*LoadMammogram"):
        transform(stock)
    assert torch.allclose(transform(Transpose((0, 2, 1))(stock)), transform(mm.LoadMammogram()(path)))


def test_a_gray_background_a_frame_and_a_label_are_cropped_away(case):
    film = np.pad(np.maximum(case.stored, 150), ((60, 60), (60, 0)), constant_values=150)
    film[:5] = film[-5:] = film[:, :5] = film[20:40, 20:60] = 4095
    item = {"image": film[None] / 4095, "mask": np.pad(case.view.breast, ((60, 60), (60, 0)))[None]}
    out = mm.CropBreastd(KEYS)(item)
    left, top, right, bottom = box_of(item["mask"])
    assert out["mask"].sum() == case.view.breast.sum() and out["image"].max() < 1
    assert out["image"].shape[1:] == approx((bottom - top, right - left), abs=35)


@pytest.mark.parametrize("kind", [mm.OrientBreast, mm.CropBreast, mm.RemoveArtifacts, mm.RemovePectoral])
def test_blank_tiny_and_all_tissue_images_pass_through(kind):
    tissue = cv2.GaussianBlur(np.random.default_rng(0).random((200, 160), np.float32), (0, 0), 3)
    for image in (np.zeros((90, 70), np.float32), np.ones((90, 70), np.float32), tissue, tissue[:1, :1], tissue[:2]):
        assert (kind()(image[None]).numpy()[0] == image).all()


@both_layouts
def test_prepare_equals_the_separate_transforms(case, transpose):
    prepared = mm.PrepareMammogramd(KEYS, 200, transpose=transpose)(case.item)
    steps = Compose([mm.LoadMammogramd(KEYS, transpose=transpose), mm.OrientBreastd(KEYS), mm.CropBreastd(KEYS)])
    separate = steps(case.item)
    small = Resize(200, "longest")(separate["image"])
    right = cv2.resize(separate["image"].numpy()[0], small.shape[:0:-1], interpolation=cv2.INTER_AREA)
    assert np.allclose(prepared["image"], SpatialPad(200, "end")(right[None]), atol=1e-4)
    assert np.allclose(prepared["image"].affine, small.affine)
    again = mm.PrepareMammogramd(KEYS, 200, orient=False, crop=False)(separate)
    assert all(torch.allclose(prepared[key], again[key], atol=1e-6) for key in KEYS)
    assert np.allclose(prepared["boxes"], again["boxes"])
    assert torch.equal(mm.PrepareMammogram(200, transpose=transpose)(case.image), prepared["image"])


def test_prepare_antialiases(tmp_path):
    stripes = np.tile(np.array([0, 4095], np.uint16), (300, 150))
    out = mm.PrepareMammogram(50, orient=False, crop=False)(write_dicom(tmp_path / "a.dcm", stripes))
    assert np.allclose(out, 0.5)


def test_full_resolution_is_the_turned_crop(case):
    full = mm.PrepareMammogramd(KEYS, size=None)(case.item)
    separate = Compose(PIPELINES["both"]())(case.item)
    assert all(torch.equal(full[key], separate[key]) for key in KEYS) and full["boxes"] == separate["boxes"]


@both_layouts
def test_three_channels_repeat_the_image_and_not_the_mask(case, transpose):
    gray, colour = (mm.PrepareMammogramd(KEYS, (80, 50), channels=n, transpose=transpose)(case.item) for n in (1, 3))
    assert torch.equal(colour["image"], gray["image"].repeat(3, 1, 1)) and torch.equal(colour["mask"], gray["mask"])
    colour["image"][0] = 0  # as a normalisation by channel does
    assert colour["image"][1].any()


def test_half_resolution_changes_pixels_a_little_and_coordinates_not_at_all(case, tmp_path):
    item = {**case.item, "image": write_dicom(tmp_path / "a.dcm", cv2.resize(case.stored, (1320, 1680)), "JPEG 2000")}
    item["mask"] = {"circle": [1000, 800, 60]}
    full, half = (mm.PrepareMammogramd(KEYS, 256, **options)(item) for options in ({"half_resolution": False}, {}))
    assert 0 < (full["image"] - half["image"]).abs().mean() < 0.003
    assert torch.equal(full["mask"], half["mask"]) and full["boxes"] == half["boxes"]


@every_pipeline
@both_layouts
def test_masks_boxes_and_the_affine_follow_the_image(case, steps, transpose):
    out = Compose(steps(transpose=transpose))(case.item)
    image, mask = upright(out["image"]), upright(out["mask"])
    assert set(np.unique(mask)) == {0, 1} and 0 <= image.min() <= image.max() <= 1
    assert image[mask > 0].mean() == approx(case.view.image[case.view.lesion].mean(), abs=0.01)
    assert out["boxes"][0] == approx(box_of(mask), abs=0.501)
    centre = np.argwhere(out["mask"].numpy()[0]).mean(0)
    millimetres = np.argwhere(case.view.lesion).mean(0) * [0.07, 0.1]
    assert (out["mask"].affine.numpy() @ [*centre, 0, 1])[:2] == approx(millimetres[:: 1 - 2 * transpose], abs=0.02)
    assert torch.equal(out["mask"].affine, out["image"].affine)


@every_pipeline
@both_layouts
def test_the_inverse_brings_all_back(case, steps, transpose):
    pipeline = Compose(steps(transpose=transpose))
    back = pipeline.inverse(pipeline(case.item))
    assert overlap(upright(back["mask"]), case.view.lesion) == 1
    assert np.abs(upright(back["image"]) - case.view.image)[case.view.breast].mean() < 0.005
    assert back["boxes"][0] == approx(case.boxes[0]) and not back["image"].applied_operations
    assert np.allclose(back["mask"].affine, back["image"].meta["original_affine"])


@pytest.mark.parametrize("nearest", [True, False])
def test_invertd_among_monais_own_transforms(case, nearest):
    pipeline = Compose(
        [
            mm.PrepareMammogramd(KEYS, 600),
            mm.Clahed(KEYS),
            RandFlipd(KEYS, 1, 0),
            Resized(KEYS, 400, "longest", "nearest-exact"),
        ],
    )
    item = pipeline(case.item)
    item["pred"] = torch.cat([item["mask"] < 0.5, item["mask"] >= 0.5]).float()
    pred = Invertd("pred", pipeline, "image", nearest_interp=nearest)(item)["pred"]
    assert pred.shape == (2, 420, 330) and overlap(pred.argmax(0), case.view.lesion) > 0.85
    assert (len(pred.unique()) == 2) == nearest


def test_a_prediction_of_the_wrong_size_is_refused(case):
    prepare = mm.PrepareMammogram(64)
    with pytest.raises(mm.InputError, match=r"made \(64, 64\) pixels"):
        prepare.inverse(prepare(case.image)[:, ::2, ::2])


@pytest.mark.parametrize("form", [list, np.array, torch.tensor, json.dumps])
def test_boxes_keep_their_form_and_their_scores(case, form):
    for given, right in [([[10, 20, 30, 50, 7]], [[300, 20, 320, 50, 7]]), ([], [])]:
        item = {"image": case.view.image[None], "bbox": form(given)}
        moved = mm.OrientBreastd("image", box_keys="bbox")(item)["bbox"]
        assert type(moved) is type(form(given))
        assert np.asarray(json.loads(moved) if form is json.dumps else moved).tolist() == right


def test_boxes_move_once_when_keys_take_turns(case):
    item = mm.LoadMammogramd(KEYS)(case.item)
    in_turn = Compose([mm.OrientBreastd("mask", source_key="image"), mm.OrientBreastd("image")])(item)
    alone = mm.OrientBreastd("boxes", source_key="image")(item)
    assert in_turn["boxes"] == alone["boxes"] == [box_of(in_turn["mask"])] != case.boxes


def test_each_view_is_turned_by_its_own_breast(case, tmp_path):
    other = write_dicom(tmp_path / "other.dcm", case.stored[:, ::-1])
    item = {"right": case.image, "left": other}
    for pipeline in (
        mm.PrepareMammogramd(list(item), 64),
        Compose([mm.LoadMammogramd(list(item)), mm.OrientBreastd(list(item))]),
    ):
        out = pipeline(item)
        assert torch.allclose(out["left"], out["right"], atol=1e-6)


@pytest.mark.parametrize("orient", [False, True])
def test_lesions_smaller_than_a_pixel_are_kept(case, orient):
    places = [(250 + 13 * (n % 5), 150 + 23 * n) for n in range(6)]
    item = {"image": case.image, "mask": [{"box": [x, y, x + 1, y + 1]} for x, y in places]}
    item["boxes"] = [entry["box"] for entry in item["mask"]]
    out = mm.PrepareMammogramd(KEYS, 64, orient=orient)(item)
    centres = np.reshape(out["boxes"], (6, 2, 2)).mean(1)
    assert np.argwhere(upright(out["mask"])).tolist() == centres[:, ::-1].astype(int).tolist()


def test_a_mask_outside_the_breast_is_reported(case):
    with pytest.warns(mm.MammoWarning, match="nothing is left of the mask"):
        mm.PrepareMammogramd(KEYS, 64)({"image": case.image, "mask": {"circle": [2, 400, 2]}})


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64])
def test_masks_keep_their_type(case, dtype):
    item = {"image": case.stored[None], "mask": torch.from_numpy(case.view.lesion[None]).to(dtype)}
    prepare = mm.PrepareMammogramd(KEYS, 500)
    out = prepare(item)
    assert (out["image"].dtype, out["mask"].dtype) == (torch.float32, dtype)
    assert overlap(prepare.inverse(out)["mask"].float(), case.view.lesion) == 1


def test_the_input_is_left_alone(case):
    image = mm.LoadMammogram()(case.image)
    before = image.clone()
    for kind in (mm.OrientBreast, mm.CropBreast, mm.PrepareMammogram, mm.RemoveArtifacts, mm.BreastMask, mm.Clahe):
        assert isinstance(kind()(image), MetaTensor)
    assert torch.equal(image, before) and repr(image.meta) == repr(before.meta) and not image.applied_operations


@pytest.mark.parametrize("encoding", ["uncompressed", "RLE", "lossless JPEG"])
def test_prepare_makes_no_float_copy_of_a_full_size_file(case, tmp_path, encoding):
    stored = cv2.resize(case.stored, (2560, 3328))
    path, prepare = write_dicom(tmp_path / "a.dcm", stored, encoding), mm.PrepareMammogram()
    tracemalloc.start()
    prepare(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.2 * stored.nbytes
