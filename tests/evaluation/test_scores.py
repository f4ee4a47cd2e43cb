import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import monai_mammo as mm
from tests.evaluation.studies import reference, study


@pytest.mark.parametrize(
    ("label", "score"),
    [
        ([1, 1, 0, 0], [0.9, 0.8, 0.1, 0.2]),
        ([1, 0, 1], [[1.2], [0.97], [1.7]]),
        ([0, 0, 1, 1], np.array([[40], [41], [42], [43]], np.float16)),
        ([0, 1], [[5, 4], [0, 1]]),
    ],
)
def test_ranking_uses_the_raw_output(label, score):
    assert mm.evaluate({"label": label, "score": score}, measures="auc")["auc"] == 1


def test_logits_are_recognised_and_recorded():
    logit = np.random.default_rng(0).normal(size=240)
    cases = study() | {"score": logit}
    expected = reference(cases["label"], expit(logit))
    result = mm.evaluate(cases, measures=list(expected))
    assert dict(result) == pytest.approx(expected) and result.activation == "sigmoid"


@pytest.mark.parametrize("as_probabilities", [False, True])
def test_several_classes_against_the_rest(as_probabilities):
    rng = np.random.default_rng(0)
    label, logits = rng.integers(0, 6, 200), rng.normal(size=(200, 6))
    expected = reference((label >= 4).astype(int), softmax(logits, 1)[:, 4:].sum(1))
    cases = {"label": label, "score": softmax(logits, 1) if as_probabilities else logits}
    assert dict(mm.evaluate(cases, measures=list(expected), positive_class=[4, 5])) == pytest.approx(expected)
    with pytest.raises(mm.InputError, match="positive_class"):
        mm.evaluate(cases, "yaqub2023")


def test_an_unknown_scale_is_asked_about_only_where_it_matters():
    cases = {"label": [0, 0, 1, 1], "score": [1, 4, 3, 5]}
    assert mm.evaluate(cases, measures="auc")["auc"] == 0.75
    for options in {}, {"activation": "none"}, {"threshold": 0.5}:
        with pytest.raises(mm.InputError, match="from 1 to 5, which is ambiguous"):
            mm.evaluate(cases, "yaqub2023", **options)
    assert mm.evaluate(cases, "yaqub2023", threshold=4)["sensitivity"] == 0.5
    with pytest.raises(mm.InputError, match="need probabilities"):
        mm.evaluate(cases, measures="brier", threshold=4)


def test_predictions_decide_unless_a_threshold_is_given():
    cases = {"label": [0, 1], "score": [0.2, 0.4], "prediction": [0, 1]}
    assert mm.evaluate(cases)["f1"] == 1 and mm.evaluate(cases).threshold is None
    assert mm.evaluate(cases, threshold=0.5)["f1"] == 0


def test_every_kind_of_table_gives_one_result(tmp_path):
    frame = pd.DataFrame(study())
    frame.to_csv(tmp_path / "all.csv")
    frame[:100].to_csv(tmp_path / "a.csv", index=False)
    frame[100:].to_csv(tmp_path / "b.csv", index=False)
    expected = mm.evaluate(study(), "screening", bootstrap=50).to_dict()
    kinds = [frame.set_index("patient_id"), frame.to_dict("records"), frame.to_dict("list"), frame.convert_dtypes()]
    for cases in [frame, *kinds, tmp_path / "all.csv", [tmp_path / "a.csv", tmp_path / "b.csv"]]:
        assert mm.evaluate(cases, "screening", bootstrap=50).to_dict() == expected


def test_the_callers_arrays_stay_as_they_were():
    cases = study()
    mm.evaluate(cases, ["screening", "sanghvi2026"], bootstrap=50)
    assert all(np.array_equal(cases[name], column) for name, column in study().items())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": [0.1, np.nan, 0.3]}, r"row 1 \(image_id 'b'\): score is 'nan'"),
        ({"score": [0.1, None, 0.3]}, r"row 1 \(image_id 'b'\)"),
        ({"label": [0, 1, 2]}, r"row 2 \(image_id 'c'\): label is '2'.*positive_class"),
        ({"label": [-1, 1, 1]}, "label is '-1'"),
        ({"label": [0, 0.5, 1]}, "label is '0.5'"),
        ({"label": [0, 1]}, "label has 2 values"),
        ({"image_id": ["a", "b", "a"]}, "'a' repeats row 0"),
        ({"prediction": [0.2, 0.7, 0.9]}, "it is the score column"),
        ({"score": np.zeros((3, 2, 2))}, "shape"),
    ],
)
def test_bad_cases_are_named(change, message):
    with pytest.raises(mm.InputError, match=message):
        mm.evaluate({"image_id": ["a", "b", "c"], "label": [0, 1, 1], "score": [0.1, 0.2, 0.3]} | change)


def test_a_positive_class_that_never_occurs_is_an_error():
    with pytest.raises(mm.InputError, match="no label is 4, 5.*0, 1"):
        mm.evaluate(study(), positive_class=[4, 5])
