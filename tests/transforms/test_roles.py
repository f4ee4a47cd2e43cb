"""Which keys are images and which are masks, and masks that come from MONAI's own loader."""

import cv2
import numpy as np
import pytest
import torch
from monai.transforms import Compose, Flipd, LoadImaged, Resized, Transposed
from PIL import Image

import monai_mammo as mm
from tests.imaging.test_mask_files import SHAPE, write_segmentation
from tests.transforms.conftest import overlap

KEYS = ["image", "mask"]


def write(path, pixels):
    cv2.imwrite(str(path), pixels)
    return str(path)


@pytest.mark.parametrize("key", ["tgt", "seg_input", "image_no_label", "prior", "letterbox"])
@pytest.mark.parametrize("divisor", [16, 300, 900])
def test_a_second_view_is_an_image_whatever_its_name_or_brightness(case, tmp_path, key, divisor):
    other = write(tmp_path / "other.png", (case.stored[:, ::-1] // divisor).astype(np.uint8))
    item, keys = {"image": case.image, key: other}, ["image", key]
    assert torch.equal(mm.PrepareMammogramd(keys, 64)(item)[key], mm.PrepareMammogram(64)(other))
    assert torch.equal(mm.PrepareMammogramd(key, 64)(item)[key], mm.PrepareMammogram(64)(other))
    loaded = Compose([mm.LoadMammogramd(keys), mm.Clahed(keys)])(item)
    assert torch.equal(loaded[key], mm.Clahe()(mm.LoadMammogram()(other)))


def test_two_arrays_are_each_turned_by_their_own_breast_unless_one_is_the_source(case):
    item = {"right": case.view.image[None], "left": case.view.image[None, :, ::-1]}
    own, following = (mm.OrientBreastd(list(item), source_key=key)(item) for key in (None, "right"))
    assert torch.equal(own["left"], own["right"]) and torch.equal(following["left"], following["right"].flip(2))


@pytest.mark.parametrize("kind", [mm.LoadMammogramd, mm.PrepareMammogramd])
@pytest.mark.parametrize("extension", ["png", "jpg"])
def test_a_mask_under_another_name_must_be_listed(case, tmp_path, kind, extension):
    item = {"image": case.image, "roi": write(tmp_path / f"roi.{extension}", case.view.lesion * np.uint8(255))}
    for keys in (["image", "roi"], ["roi", "image"]):
        with pytest.raises(mm.InputError, match=r"mask_keys=\['roi'\]"):
            kind(keys)(item)
    assert torch.equal(kind("image", mask_keys="roi")(item)["roi"], kind(KEYS)(case.item)["mask"])
    assert not kind(["image", "roi"], mask_keys=[])(item)["roi"].meta["is_mask"]
    with pytest.raises(mm.InputError, match="name its key in `mask_keys`"):
        kind(["image", "roi"])({**item, "roi": {"circle": [5, 5, 2]}})


def test_a_mask_stays_one_once_it_is_loaded(case):
    item = mm.LoadMammogramd("image", mask_keys="roi")({"image": case.image, "roi": case.mask})
    out = mm.PrepareMammogramd(["image", "roi"], 100)(item)
    assert torch.equal(out["roi"], mm.PrepareMammogramd(KEYS, 100)(case.item)["mask"])


@pytest.mark.parametrize("kind", [mm.LoadMammogramd, mm.PrepareMammogramd])
def test_the_options_for_masks_and_negatives_reach_the_reader(case, tmp_path, kind):
    classes = case.view.muscle + np.uint8(2) * case.view.lesion
    item = {"image": case.image, "mask": write(tmp_path / "classes.png", classes)}
    assert kind(KEYS)(item)["mask"].unique().tolist() == [0, 1]
    assert kind(KEYS, keep_classes=True)(item)["mask"].unique().tolist() == [0, 1, 2]
    item["mask"] = write(tmp_path / "on_white.png", ~case.view.lesion * np.uint8(255))
    assert torch.equal(kind(KEYS, mask_background=255)(item)["mask"], kind(KEYS)(case.item)["mask"])
    negative = {"image": write(tmp_path / "negative.png", 255 - (case.stored // 16).astype(np.uint8))}
    turned, kept = (kind("image", invert=invert)(negative)["image"] for invert in (True, False))
    assert turned.meta["inverted"] and not kept.meta["inverted"] and turned.mean() < kept.mean()


def test_a_dicom_segmentation_is_a_mask(tmp_path):
    classes = (np.indices(SHAPE)[1] % 3).astype(np.uint8)
    item = {"image": np.zeros((1, *SHAPE)), "mask": write_segmentation(tmp_path / "a.dcm", classes[None], "BINARY")}
    assert np.array_equal(mm.LoadMammogramd(KEYS)(item)["mask"][0], classes > 0)
    assert np.array_equal(mm.PrepareMammogramd(KEYS, None, keep_classes=True)(item)["mask"][0], classes)


def test_a_mask_stored_like_its_sideways_photograph_is_turned_with_it(case, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(case.stored // 16).astype(np.uint8)).save(tmp_path / "a.jpg", exif=exif)
    mask = write(tmp_path / "a.png", np.rot90(case.view.lesion) * np.uint8(255))
    item = mm.LoadMammogramd(KEYS)({"image": tmp_path / "a.jpg", "mask": mask})
    assert item["image"].meta["orientation"] == 6 and overlap(item["mask"], case.view.lesion) == 1


@pytest.fixture
def square(case, tmp_path):
    image, mask = (np.pad(pixels, ((0, 0), (90, 0))) for pixels in (case.stored, case.view.lesion * np.uint8(255)))
    return {"image": write(tmp_path / "square.png", image), "mask": write(tmp_path / "square_mask.png", mask)}


STOCK_MASK = LoadImaged("mask", ensure_channel_first=True)
UNSWAPPED_MASK = LoadImaged("mask", "PILReader", ensure_channel_first=True, reverse_indexing=False)


@pytest.mark.parametrize("kind", [mm.LoadMammogramd, mm.OrientBreastd, mm.PrepareMammogramd])
def test_a_mask_from_monais_loader_is_put_on_its_image(case, square, kind):
    def run(item, *steps, transpose=False):
        mixed = Compose([mm.LoadMammogramd("image", transpose=transpose), *steps, kind(KEYS)])(item)
        return mixed["mask"], kind(KEYS)(mm.LoadMammogramd(KEYS, transpose=transpose)(item))["mask"]

    for item in case.item, square:
        assert overlap(*run(item, STOCK_MASK)) == 1
        assert overlap(*run(item, STOCK_MASK, transpose=True)) == 1
        assert overlap(*run(item, STOCK_MASK, Transposed("mask", (0, 2, 1)))) == 1
        assert overlap(*run(item, UNSWAPPED_MASK)) == 1


@pytest.mark.parametrize("later", [[], [Resized(KEYS, (300, 300))]])
def test_a_sideways_mask_that_meets_none_of_our_transforms_is_refused(case, square, later):
    for item in case.item, square:
        with pytest.raises(mm.InputError, match="mask.png was read by MONAI's LoadImage"):
            Compose([mm.LoadMammogramd("image"), STOCK_MASK, *later])(item)
    right = Compose([mm.LoadMammogramd(KEYS), *later])(case.item)["mask"]
    for steps in [UNSWAPPED_MASK], [STOCK_MASK, Transposed("mask", (0, 2, 1))]:
        assert overlap(Compose([mm.LoadMammogramd("image"), *steps, *later])(case.item)["mask"] / 255, right) > 0.99


@pytest.mark.parametrize("transpose", [False, True])
def test_a_mask_from_monais_loader_goes_on_with_its_image(case, transpose):
    prepare = mm.PrepareMammogramd(KEYS, 500, transpose=transpose)
    item = prepare(STOCK_MASK(case.item))
    assert mm.ExtractRoisd("image", box_key=None, size=8)(item)["roi_valid"].sum() == 1
    back = prepare.inverse(item)["mask"][0]
    assert overlap(back.T if transpose else back, case.view.lesion) == 1


def test_two_loaders_are_noticed_in_any_order(square):
    with pytest.raises(mm.InputError, match="read by MONAI's LoadImage"):
        mm.LoadMammogramd("image")(STOCK_MASK(square))
    with pytest.raises(mm.InputError, match="read by MONAI's LoadImage"):
        mm.ExtractRoisd("image")(Flipd(KEYS, 0)(STOCK_MASK(mm.LoadMammogramd("image")(square))))
    with pytest.raises(mm.InputError, match="lies on its side"):
        mm.LoadMammogramd(KEYS)(LoadImaged("image", ensure_channel_first=True)(square))


@pytest.mark.parametrize("step", [mm.CropBreastd(KEYS), mm.ExtractRoisd("image", box_key=None)])
def test_a_mask_that_was_left_behind_is_refused(case, step):
    with pytest.raises(mm.InputError, match="do not overlay"):
        step(Flipd("image", 0)(mm.LoadMammogramd(KEYS)(case.item)))


def test_monais_transposed_is_followed(case):
    item = Compose([mm.LoadMammogramd(KEYS), Transposed(KEYS, (0, 2, 1)), mm.OrientBreastd(KEYS)])(case.item)
    assert np.array_equal(item["mask"][0].T, case.view.lesion[:, ::-1])
