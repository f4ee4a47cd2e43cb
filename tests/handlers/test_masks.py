"""Small inputs that other tools get wrong, and bad ones: segmentation."""

import gc
import math
import tracemalloc
import weakref

import numpy as np
import pytest
import torch
from monai.transforms import Activationsd, AsDiscreted, Compose, Resized
from pytest import approx

import monai_mammo as mm
from monai_mammo.collect import device, mask_counts
from tests.handlers.loops import blobs, by_hand, items, mean_jaccard, run, score

LOGITS, TRUTH = blobs()
MARKS = LOGITS >= 0
EXPECTED = mean_jaccard(MARKS, TRUTH)


def two_channels(mask):
    return torch.cat([1 - mask.float(), mask.float()], 1)


@pytest.fixture(params=["whole", "in pieces", "in torch"])
def counting(request, monkeypatch):
    """Small masks take the path of large ones, and the CPU takes the path of other devices."""
    if request.param == "in pieces":
        monkeypatch.setattr(mask_counts, "PIECE_BYTES", 200)
    if request.param == "in torch":
        monkeypatch.setattr(device, "on_host", lambda _: False)


PREDICTIONS = {
    "logits": LOGITS,
    "probabilities": LOGITS.sigmoid(),
    "two logits": torch.cat([LOGITS * 0 + 3, LOGITS + 3], 1),
    "softmax": two_channels(LOGITS.sigmoid()),
    "one-hot": two_channels(MARKS),
    "bool": MARKS,
    "no channel axis": MARKS[:, 0].long(),
    "0 and 255": MARKS.to(torch.uint8) * 255,
    "fp16": MARKS.half(),
    "fp16 with minus zero": torch.where(MARKS, 1.0, -0.0).half(),
    "fp16 probabilities": LOGITS.sign().sigmoid().half(),
    "bf16": MARKS.bfloat16(),
    "bf16 logits": LOGITS.bfloat16(),
    "transposed in memory": LOGITS.mT.contiguous().mT,
    "numpy": LOGITS.numpy(),
}
TRUTHS = [TRUTH, TRUTH.bool(), TRUTH.half(), (255 * TRUTH).to(torch.uint8), two_channels(TRUTH), TRUTH[:, 0].long()]


@pytest.mark.parametrize("form", PREDICTIONS)
def test_every_form_of_mask(form, counting):
    for truth in TRUTHS:
        assert by_hand(PREDICTIONS[form], truth, batch_size=5)["jaccard"] == approx(EXPECTED)


def test_a_false_positive_on_a_lesion_free_image_scores_0():
    truth = torch.stack([TRUTH[0], 0 * TRUTH[0], 0 * TRUTH[0]])
    result = score(items(torch.stack([TRUTH[0], TRUTH[1], 0 * TRUTH[0]]), truth))
    assert (result["jaccard"], result["jaccard_distance"], result["dice"]) == (0.5, 0.5, 0.5)
    assert "accuracy" not in result


def test_every_mask_empty():
    with pytest.warns(mm.MammoWarning, match="all 6 images"):
        assert "jaccard" in score(items(0 * TRUTH, 0 * TRUTH)).undefined


@pytest.mark.parametrize(("shape", "dtype"), [((300, 300), torch.float16), ((5001, 4001), torch.bool)])
def test_counts_are_exact(shape, dtype):
    truth = torch.ones(1, 1, *shape, dtype=dtype)
    pred = truth.clone()
    pred[0, 0, -1, -1] = 0
    assert by_hand(pred, truth)["jaccard"] == (truth.numel() - 1) / truth.numel()


def test_large_float_masks():
    logits, truth = blobs(3, 1100)
    expected = approx(np.mean([((a >= 0) & (b > 0)).sum() / ((a >= 0) | (b > 0)).sum() for a, b in zip(logits, truth)]))
    marks = (logits >= 0).float()
    for pred, true in (marks, truth), (255 * marks, 255 * truth), (torch.where(logits >= 0, 1, 1e-9), truth):
        assert by_hand(pred, true)["jaccard"] == expected
    for value in 0.5, 255, math.nan:
        with pytest.raises(mm.InputError, match="the true mask holds"):
            by_hand(marks, spoiled(truth, value))


def test_logits_are_told_from_probabilities_once(counting):
    logits = LOGITS.clone()
    logits[0], logits[1], logits[2] = logits[0].sigmoid(), 0, MARKS[2]
    for order in (slice(None), [5, 4, 3, 2, 1, 0]):
        result = by_hand(logits[order], TRUTH[order], batch_size=1)
        assert result["jaccard"] == approx(mean_jaccard(logits >= 0, TRUTH))
        assert "read as logits" in str(result)


@pytest.mark.parametrize("threshold", [0.2, 0.6, 0.9])
def test_thresholds(threshold, counting):
    expected = approx(mean_jaccard(LOGITS.sigmoid() >= threshold, TRUTH))
    assert by_hand(LOGITS, TRUTH, threshold=threshold)["jaccard"] == expected
    assert by_hand(LOGITS.sigmoid(), TRUTH, threshold=0.01, mask_threshold=threshold)["jaccard"] == expected
    assert by_hand(100 * LOGITS.sigmoid(), TRUTH, activation="none", threshold=100 * threshold)["jaccard"] == expected


@pytest.mark.parametrize("steps", [0, 1, 2])
def test_the_networks_activation_is_not_applied_twice(steps):
    postprocessing = Compose([Activationsd("pred", sigmoid=True), AsDiscreted("pred", threshold=0.5)][:steps])
    result = score(items(LOGITS, TRUTH), activation="sigmoid", loop={"postprocessing": postprocessing})
    assert result["jaccard"] == approx(EXPECTED)


def test_a_threshold_moves_the_loops_own_or_says_that_it_cannot():
    result = score(items(LOGITS, TRUTH), threshold=0.8, loop={"postprocessing": AsDiscreted("pred", threshold=0.0)})
    assert result["jaccard"] == approx(mean_jaccard(LOGITS.sigmoid() >= 0.8, TRUTH))
    with pytest.warns(mm.MammoWarning, match="threshold 0.8 is not used"):
        assert by_hand(MARKS, TRUTH, threshold=0.8)["jaccard"] == approx(EXPECTED)


def test_masks_come_from_the_postprocessed_output():
    small = torch.nn.functional.avg_pool2d(LOGITS, 2)
    grown = small.repeat_interleave(2, 2).repeat_interleave(2, 3)
    published = run(
        items(small, TRUTH),
        key_val_metric={"jaccard": mm.JaccardIndex()},
        postprocessing=Resized("pred", (24, 24), mode="nearest"),
    )
    assert published["jaccard"] == approx(mean_jaccard(grown >= 0, TRUTH))


def test_several_classes(counting):
    rng = np.random.default_rng(0)
    truth = torch.from_numpy(rng.integers(0, 3, (3, 1, 12, 12)))
    one_hot = torch.eye(3)[truth[:, 0]].movedim(-1, 1)
    logits = 2 * one_hot + torch.from_numpy(rng.normal(size=one_hot.shape))
    for pred, marks, options in [
        (logits, logits.softmax(1)[:, 2] >= 0.5, {}),
        (logits.softmax(1), logits.softmax(1)[:, 2] >= 0.5, {}),
        (logits.argmax(1, keepdim=True), logits.argmax(1) == 2, {}),
        (logits, logits[:, 2] >= 0, {"activation": "sigmoid"}),
        (logits.sigmoid(), logits[:, 2] >= 0, {}),
        (logits[:, 2:] >= 0, logits[:, 2] >= 0, {}),
    ]:
        for true, option in [(truth, "mask_class"), (one_hot, "positive_class")]:
            assert by_hand(pred, true, **options, **{option: 2})["jaccard"] == approx(mean_jaccard(marks, truth == 2))
    both = by_hand(logits, truth, mask_class=[1, 2])["jaccard"]
    assert both == approx(mean_jaccard(logits.softmax(1)[:, 0] <= 0.5, truth))
    cut = {"postprocessing": AsDiscreted("pred", threshold=0.0)}
    assert score(items(LOGITS, 2 * TRUTH), mask_class=2, loop=cut)["jaccard"] == approx(EXPECTED)


def test_channels_that_each_have_their_own_sigmoid(counting):
    breast = torch.ones_like(TRUTH)
    breast[..., -1] = 0
    logits, truth = torch.cat([18 * breast - 9, LOGITS], 1), torch.cat([breast, TRUTH], 1)
    sigmoid = {"postprocessing": Activationsd("pred", sigmoid=True)}
    for result in [
        score(items(logits, truth), mask_class=1, loop=sigmoid),
        score(items(logits, TRUTH), loop=sigmoid),
        by_hand(logits.sigmoid(), truth, mask_class=1),
        by_hand(logits, truth, mask_class=1, mask_activation="sigmoid"),
    ]:
        assert result["jaccard"] == approx(EXPECTED)
    with pytest.raises(mm.InputError, match="overlap.*mask_activation='sigmoid'"):
        by_hand(logits, truth, mask_class=1)


def test_two_logits_within_0_and_1(counting):
    logits = torch.cat([0 * LOGITS + 0.2, 0.2 + LOGITS / 99], 1)
    assert by_hand(logits, TRUTH, activation="softmax")["jaccard"] == approx(EXPECTED)
    assert "read as probabilities" in str(by_hand(logits, TRUTH))


def test_a_named_softmax_is_applied_to_small_logits_that_were_resized():
    small = torch.nn.functional.avg_pool2d(LOGITS, 2) / 99
    grown = small.repeat_interleave(2, 2).repeat_interleave(2, 3)
    data, loop = (
        items(torch.cat([0 * small, small], 1), TRUTH),
        {"postprocessing": Resized("pred", (24, 24), mode="nearest")},
    )
    assert score(data, activation="softmax", loop=loop)["jaccard"] == approx(mean_jaccard(grown >= 0, TRUTH))


def test_a_class_that_no_true_mask_holds():
    with pytest.warns(mm.MammoWarning, match="no true mask holds a lesion"):
        by_hand(2 * MARKS, TRUTH, mask_class=2)


def spoiled(mask, value):
    mask = mask.clone()
    mask[2, 0, -1, -1] = value
    return mask


@pytest.mark.parametrize(
    ("pred", "truth", "message"),
    [
        (LOGITS, spoiled(TRUTH, 0.25), "'c'.*0.25.*nearest"),
        (MARKS, spoiled(TRUTH, math.nan), "'c'.*nan"),
        (MARKS, spoiled(TRUTH, 2), "'c'.*holds 2.*mask_class"),
        (MARKS, spoiled(TRUTH, 255), "'c'.*holds 255"),
        (spoiled(LOGITS, math.nan), TRUTH, "'c'.*NaN"),
        (spoiled(MARKS.float(), math.nan), TRUTH, "'c'.*NaN"),
        (LOGITS, TRUTH[..., :-1], r"'a'.*\(1, 24, 24\).*\(1, 24, 23\)"),
        (LOGITS.repeat(1, 3, 1, 1), TRUTH, "'a'.*3 channels.*mask_class"),
        (LOGITS, TRUTH.repeat(1, 2, 1, 1), "'a'.*not one-hot"),
        (spoiled(MARKS.long(), 2), TRUTH, "run from 0 to 2.*mask_class"),
        ((4 + 246 * LOGITS.sigmoid()).byte(), TRUTH, "run from 4 to 24.*activation='none'"),
    ],
)
def test_bad_masks_are_named(pred, truth, message, counting):
    with pytest.raises(mm.InputError, match=message):
        score(items(pred, truth, image_id=list("abcdef")), loop={"decollate": False})


@pytest.mark.parametrize("decollate", [True, False])
def test_an_unknown_mask_is_not_an_empty_one(decollate):
    known = [False, True, True, False, True, True]
    data = items(LOGITS, TRUTH * torch.tensor(known).reshape(-1, 1, 1, 1), mask_known=known)
    assert score(data, loop={"decollate": decollate})["jaccard"] == approx(mean_jaccard(MARKS[known], TRUTH[known]))


def test_a_mask_key_that_finds_nothing_is_an_error():
    with pytest.raises(mm.InputError, match="no 'outline'.*mask_key"):
        score(items(LOGITS, TRUTH), mask_key="outline")
    with pytest.raises(mm.InputError, match="cannot score masks"):
        run(items([[0.3]], [1]), key_val_metric={"jaccard": mm.JaccardIndex()})


def test_volumes():
    assert by_hand(LOGITS.reshape(6, 1, 4, 6, 24), TRUTH.reshape(6, 1, 4, 6, 24))["jaccard"] == approx(EXPECTED)


def test_an_image_leaves_a_few_hundred_bytes():
    metric = mm.MammoMetric()
    pred, truth = LOGITS[:1].clone(), TRUTH[:1].clone()
    tracemalloc.start()
    for n in range(500):
        metric((torch.rand(1, 2), pred), ([n % 2], truth), image_id=[f"image-{n}"], patient_id=[n // 4], view=["CC"])
    gc.collect()
    # The interpreter's table of interned strings may double in the meantime.
    kept = sum(trace.size for trace in tracemalloc.take_snapshot().traces if trace.size < 200_000)
    tracemalloc.stop()
    watched = weakref.ref(pred)
    del pred
    assert watched() is None
    assert kept / 500 < 400


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.float16, torch.float32])
@pytest.mark.parametrize("width", [2, 3, 4, 5])
def test_tiny_and_strided_masks(width, dtype):
    pred, truth = torch.ones(2, 1, 1, 1, 2 * width, dtype=dtype)[..., ::2]
    pred[..., 0] = 0
    assert by_hand(pred, truth)["jaccard"] == approx(1 - 1 / width)


def test_probabilities_that_cubic_resampling_pushed_past_1():
    small = 9 * torch.nn.functional.avg_pool2d(LOGITS, 2)
    grown = torch.nn.functional.interpolate(small.sigmoid(), (24, 24), mode="bicubic")
    steps = Compose([Activationsd("pred", sigmoid=True), Resized("pred", (24, 24), mode="bicubic")])
    assert grown.max() > 1.1
    with pytest.raises(mm.InputError, match="cubic resampling, set mask_activation='none'"):
        by_hand(grown, TRUTH)
    assert by_hand(grown, TRUTH, mask_activation="none")["jaccard"] == approx(mean_jaccard(grown >= 0.5, TRUTH))
    assert score(items(small, TRUTH), loop={"postprocessing": steps})["jaccard"] == approx(
        mean_jaccard(grown >= 0.5, TRUTH)
    )
