"""Small inputs that other tools get wrong, and bad ones: classification."""

import math

import numpy as np
import pytest
import torch
from monai.transforms import Activationsd, AsDiscreted, Compose
from pytest import approx

import monai_mammo as mm
from tests.handlers.loops import ARGMAX, by_hand, items, plain_engine, reference, run, score, two_logits


def test_probabilities_are_cut_at_one_half():
    result = score(items([[0.9], [0.8], [0.1], [0.2]], [1, 1, 0, 0]))
    assert {result[name] for name in ("accuracy", "precision", "f1", "mcc", "specificity", "auc")} == {1}


def test_always_benign():
    result = by_hand(torch.tensor([[2.0, -1.0]]).repeat(1000, 1), torch.arange(1000) < 20, batch_size=64)
    assert (result["mcc"], result["accuracy"]) == (0, 0.98)
    assert "mcc" in result.undefined


def test_counts_whose_products_pass_int64():
    decided, labels = torch.zeros(2, 13_006_000, dtype=torch.int64)
    decided[:5000], labels[1000:6000] = 1, 1
    assert by_hand(decided, labels, None, measures="mcc", batch_size=10**6)["mcc"] == approx(0.799923, abs=1e-6)


@pytest.mark.parametrize("batch_size", [1, 2, 3])
def test_logits_are_told_from_probabilities_once(batch_size):
    result = score(items([[1.2], [0.97], [1.7]], [1, 0, 1]), loop={"batch_size": batch_size})
    assert (result["auc"], result.activation) == (1, "sigmoid")


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("postprocessing", [None, Activationsd("pred", sigmoid=True)])
def test_saturated_logits(dtype, postprocessing):
    logits, labels = torch.tensor([[20], [21], [22], [23]], dtype=dtype), [0, 0, 1, 1]
    assert score(items(logits, labels), loop={"postprocessing": postprocessing})["auc"] == 1
    assert by_hand(logits[:, 0], labels)["auc"] == 1


def test_two_logits_rank_by_their_difference():
    assert score(items([[5.0, 4.0], [0.0, 1.0]], [0, 1]))["auc"] == 1


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y,
        lambda y: y.bool(),
        lambda y: y.float(),
        lambda y: y.half()[:, None],
        lambda y: torch.eye(2)[y],
        lambda y: y.numpy().astype(np.uint8),
        lambda y: y.tolist(),
    ],
)
@pytest.mark.parametrize("shape", [(-1, 2), (-1, 2, 1, 1)])
def test_every_form_of_label_with_a_last_batch_of_one(form, shape):
    logits, labels = two_logits(17)
    expected = approx(reference(labels, logits))
    assert dict(by_hand(logits.reshape(shape), form(labels), batch_size=4)) == expected
    assert dict(score(items(logits.reshape(shape), form(labels)))) == expected


@pytest.mark.parametrize("channels", [1, 2])
def test_a_last_batch_that_squeeze_flattened(channels):
    logits, labels = two_logits(9)
    metric = mm.MammoMetric()
    for y_pred, y in zip((logits if channels == 2 else logits.diff()).split(4), labels.split(4)):
        metric(y_pred.squeeze(), y.squeeze())
    assert dict(metric.aggregate()) == approx(reference(labels, logits))


@pytest.mark.parametrize("seed", range(6))
def test_batch_size_order_and_precision_play_no_part(seed):
    rng = np.random.default_rng(seed)
    logits, labels = two_logits(30, seed)
    logits = (logits * 4).round() / 4  # many ties, and exact in every precision
    ids = {"image_id": [f"i{n}" for n in range(30)], "patient_id": [f"p{n // 3}" for n in range(30)]}
    results = []
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        data = items(logits.to(dtype), labels, **ids)
        loop = {"batch_size": int(rng.integers(1, 12)), "decollate": bool(rng.integers(2))}
        results.append(score([data[at] for at in rng.permutation(30)], bootstrap=20, loop=loop).to_dict())
    assert results[0] == results[1] == results[2]
    values = {name: each["value"] for name, each in results[0]["measures"].items()}
    assert values == approx(reference(labels, logits))


def test_a_buffer_that_the_loop_reuses_is_copied():
    logits, labels = two_logits()
    metric, buffer = mm.MammoMetric(), torch.empty(4, 2, dtype=torch.float64)
    for y_pred, y in zip(logits.split(4), labels.split(4)):
        metric(buffer.copy_(y_pred), y)
    assert dict(metric.aggregate()) == approx(reference(labels, logits))


def test_hard_predictions_say_so():
    with pytest.warns(mm.MammoWarning, match="AUC equals the balanced accuracy"):
        result = by_hand(torch.tensor([1, 0, 0, 0, 1]), torch.tensor([1, 1, 0, 0, 0]))
    assert result["auc"] == approx((1 / 2 + 2 / 3) / 2)


@pytest.mark.parametrize("postprocessing", [None, Compose([Activationsd("pred", softmax=True)]), ARGMAX])
def test_a_nan_score_is_named_even_behind_an_argmax(postprocessing):
    logits, labels = two_logits(9)
    logits[6, 1] = math.nan
    with pytest.raises(mm.InputError, match="'g'.*finite"):
        score(items(logits, labels, image_id=list("abcdefghi")), loop={"postprocessing": postprocessing})


@pytest.mark.parametrize("bad", [2, -1, 0.5, math.nan])
def test_a_label_that_is_not_binary_is_named(bad):
    with pytest.raises(mm.InputError, match="'c'.*not a binary label"):
        score(items([[0.1], [0.7], [0.2]], [0.0, 1.0, float(bad)], image_id=list("abc")))


@pytest.mark.filterwarnings("ignore::monai_mammo.MammoWarning")
def test_one_class_only():
    data = items([[0.1], [0.7], [0.2]], [0, 0, 0])
    with pytest.warns(mm.MammoWarning, match="only one class"):
        published = run(data, mm.MammoBenchmark(), key_val_metric={"mcc": mm.MCC()})
    assert math.isnan(published["sanghvi2026_auc"])
    assert published["yaqub2023_accuracy"] == approx(2 / 3)
    for key in (mm.BinaryAUC(), mm.MammoBenchmark(measures=["auc"])):
        with pytest.raises(mm.InputError, match="best checkpoint.*both classes"):
            run(data, key_val_metric={"key": key})


@pytest.mark.parametrize(
    ("y_pred", "y", "message"),
    [
        (torch.rand(4), torch.ones(3), "4, 3 cases"),
        (torch.rand(2, 2), torch.tensor([[1, 0], [1, 1]]), "row 1.*not one-hot"),
        ([torch.rand(2), torch.rand(3)], [0, 1], "differ in shape"),
        (["high", "low"], [0, 1], "not numbers"),
        (torch.rand(2, 1, 8, 8), torch.ones(2), "maps need true masks"),
        (torch.rand(2), None, "no 'label'"),
    ],
)
def test_a_refused_batch_leaves_nothing_behind(y_pred, y, message):
    metric = mm.MammoMetric()
    with pytest.raises(mm.InputError, match=message):
        metric(y_pred, y)
    metric(torch.tensor([0.2, 0.9]), [0, 1])
    assert metric.aggregate().counts["images"] == 2


def test_outputs_that_change_their_shape():
    metric = mm.MammoMetric()
    metric(torch.rand(4, 2), [0, 1, 0, 1])
    with pytest.raises(mm.InputError, match="case 4.*differs in shape"):
        metric(torch.rand(4, 3), [0, 1, 0, 1])


def test_missing_keys_are_named():
    data = [{"image": torch.rand(1), "target": 1}]
    with pytest.raises(mm.InputError, match="no 'label'.*target.*label_key"):
        score(data)
    with pytest.raises(mm.InputError, match="no 'logits'.*pred.*pred_key"):
        score(data, pred_key="logits")
    engine = plain_engine()
    mm.MammoBenchmark(engine=engine)
    with pytest.raises(mm.InputError, match="type float.*output_transform"):
        engine.run([0.5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "yaqub2032"}, "Did you mean 'yaqub2023'"),
        ({"measures": ["acu"]}, "unknown measure"),
        ({"pred_kye": "x"}, "Did you mean 'pred_key'"),
        ({"treshold": 0.2}, "Did you mean 'threshold'"),
        ({"lesions": "center"}, "Did you mean 'centre'"),
        ({"mask_class": "lesion"}, "class index"),
        ({"mask_threshold": 127}, "Give a probability"),
        ({"columns": {"patient": "x"}}, "Did you mean 'patient_id'"),
    ],
)
def test_bad_options_are_refused_before_any_run(options, message):
    with pytest.raises(mm.InputError, match=message):
        mm.MammoBenchmark(**options)


def test_class_0_as_the_positive_one():
    logits, labels = two_logits()
    expected = approx(reference(1 - labels, -logits))
    for outputs, cut in [(logits, ARGMAX), (logits.diff(), AsDiscreted("pred", threshold=0.0))]:
        for postprocessing in (None, cut):
            result = score(items(outputs, labels), positive_class=0, loop={"postprocessing": postprocessing})
            assert dict(result) == expected


def test_two_outputs_that_each_have_their_own_sigmoid():
    logits, labels = two_logits()
    result = score(items(logits, labels), loop={"postprocessing": Activationsd("pred", sigmoid=True)})
    assert dict(result) == pytest.approx(reference(labels, logits[:, 1]))
