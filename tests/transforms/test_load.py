"""LoadMammogram: tensors, metadata and masks."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import LoadImage
from PIL import Image
from pytest import approx

import monai_mammo as mm
from benchmarks.image_files import write_dicom
from tests.transforms.conftest import box_of, overlap


def load_mask(case, mask, key="mask"):
    return mm.LoadMammogramd(["image", key])({"image": case.image, key: mask})[key]


def write(path, pixels):
    cv2.imwrite(str(path), pixels)
    return path


def test_an_image(case):
    image = mm.LoadMammogram()(Path(case.image))
    assert isinstance(image, MetaTensor) and image.dtype == torch.float32 and image.shape == (1, 420, 330)
    assert np.allclose(image[0], case.stored / 4095)
    assert image.pixdim.tolist()[:2] == image.meta["spacing"].tolist() == approx([0.07, 0.1])
    assert (image.meta["laterality"], image.meta["voi"], image.meta["filename_or_obj"]) == ("L", "none", case.image)
    assert not any(secret in repr(image.meta) for secret in case.secrets)


def test_the_transposed_layout_is_monais(case):
    stock = LoadImage(ensure_channel_first=True)(case.mask)
    item = mm.LoadMammogramd(["image", "mask"], transpose=True)(case.item)
    assert torch.equal(item["mask"], stock / 255)
    assert torch.equal(item["image"], mm.LoadMammogram()(case.image).mT)
    assert item["image"].pixdim.tolist()[:2] == approx([0.1, 0.07])


@pytest.mark.parametrize("key", ["mask", "label", "seg", "lesion_mask"])
def test_a_png_mask_overlays_a_dicom_image(case, key):
    for keys in (["image", key], [key, "image"]):
        item = mm.LoadMammogramd(keys)({"image": case.image, key: case.mask})
        assert (item[key].numpy()[0] == case.view.lesion).all() and item[key].dtype == torch.float32
        assert torch.equal(item[key].affine, item["image"].affine)


def test_coloured_masks(case, tmp_path):
    lesion, path = case.view.lesion.astype(np.uint8), tmp_path / "mask.png"

    def indexed(indices, palette):
        image = Image.fromarray(indices)
        image.putpalette(palette)
        return image

    for image in [
        indexed(lesion, [255, 255, 255, 255, 0, 0]),
        indexed(1 - lesion, [255, 255, 255, 0, 0, 0]),
        Image.fromarray(np.dstack([0 * lesion] * 3 + [255 * lesion])),
        Image.fromarray(np.dstack([255 + 0 * lesion, 255 * lesion])),
        Image.fromarray(np.dstack([lesion, 0 * lesion, 0 * lesion])),
    ]:
        image.save(path)
        assert (load_mask(case, path).numpy()[0] == lesion).all()
    indexed(lesion, [255, 255, 255, 255, 0, 0]).convert("RGB").save(path)
    with pytest.raises(mm.InputError, match="mask.png: it is a coloured mask with no black"):
        load_mask(case, path)


@pytest.mark.parametrize("shape", [{"circle": [900, 20, 5]}, {"box": [900, 0, 950, 20]}])
def test_a_lesion_outside_its_image_is_reported(case, shape):
    with pytest.warns(mm.MammoWarning, match="outside the image"):
        assert not load_mask(case, shape).any()


def test_masks_in_every_form(case, tmp_path):
    lesion = case.view.lesion
    for mask in [
        write(tmp_path / "ones.png", lesion.astype(np.uint8)),
        write(tmp_path / "deep.tif", lesion * np.uint16(300)),
        write(tmp_path / "red.png", np.dstack([0 * lesion, 0 * lesion, 128 * lesion]).astype(np.uint8)),
        write(tmp_path / "lossy.jpg", lesion * np.uint8(255)),
        write_dicom(tmp_path / "mask.dcm", lesion * np.uint8(255), "RLE", WindowCenter=9000, WindowWidth=2),
        {"one_of": [write(tmp_path / "crop.png", case.stored[200:260, 200:260]), case.mask]},
        json.dumps([case.mask]),
    ]:
        assert (load_mask(case, mask).numpy()[0] == lesion).all(), mask
        assert overlap(mm.LoadMammogram(mask=True)(mask), lesion) == 1
    assert overlap(mm.LoadMammogramd("roi", mask=True)({"roi": tmp_path / "deep.tif"})["roi"], lesion) == 1


def test_several_masks_merge(case, tmp_path):
    other = write(tmp_path / "other.png", case.view.muscle * np.uint8(255))
    both = case.view.muscle | case.view.lesion
    assert (load_mask(case, [case.mask, other, other]).numpy()[0] == both).all()
    assert (mm.LoadMammogram()([case.mask, other]).numpy()[0] == both).all()


def test_drawn_masks(case):
    assert box_of(load_mask(case, {"circle": [50, 100, 10]})) == [40, 90, 61, 111]
    assert load_mask(case, {"circle": [50, 100, 1]}).sum() == 5
    assert box_of(load_mask(case, '[{"box": [-5, 10.5, 20, 9999]}]')) == [0, 10, 20, 420]
    for empty in ([], "[]"):
        assert load_mask(case, empty).shape == (1, 420, 330) and not load_mask(case, empty).any()


def test_a_mask_of_another_size(case, tmp_path):
    lesion = case.view.lesion * np.uint8(255)
    with pytest.warns(mm.MammoWarning, match="near.png.*resized"):
        assert (
            overlap(
                load_mask(case, write(tmp_path / "near.png", cv2.resize(lesion, (653, 840), None, 0, 0, 6))), lesion
            )
            > 0.9
        )
    with pytest.raises(mm.InputError, match=r"far\.png.*view\.dcm"):
        load_mask(case, write(tmp_path / "far.png", lesion[:400]))


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (None, "unknown"),
        ("null", "unknown"),
        (1, "not a mask"),
        ({"circle": [1, 2]}, "not a circle"),
        ({"box": [5, 5, 1, 1]}, "malformed"),
        ({"oval": []}, "not a mask"),
    ],
)
def test_a_bad_mask_names_its_image(case, mask, cause):
    with pytest.raises(mm.InputError, match=f"view.dcm.*{cause}"):
        load_mask(case, mask)


def test_mix_ups_are_refused(case):
    with pytest.raises(mm.InputError, match="many gray levels"):
        load_mask(case, case.image)
    with pytest.raises(mm.InputError, match="which of the images"):
        mm.LoadMammogramd(["cc", "mlo", "mask"])({"cc": case.image, "mlo": case.image, "mask": case.mask})
    with pytest.raises(mm.InputError, match="Load the two together"):
        mm.LoadMammogramd(["image", "mask"])(mm.OrientBreastd("image")(mm.LoadMammogramd("image")(case.item)))
    with pytest.raises(mm.InputError, match="Put LoadMammogram first"):
        mm.CropBreastd("image")(case.item)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: mm.LoadMammogram(voi="min-max"), "Did you mean 'minmax'"),
        (lambda: mm.LoadMammogramd("image", frame=-1), "frame"),
        (lambda: mm.PrepareMammogram(size=(1, 2, 3)), "size"),
        (lambda: mm.PrepareMammogramd("image", size=10**6), "size"),
        (lambda: mm.PrepareMammogramd("image", channels=2), "channels"),
        (lambda: mm.Clahe(clip_limit=0), "clip_limit"),
        (lambda: mm.ExtractRois(iou=50), "iou"),
    ],
)
def test_bad_options_fail_at_once(make, cause):
    with pytest.raises(mm.InputError, match=cause):
        make()
