"""Boxes from MONAI's detectors and from torchvision-style dictionaries."""

import contextlib
import io

import numpy as np
import pytest
import torch
from monai.apps.detection.metrics.coco import COCOMetric
from monai.apps.detection.metrics.matching import matching_batch
from monai.data import DataLoader, box_utils
from monai.data.utils import no_collation
from monai.engines import SupervisedEvaluator
from pytest import approx
from sklearn.metrics import roc_auc_score

import monai_mammo as mm
from tests.handlers.loops import Function, detections, plain_engine

FOUND, TRUE = detections(30, classes=2)


def by_hand(found, true, **options):
    metric = mm.MammoMetric(**options)
    for start in range(0, len(true), 7):
        metric(found[start : start + 7], true[start : start + 7])
    return metric.aggregate()


def coco_map(found, true):
    """The mAP from IoU 0.5 to 0.95 and at 0.5, by pycocotools."""
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))

    def listed(images):
        for image, each in enumerate(images):
            for at, (x, y, right, bottom) in enumerate(each["boxes"].tolist()):
                box = {"image_id": image, "category_id": int(each["labels"][at]), "bbox": [x, y, right - x, bottom - y]}
                yield box | ({"score": float(each["scores"][at])} if "scores" in each else {"area": 1, "iscrowd": 0})

    with contextlib.redirect_stdout(io.StringIO()):
        truth = coco.COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(len(true))],
            "categories": [{"id": 0}, {"id": 1}],
            "annotations": [box | {"id": at + 1} for at, box in enumerate(listed(true))],
        }
        truth.createIndex()
        scoring = cocoeval.COCOeval(truth, truth.loadRes(list(listed(found))), "bbox")
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    return scoring.stats[:2].tolist()


def test_the_default_for_boxes_is_cocos_map_froc_and_the_auc_of_the_best_box(tmp_path):
    result = by_hand(FOUND, TRUE)
    assert [result.metrics()["detection_map"], result["map_50"]] == approx(coco_map(FOUND, TRUE))
    best = [max(each["scores"].tolist(), default=0) for each in FOUND]
    assert result["auc"] == approx(roc_auc_score([len(each["boxes"]) > 0 for each in TRUE], best))
    tables = [
        [
            dict(zip(("xmin", "ymin", "xmax", "ymax"), box), image_id=n, score=float(each.get("scores", [1] * 9)[at]))
            for n, each in enumerate(images)
            for at, box in enumerate(each["boxes"].tolist())
        ]
        for images in (FOUND, TRUE)
    ]
    curve = mm.froc(*({key: [row[key] for row in rows] for key in rows[0]} for rows in tables), 30)
    assert result["lesion_sensitivity_at_0.3"] == approx(curve.sensitivity(0.3))


def test_the_order_of_the_axes_plays_no_part():
    swapped = [[each | {"boxes": each["boxes"][:, [1, 0, 3, 2]]} for each in images] for images in (FOUND, TRUE)]
    assert dict(by_hand(*swapped)) == approx(dict(by_hand(FOUND, TRUE)))


@pytest.mark.parametrize("axes", [2, 3])
def test_against_monais_coco_metric(axes):
    found, true = detections(30, axes=axes)
    theirs = COCOMetric(["lesion"], iou_list=[0.5], max_detection=[100], verbose=False)
    arrays = [[each[key].numpy() for each in images] for images in (found, true) for key in images[0]]
    matches = matching_batch(box_utils.box_iou, theirs.iou_thresholds, arrays[0], arrays[2], arrays[1], *arrays[3:])
    assert by_hand(found, true)["map_50"] == approx(theirs(matches)[0]["AP_IoU_0.50_MaxDet_100"], abs=1e-6)


def test_positive_class_keeps_the_boxes_of_that_class():
    kept = [[{key: v[each["labels"] == 1] for key, v in each.items()} for each in images] for images in (FOUND, TRUE)]
    assert dict(by_hand(FOUND, TRUE, positive_class=1)) == approx(dict(by_hand(*kept)))


def prepare(batch, *_):
    return [item["image"] for item in batch], [{key: item[key] for key in TRUE[0]} for item in batch]


@pytest.mark.parametrize("decollate", [True, False])
def test_an_evaluator_around_a_torchvision_style_detector(decollate, tmp_path):
    data = [{"image": torch.tensor([n]), "image_id": n, "patient_id": n // 2, **true} for n, true in enumerate(TRUE)]
    # MONAI's own decollating fails on an image without boxes.
    kept = [n for n in range(30) if not decollate or (len(TRUE[n]["boxes"]) and len(FOUND[n]["boxes"]))]
    benchmark = mm.MammoBenchmark(output_dir=tmp_path, report=False, bootstrap=20)
    engine = SupervisedEvaluator(
        "cpu",
        DataLoader([data[n] for n in kept], batch_size=1 if decollate else 4, collate_fn=no_collation),
        Function(lambda images: [FOUND[int(image)] for image in images]),
        prepare_batch=prepare,
        decollate=decollate,
        val_handlers=[benchmark],
        key_val_metric={"map": mm.BoxMAP(0.5), "found": mm.LesionSensitivity(0.5)},
    )
    engine.run()
    expected = by_hand([FOUND[n] for n in kept], [TRUE[n] for n in kept])
    assert (
        dict(benchmark.result) == approx(dict(expected), nan_ok=True) == dict(mm.evaluate(tmp_path / "predictions.csv"))
    )
    assert [engine.state.metrics[key] for key in ("map", "found")] == approx(
        [expected[name] for name in ("map_50", "lesion_sensitivity_at_0.5")]
    )
    assert benchmark.result.counts["patients"] == len({n // 2 for n in kept})


def test_other_keys_are_named_by_options():
    found = [{"corners": each["boxes"], "p": each["scores"]} for each in FOUND]
    true = [{"corners": each["boxes"]} for each in TRUE]
    benchmark = mm.MammoBenchmark(engine=(engine := plain_engine()), box_key="corners", box_score_key="p")
    engine.run([(found, true)])
    assert benchmark.result["auc"] == by_hand(FOUND, TRUE)["auc"]
    with pytest.raises(mm.InputError, match="case 0.*box_score_key"):
        by_hand(found, true, box_key="corners")


@pytest.mark.parametrize(
    ("found", "true", "message"),
    [
        ({"boxes": [[9, 0, 2, 5]], "scores": [1]}, {"boxes": []}, r"predicted box \[9, 0, 2, 5\].*low corner"),
        ({"boxes": [[0, 0, 2, 5]], "scores": [np.nan]}, {"boxes": []}, "score nan"),
        ({"boxes": [], "scores": []}, {"boxes": [[0, np.nan, 2, 5]]}, "true box"),
        ({"boxes": [[0, 0, 2, 5]], "scores": [1, 1]}, {"boxes": []}, "1 predicted boxes and 2 scores"),
        ({"boxes": [[0, 0, 2]], "scores": [1]}, {"boxes": []}, r"shape \(1, 3\)"),
    ],
)
def test_bad_boxes_are_named(found, true, message):
    with pytest.raises(mm.InputError, match=f"image 'b'.*{message}"):
        mm.MammoMetric()([FOUND[1], found], [TRUE[1], true], image_id=["a", "b"])


@pytest.mark.slow
def test_a_real_retinanet_on_masses(data):
    pytest.importorskip("torchvision", exc_type=ImportError)
    from tests.handlers.retinanet import masses, train

    films = masses(data / "cbis_masses", 200)
    detector, benchmark = train(films[:140], steps=250), mm.MammoBenchmark()
    loader = DataLoader(films[140:], batch_size=4, collate_fn=no_collation)
    SupervisedEvaluator("cpu", loader, detector, prepare_batch=prepare, decollate=False, val_handlers=[benchmark]).run()
    with torch.no_grad():
        found = [
            each | {"scores": each["labels_scores"]} for each in detector.eval()([f["image"] for f in films[140:]])
        ]
    assert [benchmark.result["map"], benchmark.result["map_50"]] == approx(coco_map(found, films[140:]), rel=1e-3)
    assert benchmark.result["lesion_sensitivity_at_4"] > 0.05
