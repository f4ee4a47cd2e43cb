"""FROC from probability maps."""

import numpy as np
import pytest
import torch
from pytest import approx
from scipy import ndimage

import monai_mammo as mm
from monai_mammo.collect.regions import find_regions
from tests.handlers.loops import by_hand, items, score

RATES = (0.1, 0.3, 0.5, 1, 2, 4)


def sensitivities(result):
    return [result[f"lesion_sensitivity_at_{rate:g}"] for rate in RATES]


def on_paper():
    """Four images and three lesions. By falling score: a hit, a second hit on it, a false mark, and a hit."""
    maps, truth = torch.full((4, 1, 32, 32), 0.01), torch.zeros(4, 1, 32, 32)
    truth[0, 0, 4:14, 4:14] = truth[1, 0, 2:8, 2:8] = truth[1, 0, 20:26, 20:26] = 1
    maps[0, 0, 4:8, 4:14], maps[0, 0, 10:14, 4:14] = 0.9, 0.8
    maps[2, 0, 5:9, 5:9] = 0.7
    maps[1, 0, 2:8, 2:8] = 0.6
    return maps, truth


@pytest.mark.parametrize("hit", ["centre", "iou"])
@pytest.mark.parametrize("form", [lambda p: p, torch.logit, lambda p: torch.cat([1 - p, p], 1), torch.Tensor.half])
def test_a_case_solvable_on_paper(hit, form):
    maps, truth = on_paper()
    assert sensitivities(score(items(form(maps), truth), lesions=hit)) == approx([1 / 3] + [2 / 3] * 5)


def test_naming_the_measure_is_enough():
    assert by_hand(*on_paper(), None, measures="lesion_sensitivity_at_0.2")["lesion_sensitivity_at_0.2"] == approx(
        1 / 3
    )


def test_an_unknown_mask_gives_no_false_marks_and_no_image():
    maps, truth = on_paper()
    rates = ["lesion_sensitivity_at_0.1", "lesion_sensitivity_at_0.3"]
    for known, expected in [([True, True, False, True], [2 / 3, 2 / 3]), ([True, True, True, False], [1 / 3, 1 / 3])]:
        assert list(score(items(maps, truth, mask_known=known), None, measures=rates).values()) == approx(expected)


def test_thresholded_masks_warn():
    maps, truth = on_paper()
    with pytest.warns(mm.MammoWarning, match="one point"):
        assert sensitivities(by_hand(maps > 0.5, truth, lesions=True))[-1] == approx(2 / 3)


def boxes(mask, image, scores=None):
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        box = {"image_id": image, "xmin": columns.start, "ymin": rows.start, "xmax": columns.stop, "ymax": rows.stop}
        yield box if scores is None else box | {"score": scores[labels == number].max()}


@pytest.mark.parametrize("seed", range(3))
def test_maps_agree_with_their_boxes(seed, tmp_path):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 12, 48, 64)), (0, 0, 2, 2))
    truth, maps = noise[0] > 0.33, 1 / (1 + np.exp(7 - 14 * (noise[0] + noise[1])))
    tables = [
        [box for n in range(12) for box in boxes(maps[n] >= 0.1, n, maps[n])],
        [box for n in range(12) for box in boxes(truth[n], n)],
    ]
    curve = mm.froc(*({key: [row[key] for row in rows] for key in rows[0]} for rows in tables), 12)
    result = score(items(maps[:, None], truth[:, None]), lesions="centre", output_dir=tmp_path, report=False)
    assert 0 < sensitivities(result)[-1] <= 1
    assert sensitivities(result) == approx([curve.sensitivity(rate) for rate in RATES])
    assert dict(mm.evaluate(tmp_path / "predictions.csv")) == dict(result)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.45, 0.7, 1])
@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (2, 2), (37, 53), (200, 150)])
def test_regions_are_scipys(shape, share):
    marks = np.random.default_rng(0).random(shape) < share
    labels, found = ndimage.label(marks, np.ones((3, 3)))[0], find_regions(marks)
    assert found.region.tolist() == (labels[marks] - 1).tolist()
    assert found.areas.tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert found.boxes.tolist() == [list(box.values())[1:] for box in boxes(marks, 0)]
