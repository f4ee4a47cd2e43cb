from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import monai_mammo as mm
from monai_mammo.tables.columns import ALIASES
from tests.from_table.helpers import AUC, BREAST_AUC, BREASTS, STUDY, study

DECIDED = STUDY.assign(prediction=(STUDY.score > 0.8).astype(int))


@pytest.mark.parametrize(("role", "alias"), [(role, alias) for role in DECIDED for alias in ALIASES[role]])
def test_each_alias_gives_the_clean_result_and_is_printed(role, alias):
    result = mm.evaluate(DECIDED.rename(columns={role: alias}), "screening", pooling="max")
    assert dict(result) == dict(mm.evaluate(DECIDED, "screening", pooling="max"))
    assert f"{role} from {alias!r}" in str(result)


def test_the_reference_lists_every_alias():
    page = (Path(__file__).parents[2] / "docs/reference/columns.md").read_text("utf-8")
    assert not [name for names in ALIASES.values() for name in names if f"`{name}`" not in page]


def test_y_pred_holds_scores_or_decisions(command):
    assert command("score t.csv", t={"y_true": STUDY.label, "y_pred": STUDY.score})["auc"] == AUC
    found = command("score t.csv", t={"y_true": STUDY.label, "y_pred": DECIDED.prediction, "y_prob": STUDY.score})
    assert (found["auc"], found["f1"]) == (AUC, mm.evaluate(DECIDED)["f1"])


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ({"y_true": STUDY.label, "target": 1 - STUDY.label, "score": STUDY.score}, "--label-column y_true"),
        ({"label": STUDY.label, "y_prob": STUDY.score, "y_pred": 1 - STUDY.score}, "--score-column y_prob"),
        ({"label": STUDY.label, "score_0": STUDY.score / 3, "score_1": STUDY.score}, "--score-column score_1"),
        (STUDY.rename(columns={"image_id": "filename"}).assign(path="x"), "--image-column filename"),
        (STUDY.drop(columns="image_id").assign(filename="1-1.dcm"), "--image-column ''"),
        (STUDY.assign(score=np.log(STUDY.score)), "--activation exp"),
    ],
)
def test_a_doubt_is_asked_about_and_the_advice_works(command, table, advice):
    found = command.following("score t.csv", advice, t=table)
    assert (found["auc"], found["sensitivity"]) == (AUC, mm.evaluate(STUDY)["sensitivity"])


def test_a_missing_column_shows_its_option(command):
    table = STUDY.rename(columns={"label": "outcome", "score": "model"})
    error = command.error("score t.csv", t=table)
    assert "--label-column NAME" in error and "--score-column NAME" in error and "outcome, model" in error
    assert command("score t.csv --label-column outcome --score-column model")["auc"] == AUC
    with pytest.raises(mm.InputError, match=r"columns=\{'label': 'NAME'\}"):
        mm.evaluate(table)


@pytest.mark.parametrize(
    "columns",
    [
        {"prob_0": 1 - STUDY.score, "prob_1": STUDY.score},
        {"p_malignant": STUDY.score, "p_benign": 1 - STUDY.score},
        {"logit_0": np.ones(120), "logit_1": 1 + logit(STUDY.score)},
        {"prob_malignant": STUDY.score},
        {"logits": logit(STUDY.score)},
        {"probs": [[1 - p, p] for p in STUDY.score]},
        {"y_prob": [f"tensor([{p}], device='cuda:0')" for p in STUDY.score]},
    ],
)
def test_scores_in_other_forms(command, columns):
    found = command("score t.csv --protocol screening", t=STUDY.drop(columns="score").assign(**columns))
    expected = mm.evaluate(STUDY, "screening")
    assert [found[name] for name in expected] == pytest.approx(list(expected.values()))


def exams(frame, index):
    wide = frame.pivot(index="patient_id", columns=index, values=["label", "score"])
    return wide.set_axis(["_".join(name) for name in wide.columns], axis=1).reset_index(drop=True)


def test_one_row_per_exam(command):
    wide = exams(BREASTS, "laterality")
    nyu = wide.set_axis(["left_label", "right_label", "left_malignant", "right_malignant"], axis=1)
    truth = wide.set_axis(["left_malignant", "right_malignant", "leftScore", "rightScore"], axis=1)
    for table in wide, nyu.assign(left_benign=0.5, right_benign=0.5), truth:
        found = command("score t.csv --protocol screening", t=table)
        assert found["auc"] == BREAST_AUC and found["protocols"]["screening"]["bootstrap"]["unit"] == "exam"
    assert command("score t.csv --score-column benign", t=nyu.assign(left_benign=0.5, right_benign=0.5))["auc"] == 0.5
    named = "--left-label-column a --right-label-column b --left-score-column c --right-score-column d"
    assert command(f"score t.csv {named}", t=wide.set_axis(list("abcd"), axis=1))["auc"] == BREAST_AUC
    whole = wide[["score_L", "score_R"]].assign(label=np.maximum(wide.label_L, wide.label_R))
    assert command.following("score t.csv", "--level exam", t=whole)["auc"] == pytest.approx(
        mm.evaluate(STUDY, level="patient")["auc"]
    )
    assert "row 3: score is empty" in command.error("score t.csv", t=wide.assign(score_R=wide.score_R.drop(1)))


def test_scores_per_side_without_labels_show_both_ways_to_give_them(command):
    error = command.error("score t.csv", t={"left_malignant": [0.1], "right_malignant": [0.9]})
    assert "--left-label-column NAME --right-label-column NAME, or give their table as --labels" in error


def test_an_exam_with_one_breast():
    result = mm.evaluate(
        {"left_label": [1, 0], "right_label": [0, None], "score_L": [0.9, 0.2], "score_R": [0.3, None]}
    )
    assert result.counts["cases"] == 3 and "Left out: 1 breast" in str(result)


def test_views_in_columns_or_along_an_axis():
    views, label = ("L-CC", "L-MLO", "R-CC", "R-MLO"), BREASTS.label.to_numpy().reshape(-1, 2)
    score = STUDY.score.to_numpy().reshape(-1, 4)
    columns = {"left_label": label[:, 0], "right_label": label[:, 1]} | {f"{v}_prob": s for v, s in zip(views, score.T)}
    assert mm.evaluate(columns)["auc"] == mm.evaluate({"label": label, "score": score}, views=views)["auc"] == AUC
    heads = {"label": label.repeat(2, 1), "score": np.stack([score**9, score], axis=2)}
    assert mm.evaluate(heads, "screening", views=views, channel=1)["auc"] == BREAST_AUC
    with pytest.raises(mm.InputError, match=r"shape \(30, 4\), which does not fit"):
        mm.evaluate({"label": label, "score": score}, views=("L", "R"))


@pytest.mark.parametrize(("pooling", "scores"), [("max", [0.9, 0.6, 0.7]), ("mean", [0.5, 0.55, 0.4])])
def test_patches_are_pooled_into_images(command, pooling, scores):
    patches = {"image_id": list("aabbcc"), "label": [0, 1, 0, 0, 1, 1], "score": [0.1, 0.9, 0.5, 0.6, 0.7, 0.1]}
    assert "--patch-pooling max" in command.error("score t.csv", t=patches)
    found = command(f"score t.csv --patch-pooling {pooling} --measures brier")
    assert found["brier"] == pytest.approx(np.mean((np.array(scores) - [1, 0, 1]) ** 2))


@pytest.mark.parametrize("ids", [[], ["patient_id", "laterality"]])
def test_runs_are_not_pooled_as_folds(ids):
    runs = [study(seed=seed)[[*ids, "label", "score"]] for seed in range(5)]
    with pytest.raises(mm.InputError, match="runs on the same cases, not folds"):
        mm.evaluate(runs)
    assert mm.evaluate([runs[0][:60], runs[0][60:]])["auc"] == AUC
    assert mm.evaluate([run.assign(image_id=run.index + 200 * i) for i, run in enumerate(runs)]).counts["cases"] == 600


@pytest.mark.parametrize("odd", ["Malignant.", "malignant?", "malignant (IDC)", "malignnant", "M", "malignant mass"])
def test_a_positive_label_in_another_spelling(odd):
    cases = {"label": ["malignant", "benign", odd], "score": [0.9, 0.1, 0.8]}
    with pytest.raises(mm.InputError, match="row 2: .*looks like 'malignant'"):
        mm.evaluate(cases, positive_class="malignant")
    assert mm.evaluate(cases, positive_class=["malignant", odd])["f1"] == 1
    assert mm.evaluate(cases, positive_class="malignant", class_names=cases["label"])["specificity"] == 0.5


@pytest.mark.parametrize(
    ("positive", "other"), [("malignant", "non-malignant"), ("luminal A", "luminal B"), ("ER+", "ER-")]
)
def test_classes_that_only_resemble_each_other(positive, other):
    assert mm.evaluate({"label": [positive, other], "score": [0.9, 0.1]}, positive_class=positive)["f1"] == 1


@pytest.mark.parametrize(
    ("mark", "advice"), [(-100, "=-100"), (-1, "=-1"), (255, " 255"), (None, " nan"), ("unknown", " unknown")]
)
@pytest.mark.parametrize("flags", ["", "--positive-class 1"])
def test_unlabelled_rows_are_left_out_only_on_request(command, mark, advice, flags):
    more = STUDY[:3].assign(image_id=list("abc"), label=mark, score=np.nan if mark is None else 0.5)
    more.loc[0, "score"] = 0.9
    table = pd.concat([STUDY, more.fillna({"score": 0.5})])
    assert command.following(f"score t.csv {flags}", f"--ignore-label{advice}", t=table)["auc"] == AUC


def test_a_measure_from_a_file(command, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import monai_mammo as mm\nmm.register_measure('cancers_found', lambda c: c.tp, reads='counts')\n"
    )
    found = command("score t.csv --measures-from mine.py --measures cancers_found --interval percentile", t=STUDY)
    assert found["cancers_found"] == ((STUDY.score >= 0.5) & (STUDY.label == 1)).sum()


def test_patches_in_a_comparison_are_paired_by_image():
    patches = [study(seed=seed).assign(image_id=lambda t: t.index // 2).drop(columns="view") for seed in (0, 1)]
    found = mm.compare(patches[0], patches[1][::-1], measures="auc", patch_pooling="mean", bootstrap=50)["auc"]
    expected = mm.compare(STUDY, study(seed=1), measures="auc", level="breast", bootstrap=50)["auc"]
    assert (found.difference, found.p_value) == pytest.approx((expected.difference, expected.p_value))


def test_the_columns_of_tidymodels():
    words = np.array(["benign", "malignant"])
    scores = {".pred_benign": 1 - STUDY.score, ".pred_malignant": STUDY.score}
    assert (
        mm.evaluate({"truth": words[STUDY.label], ".pred_class": words[STUDY.score.round().astype(int)], **scores})[
            "auc"
        ]
        == AUC
    )


def test_a_submission_may_name_its_scores_as_the_labels_are_named():
    scores, labels = ({"image_id": STUDY.image_id, "target": STUDY[name]} for name in ("score", "label"))
    assert mm.evaluate(scores, labels=labels)["auc"] == AUC
    with pytest.raises(mm.InputError, match="Name the scores"):
        mm.evaluate(labels, labels=labels)


def test_rows_that_repeat_for_each_seed_are_sent_to_the_table_command():
    runs = {name: np.tile(STUDY[name], 2) for name in STUDY} | {"seed": np.repeat([1, 2], len(STUDY))}
    with pytest.raises(mm.InputError, match="differ in 'seed'.*runs='seed'"):
        mm.evaluate(runs)
    without_ids = {name: runs[name] for name in ("label", "score", "seed")}
    with pytest.raises(mm.InputError, match="same labels in the same order.*runs='seed'"):
        mm.evaluate(without_ids)
    assert mm.summarize(without_ids, runs="seed", bootstrap=0)


def test_models_are_paired_by_ids_with_and_without_an_extension():
    other = STUDY.assign(image_id=STUDY.image_id + ".png")[::-1]
    assert mm.compare(STUDY, other, measures="auc", bootstrap=10)["auc"].interval == (0, 0)


def test_rows_that_are_breasts_are_called_breasts():
    exams = {"label": [[1, 0], [0, 0], [0, 1]], "score": [[0.9, 0.1], [0.2, 0.3], [0.6, 0.5]]}
    assert "Cases: 6 breasts, 3 exams; 2 positive." in str(mm.evaluate(exams, "screening", views=("L", "R")))
