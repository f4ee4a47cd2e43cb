import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import monai_mammo as mm
from monai_mammo.evaluation.kinds.boundaries import Distances
from monai_mammo.stats.boundaries import boundary_row
from tests.evaluation.studies import from_loop, rescored

NAMES = ["hd95", "assd", "surface_dice_1.5"]


def square(column=None):
    mask = np.zeros((30, 40), bool)
    if column is not None:
        mask[10:20, column : column + 10] = True
    return mask


def scored(pairs, spacing=None, in_mm=None, **options):
    rows = [np.full(5, np.nan) if true is None else boundary_row(found, true, spacing, [1.5]) for found, true in pairs]
    known = np.full(len(rows), spacing is not None) if in_mm is None else np.array(in_mm)
    return from_loop(parts=[Distances(np.array(rows), [1.5], known)], size=len(rows), **{"measures": NAMES} | options)


@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((60, 45), None), ((60, 45), (0.1, 0.1)), ((33, 80), (0.7, 0.2)), ((12, 20, 16), (2.0, 1.0, 0.5))],
)
def test_the_distances_agree_with_monai(shape, spacing):
    import torch
    from monai import metrics

    rng = np.random.default_rng(0)
    for smoothing, share in (0, 0.5), (2, 0.6), (2, 0.99), (4, 0.9):
        fields = [gaussian_filter(rng.normal(size=shape), smoothing) for _ in range(2)]
        masks = [field > np.quantile(field, share) for field in fields]
        pair, common = (
            [torch.tensor(mask[None, None]) for mask in masks],
            {"include_background": True, "spacing": spacing},
        )
        theirs = [
            metrics.compute_hausdorff_distance(*pair, percentile=95, **common),
            metrics.compute_average_surface_distance(*pair, symmetric=True, **common),
            *(metrics.compute_surface_dice(*pair, [tolerance], **common) for tolerance in (0.3, 2)),
        ]
        assert boundary_row(*masks, spacing, [0.3, 2])[2:] == pytest.approx([each.item() for each in theirs], rel=1e-5)


def test_the_unit_is_named():
    in_pixels, in_mm = (scored([(square(5), square(8))], spacing) for spacing in (None, (9, 0.5)))
    assert in_pixels["hd95"] == 3 and "HD95 (pixels)" in str(in_pixels)
    assert "HD95 (mm)" in str(in_mm) and in_mm.to_dict()["protocols"]["custom"]["distance_unit"] == "mm"
    with pytest.raises(mm.InputError, match="row 1: its pixel spacing is unknown"):
        scored([(square(5), square(8))] * 2, in_mm=[True, False])


def test_no_missed_lesion_or_empty_pair_is_dropped_silently():
    result = scored(
        [(square(5), square(5)), (square(), square(5)), (square(5), square()), (square(), square()), (0, None)]
    )
    assert list(result.values()) == pytest.approx([100 / 3, 100 / 3, 1 / 3])  # the diagonal is 50
    assert [count for name, count in result.counts.items() if name.startswith("boundaries")] == [1] * 5
    assert "1 with a missed lesion and 1 with only a false mark count as the image's diagonal" in str(result)


def test_ignored_pixels_are_background():
    assert boundary_row(square(5) | square(25), square(5), ignored=square(25))[2] == 0


def test_intervals_subgroups_stored_files_and_comparison(tmp_path):
    ids = {"image_id": np.arange(24), "patient_id": np.arange(24) // 2, "half": np.arange(24) % 2}
    options = {"bootstrap": 100, "by": "half"}
    near, far = (
        scored(
            [(square(step + i % 3), square(0)) for i in range(22)] + [(square(), square()), (0, None)],
            (1, 1),
            ids=ids,
            **options,
        )
        for step in (0, 9)
    )
    assert near.interval("hd95")[0] < near["hd95"] < near.interval("hd95")[1]
    assert rescored(near, tmp_path, measures=NAMES, **options).to_csv() == near.to_csv()
    row = mm.compare(near.columns(), far.columns(), measures=NAMES, bootstrap=100)["hd95"]
    assert row.difference == pytest.approx(-9) and row.p_value < 0.001
    with pytest.raises(mm.InputError, match="surface_dice_3 needs the distances"):
        rescored(near, tmp_path, measures="surface_dice_3")
