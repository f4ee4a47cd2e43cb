"""On an even black background, everything connected to the breast is kept."""

import cv2
import numpy as np
import pytest

from benchmarks.quality import DIGITAL_CHANGES, compressed
from monai_mammo.imaging.anatomy.artifacts import find_kept
from monai_mammo.imaging.anatomy.locate import locate_breast, plan_breast
from monai_mammo.imaging.io.decoded import DecodedImage
from tests.anatomy.phantoms import PHANTOMS, half_ellipse

each_side = pytest.mark.parametrize("facing", [1, -1], ids=["left", "right"])


def prepared(image):
    return plan_breast(DecodedImage(image)).apply(DecodedImage(image))


@each_side
@pytest.mark.parametrize("name", PHANTOMS)
def test_the_body_stays_and_a_label_goes(name, facing):
    label = cv2.putText(np.zeros((512, 512), np.uint8), "L CC", (380, 60), 0, 1, 255, 3)[:, ::facing] > 0
    body = PHANTOMS[name][:, ::facing]
    for kind, change in DIGITAL_CHANGES.items():
        image = change(np.where(label, np.float32(1), body))
        kept, plan = find_kept(image), plan_breast(DecodedImage(image))
        assert kept[body > 0].all() and not kept[label].any(), kind
        assert np.count_nonzero(body[plan.window]) == np.count_nonzero(body) and plan.flip == (facing == -1), kind


@each_side
def test_nearly_black_fat_inside_a_bright_skin_line_stays(facing):
    body = half_ellipse() > 0
    fat = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(body.shape, np.float32), (0, 0), 2)
    image = np.clip(0.02 + 0.15 * fat, 0, 1) * body
    image = cv2.ellipse(cv2.circle(image, (150, 256), 60, 0.7, -1), (0, 256), (300, 220), 0, 0, 360, 0.9, 2)
    assert find_kept(np.ascontiguousarray(image[:, ::facing]))[body[:, ::facing]].all()


def test_a_soft_skin_line_needs_no_rules_for_film():
    image = cv2.GaussianBlur(PHANTOMS["a bright disc at the skin"], (0, 0), 4)
    assert find_kept(image)[image > 0.01].all() and not locate_breast(DecodedImage(image)).breast.on_film


def test_a_frame_that_touches_the_breast_marks_a_film():
    image = half_ellipse()
    image[:, :3] = 0.8
    cv2.fillConvexPoly(image, np.array([(0, 0), (511, 0), (511, 4), (0, 14)]), 1.0)
    kept = find_kept(image)
    assert kept[half_ellipse() > 0].all() and not kept[:14, 100:].any()


@each_side
@pytest.mark.parametrize("scale", [1, 5])
@pytest.mark.parametrize("margins", [((0, 0), (0, 100)), ((0, 0), (103, 103)), ((21, 21), (21, 21))])
@pytest.mark.parametrize("gap", [0, 5])
def test_white_padding_near_the_nipple_is_cut_at_its_exact_line(gap, margins, scale, facing):
    breast = half_ellipse()[:, : 301 + gap].repeat(scale, axis=0).repeat(scale, axis=1)
    image = np.pad(breast, margins, constant_values=1)[:, ::facing]
    for result in prepared(image), image * find_kept(image):
        assert result.max() < 1 and np.count_nonzero(result) == np.count_nonzero(breast)


def test_compressed_white_padding_is_cut():
    image = compressed(np.pad(half_ellipse()[:, :306], ((0, 0), (37, 100)), constant_values=1))
    assert prepared(image).max() < 0.8


def test_padding_is_cut_from_an_image_decoded_at_half_size():
    image = np.pad(half_ellipse()[:, :306], ((0, 0), (0, 100)), constant_values=1)
    assert plan_breast(DecodedImage(image, full_shape=(1024, 812))).crop[3] == 612


@each_side
def test_a_lesion_that_runs_into_the_clear_edge_of_a_film_stays(facing):
    image = cv2.circle(half_ellipse(), (0, 256), 12, 0.9, -1)
    image[:, :4] = np.random.default_rng(0).uniform(0.99, 1, (512, 4))
    image = image[:, ::facing]
    assert find_kept(image)[244:268, ::facing][:, :12].all()
    assert prepared(image)[:, 0].min() >= 0.99
