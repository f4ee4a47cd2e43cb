import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import recall_score, roc_auc_score

import monai_mammo as mm
from monai_mammo.cli import main

READERS = ["r1", "r2", "r3", "r4"]


def wide(seed=0, patients=40):
    """Synthetic readings of two breasts per patient. The readers differ in skill, and their errors correlate."""
    rng = np.random.default_rng(seed)
    label = rng.random(2 * patients) < 0.3
    look = rng.normal(size=patients).repeat(2) * 0.7 + rng.normal(size=2 * patients) * 0.5
    skills = {"ai": 1.5} | {name: rng.normal(1.5, 0.3) for name in READERS}
    scores = {
        name: stats.norm.cdf(skill * label + look + rng.normal(size=len(look)) - 1) for name, skill in skills.items()
    }
    ids = {"patient_id": np.arange(patients).repeat(2), "laterality": ["L", "R"] * patients}
    return pd.DataFrame({**ids, "label": label.astype(int), **scores})


def long(table):
    return table.melt(["patient_id", "laterality", "label"], var_name="reader", value_name="score")


def two_modalities():
    aided = wide().assign(**{name: (wide()[name] + wide().ai) / 2 for name in READERS})
    return pd.concat([wide().assign(modality="unaided"), aided.assign(modality="aided")]).drop(columns="ai")


def numbers(study):
    return pytest.approx([study.difference, *study.interval, study.p_value])


def test_van_dyke_matches_mrmcaov(data):
    study = mm.reader_study(data / "predictions/van_dyke_readers.csv")
    found = [*(arm.value for arm in study.arms), study.difference, *study.interval, study.p_value]
    assert found == pytest.approx([0.8970370, 0.9408374, -0.0438003, -0.0879595, 0.0003589, 0.05166569], abs=1e-6)
    assert (study.difference / study.standard_error) ** 2 == pytest.approx(4.4563187, abs=1e-6)
    assert study.degrees_of_freedom == pytest.approx(15.259675, abs=1e-6)


def test_hupse_matches_rjafroc(data):
    study = mm.reader_study(data / "predictions/hupse_readers.csv", model="CAD")
    found = [study.arms[0].value, study.difference, *study.interval, study.p_value]
    assert found == pytest.approx([0.8169271, -0.0317361, -0.0944710, 0.0309988, 0.3210474], abs=1e-6)
    assert study.degrees_of_freedom == pytest.approx(877.886, abs=1e-3)


@pytest.mark.parametrize(
    ("measure", "reference"),
    [
        ("auc", roc_auc_score),
        ("sensitivity", lambda label, score: recall_score(label, score >= 0.5)),
        ("specificity", lambda label, score: recall_score(label, score >= 0.5, pos_label=0)),
    ],
)
def test_a_model_against_readers_follows_the_formula_with_whole_patients_left_out(measure, reference):
    table = wide(patients=12)

    def differences(rows):
        return reference(rows.label, rows.ai) - np.array([reference(rows.label, rows[name]) for name in READERS])

    covariance = np.cov([differences(table[table.patient_id != p]) for p in range(12)], rowvar=False) * 11**2 / 12
    each = differences(table)
    denominator = each.var(ddof=1) + 4 * max(covariance[~np.eye(4, dtype=bool)].mean(), 0)
    law = stats.t(3 * (denominator / each.var(ddof=1)) ** 2, scale=np.sqrt(denominator / 4))

    study = mm.reader_study(table, readers="r*", model="ai", measure=measure, margin=0.1)
    interval = each.mean() + np.array(law.interval(0.95))
    assert numbers(study) == [each.mean(), *interval, 2 * law.sf(abs(each.mean()))]
    assert study.p_non_inferiority == pytest.approx(law.sf(each.mean() + 0.1))
    assert study.non_inferior == (study.p_non_inferiority < 0.025)


def test_wide_and_long_tables_agree_in_any_row_order():
    expected = mm.reader_study(wide(), readers=READERS, model="ai")
    found = mm.reader_study(long(wide()).sample(frac=1, random_state=0), model="ai")
    assert numbers(found) == [expected.difference, *expected.interval, expected.p_value]

    table = two_modalities()
    expected = mm.reader_study(table, readers=READERS)
    rows = table.melt(["patient_id", "laterality", "label", "modality"], var_name="reader", value_name="score")
    found = mm.reader_study(rows.sample(frac=1, random_state=0), modalities=["unaided", "aided"])
    assert expected.arms[0].name == "aided" and expected.difference > 0
    assert numbers(found) == [-expected.difference, -expected.interval[1], -expected.interval[0], expected.p_value]


def test_a_second_copy_of_each_breast_adds_no_certainty():
    table = wide().drop(columns="laterality")
    once, twice = (mm.reader_study(pd.concat([table] * n), readers=READERS, model="ai") for n in (1, 2))
    assert numbers(twice) == [once.difference, *once.interval, once.p_value]
    with pytest.warns(mm.MammoWarning, match="woman"):
        unnamed = mm.reader_study(
            pd.concat([table] * 2).rename(columns={"patient_id": "woman"}), readers="r*", model="ai"
        )
    assert unnamed.standard_error < once.standard_error


def test_the_test_keeps_its_level_when_model_and_readers_are_equally_good():
    p_values = [mm.reader_study(wide(seed, 60), readers=READERS, model="ai").p_value for seed in range(300)]
    assert 0.015 < np.mean(np.array(p_values) < 0.05) < 0.085


def test_ratings_need_a_threshold_and_the_model_needs_its_own():
    table = wide().assign(**{name: np.ceil(5 * wide()[name]) for name in READERS})
    options = {"readers": READERS, "model": "ai", "measure": "sensitivity"}
    with pytest.raises(mm.InputError, match="run from 1 to 5.*with threshold"):
        mm.reader_study(table, **options)
    with pytest.raises(mm.InputError, match="one side of the threshold 4.*model_threshold"):
        mm.reader_study(table, **options, threshold=4)
    model, readers = mm.reader_study(table, **options, threshold=4, model_threshold=0.3).arms
    assert model.value == pytest.approx(recall_score(table.label, table.ai >= 0.3))
    assert readers.readers["r2"] == pytest.approx(recall_score(table.label, table.r2 >= 4))


def test_birads_categories_keep_their_order_and_a_recall_is_noticed():
    steps = wide().assign(**{name: np.ceil(7 * wide()[name]) for name in READERS})
    names = dict(enumerate(["1", "2", "BI-RADS 3", "4A", "4b", "4C", "5"], 1))
    written = steps.assign(**{name: steps[name].map(names) for name in READERS})
    found, expected = (mm.reader_study(table, readers=READERS, model="ai") for table in (written, steps))
    assert numbers(found) == [expected.difference, *expected.interval, expected.p_value] and not found.warnings
    with pytest.warns(mm.MammoWarning, match="BI-RADS 0"):
        mm.reader_study(written.replace({"4A": "0", "4b": "0", "4C": "0"}), readers=READERS, model="ai")


@pytest.mark.parametrize("modality", ["unaided", "alone", ""])
def test_a_model_needs_no_reading_in_each_modality(modality):
    humans = two_modalities().melt(
        ["patient_id", "laterality", "label", "modality"], var_name="reader", value_name="score"
    )
    table = pd.concat([humans, long(wide()).query("reader == 'ai'").assign(modality=modality)])
    with pytest.raises(mm.InputError, match=r"modalities=\['aided'\]"):
        mm.reader_study(table, model="ai")
    found = mm.reader_study(table, model="ai", modalities="unaided")
    expected = mm.reader_study(wide(), readers=READERS, model="ai")
    assert numbers(found) == [expected.difference, *expected.interval, expected.p_value]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (long(wide()).drop(index=[85, 200]), {"model": "ai"}, "2 of 400 readings are missing.*'r1'.*patient_id '2'"),
        (wide().assign(r2=[np.nan, *[0.5] * 79]), {"readers": READERS, "model": "ai"}, "row 0: r2.*reading is missing"),
        (two_modalities()[1:], {"readers": READERS}, "missing.*modality 'unaided'"),
        (long(wide()).drop(columns="laterality"), {"model": "ai"}, "row 1: reader 'ai' already read this case"),
        (long(wide()).drop(columns="patient_id"), {"model": "ai"}, "which case each reading is of"),
        (long(wide()).assign(label=[0, 1] * 199 + [1, 0]), {"model": "ai"}, "row 398.*another label"),
        (long(wide()), {"model": "al"}, "unknown reader 'al'"),
        (long(wide()), {}, "nothing to compare"),
        (two_modalities(), {"readers": READERS, "model": "r1"}, r"modalities=\['aided'\]"),
        (wide(), {"model": "ai"}, "which columns hold the readers' scores"),
        (wide(), {"readers": "r1", "model": "ai"}, "at least two readers"),
        (wide().assign(label=[1, 1, *[0] * 78]), {"readers": READERS, "model": "ai"}, "two positive patients"),
        (wide(), {"readers": READERS, "model": "ai", "margin": 5}, "margin=0.05"),
        (wide(), {"readers": READERS, "model": "ai", "threshold": 0.3}, "measure='sensitivity'"),
    ],
)
def test_a_design_that_cannot_be_analysed_names_the_cause(table, options, message):
    with pytest.raises(mm.InputError, match=message):
        mm.reader_study(table, **options)


def test_the_command_gives_the_same_study(tmp_path, capsys):
    table = wide().rename(columns={"patient_id": "woman", "r1": "=r1"})
    table.to_csv(tmp_path / "study.csv", sep=";", decimal=",", index=False)
    command = [
        "readers",
        str(tmp_path / "study.csv"),
        "--readers",
        "=r1,r*",
        "--model",
        "ai",
        "--patient-column",
        "woman",
    ]
    assert main([*command, "--margin", "0.2", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    expected = mm.reader_study(wide(), readers=READERS, model="ai", margin=0.2)
    assert numbers(expected) == [printed["difference"], *printed["interval"], printed["p_value"]]
    assert printed["non_inferior"] == expected.non_inferior
    assert main([*command, "--format", "csv"]) == 0
    assert ",'=r1," in capsys.readouterr().out
