from functools import partial

import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap, rankdata

import monai_mammo as mm
from benchmarks import coverage, studies
from monai_mammo.stats import curves
from tests.evaluation.studies import from_counts, reference, shuffled, study, without

NAMES = list(reference([0, 1], [0.2, 0.8]))


def intervals(cases, **options):
    result = mm.evaluate(cases, measures=NAMES, **{"bootstrap": 200} | options)
    return np.array([result.interval(name) for name in NAMES])


@pytest.mark.parametrize("dropped", [[], ["patient_id"], ["patient_id", "image_id"]])
def test_intervals_are_seeded_and_free_of_row_order(dropped):
    cases = without(study(digits=2), *dropped)
    found = intervals(cases)
    assert np.array_equal(found, intervals(shuffled(cases)))
    assert not np.array_equal(found, intervals(cases, seed=1))
    values = list(mm.evaluate(cases, measures=NAMES).values())
    assert (found[:, 0] < values).all() and (values < found[:, 1]).all()


def test_copies_of_a_view_add_no_certainty():
    one = without(study(patients=200), "image_id") | {"patient_id": np.arange(800)}
    four = {name: np.repeat(column, 4) for name, column in one.items()}
    assert intervals(four) == pytest.approx(intervals(one), rel=1e-3)
    width = partial(np.diff, axis=1)
    ratio = width(intervals(four, bootstrap=2000)) / width(intervals(without(four, "patient_id"), bootstrap=2000))
    assert np.median(ratio) == pytest.approx(2, abs=0.15)


def test_a_proportion_gets_about_wilsons_interval():
    result = mm.evaluate(from_counts(160, 50, 40, 750), measures="sensitivity", bootstrap=10_000)
    assert result.interval("sensitivity") == pytest.approx(
        binomtest(160, 200).proportion_ci(method="wilson"), abs=0.003
    )


def test_a_perfect_sample_does_not_collapse():
    cases = {"label": [1] * 20 + [0] * 200, "score": np.linspace(0.55, 0, 220)}
    result = mm.evaluate(cases, measures=["auc", "sensitivity"], bootstrap=2000)
    assert result["auc"] == result["sensitivity"] == 1
    assert 0.78 < result.interval("sensitivity")[0] < 0.86 and 0.88 < result.interval("auc")[0] < 0.96


def test_many_positives_give_delongs_width():
    cases = without(study(patients=3000), "patient_id")
    assert cases["label"].sum() > 10 * curves.MAX_STEPS
    expected = mm.delong(cases["label"], cases["score"]).interval
    assert mm.evaluate(cases, measures="auc", bootstrap=4000).interval("auc") == pytest.approx(expected, abs=4e-4)


def test_undefined_resamples_are_counted():
    with pytest.warns(mm.MammoWarning, match="resamples leave sensitivity undefined"):
        result = mm.evaluate(from_counts(1, 5, 0, 50), measures="sensitivity", bootstrap=2000)
    # The one cancer gets a weight of 0 with probability 1/e.
    assert result.to_dict()["measures"]["sensitivity"]["undefined_replicates"] == pytest.approx(2000 / np.e, abs=80)


def test_intervals_come_only_when_asked_for():
    result = mm.evaluate(study())
    with pytest.raises(mm.InputError, match="bootstrap=2000"):
        result.interval("auc")
    assert result.with_intervals().interval("auc") == mm.evaluate(study(), bootstrap=2000).interval("auc")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::monai_mammo.errors.MammoWarning")
@pytest.mark.parametrize(
    ("design", "names"),
    [
        (partial(studies.scored_study, auc=0.96, views=1, spread=2), ["auc", "sensitivity", "f1", "mcc"]),
        (partial(studies.scored_study, auc=0.85, views=4, spread=1), ["auc", "sensitivity", "f1_best", "brier"]),
        (partial(studies.masked_study, missed=0.1, views=2), ["jaccard", "lesion_sensitivity_at_0.3"]),
    ],
)
def test_with_twenty_cancers_intervals_cover_and_tests_keep_their_level(design, names):
    held = coverage.coverage(design, names, 20, 300, coverage.true_values(design, names, 5000))
    assert min(held.values()) >= 0.92 and np.mean(list(held.values())) <= 0.98
    assert max(coverage.false_alarms(design, names, 20, 200).values()) <= 0.09  # 5%, and the noise of 200 studies


@pytest.mark.parametrize("method", ["percentile", "bca"])
def test_efrons_intervals_agree_with_scipy(method):
    cases, other = study(1, patients=80, skill=3), study(1, patients=80, skill=2)
    label, score, rival = (column.reshape(-1, 4) for column in (cases["label"] == 1, cases["score"], other["score"]))

    def statistics(patients, axis):
        y, mine, theirs = (column[patients].reshape(*patients.shape[:-1], -1) for column in (label, score, rival))
        positives, called = y.sum(axis=-1), mine >= 0.5
        aucs = [
            ((rankdata(s, axis=-1) * y).sum(axis=-1) - positives * (positives + 1) / 2) / positives / (~y).sum(axis=-1)
            for s in (mine, theirs)
        ]
        f1 = 2 * (called & y).sum(axis=-1) / (called.sum(axis=-1) + positives)
        return np.array([aucs[0], f1, ((mine - y) ** 2).mean(axis=-1), aucs[0] - aucs[1]])

    # With the patients numbered alike, SciPy draws the very same resamples.
    settings = {"n_resamples": 1000, "method": method, "random_state": np.random.default_rng(3)}
    expected = np.transpose(bootstrap([np.arange(80)], statistics, **settings).confidence_interval)
    ids = {"patient_id": 100 + np.arange(320) // 4}
    options = {"measures": ["auc", "f1", "brier"], "interval": method, "bootstrap": 1000, "seed": 3}
    result, row = mm.evaluate(cases | ids, **options), mm.compare(cases | ids, other | ids, **options)["auc"]
    assert np.array([*map(result.interval, result), row.interval]) == pytest.approx(expected, abs=1e-6)
    assert row.p_value < 0.01


def test_naming_a_method_asks_for_intervals():
    stored = mm.evaluate(study(), interval="percentile").to_dict()["protocols"]["yaqub2023"]["bootstrap"]
    assert stored == {"resamples": 2000, "seed": 0, "unit": "patient", "method": "percentile"}


@pytest.mark.parametrize("column", ["case_id", "empi_anon", "StudyInstanceUID"])
def test_a_column_that_could_group_the_rows_is_warned_of(column):
    cases = without(study(), "patient_id") | {"other_score": study(1, digits=2)["score"], "site": np.arange(240) // 80}
    assert not mm.evaluate(cases, bootstrap=20).warnings
    cases[column] = [f"1.2.840.{i // 4}" for i in range(240)]
    with pytest.warns(mm.MammoWarning, match=f"If '{column}' identifies"):
        mm.evaluate(cases, bootstrap=20)
    assert not mm.evaluate(cases, bootstrap=20, columns={"patient_id": column}).warnings


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::monai_mammo.errors.MammoWarning")
def test_the_intervals_of_classes_boxes_boundaries_and_a_ratio_cover():
    held = []
    for design, names, (size, _) in coverage.designs_of_other_measures():
        held += coverage.coverage(design, names, size, 100, coverage.true_values(design, names, 5000)).values()
    assert min(held) >= 0.88 and np.mean(held) >= 0.95  # 92%, and the noise of 100 studies
