import pickle

import numpy as np
import pytest
from sklearn.metrics import roc_curve

import monai_mammo as mm
from tests.evaluation.studies import study, without


@pytest.mark.parametrize("seed", range(8))
def test_each_rule_picks_what_the_roc_curve_shows(seed):
    cases = without(study(seed, digits=[None, 2][seed % 2]), "patient_id", "image_id")
    fpr, tpr, cuts = roc_curve(cases["label"], cases["score"], drop_intermediate=False)
    assert mm.choose_threshold(cases, "youden") == cuts[np.argmax((tpr - fpr).round(12))]
    assert mm.choose_threshold(cases, "sensitivity", 0.9) == cuts[np.argmax(tpr >= 0.9)]
    assert mm.choose_threshold(cases, "specificity", 0.81) == cuts[np.argmax(np.where(fpr <= 0.19, tpr, 0))]
    result = mm.evaluate(cases, "sanghvi2026", threshold=mm.choose_threshold(cases))
    assert result["f1"] == pytest.approx(result["f1_best"])


def test_the_result_says_where_its_threshold_came_from():
    def source(**options):
        return mm.evaluate(test, "yaqub2023", **options).to_dict()["protocols"]["yaqub2023"]["threshold"]["source"]

    test = without(study(1), "patient_id", "image_id")
    threshold = pickle.loads(pickle.dumps(mm.choose_threshold(study(), "sensitivity", 0.9)))
    assert source(threshold=threshold) == "chosen for a sensitivity of at least 0.9 on 240 validation images"
    assert (source(), source(threshold=0.3)) == ("the default", "set by the user")


def test_shared_patients_and_another_level_are_warned_of():
    threshold = mm.choose_threshold(study(patients=10))
    with pytest.warns(mm.MammoWarning) as caught:
        mm.evaluate(study(1), "screening", threshold=threshold)
    assert "image level" in str(caught[0].message) and "10 patient_id values" in str(caught[1].message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["yuden"], "Did you mean 'youden'"), (["sensitivity", 90], "fraction"), (["f1", 0.9], "no target")],
)
def test_bad_rules_are_refused(arguments, message):
    with pytest.raises(mm.InputError, match=message):
        mm.choose_threshold(study(), *arguments)


@pytest.mark.parametrize("threshold", [0, 1, -1])
def test_a_threshold_on_the_logits_is_refused_and_the_advice_works(threshold):
    cases = {"label": [1, 1, 0, 0], "score": [2, 1.5, -1.5, -3]}
    with pytest.raises(mm.InputError, match=f"A logit of {threshold} is threshold=") as caught:
        mm.evaluate(cases, threshold=threshold)
    assert mm.evaluate(cases, threshold=float(str(caught.value).rpartition("=")[2][:-1]))["accuracy"] == 1
    assert mm.evaluate(cases, threshold=threshold, activation="none")["accuracy"] == 1


def test_a_threshold_chosen_on_another_scale_is_refused():
    logits = {"label": [1, 1, 0, 0], "score": [2, 0.7, -1, -3]}
    with pytest.raises(mm.InputError, match="chosen on scores on their own scale"):
        mm.evaluate(logits, threshold=mm.choose_threshold(logits, activation="none"))
    with pytest.raises(mm.InputError, match="chosen on probabilities"):
        mm.evaluate(logits, threshold=mm.choose_threshold(logits), activation="none")


@pytest.mark.parametrize("digits", [None, 1])
def test_specificity_at_a_sensitivity_follows_the_roc_curve(digits):
    cases = study(digits=digits)
    fpr, tpr, _ = roc_curve(cases["label"], cases["score"], drop_intermediate=False)
    for level in 0.25, 0.5, 0.83, 0.9, 1:
        name = f"specificity_at_sensitivity_{level}"
        assert mm.evaluate(cases, measures=name)[name] == pytest.approx(1 - np.interp(level - 1e-13, tpr, fpr))
