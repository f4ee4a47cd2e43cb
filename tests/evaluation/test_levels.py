import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import monai_mammo as mm
from tests.evaluation.studies import reference, shuffled, study, without

KEYS = {"breast": ["patient_id", "study_id", "laterality"], "exam": ["patient_id", "study_id"], "patient": "patient_id"}


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("pooling", ["mean", "max"])
@pytest.mark.parametrize("level", KEYS)
def test_pooling_agrees_with_pandas(level, pooling, logits):
    # Two exams per patient, numbered 0 and 1 for everyone.
    frame = pd.DataFrame(study(patients=120)).assign(patient_id=np.arange(480) // 8, study_id=np.arange(480) // 4 % 2)
    logit = np.random.default_rng(0).normal(size=480) + frame.label
    frame["score"] = expit(logit)
    pooled = frame.groupby(KEYS[level]).agg({"label": "max", "score": pooling})
    expected = reference(pooled.label, pooled.score)
    cases = frame.assign(score=logit) if logits else frame
    result = mm.evaluate(shuffled(dict(cases)), measures=list(expected), level=level, pooling=pooling)
    assert dict(result) == pytest.approx(expected)
    assert result.counts["cases"] == len(pooled)


def test_a_level_needs_its_ids():
    with pytest.raises(mm.InputError, match="level 'breast' needs laterality"):
        mm.evaluate(without(study(), "laterality"), "rsna2023")
    with pytest.raises(mm.InputError, match="level 'exam' needs study_id"):
        mm.evaluate(study(), level="exam")
    with pytest.raises(mm.InputError, match="row 0 .*patient_id is empty"):
        mm.evaluate(study() | {"patient_id": [""] + ["p"] * 239}, level="patient")


def test_a_breast_whose_views_disagree_is_positive_and_counted():
    cases = study()
    cases["label"][0] = 0
    result = mm.evaluate(cases, "screening")
    assert dict(result) == dict(mm.evaluate(study(), "screening")) and result.counts["views_disagree"] == 1
    assert "the images of 1 breast disagree; each counts as positive" in str(result)


@pytest.mark.parametrize(("column", "by"), [("clinic", "clinic"), ("site", None)])
def test_two_sites_that_reuse_ids_are_not_merged(column, by):
    both = pd.concat([pd.DataFrame(without(study(seed), "image_id")).assign(**{column: seed}) for seed in (0, 1)])
    with pytest.raises(mm.InputError, match=f"patient_id 'p0'.* put the {column} into every patient_id"):
        mm.evaluate(both, level="patient", by=by)
    with pytest.warns(mm.MammoWarning, match="more than one site"):
        mm.evaluate(both.rename(columns={column: "site"}))
    both["patient_id"] += both[column].astype(str).radd("-")
    assert mm.evaluate(both, level="patient", by=by).counts["cases"] == 120


def test_two_files_that_reuse_ids_are_not_merged():
    files = [without(study(seed), "image_id") | {"image_id": np.arange(240) + 240 * seed} for seed in (0, 1)]
    with pytest.raises(mm.InputError, match="two people with one id"):
        mm.evaluate(files, level="breast")
    views = [rows for _, rows in pd.DataFrame(study()).groupby("view")]
    assert mm.evaluate(views, level="breast")["auc"] == mm.evaluate(study(), level="breast")["auc"]


@pytest.mark.parametrize("left_out", [[], ["view"]])
@pytest.mark.parametrize(
    ("level", "columns", "counts"),
    [
        ("patient", {"group": list("AABB") * 60}, [60, 60]),
        (
            "patient",
            {"group": list("AAAABBBB") * 30, "study_id": np.arange(240) // 4, "patient_id": np.arange(240) // 8},
            [30, 30],
        ),
        ("breast", {"group": ["B"] + ["A"] * 239}, [120, 1]),
    ],
)
def test_a_case_may_lie_in_two_subgroups(level, columns, counts, left_out):
    cases = without(study(), *left_out) | columns
    with pytest.warns(mm.MammoWarning, match="differ in group"):
        result = mm.evaluate(cases, level=level, by="group")
    assert dict(result) == dict(mm.evaluate(cases, level=level))
    assert [each.counts["cases"] for each in result.subgroups["group"].values()] == counts


def test_a_blank_is_no_second_site():
    assert mm.evaluate(study() | {"site": ["", "a"] * 120}, level="breast").counts["cases"] == 120


def test_decisions_that_a_mean_cannot_keep_are_warned_of():
    cases = study()
    with pytest.warns(mm.MammoWarning, match="cannot be averaged"):
        mm.evaluate(cases | {"prediction": cases["score"] > 0.2}, "screening")


def test_a_subgroup_is_its_rows_alone():
    frame = pd.DataFrame(study()).assign(density=np.repeat(["A", "b", "B", "", "10", "9"], 40))
    result = mm.evaluate(frame, "screening", by=["density", "view"], bootstrap=100)
    assert list(result.subgroups["density"]) == ["9", "10", "A", "B", "(blank)"]
    for group, rows in (result.subgroups["density"]["B"], frame[40:120]), (result.subgroups["view"]["CC"], frame[::2]):
        alone = mm.evaluate(rows, "screening", bootstrap=100)
        assert group.estimates == alone.sections[0].estimates and group.counts == alone.counts


def test_bad_subgroup_columns_are_refused():
    with pytest.raises(mm.InputError, match="no column 'site'"):
        mm.evaluate(study(), by="site")
    with pytest.raises(mm.InputError, match="limit of 500 subgroups"):
        mm.evaluate(study(patients=200), by="image_id")
