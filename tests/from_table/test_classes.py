import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

import monai_mammo as mm
from monai_mammo.tables import csv_text

rng = np.random.default_rng(0)
TRUE = rng.integers(0, 4, 80)
LOGITS = rng.normal(size=(80, 4)) + 2 * np.eye(4)[TRUE]
PROBABILITIES, CHOSEN, LETTERS = softmax(LOGITS, 1), LOGITS.argmax(1), np.array(list("ABCD"))


def kappa(true, chosen, classes=range(4)):
    return pytest.approx(metrics.cohen_kappa_score(true, chosen, labels=list(classes), weights="quadratic"))


def columns(stem, names, values=PROBABILITIES):
    return {f"{stem}{name}": column for name, column in zip(names, values.T)}


@pytest.mark.parametrize(
    ("flags", "table"),
    [
        ("", {"y_true": TRUE, **columns("prob_", range(4))}),
        ("", {"label": TRUE, **columns("score_", range(4), LOGITS)}),
        ("", {"label": TRUE, **columns("logit", range(4), LOGITS)}),
        ("", {"label": TRUE, "probs": PROBABILITIES.tolist()}),
        ("", {"label": np.eye(4, dtype=int)[TRUE].tolist(), "logits": LOGITS.tolist()}),
        ("--activation exp", {"label": TRUE, "score": np.log(PROBABILITIES).tolist()}),
        ("--protocol density", {"label": LETTERS[TRUE], **columns("prob_", range(4))}),
        ("--protocol density", {"label": TRUE + 1, **columns("prob_", "ABCD")}),
        ("--protocol density", {"label": TRUE, **columns("p_", "DCBA", PROBABILITIES[:, ::-1])}),
        ("--protocol birads", {"label": [f"BI-RADS {i + 2}" for i in TRUE], **columns("prob_", "2345")}),
        ("--score-column w,x,y,z --protocol multiclass", {"label": TRUE, **columns("", "wxyz")}),
    ],
)
def test_one_score_per_class(command, flags, table):
    found = command(f"score t.csv --bootstrap 0 {flags}", t=table)
    assert found["kappa_quadratic"] == kappa(TRUE, CHOSEN)
    assert found["auc_macro"] == pytest.approx(metrics.roc_auc_score(TRUE, PROBABILITIES, multi_class="ovr"))


@pytest.mark.parametrize("absent", range(4))
def test_an_absent_class_shifts_nothing(absent):
    kept = (absent != TRUE) & (absent != CHOSEN)
    true, chosen, scores = TRUE[kept], CHOSEN[kept], PROBABILITIES[kept]
    for protocol, table in [
        ("multiclass", {"label": true, "prediction": chosen}),
        ("multiclass", {"label": LETTERS[true], "prediction": LETTERS[chosen]}),
        ("multiclass", {"label": true, "score": scores}),
        ("density", {"label": true + 1, "prediction": chosen + 1}),
        ("density", {"label": LETTERS[true], "score": scores}),
        ("density", {"label": true + 1, **columns("prob_", "1234", scores)}),
        ("birads", {"label": true + 2, "predicted_label": chosen + 2}),
    ]:
        assert mm.evaluate(table, protocol)["kappa_quadratic"] == kappa(true, chosen), table.keys()


def test_birads_categories_or_places(command):
    table = {"label": TRUE + 1, "score": np.c_[PROBABILITIES, np.zeros(80)].tolist()}
    found = command.following("score t.csv --protocol birads", "--class-names 1,2,3,4,5", t=table)
    assert found["kappa_quadratic"] == kappa(TRUE, CHOSEN)


def test_words_get_their_order_from_class_names():
    words = np.array(["fatty", "scattered", "heterogeneous", "extreme"])
    table = {"label": words[TRUE], "prediction": words[CHOSEN]}
    with pytest.raises(mm.InputError, match="class_names"):
        mm.evaluate(table, "density")
    assert mm.evaluate(table, "density", class_names=words)["kappa_quadratic"] == kappa(TRUE, CHOSEN)
    assert mm.evaluate({"label": words[TRUE], **columns("prob_", words)})["kappa_quadratic"] == kappa(TRUE, CHOSEN)


def test_some_classes_against_the_rest():
    result = mm.evaluate({"label": LETTERS[TRUE], **columns("prob_", "ABCD")}, positive_class=["C", "D"])
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(TRUE >= 2, PROBABILITIES[:, 2:].sum(1)))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"label": [0, 7], "score": PROBABILITIES[:2]}, "row 1: label is '7', but the classes are"),
        ({"label": [0, -100, 2], "prediction": [0, 1, 2]}, "row 1: .*ignore_label=-100"),
        ({"label": [0, 1, 2], "score": [0.1, 0.2, 0.3]}, "one score per class"),
        ({"label": [[1, 1, 0]], "score": [[0.1, 0.2, 0.7]]}, "set channel"),
    ],
)
def test_bad_classes_are_named(table, message):
    with pytest.raises(mm.InputError, match=message):
        mm.evaluate(table, "multiclass")


@pytest.mark.parametrize(
    ("table", "reading", "repeated"),
    [
        ({"label": TRUE, "score": LOGITS}, {}, {}),
        ({"label": TRUE, "score": LOGITS}, {"activation": "sigmoid", "ignore_label": 2}, {"protocol": "density"}),
        ({"label": TRUE, "score": LOGITS}, {"class_names": ["class 1", "=x", "é", "7"]}, {}),
        ({"label": TRUE, "score": LOGITS}, {}, {"positive_class": [2, 3], "ignore_label": 0}),
        ({"label": TRUE + 2, "prediction": CHOSEN + 2}, {}, {"protocol": "birads"}),
        ({"label": TRUE > 1, "score": -np.abs(LOGITS[:, 0])}, {"activation": "exp"}, {}),
        ({"label": TRUE > 1, "score": -np.abs(LOGITS[:, 0])}, {"activation": "sigmoid"}, {}),
        ({"label": TRUE > 1, "score": LOGITS[:, 3], "image_id": np.arange(80) // 2}, {"patch_pooling": "mean"}, {}),
    ],
)
def test_stored_predictions_give_the_same_numbers(tmp_path, table, reading, repeated):
    result = mm.evaluate(table, **reading, **repeated)
    (tmp_path / "predictions.csv").write_text(csv_text(result.columns()), "utf-8")
    for stored in tmp_path / "predictions.csv", pd.read_csv(tmp_path / "predictions.csv", float_precision="round_trip"):
        if "class_names" not in reading or not isinstance(stored, pd.DataFrame):
            assert dict(mm.evaluate(stored, **repeated)) == pytest.approx(dict(result), nan_ok=True)


def test_numbers_beside_lettered_columns_may_count_from_0_or_1(command):
    kept = TRUE < 3
    table = {"label": TRUE[kept] + 1, **columns("prob_", "ABCD", PROBABILITIES[kept])}
    found = command.following("score t.csv --protocol density", "--class-names 1,2,3,4", t=table)
    assert found["kappa_quadratic"] == kappa(TRUE[kept], CHOSEN[kept])
    assert "1 is A, 2 is B" in str(mm.evaluate({"label": TRUE + 1, "score": LOGITS}, "density"))


def graded(count=4):
    label = np.arange(80) % count
    return label, np.eye(4)[label] * 0.6 + 0.1


def test_labels_from_one_are_never_ignored_on_advice():
    label, scores = graded()
    with pytest.raises(mm.InputError, match=r"class_names=\[1, 2, 3, 4\]") as error:
        mm.evaluate({"label": label + 1, "score": scores})
    assert "ignore_label" not in str(error.value)
    assert mm.evaluate({"label": label + 1, "score": scores}, class_names=[1, 2, 3, 4])["accuracy"] == 1


@pytest.mark.parametrize(("negative", "positive"), [(-1, 1), (1, 2)])
def test_two_classes_with_other_numbers_ask_for_the_positive_one(negative, positive):
    with pytest.raises(mm.InputError, match=f"set positive_class={positive}\\.$"):
        mm.evaluate({"label": [negative, positive], "score": [0.1, 0.9]})


def test_a_code_for_a_missing_label_is_no_class():
    with pytest.raises(mm.InputError, match="ignore_label=99"):
        mm.evaluate({"label": [0, 1, 99], "score": [0.1, 0.9, 0.5]}, positive_class=1)


def test_letters_need_no_protocol():
    label, scores = graded()
    assert mm.evaluate({"label": np.array(list("ABCD"))[label[label > 0]], "score": scores[label > 0]})["accuracy"] == 1


def test_labels_and_outputs_that_count_from_different_numbers_are_refused():
    label, scores = graded(3)
    for cases in {"label": label + 1, "score": scores}, {"label": label, "prediction": label + 1}:
        with pytest.raises(mm.InputError, match="count from 0 and the other from 1"):
            mm.evaluate(cases)
        assert mm.evaluate(cases, class_names=["0", "1", "2", "3"])["accuracy"] == 0
    with pytest.raises(mm.InputError, match=r"set class_names=\[1, 2, 3, 4\]"):
        mm.evaluate({"label": label + 1, "score": scores}, "density")
    assert mm.evaluate({"label": label + 1, "score": scores}, "density", class_names=[1, 2, 3, 4])["accuracy"] == 1


def test_separate_probabilities_of_several_positive_classes_give_their_share():
    label, scores = graded()
    result = mm.evaluate(
        {"label": label, "score": scores * 1.3}, ["density", "screening"], positive_class=["C", "D"], level="image"
    )
    assert result["kappa"] == result["auc"] == 1 and result["brier"] == pytest.approx(0.2**2)
    with pytest.raises(mm.InputError, match=r"protocol=\['density', 'sanghvi2026'\]"):
        mm.evaluate({"label": label, "score": scores}, "density", positive_class=[2, 3])
