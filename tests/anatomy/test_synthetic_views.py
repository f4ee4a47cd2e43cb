"""Finding the anatomy of synthetic views, whose true masks are known."""

import cv2
import numpy as np
import pytest

from benchmarks.quality import CHANGES, framed, jaccard
from monai_mammo.errors import InputError
from monai_mammo.imaging.anatomy.artifacts import find_kept
from monai_mammo.imaging.anatomy.breast import find_breast
from monai_mammo.imaging.anatomy.pectoral import find_pectoral
from monai_mammo.imaging.synthetic import synthetic_mammogram

each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


def drawn(view, count=8, shape=(256, 208)):
    """Views whose chest wall is on the right if their number is odd."""
    for seed in range(count):
        yield synthetic_mammogram(np.random.default_rng(seed), shape, side="LR"[seed % 2], view=view, lesion=True)


def test_synthetic_views_are_seeded_and_their_masks_agree():
    for one, again in zip(drawn("MLO"), drawn("MLO")):
        np.testing.assert_array_equal(one.image, again.image)
        np.testing.assert_array_equal(one.image > 0, one.breast | one.label)
        assert one.image.dtype == np.float32 and one.image.max() <= 1
        for part in (one.muscle, one.lesion):
            assert one.breast[part].all() and one.image[part].mean() > one.image[one.breast].mean()
    with pytest.raises(InputError, match="unknown view 'ML'"):
        next(drawn("ML"))


@each_change
@pytest.mark.parametrize("view", ["CC", "MLO"])
def test_outline_side_and_box(view, change):
    for number, true in enumerate(drawn(view)):
        breast = find_breast(change(true.image))
        assert jaccard(breast.mask, true.breast) > 0.94
        assert breast.chest_on_right == number % 2
        top, left, bottom, right = np.rint(np.multiply(breast.box, true.image.shape * 2)).astype(int)
        assert true.breast[top:bottom, left:right].sum() == true.breast.sum()
        assert right - left < true.breast.any(axis=0).sum() + 16


@pytest.mark.parametrize("padding", [0, 1])
def test_the_chest_wall_need_not_be_at_the_edge(padding):
    for true in drawn("CC", 1):
        margins = (0, 0), (90, 10)  # the breast now lies nearer the right edge
        breast = find_breast(np.pad(0.1 + 0.8 * true.image, margins, constant_values=padding))
        assert not breast.chest_on_right and jaccard(breast.mask, np.pad(true.breast, margins)) > 0.96


@pytest.mark.parametrize("degrees", [-4, 4])
def test_the_side_of_a_tilted_film(degrees):
    for number, true in enumerate(drawn("MLO")):
        image = np.pad(true.image, ((0, 0), (24, 24)))
        tilted = cv2.warpAffine(image, cv2.getRotationMatrix2D((128, 128), degrees, 1), (256, 256))
        assert find_breast(tilted).chest_on_right == number % 2


def test_frames_and_labels_go_and_tissue_stays():
    for true in drawn("MLO", 4, (1100, 900)):
        frame = framed(np.zeros_like(true.image)) > 0
        kept = find_kept(framed(0.04 + 0.6 * true.image)) > 0
        assert not kept[frame | true.label].any()
        assert kept[true.breast & ~frame].all()


@each_change
def test_the_muscle_is_found_without_the_view(change):
    scores = [jaccard(find_pectoral(change(true.image)), true.muscle) for true in drawn("MLO", 4, (400, 330))]
    assert min(scores) > 0.8


@each_change
def test_a_cc_view_has_no_muscle_even_if_not_named(change):
    assert not any(find_pectoral(change(true.image)).any() for true in drawn("CC"))


@pytest.mark.parametrize("find", [find_pectoral, find_kept])
def test_a_mirror_image_gets_the_mirrored_mask(find):
    for true in drawn("MLO", 2, (700, 531)):
        assert jaccard(find(true.image[:, ::-1]), find(true.image)[:, ::-1]) > 0.999


def no_breast():
    rng = np.random.default_rng(0)
    tissue = next(drawn("CC", 1, (1024, 832))).image
    return {
        "black": np.zeros((256, 200)),
        "white": np.ones((256, 200)),
        "noise": rng.random((256, 200)),
        "ramp": np.tile(np.linspace(0, 1, 200), (256, 1)),
        "one pixel": np.ones((1, 1)),
        "one row": rng.random((1, 256)),
        "a label alone": next(drawn("CC")).label,
        "all tissue": tissue[384:640, 60:316],
        "a mass": cv2.circle(np.full((256, 256), 0.4), (128, 128), 50, 0.8, -1),
    }


@pytest.mark.parametrize("name", no_breast())
def test_an_image_without_an_outline_is_left_whole(name):
    image = no_breast()[name].astype(np.float32)
    breast = find_breast(image)
    assert not breast.found and not breast.chest_on_right and breast.mask.all() and breast.box == (0, 0, 1, 1)
    assert find_kept(image).all() and not find_pectoral(image, oblique=True).any()


def test_any_pixels_give_masks_of_their_shape():
    rng = np.random.default_rng(0)
    for _ in range(300):
        rows, columns = np.exp(rng.uniform(0, 5.8, 2)).astype(int)
        blocks = rng.random(rng.integers(1, 9, 2), np.float32)
        image = cv2.resize(blocks * (blocks > rng.random()), (columns, rows), interpolation=rng.integers(2))
        image = np.pad(image, rng.integers(0, 60, (2, 2)) * rng.integers(2), constant_values=rng.integers(2))
        assert find_kept(image).shape == find_pectoral(image, oblique=True).shape == image.shape
