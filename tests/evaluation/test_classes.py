import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax
from sklearn import metrics

import monai_mammo as mm
from monai_mammo.evaluation.outputs import Outputs
from tests.evaluation.studies import from_loop, rescored, shuffled, study

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")


def graded(seed=0, classes=4, size=240, skill=1.5):
    rng = np.random.default_rng(seed)
    label = np.repeat(np.random.default_rng(0).integers(0, classes, size // 2), 2)
    logits = rng.normal(size=(size, classes)) - skill * np.abs(np.arange(classes) - label[:, None]) ** 0.5
    return {
        "patient_id": np.arange(size) // 4,
        "laterality": ["L", "L", "R", "R"] * (size // 4),
        "label": label,
        "score": logits,
    }


def reference(label, probability, predicted=None):
    every = range(probability.shape[1])
    predicted = probability.argmax(axis=1) if predicted is None else predicted
    kappas = {"kappa": None, "kappa_linear": "linear", "kappa_quadratic": "quadratic"}
    return {
        "accuracy": metrics.accuracy_score(label, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(label, predicted),
        "mcc": metrics.matthews_corrcoef(label, predicted),
        "f1_macro": metrics.f1_score(label, predicted, average="macro"),
        "auc_macro": np.mean([metrics.roc_auc_score(label == k, probability[:, k]) for k in set(label)]),
        **{name: metrics.cohen_kappa_score(label, predicted, labels=every, weights=w) for name, w in kappas.items()},
    }


@pytest.mark.parametrize("classes", [2, 3, 4, 7])
def test_every_measure_agrees_with_scikit_learn(classes):
    cases = graded(classes, classes)
    label, probability = cases["label"], softmax(cases["score"], axis=1)
    result = mm.evaluate(cases, "multiclass")
    assert dict(result) == pytest.approx(reference(label, probability))
    assert np.array_equal(result.confusion_matrix, metrics.confusion_matrix(label, probability.argmax(axis=1)))
    table = pd.DataFrame(result.per_class).T[["precision", "sensitivity", "f1", "cases"]].T.to_numpy()
    assert table == pytest.approx(np.array(metrics.precision_recall_fscore_support(label, probability.argmax(axis=1))))


@pytest.mark.parametrize(
    ("given", "activation", "probability"),
    [(softmax, None, softmax), (log_softmax, "exp", softmax), (lambda z, axis: z, "sigmoid", lambda z, axis: expit(z))],
)
def test_the_scores_become_class_probabilities(given, activation, probability):
    label, logits = graded()["label"], graded()["score"]
    result = from_loop(Outputs(label, given(logits, axis=1)), activation=activation)
    assert dict(result) == pytest.approx(reference(label, probability(logits, axis=1)))


def test_the_default_says_how_to_get_the_binary_tables_and_that_works():
    result = mm.evaluate(graded())
    assert "multiclass_kappa" in result.metrics() and "positive_class=[2, 3]" in str(result)
    with pytest.raises(mm.InputError, match=r"4 classes.*positive_class=\[2, 3\].*protocol='multiclass'"):
        mm.evaluate(graded(), "yaqub2023")
    both = mm.evaluate(graded(), ["density", "yaqub2023"], positive_class=[2, 3])
    assert both["density_accuracy"] == result["accuracy"] < both["yaqub2023_accuracy"]


def test_a_binary_measure_under_a_multiclass_protocol():
    outputs = Outputs(graded()["label"], graded()["score"])
    with pytest.raises(mm.InputError, match=r"positive_class=\['C', 'D'\]"):
        from_loop(outputs, protocol="density", measures="auc")
    result = from_loop(outputs, protocol="density", measures="auc", positive_class=["C", "D"])
    assert result["auc"] == mm.evaluate(graded(), positive_class=[2, 3])["auc"] and "positive C, D" in str(result)


def test_a_subgroup_with_one_class_gets_intervals():
    result = mm.evaluate(graded() | {"grade": graded()["label"]}, by="grade", bootstrap=50)
    low, high = result.subgroups["grade"]["2"].estimates["kappa"].interval
    assert low < 0 < high


def test_an_absent_class_does_not_shift_the_others():
    cases = graded()
    label, logits = cases["label"][cases["label"] != 1], cases["score"][cases["label"] != 1] - [0, 99, 0, 0]
    expected = reference(label, softmax(logits, axis=1))
    result = from_loop(Outputs(label, logits), protocol="density")
    assert dict(result) == pytest.approx(expected) and list(result.per_class) == list("ABCD")
    assert "No case has class B" in str(result) and result.primary == "kappa_quadratic"
    del expected["auc_macro"]
    assert dict(from_loop(Outputs(label, prediction=logits.argmax(axis=1)))) == pytest.approx(expected)


def test_class_names_must_fit_the_model():
    outputs = Outputs(graded(classes=5)["label"], graded(classes=5)["score"])
    assert list(from_loop(outputs, protocol="birads").per_class) == list("12345")
    with pytest.raises(mm.InputError, match="for 5 classes, but 4 are named.*class_names"):
        from_loop(outputs, protocol="density")
    assert list(from_loop(outputs, protocol="density", class_names=list("vwxyz")).per_class) == list("vwxyz")
    with pytest.raises(mm.InputError, match="4 "):
        mm.evaluate(study(), "density")


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_pooling_to_breasts(pooling):
    cases = graded()
    views = softmax(cases["score"], axis=1).reshape(-1, 2, 4)
    predicted = views.argmax(axis=2).max(axis=1) if pooling == "max" else None
    expected = reference(cases["label"][::2], getattr(views, pooling)(axis=1), predicted)
    assert dict(mm.evaluate(shuffled(cases), level="breast", pooling=pooling)) == pytest.approx(expected)


def test_intervals_subgroups_and_stored_files(tmp_path):
    options = {"bootstrap": 100, "by": "laterality"}
    result = mm.evaluate(graded(), "density", **options)
    assert all(result.interval(name)[0] < value < result.interval(name)[1] for name, value in result.items())
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))["protocols"]["density"]
    again = rescored(result, tmp_path, "density", **options).to_dict()["protocols"]["density"]
    assert all(stored[key] == again[key] for key in ("measures", "confusion_matrix", "per_class", "subgroups"))
    sides = [np.array(side["confusion_matrix"]) for side in stored["subgroups"]["laterality"].values()]
    assert np.array_equal(sum(sides), result.confusion_matrix)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_comparing_two_models():
    good, poor = graded(1, skill=2.5), graded(2, skill=0.5)
    row = mm.compare(good, poor, protocol="density", bootstrap=200)["kappa_quadratic"]
    assert row.values == (mm.evaluate(good)["kappa_quadratic"], mm.evaluate(poor)["kappa_quadratic"])
    assert row.interval[0] > 0 and row.p_value < 0.001
