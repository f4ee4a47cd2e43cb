"""Tables whose every cell is valid, but which do not mean what they would be taken for."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import monai_mammo as mm
from tests.evaluation.studies import study, without

CASES = pd.DataFrame(study())


def with_first_score(value, scale=1):
    return CASES.assign(score=np.r_[value, scale * CASES.score[1:]])


@pytest.mark.parametrize("scale", [1, 100])
def test_a_placeholder_does_not_make_logits(scale):
    with pytest.raises(mm.InputError, match=r"row 0 \(image_id 'i0'\): score is '-1.0', and no other"):
        mm.evaluate(with_first_score(-1, scale))
    assert mm.evaluate(with_first_score(-1), activation="sigmoid")["specificity"] == 0


def test_rounding_does_not_make_logits():
    for near, exact in (-1e-8, 0), (1 + 1e-7, 1):
        assert mm.evaluate(with_first_score(near)).to_dict() == mm.evaluate(with_first_score(exact)).to_dict()


@pytest.mark.parametrize("other", [logit, lambda score: 100 * score])
def test_folds_on_two_scales(other):
    with pytest.raises(mm.InputError, match="holds probabilities, but the scores pooled with it"):
        mm.evaluate([CASES[:100], CASES[100:].assign(score=other(CASES.score))], measures="auc")


def test_a_threshold_chosen_on_probabilities_does_not_cut_percent():
    with pytest.raises(mm.InputError, match="ambiguous"):
        mm.evaluate(CASES[100:].assign(score=100 * CASES.score), threshold=mm.choose_threshold(CASES[:100]))


def test_confidence_in_the_predicted_class():
    with pytest.raises(mm.InputError, match="confidence"):
        mm.evaluate(CASES.assign(prediction=CASES.score > 0.5, score=np.maximum(CASES.score, 1 - CASES.score)))


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        (with_first_score(-0.05), "nearly all lie within 0 and 1"),
        (CASES.assign(score=1 - CASES.score), "far below 0.5"),
        (CASES.rename(columns={"patient_id": "MRN"}), "If 'MRN' identifies patients"),
    ],
)
def test_warnings(cases, message):
    with pytest.warns(mm.MammoWarning, match=message):
        mm.evaluate(cases, bootstrap=20)


def test_birads_4_takes_in_its_subcategories():
    result = mm.evaluate({"label": ["2", "4a", "4C", "5"], "score": [0.1, 0.6, 0.2, 0.9]}, positive_class=[4, 5])
    assert result["sensitivity"] == 2 / 3 and "Classes: positive 4C, 4a, 5; negative 2." in str(result)


def test_classes_that_would_pass_for_benign():
    cases = {"label": ["IDC", "DCIS", "cyst"], "score": [0.9, 0.8, 0.1]}
    assert mm.evaluate(cases, positive_class=["IDC", "DCIS", "mucinous"])["f1"] == 1
    with pytest.raises(mm.InputError, match="Did you mean 'dcis'"):
        mm.evaluate(cases, positive_class=["IDC", "DCSI"])
    with pytest.raises(mm.InputError, match="'Unknown', which is not a class"):
        mm.evaluate(cases | {"label": ["IDC", "Unknown", "cyst"]}, positive_class="IDC")


def test_ratings_get_the_measures_that_need_no_probability():
    cases = without(study(), "score") | {"score": np.ceil(5 * CASES.score)}
    result = mm.evaluate(cases, "screening", threshold=4, level="image")
    assert result["sensitivity"] == pytest.approx((CASES.score > 0.6)[CASES.label == 1].mean())
    assert "brier" not in result and "cannot give pf1, brier or ece" in str(result)


def test_ppv_is_not_npv():
    with pytest.raises(mm.InputError, match="called 'precision'"):
        mm.evaluate(CASES, measures="ppv")


def test_series_in_two_orders():
    with pytest.raises(mm.InputError, match="label and score_a have one index in two orders"):
        mm.delong(CASES.label, CASES.score.sort_values())


def test_an_accent_in_two_encodings_is_one_patient():
    cases = {"label": [1, 1, 0], "score": [0.9, 0.7, 0.1], "patient_id": ["\xe91", "e\u03011", "2"]}
    assert mm.evaluate(cases).counts["patients"] == 2
