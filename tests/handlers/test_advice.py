"""Errors come at the first batch, and doing what they say gives the right number."""

import ast
import re
import shlex
import traceback

import cv2
import numpy as np
import pytest
import torch
from monai.bundle import create_workflow
from monai.data import Dataset, MetaTensor
from monai.transforms import LoadImaged
from pytest import approx
from sklearn.metrics import roc_auc_score

import monai_mammo as mm
from tests.handlers.loops import blobs, by_hand, evaluator, items, mean_jaccard, score, two_logits
from tests.handlers.test_bundle import FLAG, small_config

LOGITS, LABELS = two_logits()
MARGIN, AUC = LOGITS.diff(), roc_auc_score(LABELS, LOGITS.diff())
UNLABELLED = torch.arange(40) % 5 == 0
PARTLY = torch.where(UNLABELLED, -100, LABELS)
AUC_OF_LABELLED = roc_auc_score(LABELS[~UNLABELLED], MARGIN[~UNLABELLED])
MAPS, TRUTH = blobs()
VOID = torch.zeros_like(TRUTH, dtype=torch.bool)
VOID[..., :5] = True
JACCARD, JACCARD_OF_LABELLED = mean_jaccard(MAPS >= 0, TRUTH), mean_jaccard((MAPS >= 0) & ~VOID, TRUTH * ~VOID)


def first_error(data, **options):
    """The message, which has to come before the second batch."""
    with pytest.raises(mm.InputError) as caught:
        engine = evaluator(data, mm.MammoBenchmark(**options))
        engine.run()
    assert "engine" not in locals() or engine.state.iteration <= 1
    return str(caught.value)


@pytest.mark.parametrize(
    ("data", "options", "right"),
    [
        (items(MARGIN, PARTLY), {}, AUC_OF_LABELLED),
        (items(MARGIN, PARTLY), {"positive_class": 1}, AUC_OF_LABELLED),
        (items(LOGITS, PARTLY), {"positive_class": 1}, AUC_OF_LABELLED),
        (items(MAPS, TRUTH.masked_fill(VOID, 255)), {}, JACCARD_OF_LABELLED),
        (items(MAPS, TRUTH.masked_fill(VOID, 255).byte()), {"mask_class": 1}, JACCARD_OF_LABELLED),
        (items(MAPS, TRUTH.masked_fill(VOID, -100)), {}, JACCARD_OF_LABELLED),
        (items(torch.cat([0 * MAPS, 0 * MAPS - 99, MAPS], 1), TRUTH), {}, None),
        (items(MARGIN.repeat(1, 1), LABELS, image_id=torch.arange(40) // 2), {}, None),
    ],
)
def test_the_advised_option_gives_the_right_number(data, options, right):
    name, value = re.findall(r"(\w+)=('\w+'|-?\d+)", first_error(data, **options))[-1]
    result = score(data, **options, **{name: ast.literal_eval(value)})
    if name == "patch_pooling":
        right = roc_auc_score(LABELS.reshape(-1, 2).amax(1), MARGIN.reshape(-1, 2).amax(1))
    if name == "mask_class":
        result, right = score(items(torch.stack([i["image"] for i in data]), 2 * TRUTH), mask_class=2), JACCARD
    assert result["auc" if "auc" in result else "jaccard"] == approx(right)


@pytest.mark.parametrize(
    ("data", "options", "named", "fix"),
    [
        (items(LOGITS, LABELS), {"positive_class": 3}, "positive_class", {"positive_class": 1}),
        (items(MARGIN, 2 + 2 * LABELS), {}, "positive_class", {"positive_class": 4}),
        (items(LOGITS, LABELS), {"level": "breast"}, "level='image'", {"level": "image"}),
        (items(LOGITS, LABELS), {"channel": 2}, "channel", {"channel": None}),
        (items(LOGITS, LABELS), {"class_names": list("ABCD")}, "class_names", {"class_names": list("AB")}),
        (items(MARGIN.repeat(1, 2), torch.stack([LABELS] * 2, 1)), {}, "channel", {"channel": 1}),
        (items(MARGIN.reshape(20, 2), LABELS.reshape(20, 2)), {}, "views", {"views": ("L", "R")}),
        (items(LOGITS.reshape(20, 2, 2), LABELS.reshape(20, 2)), {}, "views", {"views": ("L", "R")}),
        (items(MARGIN, LABELS), {"patch_pooling": "max"}, "image_id", {"patch_pooling": None}),
    ],
)
def test_a_wrong_option_costs_one_batch(data, options, named, fix):
    assert named in first_error(data, **options)
    assert score(data, **options | fix)["auc"] == approx(AUC)


def test_an_output_transform_that_flattens_a_batch_keeps_its_patients_or_is_refused():
    data, loop = items(MARGIN.reshape(20, 2), LABELS.reshape(20, 2), patient_id=range(20)), {"decollate": False}

    def flat(output):
        return output["pred"].flatten(), output["label"].flatten()

    with pytest.raises(mm.InputError, match=r"patient_id.*views.*\(y_pred, y, ids\)"):
        score(data, output_transform=flat, loop=loop)
    benchmark = mm.MammoBenchmark(
        output_transform=lambda output: (
            *flat(output),
            {"patient_id": engine.state.batch["patient_id"].repeat_interleave(2)},
        )
    )
    (engine := evaluator(data, benchmark, **loop)).run()
    for result in (benchmark.result, score(data, views="L,R")):
        assert (result.counts["patients"], result["auc"]) == (20, approx(AUC))


def test_in_a_bundle_the_advice_is_a_flag_that_works(tmp_path):
    config = small_config(tmp_path)
    text = (
        (tmp_path / "evaluate.json")
        .read_text()
        .replace("'label': n} for n in (0, 1)", "'label': n} for n in (0, 1, -100)")
    )
    (tmp_path / "evaluate.json").write_text(text)
    with pytest.raises(Exception) as caught:
        create_workflow(config_file=config, **FLAG).run()
    error = caught.value
    while not isinstance(error, mm.InputError):
        error = error.__cause__
    flag, value = shlex.split(re.search(r"--mammo_\w+ \S+(?=\.)", str(error))[0])
    [published] = create_workflow(config_file=config, **{flag[2:]: ast.literal_eval(value)}, **FLAG).run()
    assert (flag, published["yaqub2023_accuracy"]) == ("--mammo_ignore_label", 1)


def test_255_in_some_masks_and_1_in_others_is_asked_about():
    truth = torch.cat([255.0 * VOID[:2], TRUTH[2:]])
    with pytest.raises(mm.InputError, match="ignore_label=255"):
        by_hand(MAPS, truth, batch_size=1)
    expected = mean_jaccard((MAPS >= 0) & (truth != 255), truth == 1)
    assert by_hand(MAPS, truth, ignore_label=255)["jaccard"] == approx(expected)


def test_ignored_cases_and_pixels_are_counted():
    assert "8" in [word for line in by_hand(MARGIN, PARTLY, ignore_label=-100).remarks() for word in line.split()]
    assert f"{int(VOID.sum()):,}" in str(by_hand(MAPS, TRUTH.masked_fill(VOID, 255), ignore_label=[255, -1]))


def test_a_mask_from_monais_reader_is_scored_only_if_it_lies_as_our_image_does(tmp_path):
    path, pixels = str(tmp_path / "square.png"), np.zeros((32, 32), np.uint8)
    pixels[2:8, 16:30] = 255
    cv2.imwrite(path, pixels)

    def data(**reader):
        stock = LoadImaged("label", "PILReader", ensure_channel_first=True, **reader)
        return Dataset([{"image": path, "label": path}], [mm.LoadMammogramd("image"), stock])

    assert score(list(data(reverse_indexing=False)))["jaccard"] == 1
    with pytest.raises((mm.InputError, RuntimeError)) as error:  # MONAI wraps a transform's error
        list(data())
    assert "Load both with LoadMammogramd" in "".join(traceback.format_exception(error.value))


def test_the_same_file_name_in_two_folds_gives_two_ids():
    def ids(fold):
        images = [MetaTensor(LOGITS[n], meta={"filename_or_obj": f"{fold}/P{n}/1-1.dcm"}) for n in range(4)]
        return set(score([{"image": image, "label": n % 2} for n, image in enumerate(images)]).columns()["image_id"])

    assert ids("fold0") == ids("fold0") and len(ids("fold0") | ids("fold1")) == 8
