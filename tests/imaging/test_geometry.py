"""Resampling against OpenCV, and the agreement of pixels, boxes and the matrix."""

import cv2
import numpy as np
import pytest
from pytest import approx

from monai_mammo.errors import InputError
from monai_mammo.imaging.geometry.masks import resize_mask
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.geometry.restore import restore_mask
from monai_mammo.imaging.io.decoded import DecodedImage, sample


def random_plan(rng, smallest, largest):
    shape = tuple(rng.integers(200, 700, 2).tolist())
    top, left, bottom, right = rng.integers(0, 40, 4).tolist()
    plan = Plan.cut(shape, (top, left, shape[0] - bottom, shape[1] - right), bool(rng.integers(2)))
    return plan.fitted(tuple(rng.integers(smallest, largest, 2).tolist()), bool(rng.integers(2)))


@pytest.mark.parametrize("seed", range(12))
def test_shrinking_averages_and_enlarging_is_linear(seed):
    rng = np.random.default_rng(seed)
    plan, how = (random_plan(rng, 20, 120), cv2.INTER_AREA) if seed % 2 else (random_plan(rng, 700, 900), 1)
    scan = DecodedImage(rng.integers(0, 65536, plan.shape, np.uint16), rng.random(65536, np.float32))
    right = np.zeros(plan.canvas)
    inner = cv2.resize(scan.table[scan.pixels][plan.window], plan.size[::-1], interpolation=how)
    right[: plan.size[0], : plan.size[1]] = inner[:, ::-1] if plan.flip else inner
    assert np.abs(plan.apply(scan, threads=1 + seed % 3) - right).max() < 1e-3


@pytest.mark.parametrize("seed", range(12))
def test_pixels_boxes_and_the_matrix_agree(seed):
    rng = np.random.default_rng(seed)
    plan = random_plan(rng, 100, 900)
    places = np.array([plan.apply(DecodedImage(ramp)) for ramp in np.indices(plan.shape, np.float32)])
    row, column = plan.size[0] // 3, plan.size[1] // 4
    assert places[:, row, column] == approx((plan.matrix() @ [row, column, 1])[:2], abs=0.1)

    mask, box = np.zeros(plan.shape, np.uint8), np.array([[50.0, 60, 110, 150]])
    mask[60:150, 50:110] = 1
    moved, moved_box = plan.apply(DecodedImage(mask), nearest=True), plan.move_boxes(box)
    left, top, width, height = cv2.boundingRect(moved)
    assert moved_box[0] == approx([left, top, left + width, top + height], abs=0.501)
    assert plan.move_boxes(moved_box, back=True) == approx(box)
    for nearest in (True, False):
        back = plan.undo(moved, nearest) >= 0.5
        assert (back & mask).sum() / (back | mask).sum() > 0.85


@pytest.mark.parametrize("seed", range(12))
def test_a_mask_is_resized_by_nearest_neighbour_and_keeps_its_specks(seed):
    rng = np.random.default_rng(seed)
    plan = random_plan(rng, 40, 120 if seed % 2 else 900)
    mask = np.zeros(plan.shape, np.int16)
    mask[:90, :80] = rng.choice([-100, 1, 2], (90, 80))
    assert np.array_equal(resize_mask(plan, mask), plan.apply(DecodedImage(mask), nearest=True))
    mask[150, 140] = 7
    left, top, right, bottom = plan.move_boxes(np.array([[140.0, 150, 141, 151]]))[0]
    assert np.argwhere(resize_mask(plan, mask) == 7).mean(0) + 0.5 == approx(
        [(top + bottom) / 2, (left + right) / 2], abs=0.6
    )


STORED = '{"shape":[2,6],"crop":[0,2,2,6],"flip":true,"size":[1,2],"canvas":[2,2]}'


def test_the_stored_form_of_a_plan():
    assert Plan.cut((2, 6), (0, 2, 2, 6), flip=np.True_).fitted((np.int64(2), 2)).to_json() == STORED
    for seed in range(10):
        plan = random_plan(np.random.default_rng(seed), 20, 900)
        assert Plan.from_json(plan.to_json()) == plan


@pytest.mark.parametrize(
    ("shape", "geometry", "cause"),
    [
        ((2, 2), {"image": "a.png"}, "no geometry"),
        ((2, 2), STORED[:-9], "not a geometry"),
        ((2, 2), "[1]", "not a geometry"),
        ((2, 2), STORED.replace("[2,6]", "[2,5]"), "not a geometry"),
        ((2, 2), STORED.replace("[2,6]", "[99999,99999]"), "not a geometry"),
        ((4, 4), STORED, r"the prepared image has \(2, 2\)"),
    ],
)
def test_a_mask_is_not_restored_with_the_wrong_geometry(shape, geometry, cause):
    with pytest.raises(InputError, match=cause):
        restore_mask(np.zeros(shape), geometry)


def test_white_stays_white():
    for side in range(20, 200, 3):
        plan = Plan.cut((97, 61)).fitted((side, side), keep_aspect=False)
        out = plan.apply(DecodedImage(np.ones((97, 61), np.float32)))
        assert 1 - 1e-6 < out.min() <= out.max() <= 1 and plan.undo(out).max() <= 1


def test_a_mirrored_image_gives_the_mirrored_sample():
    image = np.random.default_rng(0).random((301, 217))
    assert (sample(image[:, ::-1], 64) == sample(image, 64)[:, ::-1]).all()
