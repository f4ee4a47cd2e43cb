"""Every way of adding the benchmark gives scikit-learn's numbers."""

import inspect

import numpy as np
import pytest
import torch
from ignite.engine import create_supervised_evaluator
from monai.bundle import ConfigParser
from monai.data import DataLoader, MetaTensor, decollate_batch
from monai.engines import EnsembleEvaluator
from monai.handlers import ConfusionMatrix, PostProcessing, from_engine
from monai.inferers import SlidingWindowInferer
from monai.transforms import Activationsd, AsDiscreted, Compose, Lambdad, MeanEnsembled, VoteEnsembled
from pytest import approx
from sklearn.metrics import roc_auc_score

import monai_mammo as mm
from tests.handlers.loops import (
    ARGMAX,
    Function,
    bare,
    blobs,
    by_hand,
    evaluator,
    items,
    mean_jaccard,
    plain_engine,
    reference,
    run,
    score,
    two_logits,
)

LOGITS, LABELS = two_logits(41)
DATA = items(LOGITS, LABELS.tolist())
TRUTH = reference(LABELS, LOGITS)


def singles(*transform):
    return {"mcc": mm.MCC(*transform), "f1": mm.BinaryF1(*transform), "auc": mm.BinaryAUC(*transform)}


@pytest.mark.parametrize("decollate", [True, False])
@pytest.mark.parametrize("batch_size", [1, 4, 64])
def test_in_val_handlers(decollate, batch_size, capsys):
    published = run(DATA, mm.MammoBenchmark(), decollate=decollate, batch_size=batch_size)
    assert bare(published) == approx(TRUTH)
    assert {type(value) for value in published.values()} == {float}
    assert published["yaqub2023_f1"] == published["sanghvi2026_f1"]
    printed = capsys.readouterr().out
    assert "Yaqub" in printed and "Sanghvi" in printed


def test_as_key_metric_and_as_additional_metric():
    published = run(
        DATA,
        key_val_metric={"best": mm.MammoBenchmark("sanghvi2026")},
        additional_metrics={"more": mm.MammoBenchmark("yaqub2023")},
    )
    assert bare(published) == approx(TRUTH)
    assert (published["best"], published["more"]) == approx((TRUTH["f1"], TRUTH["accuracy"]))


@pytest.mark.parametrize("postprocessing", [None, ARGMAX, Activationsd("pred", softmax=True)])
@pytest.mark.parametrize("transform", [None, from_engine(["pred", "label"])])
def test_single_metrics(postprocessing, transform):
    published = run(DATA, key_val_metric=singles(transform), postprocessing=postprocessing)
    assert published == approx({name: TRUTH[name] for name in published})


def test_single_metrics_combine_and_work_without_an_engine():
    published = run(DATA, key_val_metric={"sum": mm.BinaryAUC() + mm.MCC()}, postprocessing=ARGMAX)
    assert published["sum"] == approx(TRUTH["auc"] + TRUTH["mcc"])
    metric = mm.MCC()
    metric.update((LOGITS, LABELS))
    assert metric.compute() == approx(TRUTH["mcc"])


def test_on_plain_ignite_engines():
    batches = list(zip(LOGITS.split(8), LABELS.split(8)))
    for engine, data in [
        (create_supervised_evaluator(torch.nn.Identity()), batches),
        (plain_engine(), [{"y_pred": a, "y": b} for a, b in batches]),
        (plain_engine(), [(a, b, {}) for a, b in batches]),
        (plain_engine(), [[a.numpy(), b.tolist()] for a, b in batches]),
    ]:
        mm.MammoBenchmark(engine=engine)
        mm.BinaryAUC().attach(engine)
        published = engine.run(data).metrics
        assert bare(published) == approx(TRUTH)
        assert published["auc"] == approx(TRUTH["auc"])


def test_in_a_config_by_target():
    parser = ConfigParser({"handler": {"_target_": "monai_mammo.MammoBenchmark", "protocol": ["sanghvi2026"]}})
    assert run(DATA, parser.get_parsed_content("handler"))["sanghvi2026_auc"] == approx(TRUTH["auc"])


def test_hand_written_loop():
    metric = mm.MammoMetric()
    metric(LOGITS.flip(0), LABELS)
    metric.reset()
    metric(LOGITS[:20].clone().requires_grad_(), LABELS[:20])
    metric(y_pred=decollate_batch(MetaTensor(LOGITS[20:])), y=decollate_batch(LABELS[20:]))
    assert dict(metric.aggregate()) == approx(TRUTH)
    assert dict(metric.aggregate()) == approx(TRUTH)
    metric.reset()
    with pytest.raises(mm.InputError, match="no cases"):
        metric.aggregate()


def test_stock_monai_gives_f1_089_where_the_truth_is_027():
    decided, labels = [1] * 5 + [0] * 95, [1] * 2 + [0] * 3 + [1] * 8 + [0] * 87
    stock = ConfusionMatrix(metric_name="f1 score", output_transform=from_engine(["pred", "label"]))
    published = run(
        items(torch.eye(2)[decided], labels),
        key_val_metric={"stock": stock, "f1": mm.BinaryF1(), "mcc": mm.MCC()},
        postprocessing=ARGMAX,
    )
    assert published == approx({"stock": 0.89, "f1": 0.2667, "mcc": 0.2294}, abs=1e-4)


@pytest.mark.parametrize(
    "postprocessing",
    [
        ARGMAX,
        AsDiscreted("pred", argmax=True),
        Activationsd("pred", softmax=True),
        Compose([Activationsd("pred", softmax=True), AsDiscreted("pred", threshold=0.5)]),
        Lambdad("pred", lambda pred: pred.copy_(pred.softmax(0).round())),
    ],
)
def test_postprocessing_costs_the_auc_nothing(postprocessing):
    assert dict(score(DATA, loop={"postprocessing": postprocessing})) == approx(TRUTH)


def test_the_loops_own_decisions_stand_unless_a_threshold_is_given():
    margin = LOGITS[:, 1:] - LOGITS[:, :1]
    data, own = items(margin, LABELS), Compose([Activationsd("pred", sigmoid=True), AsDiscreted("pred", threshold=0.2)])
    expected = reference(LABELS, margin[:, 0], (margin[:, 0].sigmoid() >= 0.2).numpy())
    assert expected != approx(TRUTH)
    assert dict(score(data, loop={"postprocessing": own})) == approx(expected)
    assert dict(score(data, threshold=0.2)) == approx(expected)
    assert dict(score(data, threshold=0.5, loop={"postprocessing": own})) == approx(TRUTH)
    late = PostProcessing(own, "ITERATION_COMPLETED")
    assert bare(run(data, mm.MammoBenchmark(), late)) == approx(expected)


@pytest.mark.parametrize("cut", [[], [AsDiscreted("pred", threshold=0.5)]])
def test_postprocessing_shows_that_small_outputs_are_logits(cut):
    data = items([[0.1], [0.2], [0.3], [0.4]], [0, 0, 1, 1])
    result = score(data, loop={"postprocessing": Compose([Activationsd("pred", sigmoid=True), *cut])})
    assert (result.activation, result["sensitivity"], result["specificity"]) == ("sigmoid", 1, 0)


def test_postprocessing_that_calibrates_is_scored():
    shift = Lambdad("pred", lambda pred: (pred[1:] - pred[:1] + 1).sigmoid())
    assert dict(score(DATA, loop={"postprocessing": shift})) == approx(reference(LABELS, LOGITS.diff()[:, 0] + 1))


@pytest.mark.parametrize("last", [[], [ARGMAX]])
def test_ensemble(last):
    members = [torch.nn.Identity(), Function(lambda x: x.sin() * 3)]
    mean, first = mm.MammoBenchmark(), mm.MammoBenchmark(pred_key="pred_0", prefix="first_")
    steps = Compose([MeanEnsembled(["pred_0", "pred_1"], output_key="pred"), *last])
    EnsembleEvaluator(
        "cpu", DataLoader(DATA, batch_size=4), members, postprocessing=steps, val_handlers=[mean, first]
    ).run()
    assert dict(mean.result) == approx(reference(LABELS, LOGITS + 3 * LOGITS.sin()))
    assert dict(first.result) == approx(TRUTH)


@pytest.mark.parametrize("last", [[], [AsDiscreted("pred", argmax=True)]])
def test_an_ensemble_is_ranked_by_its_own_mean(last):
    members, keys = [torch.nn.Identity(), Function(lambda x: x.sin() * -3)], ["pred_0", "pred_1"]
    steps = Compose([Activationsd(keys, softmax=True), MeanEnsembled(keys, "pred", weights=[0.8, 0.2]), *last])
    benchmark = mm.MammoBenchmark()
    EnsembleEvaluator(
        "cpu", DataLoader(DATA, batch_size=4), members, postprocessing=steps, val_handlers=[benchmark]
    ).run()
    mean = 0.8 * LOGITS.softmax(1) + 0.2 * (LOGITS.sin() * -3).softmax(1)
    assert dict(benchmark.result) == approx(reference(LABELS, mean))


def test_ensemble_that_votes():
    members = [torch.nn.Identity(), torch.nn.Identity(), Function(lambda x: -5 * x)]
    keys, benchmark = ["pred_0", "pred_1", "pred_2"], mm.MammoBenchmark()
    steps = Compose([AsDiscreted(keys, argmax=True), VoteEnsembled(keys, output_key="pred", num_classes=2)])
    EnsembleEvaluator("cpu", DataLoader(DATA), members, postprocessing=steps, val_handlers=[benchmark]).run()
    assert benchmark.result["mcc"] == approx(TRUTH["mcc"])
    assert benchmark.result["auc"] == approx(roc_auc_score(LABELS, LOGITS.argmax(1))), "ranked by the share of votes"


def test_sliding_window():
    logits, truth = blobs()
    published = run(
        items(logits, truth),
        mm.MammoBenchmark(),
        inferer=SlidingWindowInferer((16, 16), overlap=0.5),
        key_val_metric={"index": mm.JaccardIndex(), "distance": mm.JaccardDistance()},
    )
    expected = mean_jaccard(logits >= 0, truth)
    assert [published[key] for key in ("index", "yaqub2023_jaccard")] == approx([expected] * 2)
    assert published["distance"] == approx(1 - expected)
    assert set(bare(published)) == {"jaccard", "jaccard_distance", "dice"}


@pytest.mark.parametrize("decollate", [True, False])
@pytest.mark.parametrize("pack", [tuple, list, lambda heads: dict(zip(["logits", "map"], heads))])
def test_a_network_that_classifies_and_segments(pack, decollate):
    maps, truth = blobs(len(LABELS))
    maps[:, 0, 0, :2] = LOGITS
    network = Function(lambda x: pack([x[:, 0, 0, :2], x]))
    result = score(items(maps, LABELS, mask=truth), loop={"network": network, "decollate": decollate})
    assert {name: result[name] for name in TRUTH} == approx(TRUTH)
    assert result["jaccard"] == approx(mean_jaccard(maps >= 0, truth))


@pytest.mark.parametrize("decollate", [True, False])
def test_keys_pick_among_several_heads(decollate):
    loop = {"network": Function(lambda x: {"density": -x, "cancer": x}), "decollate": decollate}
    data = items(LOGITS, [0] * len(LABELS), biopsy=LABELS)
    assert dict(score(data, pred_key="pred.cancer", label_key="biopsy", loop=loop)) == approx(TRUTH)
    with pytest.raises(mm.InputError, match="2 values of one kind.*pred_key"):
        score(data, loop=loop)


def test_bi_rads_4_and_5_against_the_rest():
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 5
    logits = torch.from_numpy(rng.normal(size=(60, 5)) + 1.5 * np.eye(5)[labels])
    share, positive = logits.softmax(1)[:, 3:].sum(1).numpy(), labels >= 3
    data, options = items(logits, labels), {"positive_class": [3, 4]}
    assert dict(score(data, **options)) == approx(reference(positive, share - 0.5))
    by_argmax = reference(positive, share, logits.argmax(1).numpy() >= 3)
    one_hot = AsDiscreted(["pred", "label"], argmax=[True, False], to_onehot=5)
    for steps in (one_hot, AsDiscreted("pred", argmax=True)):
        assert dict(score(data, loop={"postprocessing": steps}, **options)) == approx(by_argmax)
    merged = Lambdad("pred", lambda pred: (pred.softmax(0)[3:].sum(0, keepdim=True) >= 0.5).float())
    assert dict(score(data, loop={"postprocessing": merged}, **options)) == approx(reference(positive, share - 0.5))
    with pytest.warns(mm.MammoWarning, match="hard 0/1"):
        assert by_hand(logits.argmax(1), labels, **options)["mcc"] == approx(by_argmax["mcc"])
    assert "positive_class" in str(score(data)) and "kappa" in score(data)


def test_one_output_against_bi_rads_labels():
    margin, grades = LOGITS.diff(), (2 + 2 * LABELS).tolist()
    loop = {"postprocessing": AsDiscreted("pred", threshold=0.0)}
    assert dict(score(items(margin, grades), positive_class=[4, 5], loop=loop)) == approx(TRUTH)


def test_labels_as_words():
    words = ["malignant" if label else "Benign" for label in LABELS]
    for decollate in (True, False):
        assert dict(score(items(LOGITS, words), loop={"decollate": decollate})) == approx(TRUTH)


def test_an_output_transform_picks_what_is_scored():
    engine = evaluator(DATA, decollate=False)
    mm.BinaryAUC(lambda output: (output["pred"][:, 0], output["label"])).attach(engine, "first")
    engine.run()
    assert engine.state.metrics["first"] == approx(roc_auc_score(LABELS, LOGITS[:, 0]))


def test_an_output_transform_may_leave_cases_out():
    labels = LABELS.clone()
    labels[9] = -1

    def labelled(output):
        return output["pred"][output["label"] >= 0], output["label"][output["label"] >= 0]

    result = score(items(LOGITS, labels), output_transform=labelled, loop={"decollate": False})
    assert dict(result) == approx(reference(LABELS[labels >= 0], LOGITS[labels >= 0]))


def test_a_network_that_squeezes_its_last_batch():
    assert dict(score(DATA, loop={"network": Function(torch.squeeze), "decollate": False})) == approx(TRUTH)


@pytest.mark.parametrize("step", [lambda pred: (40 * pred).softmax(0), lambda pred: (90 * pred).softmax(0)[1:]])
def test_postprocessing_that_saturates_costs_the_auc_nothing(step, tmp_path):
    result = score(DATA, loop={"postprocessing": Lambdad("pred", step)}, output_dir=tmp_path, report=False)
    assert dict(result) == dict(mm.evaluate(tmp_path / "predictions.csv")) == approx(TRUTH)


def test_two_heads_are_not_two_cases():
    loop = {"network": Function(lambda x: (x, -x)), "decollate": False, "batch_size": 2}
    logits, truth = blobs()
    with pytest.raises(mm.InputError, match="2 values of one kind"):
        score(items(logits, truth), loop=loop)
    assert score(items(logits, truth), pred_key="pred.0", loop=loop)["jaccard"] == approx(
        mean_jaccard(logits >= 0, truth)
    )


@pytest.mark.parametrize("last", [[], [AsDiscreted("pred", threshold=0.5)]])
def test_an_ensembles_activation_is_not_applied_twice(last):
    keys, benchmark = ["pred_0", "pred_1"], mm.MammoBenchmark(activation="sigmoid", threshold=0.5)
    steps = Compose([Activationsd(keys, sigmoid=True), MeanEnsembled(keys, "pred"), *last])
    loader, members = DataLoader(items(LOGITS.diff(), LABELS), batch_size=4), [torch.nn.Identity()] * 2
    EnsembleEvaluator("cpu", loader, members, postprocessing=steps, val_handlers=[benchmark]).run()
    assert dict(benchmark.result) == approx(TRUTH)


def test_a_single_metric_does_not_show_the_option_that_it_refuses():
    assert "measures" in inspect.signature(mm.MammoMetric).parameters
    for metric in (mm.MammoMeasure, mm.MCC, mm.BoxMAP):
        assert {"measures", "level"} & inspect.signature(metric).parameters.keys() == {"level"}
