"""Boxes stay on their lesions among MONAI's own transforms."""

import json

import numpy as np
import pytest
from monai import transforms as mt
from monai.apps.detection.transforms import dictionary as detection
from pytest import approx

import monai_mammo as mm
from tests.transforms.conftest import box_of

KEYS = ["image", "mask"]
MOVES = {
    "flip": [mt.Flipd(KEYS, 1)],
    "resize": [mt.Resized(KEYS, (300, 450), mode="nearest-exact")],
    "turn and pad": [mt.Rotate90d(KEYS), mt.SpatialPadd(KEYS, 600)],
    "random": [mt.RandFlipd(KEYS, 1, 0), mt.RandZoomd(KEYS, 1, 0.7, 0.8, mode="nearest-exact")],
    "rotate": [mt.Rotated(KEYS, np.pi, mode="nearest")],
    "affine": [mt.Affined(KEYS, translate_params=(20, -10), scale_params=1.2, mode="nearest", padding_mode="zeros")],
    "between ours": [mt.Flipd(KEYS, 1), mm.OrientBreastd(KEYS), mt.Flipd(KEYS, 0), mt.EnsureTyped("boxes")],
}


def squares(item, **options):
    return mm.ExtractRoisd("image", count=1, size=8, **options)(item)["roi_boxes"][0].tolist()


def at_the_lesion(item):
    return approx(squares(item, box_key=None), abs=2)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("first", [mm.LoadMammogramd, lambda keys, **more: mm.PrepareMammogramd(keys, 400, **more)])
@pytest.mark.parametrize("moves", MOVES.values(), ids=MOVES)
def test_regions_are_cut_at_the_lesion_after_monai_has_moved_the_image(case, first, moves, transpose):
    item = mt.Compose([first(KEYS, transpose=transpose), *moves])(case.item)
    assert squares(item) == at_the_lesion(item)
    aligned = mm.AlignBoxesd()(mm.AlignBoxesd()(item))
    assert list(aligned["boxes"][0]) == approx(box_of(item["mask"][0].T if transpose else item["mask"]), abs=1.5)
    assert squares(aligned) == squares(item)


def test_lazy_moves_and_boxes_as_text(case):
    steps = mt.Compose([mm.PrepareMammogramd(KEYS, 400), mt.Flipd(KEYS, 0), mt.Flipd(KEYS, 1)], lazy=True)
    item = steps({**case.item, "boxes": json.dumps(case.boxes)})
    assert squares(item) == at_the_lesion(item)


def test_the_inverse_follows_them_back(case):
    steps = mt.Compose([mm.PrepareMammogramd(KEYS, 400), mt.Flipd(KEYS, 0), mm.CropBreastd(KEYS), mt.Flipd(KEYS, 1)])
    assert steps.inverse(steps(case.item))["boxes"][0] == approx(case.boxes[0])


def test_monais_detection_transforms_take_the_transposed_layout(case):
    steps = [
        mm.PrepareMammogramd(KEYS, (400, 300), transpose=True),
        mm.AlignBoxesd(as_tensor=True),
        detection.FlipBoxd("image", "boxes", "image", spatial_axis=0),
        mt.Flipd("mask", 0),
    ]
    item = mt.Compose(steps)(case.item)
    assert item["boxes"][0].tolist() == approx(box_of(item["mask"][0].T), abs=0.51)
    assert squares(item) == at_the_lesion(item)  # they were moved already, and are not moved again


def test_boxes_that_nothing_has_followed_are_refused(case):
    loaded = mm.LoadMammogramd(KEYS)({"image": case.image, "mask": case.mask})
    unlisted = mm.PrepareMammogramd(KEYS, 400)({**case.item, "found": case.boxes})
    bare = {"image": case.view.image[None], "found": case.boxes}
    for item in (mt.Flipd(KEYS, 1)({**loaded, "found": case.boxes}), unlisted, mt.Flipd("image", 1)(bare)):
        with pytest.raises(mm.InputError, match="without the boxes under 'found'"):
            squares(item, box_key="found")
    unlisted["found"] = unlisted["boxes"]
    assert squares(unlisted, box_key="found", trust_boxes=True) == at_the_lesion(unlisted)


def test_boxes_that_were_replaced_before_a_flip_are_refused(case):
    item = mt.Flipd(KEYS, 1)({**mm.LoadMammogramd(KEYS)(case.item), "boxes": [[5, 5, 20, 20]]})
    for step in (squares, mm.AlignBoxesd()):
        with pytest.raises(mm.InputError, match="without the boxes"):
            step(item)


def test_no_boxes_and_unknown_boxes(case):
    item = mm.LoadMammogramd("image")({"image": case.image, "boxes": "[]"})
    assert mm.AlignBoxesd(as_tensor=True)(item)["boxes"].shape == (0, 4)
    assert mm.AlignBoxesd()({**item, "boxes": "null"})["boxes"] == "null"
    with pytest.raises(mm.InputError, match="unknown"):
        mm.AlignBoxesd(as_tensor=True)({**item, "boxes": "null"})


@pytest.mark.parametrize("listed", [{}, {"boxes": "null"}, {"boxes": [[300, 200, 310, 210]]}])
def test_boxes_found_on_the_prepared_image_are_taken_as_they_are(case, listed):
    item = mm.PrepareMammogramd(KEYS, 400)({"image": case.image, "mask": case.mask, **listed})
    assert squares({**item, "boxes": [box_of(item["mask"])]}) == at_the_lesion(item)


def test_a_box_that_was_cropped_away_is_reported_and_one_outside_the_file_is_refused(case):
    crop = mt.Compose([mm.LoadMammogramd("image"), mt.SpatialCropd("image", roi_start=(100, 100), roi_end=(400, 300))])
    with pytest.warns(mm.MammoWarning, match="since that was cropped"):
        assert squares(crop({"image": case.image, "boxes": [[10, 10, 30, 30]]})) == [0, 0, 0, 0]
    with pytest.raises(mm.InputError, match=r"view\.dcm: the box .* lies outside the image"):
        squares(crop({"image": case.image, "boxes": [[900, 10, 930, 30]]}))
