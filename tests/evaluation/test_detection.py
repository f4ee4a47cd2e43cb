import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import monai_mammo as mm
from monai_mammo.evaluation.kinds.boxes import match_boxes
from monai_mammo.stats.boxes import IOU_THRESHOLDS, Boxes
from tests.evaluation.studies import from_loop, rescored

IMAGES = 30


def detector(seed=0, classes=1, digits=9, copies=4, noise=3.0):
    """Crowded true boxes, several guesses for each, and stray boxes. Whole pixels make equal overlaps common."""
    rng = np.random.default_rng(0)
    low = rng.integers(0, 25, (50, 2))
    corners = np.hstack([low, low + rng.integers(15, 30, (50, 2))]).astype(float)
    true = Boxes(rng.integers(0, 20, 50), corners, None, rng.integers(0, classes, 50))
    rng = np.random.default_rng(seed + 1)
    copied = rng.integers(0, 50, 50 * copies)
    image = np.where(rng.random(len(copied)) < 0.2, rng.integers(0, IMAGES - 3, len(copied)), true.image[copied])
    guesses = corners[copied] + rng.uniform(-noise, noise, (len(copied), 4)).round()
    return Boxes(image, guesses, rng.random(len(copied)).round(digits), true.classes[copied]), true


def scored(found, true, **options):
    return from_loop(parts=match_boxes(IMAGES, found, true), size=IMAGES, **options)


def pycocotools_map(found, true):
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))

    def entries(boxes):
        for image, (x0, y0, x1, y1), kind in zip(boxes.image.tolist(), boxes.corners.tolist(), boxes.classes.tolist()):
            yield {"image_id": image, "category_id": kind, "bbox": [x0, y0, x1 - x0, y1 - y0], "area": 1, "iscrowd": 0}

    truth = coco.COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(IMAGES)],
        "categories": [{"id": i} for i in range(3)],
        "annotations": [entry | {"id": i + 1} for i, entry in enumerate(entries(true))],
    }
    truth.createIndex()
    results = truth.loadRes([entry | {"score": score} for entry, score in zip(entries(found), found.scores)])
    run = cocoeval.COCOeval(truth, results, "bbox")
    run.params.areaRng, run.params.maxDets = run.params.areaRng[:1], [100]
    run.evaluate()
    run.accumulate()
    precision = np.ma.masked_less(run.eval["precision"], 0)
    return precision[0].mean(), precision.mean()


@pytest.mark.parametrize("design", [{}, {"seed": 1, "classes": 3}, {"digits": 1}, {"copies": 40, "noise": 6}])
def test_map_agrees_with_pycocotools(design):
    result = scored(*detector(**design))
    assert (result["map_50"], result["map"]) == pytest.approx(pycocotools_map(*detector(**design)), abs=1e-12)


def test_map_agrees_with_monai():
    from monai.apps.detection.metrics.coco import COCOMetric
    from monai.apps.detection.metrics.matching import matching_batch
    from monai.data.box_utils import box_iou

    found, true = detector(classes=2)
    found = found._replace(corners=found.corners + np.random.default_rng(0).random(found.corners.shape))
    metric = COCOMetric(["a", "b"], iou_list=[0.5], iou_range=(0.5, 0.95, 0.05), max_detection=[100], verbose=False)
    columns = [(found, "corners"), (found, "classes"), (found, "scores"), (true, "corners"), (true, "classes")]
    lists = [[getattr(boxes, name)[boxes.image == i] for i in range(IMAGES)] for boxes, name in columns]
    theirs = metric(matching_batch(box_iou, metric.iou_thresholds, *lists))[0]
    result = scored(found, true)
    assert result["map_50"] == pytest.approx(theirs["AP_IoU_0.50_MaxDet_100"], abs=1e-6)
    assert result["map"] == pytest.approx(theirs["mAP_IoU_0.50_0.95_0.05_MaxDet_100"], abs=1e-6)


@pytest.mark.parametrize("shift", [0, -5])
def test_the_auc_takes_each_images_best_box(shift):
    found, true = detector()
    best = [found.scores[found.image == i].max(initial=-9) for i in range(IMAGES)]
    result = scored(found._replace(scores=found.scores + shift), true)
    assert result["auc"] == pytest.approx(roc_auc_score(np.isin(range(IMAGES), true.image), best))
    assert "detection_map" in result.metrics()


def test_boxes_in_three_dimensions():
    true = Boxes(np.array([0]), np.array([[0.0, 0, 0, 10, 10, 10]]))
    result = scored(Boxes(true.image, true.corners * [1, 1, 1, 1, 1, 0.72], np.array([0.9])), true)
    assert (result["map"], result["lesion_sensitivity_at_0.1"]) == (np.mean(IOU_THRESHOLDS < 0.72), 1)


@pytest.mark.filterwarnings("ignore::monai_mammo.errors.MammoWarning")
def test_no_boxes_on_either_side():
    found, true = detector()
    none = Boxes(*(column[:0] for column in found))
    assert set(scored(none, true, bootstrap=20).values()) == {0, 0.5}
    assert len(scored(found, none, bootstrap=20).undefined) == 9


@pytest.mark.parametrize("interval", ["agresti_coull", "bca"])
def test_intervals_subgroups_and_stored_files(tmp_path, interval):
    ids = {"image_id": np.arange(IMAGES), "patient_id": np.arange(IMAGES) // 2, "half": np.arange(IMAGES) % 2}
    options = {"bootstrap": 100, "by": "half", "interval": interval}
    found, true = detector(classes=2, digits=2)
    result = scored(found, true, ids=ids, **options)
    assert result.interval("map")[0] < result["map"] < result.interval("map")[1]
    assert rescored(result, tmp_path, **options).to_csv() == result.to_csv()
    odd = [Boxes(*(c if c is None else c[boxes.image % 2 == 1] for c in boxes)) for boxes in (found, true)]
    assert result.subgroups["half"]["1"]["map"] == pytest.approx(scored(*odd)["map"])


def test_comparing_two_detectors():
    def table(boxes):
        frame = pd.DataFrame(boxes.corners, columns=["xmin", "ymin", "xmax", "ymax"]).assign(image_id=boxes.image)
        return frame if boxes.scores is None else frame.assign(score=boxes.scores)

    (sharp, true), (blurred, _) = detector(noise=1), detector(noise=6)
    images = {"image_id": range(IMAGES)}
    row = mm.compare(images, detections=[table(sharp), table(blurred)], lesions=table(true), bootstrap=100)["map"]
    assert row.values == (scored(sharp, true)["map"], scored(blurred, true)["map"]) and row.p_value < 0.01


def test_the_detection_protocol_needs_boxes():
    with pytest.raises(mm.InputError, match="needs boxes"):
        mm.evaluate({"label": [0, 1], "score": [0.2, 0.7]}, "detection")
