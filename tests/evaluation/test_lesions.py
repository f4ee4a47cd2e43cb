import numpy as np
import pandas as pd
import pytest

import monai_mammo as mm

CORNERS = ["xmin", "ymin", "xmax", "ymax"]
LESIONS = pd.DataFrame(
    [["a", 0, 0, 10, 10], ["a", 50, 50, 60, 60], ["b", 0, 0, 10, 10], ["c", 0, 0, 10, 10], ["d", *[None] * 4]],
    columns=["image_id", *CORNERS],
)
DETECTIONS = pd.DataFrame(
    [
        ["a", 0, 0, 10, 10, 0.9],
        ["a", 1, 1, 9, 9, 0.8],  # a second hit
        ["d", 0, 0, 10, 10, 0.7],  # false
        ["b", 4, 4, 6, 6, 0.6],  # a hit by its centre, but not by IoU
        ["b", 30, 30, 40, 40, 0.5],  # false, and tied with the next
        ["a", 50, 50, 60, 61, 0.5],
    ],
    columns=["image_id", *CORNERS, "score"],
)


def test_a_case_solvable_on_paper():
    by_centre, by_iou = (mm.froc(DETECTIONS, LESIONS, 10, hit) for hit in ("centre", "iou"))
    assert [by_centre.sensitivity(rate) for rate in (0, 0.05, 0.1, 0.15, 0.2, 9)] == pytest.approx(
        [0.25, 0.25, 0.5, 0.625, 0.75, 0.75]
    )
    assert [by_iou.sensitivity(rate) for rate in (0.2, 0.3)] == [0.25, 0.5]
    assert [part[-1] for part in by_centre.curve()] == [0.2, 0.75]


def test_no_detections_find_nothing():
    assert mm.froc(DETECTIONS[:0], LESIONS, 10).sensitivity(1) == mm.froc([], LESIONS, 10).sensitivity(1) == 0


def test_evaluate_gives_the_same_with_intervals():
    images = {"image_id": list("abcdefghij")}
    result = mm.evaluate(images, detections=DETECTIONS, lesions=LESIONS, bootstrap=500)
    low, high = result.interval("lesion_sensitivity_at_0.1")
    assert low < result["lesion_sensitivity_at_0.1"] == 0.5 < high and result.counts["lesions"] == 4
    with pytest.raises(mm.InputError, match="lacks images that have boxes: 'd'"):
        mm.evaluate({"image_id": list("abc")}, detections=DETECTIONS, lesions=LESIONS)


@pytest.mark.parametrize("seed", range(10))
def test_it_agrees_with_a_loop_over_thresholds_in_any_row_order(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(20 * 4, 25, replace=False)  # lesions that lie apart, so that matching has one answer
    true = pd.DataFrame(
        {"image_id": cells // 4, "xmin": cells % 4 * 20, "ymin": 0, "xmax": cells % 4 * 20 + 10, "ymax": 10}
    )
    x = rng.uniform(0, 75, 150)
    found = pd.DataFrame({"image_id": rng.integers(0, 22, 150), "xmin": x - 3, "ymin": 2, "xmax": x + 3, "ymax": 8})
    found["score"] = rng.random(150)
    pairs = (found.image_id.values[:, None] == true.image_id.values) & (abs(x[:, None] - true.xmin.values - 5) <= 5)
    points = [
        ((~pairs[kept].any(1)).sum() / 25, pairs[kept].any(0).mean())
        for kept in (found.score.values >= t for t in found.score)
    ]
    curve = mm.froc(found.sample(frac=1, random_state=seed), true, 25)
    for rate in 0.1, 0.4, 1, 3:
        assert curve.sensitivity(rate) == pytest.approx(max((s for fp, s in points if fp <= rate), default=0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_images": 3}, "boxes lie on 4 images"),
        ({"hit": "middle"}, "unknown hit rule"),
        ({"lesions": LESIONS.assign(xmax=5, xmin=6, ymin=0, ymax=1)}, "lesions, row 0 .*ends before it starts"),
        ({"lesions": LESIONS.assign(xmax=None)}, "all four or none"),
        ({"lesions": LESIONS[4:]}, "no boxes"),
        ({"detections": DETECTIONS.assign(score=np.nan)}, "detections, row 0 .*score"),
    ],
)
def test_bad_boxes_are_named(change, message):
    with pytest.raises(mm.InputError, match=message):
        mm.froc(**{"detections": DETECTIONS, "lesions": LESIONS, "n_images": 10} | change)


def test_tables_that_cannot_meet_are_refused():
    files = DETECTIONS.assign(image_id="scans/" + DETECTIONS.image_id + ".png")
    assert mm.froc(files, LESIONS, 10).sensitivity(9) == 0.75
    with pytest.raises(mm.InputError, match="share no image_id, but have 'a.bmp' and 'a'"):
        mm.froc(DETECTIONS.assign(image_id=DETECTIONS.image_id + ".bmp"), LESIONS, 10)
    with pytest.raises(mm.InputError, match="detections lie within 0 and 1"):
        mm.froc(DETECTIONS.assign(**(DETECTIONS[CORNERS] / 64)), LESIONS, 10)
    assert mm.froc(DETECTIONS.assign(image_id="z"), LESIONS, 10).sensitivity(9) == 0


def test_boxes_are_scored_beside_chosen_measures():
    cases = {"image_id": list("abcd"), "label": [1, 1, 1, 0], "score": [0.9, 0.6, 0.1, 0.7]}
    result = mm.evaluate(cases, measures="auc", detections=DETECTIONS, lesions=LESIONS)
    assert (result["auc"], result["lesion_sensitivity_at_4"]) == pytest.approx((1 / 3, 0.75))
