import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import monai_mammo as mm
from monai_mammo.stats.intervals import holm
from tests.evaluation.studies import reference, shuffled, study, without


def rival(cases, seed, noise=0.15):
    return cases | {
        "score": np.clip(cases["score"] + np.random.default_rng(seed).normal(0, noise, len(cases["score"])), 0, 1)
    }


@pytest.mark.parametrize("dropped", [[], ["image_id"], ["patient_id"], ["image_id", "view", "laterality"]])
def test_models_are_paired_by_id(dropped):
    a = without(study(), *dropped)
    b = rival(a, 1)
    row = mm.compare(a, b, measures=["auc"])["auc"]
    assert row.difference == pytest.approx(
        reference(a["label"], a["score"])["auc"] - reference(a["label"], b["score"])["auc"]
    )
    assert mm.compare(shuffled(a, 2), shuffled(b, 3), measures=["auc"])["auc"] == row


def test_the_bootstrap_agrees_with_the_clustered_delong():
    a = study(patients=400)
    b = rival(a, 1, 0.06)
    row = mm.compare(a, b, measures="auc", bootstrap=10_000)["auc"]
    exact = mm.delong(a["label"], a["score"], b["score"], a["patient_id"])
    assert row.interval == pytest.approx(exact.interval, abs=3e-4) and row.p_value == pytest.approx(
        exact.p_value, abs=0.01
    )


def test_a_model_does_not_differ_from_itself():
    for row in mm.compare(study(), shuffled(study()), "screening").rows:
        assert row.difference == 0 and row.p_value == 1 and row.interval[0] <= 0 <= row.interval[1]


def test_ids_are_shared_and_rows_may_differ_above_the_image_level():
    a = study()
    b = rival(a, 1)
    expected = mm.compare(a, b, "rsna2023")["auc"]
    assert mm.compare(without(a, "patient_id", "laterality"), b, "rsna2023")["auc"] == expected
    breasts = pd.DataFrame(b).groupby(["patient_id", "laterality"]).agg({"label": "max", "score": "mean"})
    assert mm.compare(a, breasts, "rsna2023")["auc"].interval == pytest.approx(expected.interval)


def test_several_models_are_adjusted_by_holm():
    assert holm(np.array([0.04, 0.01, np.nan, 0.03])) == pytest.approx([0.06, 0.03, np.nan, 0.06], nan_ok=True)
    a = study()
    comparison = mm.compare(a, rival(a, 1), rival(a, 2, 0.4), measures="auc", names="abc")
    assert [row.models for row in comparison.rows] == [("a", "b"), ("a", "c"), ("b", "c")]
    best = min(comparison.rows, key=lambda row: row.p_unadjusted)
    assert best.p_value == pytest.approx(3 * best.p_unadjusted) and comparison[("auc", *best.models)] == best
    assert len(mm.compare(a, a, a, measures="auc", against_first=True).rows) == 2
    assert len(json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["differences"]) == 3


def test_each_model_may_have_its_threshold_and_subgroups_are_compared():
    a = study()
    comparison = mm.compare(a, a, measures="sensitivity", threshold=[0.3, 0.7], by="view")
    for row, rows in zip(comparison.rows, [slice(None), slice(0, None, 2), slice(1, None, 2)], strict=True):
        assert row.values == tuple(reference(a["label"][rows], a["score"][rows], t)["sensitivity"] for t in (0.3, 0.7))
    assert "model 1 against model 2, view MLO" in str(comparison)


@pytest.mark.parametrize(
    ("dropped", "change", "message"),
    [
        ([], lambda c: {k: v[2:] for k, v in c.items()}, "only in model 1: i0, i1"),
        (["image_id"], lambda c: {k: v[1:] for k, v in c.items()}, "only in model 1: p0 L CC"),
        ([], lambda c: c | {"label": 1 - c["label"]}, "i0.*same labels"),
        ([], lambda c: c | {"patient_id": c["patient_id"][::-1]}, "says otherwise"),
        (["patient_id"], lambda c: without(c, "image_id"), "only one of .* has image_id"),
        (["patient_id", "image_id"], shuffled, "same order"),
    ],
)
def test_different_cases_are_refused(dropped, change, message):
    a = without(study(), *dropped)
    with pytest.raises(mm.InputError, match=message):
        mm.compare(a, change(a))


def test_delong_matches_proc(data):
    table = pd.read_csv(data / "predictions/proc_asah.csv")
    label = table.outcome == "Poor"
    for name, variance in {
        "wfns": 0.00146991470882363,
        "s100b": 0.00266868245717244,
        "ndka": 0.0031908105493913,
    }.items():
        assert mm.delong(label, table[name]).variance == pytest.approx(variance, abs=1e-14)
    ndka = mm.delong(table.outcome, table.ndka, positive_class="Poor")
    assert (ndka.estimate, *ndka.interval) == pytest.approx(
        (0.611957994579946, 0.501244999271703, 0.722670989888189), abs=1e-12
    )
    for name, p_value in {"s100b": 0.0271757822291882, "ndka": 0.00514557970691098}.items():
        assert mm.delong(label, table.wfns, table[name]).p_value == pytest.approx(p_value, abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_delong_follows_the_definitions_pair_by_pair(seed):
    cases = study(seed, patients=15, digits=1)
    label, score, patient = cases["label"] == 1, cases["score"], cases["patient_id"]
    wins = (np.sign(score[label, None] - score[~label]) + 1) / 2
    auc, (m, n) = wins.mean(), wins.shape
    plain = wins.mean(1).var(ddof=1) / m + wins.mean(0).var(ddof=1) / n
    assert mm.delong(label, score)[:2] == pytest.approx((auc, plain))
    assert mm.delong(label, score, clusters=np.arange(60)).variance == pytest.approx(plain)
    ids = np.unique(patient)
    x = np.array([(wins.mean(1) - auc)[patient[label] == p].sum() for p in ids])
    y = np.array([(wins.mean(0) - auc)[patient[~label] == p].sum() for p in ids])
    i10, i01 = len(set(patient[label])), len(set(patient[~label]))
    s10, s01 = i10 / ((i10 - 1) * m) * x @ x, i01 / ((i01 - 1) * n) * y @ y
    clustered = s10 / m + s01 / n + 2 * len(ids) / (len(ids) - 1) * (x @ y) / (m * n)
    assert mm.delong(label, score, clusters=patient).variance == pytest.approx(clustered)


def test_delong_refuses_what_has_no_variance():
    with pytest.raises(mm.InputError, match="at least two cases"):
        mm.delong([0, 0, 1], [0.1, 0.2, 0.3])
    with pytest.raises(mm.InputError, match="row 1: score_b is 'nan'"):
        mm.delong([0, 0, 1, 1], [1, 2, 3, 4], [1, np.nan, 3, 4])


@pytest.mark.parametrize("ids", [[], ["image_id", "patient_id"]])
def test_many_columns_of_one_file_take_memory_in_proportion(tmp_path, ids):
    def peak(count):
        scores = {f"m{i}": study(i, patients=250)["score"] for i in range(count)}
        pd.DataFrame(study(patients=250))[["label", *ids]].assign(**scores).to_csv(
            path := tmp_path / "m.csv", index=False
        )
        columns = [{"score": name} for name in scores]
        tracemalloc.start()
        mm.compare(*[path] * count, columns=columns, measures="auc", bootstrap=10, against_first=True)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(20) < 6 * peak(5)
