import json
import math

import numpy as np
import pytest
from sklearn.metrics import log_loss

import monai_mammo as mm
from tests.evaluation.studies import from_counts, study


@pytest.fixture(autouse=True)
def likelihood_ratio():
    mm.register_measure("lr_plus", lambda c: (c.tp / (c.tp + c.fn)) / (c.fp / (c.fp + c.tn)), label="LR+")


def test_a_likelihood_ratio_gets_about_the_textbook_interval():
    result = mm.evaluate(from_counts(160, 50, 40, 750), measures="lr_plus", bootstrap=4000)
    half = 1.96 * math.sqrt(1 / 160 - 1 / 200 + 1 / 50 - 1 / 800)  # of its logarithm
    assert result["lr_plus"] == pytest.approx(12.8)
    assert result.interval("lr_plus") == pytest.approx(12.8 * np.exp([-half, half]), rel=0.04)


def test_an_infinite_ratio_has_a_finite_lower_limit(tmp_path):
    result = mm.evaluate(
        from_counts(15, 0, 5, 100) | {"site": [0, 1] * 60}, measures="lr_plus", bootstrap=1000, by="site"
    )
    low, high = result.interval("lr_plus")
    assert 10 < low < 50 and result["lr_plus"] == high == math.inf
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["measures"]["lr_plus"]["value"] == "inf"
    mm.write_report(result, tmp_path / "report.html")
    assert "LR+" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("interval", ["agresti_coull", "percentile", "bca"])
def test_it_works_in_protocols_and_comparisons(interval):
    protocol = {
        "name": "mine",
        "measures": ["lr_plus", "auc"],
        "level": "breast",
        "interval": interval,
        "bootstrap": 200,
    }
    result = mm.evaluate(study(skill=3), protocol)
    assert result.interval("lr_plus")[0] < result["mine_lr_plus"] < result.interval("lr_plus")[1]
    row = mm.compare(study(skill=3), study(skill=0), protocol=protocol)["lr_plus"]
    assert 0 < row.interval[0] < row.difference < row.interval[1] and row.p_value < 0.05


def test_a_formula_for_single_numbers():
    mm.register_measure("youden", lambda c: max(c.tp / c.positives - c.fp / c.negatives, 0), bounds=(0, 1))
    result = mm.evaluate(study(), measures=["youden", "balanced_accuracy"], bootstrap=50)
    assert result.interval("youden")[0] < result["youden"] == pytest.approx(2 * result["balanced_accuracy"] - 1)


def test_a_function_of_labels_and_scores():
    cases = study()
    mm.register_measure("log_loss", log_loss, reads="scores", smaller_is_better=True)
    assert mm.evaluate(cases, measures="log_loss")["log_loss"] == pytest.approx(
        log_loss(cases["label"], cases["score"])
    )
    mm.register_measure("squares", lambda label, score: np.mean((label - score) ** 2), reads="scores")
    result = mm.evaluate(cases, measures=["squares", "brier"], interval="bca", bootstrap=200)
    assert result.interval("squares") == pytest.approx(result.interval("brier"), rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("auc", abs), "one of our measures"), (("LR+", abs), "lower-case"), (("loss", lambda y, p: 0), "reads='scores'")],
)
def test_bad_measures_are_refused(arguments, message):
    with pytest.raises(mm.InputError, match=message):
        mm.register_measure(*arguments)
