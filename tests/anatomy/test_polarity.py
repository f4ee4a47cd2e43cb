"""A negative is recognised, and nothing else is taken for one."""

import cv2
import numpy as np
import pytest

import monai_mammo as mm
from benchmarks.quality import compressed, looks_negative
from monai_mammo.imaging.synthetic import synthetic_mammogram
from tests.anatomy.phantoms import PHANTOMS


def views():
    rng = np.random.default_rng(0)
    for side in "LR":
        for view in "CC", "MLO":
            yield synthetic_mammogram(rng, (512, 416), side=side, view=view, lesion=True)


CHANGES = {
    "as drawn": lambda image: image,
    "black padding": lambda image: np.pad(image, ((0, 0), (60, 60))),
    "white padding": lambda image: np.pad(image, 60, constant_values=1),
    "JPEG": compressed,
    "low contrast": lambda image: 0.3 + 0.4 * image,
    "on its side": lambda image: image.T,
    "small": lambda image: image[::8, ::8],
    "noise": lambda image: image + 0.005 * np.random.default_rng(0).standard_normal(image.shape, np.float32),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_only_the_inverse_of_a_view_is_a_negative(change):
    for image in (*(view.image for view in views()), PHANTOMS["a bright disc at the skin"]):
        assert looks_negative(change(1 - image)) and not looks_negative(change(image))


@pytest.mark.parametrize("name", PHANTOMS)
@pytest.mark.parametrize("gamma", [1, 1.5])
def test_the_inverse_of_a_phantom_is_a_negative_however_faint_its_fat(name, gamma):
    image = PHANTOMS[name] ** gamma
    assert looks_negative(1 - image) and not looks_negative(image)


def test_a_negative_file_with_black_padding_is_prepared_like_its_positive(tmp_path):
    view = cv2.convertScaleAbs(next(views()).image, alpha=255)
    view = view[:, : np.flatnonzero(view[256]).max() + 20]
    cv2.imwrite(str(tmp_path / "positive.png"), view)
    cv2.imwrite(str(tmp_path / "negative.png"), np.pad(255 - view, ((0, 0), (80, 80))))
    positive, negative = (mm.PrepareMammogram(128)(tmp_path / f"{name}.png") for name in ("positive", "negative"))
    assert (positive - negative).abs().mean() < 0.01 and negative.max() <= positive.max() + 0.02


def test_a_black_background_inside_a_white_frame_is_no_negative():
    for image in PHANTOMS.values():
        assert not looks_negative(cv2.circle(image.copy(), (256, 256), 340, 1.0, 160))


@pytest.mark.parametrize("degrees", [-25, 10, 20])
def test_the_white_corners_of_a_rotated_picture_are_no_background(degrees):
    tissue = cv2.resize(next(views()).image[200:300, 20:120], (128, 128))
    turn = cv2.getRotationMatrix2D((64, 64), degrees, 1)
    assert not looks_negative(cv2.warpAffine(tissue, turn, (128, 128), borderValue=1))


def no_views():
    rng = np.random.default_rng(0)
    view = next(views())
    return {
        "blank": np.zeros((128, 100)),
        "one pixel": np.ones((1, 1)),
        "one row": rng.random((1, 128)),
        "noise": rng.random((128, 100)),
        "ramp": np.tile(np.linspace(0, 1, 100), (128, 1)),
        "breast mask": view.breast,
        "lesion mask": view.lesion,
        "all tissue": view.image[200:300, 20:120],
        "all tissue, padded": np.pad(view.image[200:300, 20:120], 30),
    }


@pytest.mark.parametrize("name", no_views())
def test_a_picture_without_a_breast_is_no_negative_either_way(name):
    image = no_views()[name].astype(np.float32)
    assert not looks_negative(image) and not looks_negative(1 - image)


def test_overexposed_views_and_clouds_are_no_negatives():
    rng = np.random.default_rng(0)
    for view in views():
        assert not any(looks_negative(np.minimum(gain * view.image, 1)) for gain in (1.5, 2, 3, 5, 20))
    for _ in range(100):
        clouds = cv2.resize(rng.random((24, 24), np.float32), (128, 128), interpolation=cv2.INTER_CUBIC)
        assert not looks_negative(np.minimum(clouds, rng.uniform(0.3, 1)))
