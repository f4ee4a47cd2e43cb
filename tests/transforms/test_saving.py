"""Predictions go back on the original pixels, and into files."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from monai.data import DataLoader, Dataset, decollate_batch
from monai.transforms import Compose, Invertd, LoadImage, SaveImage, SaveImaged
from pytest import approx

import monai_mammo as mm
from monai_mammo.imaging.io.prepared import prepared_png
from monai_mammo.imaging.prepare import PrepareOptions, prepare_file
from tests.transforms.conftest import overlap

KEYS = ["image", "mask"]
# How a network could give the mask m, and how its postprocessing would read that.
OUTPUTS = {
    "logits": (lambda m: 8 * m - 4, lambda z: z[0].sigmoid() >= 0.5),
    "small logits": (lambda m: 0.6 * m - 0.3, lambda z: z[0] >= 0),
    "half precision": (lambda m: (8 * m - 4).bfloat16(), lambda z: z[0] >= 0),
    "probabilities": (lambda m: 0.1 + 0.8 * m, lambda p: p[0] >= 0.5),
    "two logits": (lambda m: torch.cat([3 - 6 * m, 6 * m - 3]), lambda z: z.softmax(0)[1] >= 0.5),
    "two positive logits": (lambda m: torch.cat([5 - 5 * m, 5 * m]), lambda z: z[1] >= z[0]),
    "softmax": (lambda m: torch.cat([0.9 - 0.8 * m, 0.1 + 0.8 * m]), lambda p: p[1] >= p[0]),
    "one-hot": (lambda m: torch.cat([1 - m, 0 * m, m]), lambda p: p[0] < 0.5),
    "separate logits": (lambda m: torch.cat([8 * m - 4, 0 * m - 3]), lambda z: (z >= 0).any(0)),
    "separate probabilities": (lambda m: torch.cat([m, 0 * m + 0.1]), lambda p: (p >= 0.5).any(0)),
    "classes": (lambda m: 2 * m, lambda c: c[0].abs() > 1),
}


@pytest.mark.parametrize("nearest", [True, False])
@pytest.mark.parametrize(("predict", "read"), OUTPUTS.values(), ids=OUTPUTS)
def test_all_outside_the_crop_is_background(case, predict, read, nearest):
    prepare = mm.PrepareMammogramd(KEYS, 500)
    item = prepare(case.item)
    pred = Invertd("pred", prepare, "image", nearest_interp=nearest)({**item, "pred": predict(item["mask"])})["pred"]
    assert overlap(read(pred), case.view.lesion) > 0.95


def test_logits_that_are_all_positive_stop_at_the_crop(case):
    prepare = mm.PrepareMammogramd("image", 64)
    item = prepare(case.item)
    back = [Invertd("pred", prepare, "image")({**item, "pred": 0 * item["image"] + z})["pred"] for z in (5, 1)]
    assert torch.equal(back[0] >= 0, back[1] == 1) and not back[1].all()


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("extension", [".png", ".tif", ".nii.gz"])
def test_a_saved_prediction_lies_on_the_original_pixels(case, tmp_path, transpose, extension):
    # A SaveImaged that is built before our transforms are imported holds MONAI's own writer, as this one does.
    options = {"output_ext": extension, "writer": None if "nii" in extension else "PILWriter"}
    save = SaveImaged("pred", output_dir=tmp_path, separate_folder=False, print_log=False, **options)
    prepare = mm.PrepareMammogramd(KEYS, 512, transpose=transpose)
    (item,) = decollate_batch(next(iter(DataLoader(Dataset([case.item], prepare)))))
    if extension == ".nii.gz":
        nibabel = pytest.importorskip("nibabel")
    Compose([Invertd("pred", prepare, "image"), save])({**item, "pred": item["mask"]})
    if extension == ".nii.gz":
        saved, order = nibabel.load(tmp_path / "view_trans.nii.gz"), slice(None, None, -1 if transpose else 1)
        assert np.allclose(saved.affine.diagonal()[:2][order], [0.07, 0.1])
        pixels = saved.get_fdata().squeeze().transpose([0, 1][order])
    else:
        pixels = cv2.imread(str(tmp_path / f"view_trans{extension}"), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(pixels, case.view.lesion)


def test_other_peoples_pictures_are_saved_as_ever(case, tmp_path):
    SaveImage(output_ext=".png", print_log=False)(LoadImage(ensure_channel_first=True)(case.mask), None, tmp_path / "a")
    assert np.array_equal(cv2.imread(str(tmp_path / "a.png"), 0), cv2.imread(case.mask, 0))


@pytest.fixture
def namesakes(case, tmp_path):
    """Two loaded items whose files have one name."""
    items = []
    for folder, radius in (("a", 5), ("b", 9)):
        (tmp_path / folder).mkdir()
        item = {"image": shutil.copy(case.image, tmp_path / folder / "1-1.dcm"), "mask": {"circle": [50, 90, radius]}}
        items.append(mm.LoadMammogramd(KEYS)(item))
    return items


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def test_monais_writer_does_not_put_two_images_in_one_file(namesakes, tmp_path):
    save = SaveImaged("mask", output_dir=tmp_path, output_ext=".png", separate_folder=False, print_log=False)
    save(namesakes[0]), save(namesakes[0])
    with pytest.warns(mm.MammoWarning, match="gets a code after its name"):
        save(namesakes[1]), save(namesakes[1])
    files = [tmp_path / "1-1_trans.png", *tmp_path.glob("1-1_trans-*.png")]
    assert [(read(file) > 0).sum() for file in files] == [item["mask"].sum() for item in namesakes]


def test_each_image_gets_its_own_mask_file(namesakes, tmp_path):
    for item in namesakes * 2:
        mm.SaveMaskd("mask", tmp_path / "out")(item)
    sums = sorted(read(path).sum() / 255 for path in (tmp_path / "out").glob("1-1-*.mask.png"))
    assert sums == [item["mask"].sum() for item in namesakes]


def test_no_file_of_another_image_key_or_user_is_replaced(namesakes, tmp_path):
    first, second = ({**item, "image_id": "P1/CC", "other": item["mask"]} for item in namesakes)
    mm.SaveMaskd("mask", tmp_path)(first)
    for key, item in (("mask", second), ("other", first)):
        with pytest.raises(mm.InputError, match="already holds the mask of another"):
            mm.SaveMaskd(key, tmp_path)(item)
    assert np.array_equal(read(tmp_path / "P1/CC.mask.png"), 255 * first["mask"][0])
    mm.SaveMaskd(["mask", "other"], tmp_path)(first)
    assert len(list(tmp_path.glob("P1/CC.*.mask.png"))) == 2
    (tmp_path / "mine.mask.png").write_text("mine")
    with pytest.raises(mm.InputError, match="not written by monai_mammo"):
        mm.SaveMaskd("mask", tmp_path)({**first, "image_id": "mine"})


def test_an_id_cannot_lead_out_of_the_folder(tmp_path):
    for image_id in ("../x", str(tmp_path / "x")):
        mm.SaveMaskd("pred", tmp_path / "out")({"pred": torch.ones(1, 2, 2), "image_id": image_id})
    assert [path.parent.name for path in tmp_path.rglob("*.png")] == ["out", "out"]


def test_only_masks_are_written_and_classes_on_request(tmp_path):
    classes = torch.tensor([[[0.0, 1, 2]]])
    for pred in (classes, classes / 2, -classes / 2, classes * 256, classes * torch.nan, torch.ones(2, 1, 3)):
        with pytest.raises(mm.InputError, match="AsDiscreted"):
            mm.SaveMaskd("pred", tmp_path)({"pred": pred, "image_id": "a"})
    mm.SaveMaskd("pred", tmp_path, keep_classes=True)({"pred": classes, "image_id": "a"})
    assert read(tmp_path / "a.mask.png").tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("size", [512, None])
@pytest.mark.parametrize("transpose", [False, True])
def test_from_a_prepared_file_back_to_the_original(case, tmp_path, size, transpose):
    direct = mm.PrepareMammogramd(KEYS, size)(case.item)
    prepared = prepare_file(case.image, PrepareOptions(size), mask=case.mask, boxes=case.boxes)
    assert np.array_equal(prepared.image, direct["image"][0]) and np.array_equal(prepared.mask, direct["mask"][0])
    assert prepared.boxes.tolist() == direct["boxes"] and prepared.spacing == approx(
        direct["image"].pixdim[:2].tolist()
    )

    row = {
        "image": tmp_path / "a.png",
        "mask": tmp_path / "m.png",
        "geometry": prepared.plan.to_json(),
        "image_id": "a",
    }
    row["image"].write_bytes(prepared_png(prepared.image, notes={"geometry": row["geometry"]}))
    cv2.imwrite(str(row["mask"]), prepared.mask)
    assert np.allclose(mm.PrepareMammogram(size)(row["image"]), direct["image"], atol=1e-5)  # it is not cropped again
    assert mm.restore_boxes(prepared.boxes, row)[0] == approx(case.boxes[0])
    assert np.array_equal(mm.restore_mask(8 * direct["mask"] - 4, row)[0] >= 0, case.view.lesion)

    prepare = mm.PrepareMammogramd(KEYS, 600, transpose=transpose)
    item = prepare(row)
    with pytest.raises(mm.InputError, match="Put Invertd before"):
        mm.SaveMaskd("mask", tmp_path)(item)
    Compose([Invertd("pred", prepare, "image"), mm.SaveMaskd("pred", tmp_path)])({**item, "pred": item["mask"]})
    assert np.array_equal(read(tmp_path / "a.mask.png"), 255 * case.view.lesion)
