"""What a loop hands over: the value convention, ignored labels, and errors that come at the first batch."""

import inspect

import numpy as np
import pytest
from scipy.special import expit, log_expit, log_softmax

import monai_mammo as mm
from monai_mammo.evaluation.cases import id_table
from monai_mammo.evaluation.evaluate import check_cases
from monai_mammo.evaluation.kinds.overlap import Masks
from monai_mammo.evaluation.outputs import Outputs, read_outputs
from monai_mammo.evaluation.protocols import make_plan
from monai_mammo.evaluation.settings import CHECKS, ScoringOptions
from tests.evaluation.studies import from_loop, reference, rescored, study, without

RNG = np.random.default_rng(0)
Y = study()["label"]
Z, NOISE = RNG.normal(2 * Y - 1), RNG.normal(size=len(Y))
EXPECTED = reference(Y, expit(Z))
IDS = without(study(), "label", "score")


@pytest.mark.parametrize(
    ("scores", "activation"),
    [
        (Z, None),
        (expit(Z), None),
        (np.c_[NOISE, NOISE + Z], None),
        (np.c_[expit(NOISE), expit(Z)], None),  # two independent probabilities
        (np.c_[NOISE, Z], "sigmoid"),
        (log_expit(Z), "exp"),
        (log_softmax(np.c_[NOISE, NOISE + Z], axis=1), "exp"),
        (log_expit(np.c_[NOISE, Z]), "exp"),
    ],
)
def test_every_form_of_one_score_gives_one_result(scores, activation):
    by_option = from_loop(Outputs(Y, scores), measures=list(EXPECTED), activation=activation)
    observed = from_loop(Outputs(Y, scores, activation=activation), measures=list(EXPECTED))
    assert dict(by_option) == dict(observed) == pytest.approx(EXPECTED)


def test_log_probabilities_are_warned_of_and_logits_are_no_log_probabilities():
    with pytest.warns(mm.MammoWarning, match="activation='exp'"):
        from_loop(Outputs(Y, log_expit(Z)))
    with pytest.raises(mm.InputError, match="never above 0"):
        from_loop(Outputs(Y, Z), activation="exp")


@pytest.mark.parametrize("mark", [-100, -1, 255])
@pytest.mark.parametrize("scores", [Z, np.c_[0 * Z, Z]])
@pytest.mark.parametrize("positive_class", [None, 1])
def test_the_advice_on_unlabelled_cases_gives_the_right_number(mark, scores, positive_class):
    kept = np.arange(len(Y)) % 5 > 0
    outputs = Outputs(np.where(kept, Y, mark), np.where(kept, scores.T, np.nan).T)
    with pytest.raises(mm.InputError, match=f"'i0'.*ignore_label={mark}"):
        from_loop(outputs._replace(scores=scores), ids=IDS, positive_class=positive_class)
    result = from_loop(outputs, ids=IDS, measures=list(EXPECTED), positive_class=positive_class, ignore_label=mark)
    assert dict(result) == pytest.approx(reference(Y[kept], expit(Z[kept]))) and result.counts["ignored"] == 48


def test_an_image_without_a_label_keeps_its_mask(tmp_path):
    masks, kept = Masks(RNG.integers(1, 9, (len(Y), 3)).astype(float)), np.arange(len(Y)) >= 40
    ids = IDS | {"early": np.arange(len(Y)) < 40}
    options = {"level": "breast", "bootstrap": 50, "by": "early"}
    result = from_loop(Outputs(np.where(kept, Y, -100), Z), [masks], ids, ignore_label=-100, **options)
    alone = mm.evaluate(
        {name: values[kept] for name, values in (IDS | {"label": Y, "score": Z}).items()}, level="breast"
    )
    assert result["auc"] == alone["auc"] and result["dice"] == pytest.approx(result.per_image()["dice"].mean())
    assert np.array_equal(np.isnan(result.per_image()["correct"]), ~kept)
    assert rescored(result, tmp_path, **options).to_csv() == result.to_csv()


def test_labels_as_words_or_signs():
    for label, options in (np.where(Y, "malignant", "B"), {}), (2 * Y - 1, {"positive_class": 1}):
        assert from_loop(Outputs(label, Z), **options)["auc"] == pytest.approx(EXPECTED["auc"])


@pytest.mark.parametrize(
    ("outputs", "options", "message"),
    [
        (Outputs(np.array([0, 4]), np.eye(4)[:2]), {}, r"row 1 \(image_id 'b'\): the label is 4.* 0 to 3"),
        (Outputs(np.array([0, 1]), np.array([0.2, np.nan])), {}, "'b'.*the score is nan"),
        (Outputs(np.array([0, 0.3]), np.array([0.2, 0.4])), {}, "the label is 0.3"),
        (Outputs(np.array([0, 1]), np.eye(3)[:2]), {"protocol": "density"}, "3 classes, but 4"),
        (Outputs(np.array([0, 1]), np.eye(3)[:2]), {"positive_class": 3}, "classes 0 to 2"),
        (Outputs(np.array([0, 1]), np.eye(3)[:2]), {"measures": "auc"}, "positive_class"),
        (Outputs(np.array([0, 1]), np.eye(2)), {"measures": "dice"}, "needs masks"),
        (Outputs(np.array([0, 1]), np.eye(2)), {"level": "patient"}, "needs patient_id"),
        (Outputs(np.array([0, 1]), np.eye(2)), {"by": "site"}, "no column 'site'"),
    ],
)
def test_a_first_batch_shows_the_error(outputs, options, message):
    with pytest.raises(mm.InputError, match=message):
        from_loop(outputs, ids={"image_id": ["a", "b"]}, scorer=check_cases, **options)


@pytest.mark.parametrize("function", [mm.evaluate, mm.compare, mm.choose_threshold])
def test_every_option_is_typed_and_documented_where_users_look(function):
    parameters = inspect.signature(function).parameters
    assert set(CHECKS) == set(ScoringOptions.__annotations__) <= set(parameters) and "options" not in parameters
    assert "Literal['image', 'breast'" in str(parameters["level"])
    assert all(f"\n    {name}: " in inspect.getdoc(function) for name in CHECKS)


def test_a_loop_s_labels_may_count_from_one():
    ids, outputs = id_table({}, 4), Outputs(np.arange(1, 5), np.eye(4))
    with pytest.raises(mm.InputError, match=r"set class_names=\[1, 2, 3, 4\]"):
        read_outputs(ids, outputs, make_plan().settings)
    labels, _ = read_outputs(ids, outputs, make_plan(class_names=[1, 2, 3, 4]).settings)
    assert labels.label.tolist() == labels.decision.tolist() == [0, 1, 2, 3]
