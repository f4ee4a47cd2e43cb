"""Whatever the postprocessing does, the numbers are scikit-learn's on what it puts out."""

import warnings

import numpy as np
import pytest
import torch
from ignite.engine import Engine
from monai.data import MetaTensor
from monai.engines import IterationEvents
from monai.handlers import PostProcessing
from monai.inferers import SlidingWindowInferer
from monai.transforms import (
    Activationsd,
    AsDiscreted,
    Compose,
    EnsureTyped,
    Flipd,
    GaussianSmoothd,
    KeepLargestConnectedComponentd,
    Lambdad,
    RandGaussianNoised,
    ScaleIntensityd,
    ShiftIntensityd,
    ToNumpyd,
)
from pytest import approx
from scipy.special import expit
from sklearn.metrics import brier_score_loss, f1_score, roc_auc_score

import monai_mammo as mm
from tests.handlers.loops import Function, blobs, by_hand, evaluator, items, mean_jaccard, score

RNG = np.random.default_rng(0)
LABELS = np.arange(30) % 2
Z = torch.from_numpy(RNG.normal(size=(30, 1)) + 1.6 * LABELS[:, None] - 0.8).float()
NOISE = torch.from_numpy(RNG.normal(size=(30, 8))).float()
SIGMOID, CUT = Activationsd("pred", sigmoid=True), AsDiscreted("pred", threshold=0.5)
MEASURES = {"protocol": None, "measures": ["auc", "brier", "f1"]}


def step(function):
    return Lambdad("pred", function)


def measured(outputs, *steps, network=None, **options):
    benchmark = mm.MammoBenchmark(verbose=False, **MEASURES, **options)
    postprocessing = Compose(steps) if steps else None
    evaluator(items(outputs, LABELS), benchmark, postprocessing=postprocessing, network=network, batch_size=8).run()
    return dict(benchmark.result)


def expected(probabilities, decisions=None):
    probabilities = np.asarray(probabilities, float).ravel()
    decisions = probabilities >= 0.5 if decisions is None else np.asarray(decisions).ravel()
    values = roc_auc_score(LABELS, probabilities), brier_score_loss(LABELS, probabilities), f1_score(LABELS, decisions)
    return approx(dict(zip(MEASURES["measures"], values)), abs=1e-6)


ON_LOGITS = [
    lambda: step(lambda x: x / 2.5),
    lambda: step(lambda x: x + 0.4 * torch.sin(3 * x)),
    lambda: step(lambda x: x.mul_(1.5).sub_(0.2)),
    lambda: step(lambda x: torch.from_numpy(3 * np.tanh(np.asarray(x) / 2))),
    lambda: step(lambda x: x.flip(0)),
    lambda: step(lambda x: x * (x.abs() > 0.1)),
    lambda: ShiftIntensityd("pred", -0.3),
    lambda: ScaleIntensityd("pred", None, None, factor=0.5),
    lambda: RandGaussianNoised("pred", prob=1, std=0.3),
    lambda: EnsureTyped("pred", dtype=torch.float64),
]
TO_ONE_SCORE = [
    lambda: [step(lambda x: x.mean(0, keepdim=True)), SIGMOID],
    lambda: [step(lambda x: x.max(0, keepdim=True)[0]), step(torch.sigmoid)],
    lambda: [SIGMOID, step(lambda x: x.mean(0, keepdim=True))],
    lambda: [SIGMOID, step(lambda x: x.amax(0, keepdim=True))],
    lambda: [Activationsd("pred", softmax=True), step(lambda x: x[-1:])],
    lambda: [step(lambda x: x.log_softmax(0)[1].exp().reshape(1))],
    lambda: [step(lambda x: 1 / (1 + torch.exp(-x[:1])))],
    lambda: [Activationsd("pred", other=lambda x: x.topk(2, 0).values.mean(0, keepdim=True).sigmoid())],
]
ON_PROBABILITIES = [
    lambda: step(lambda p: p**1.5),
    lambda: step(lambda p: p.clamp(0.2, 0.9)),
    lambda: step(lambda p: torch.sigmoid(0.7 * torch.logit(p, 1e-6) - 0.1)),
    lambda: step(lambda p: torch.tensor([0.9 * p.item()])),
    lambda: EnsureTyped("pred"),
]
THRESHOLDS = [
    lambda cut: AsDiscreted("pred", threshold=cut),
    lambda cut: step(lambda p: torch.le(torch.tensor(cut), p).float()),
    lambda cut: step(lambda p: torch.where(p >= cut, 1, 0)),
    lambda cut: Compose([AsDiscreted("pred", threshold=cut), AsDiscreted("pred", to_onehot=2)]),
]


def random_chain(seed):
    rng = np.random.default_rng(seed)

    def some(makers, most):
        return [makers[at]() for at in rng.integers(len(makers), size=rng.integers(most + 1))]

    steps = [*some(ON_LOGITS, 3), *TO_ONE_SCORE[seed % len(TO_ONE_SCORE)](), *some(ON_PROBABILITIES, 2)]
    split = int(rng.integers(len(steps) + 1))
    return Compose([Compose(steps[:split]), *steps[split:]]).set_random_state(seed)


@pytest.mark.parametrize("seed", range(32))
def test_random_chains_agree_with_scikit_learn_and_a_threshold_changes_only_the_decisions(seed):
    outputs, cut = Z + NOISE[:, : 2 + seed % 3], 0.3 + seed % 4 / 10
    chain = random_chain(seed)
    answers = [float(chain({"pred": row.clone()})["pred"]) for row in outputs]
    again = random_chain(seed)  # inside a function, so that the engine's Compose does not seed it anew
    assert measured(outputs, lambda data: again(data)) == expected(answers)
    benchmark, threshold = mm.MammoBenchmark(verbose=False, **MEASURES), THRESHOLDS[seed // 8](cut)
    late = PostProcessing(threshold, ("MODEL_COMPLETED", "ITERATION_COMPLETED")[seed % 2])
    evaluator(items(outputs, LABELS), benchmark, late, postprocessing=random_chain(seed), batch_size=8).run()
    assert dict(benchmark.result) == expected(answers, np.array(answers) >= cut)


@pytest.mark.parametrize("last", [[], [CUT], [step(torch.round)]])
@pytest.mark.parametrize(
    ("outputs", "steps", "logit"),
    [
        (Z + NOISE[:, :2] * torch.tensor([3, 1]), [step(lambda x: x.mean(0, keepdim=True))], lambda x: x.mean(1)),
        (torch.cat([NOISE[:, :1], Z], 1), [], lambda x: x[:, 1]),
        (Z, [step(lambda x: x / 2.5)], lambda x: x / 2.5),
        (Z + NOISE - 1.5, [step(lambda x: x.max(0, keepdim=True).values)], lambda x: x.amax(1)),
    ],
    ids=["mean of views", "two heads", "temperature", "maximum of patches"],
)
def test_a_sigmoid_and_a_threshold_after_any_step(outputs, steps, logit, last):
    assert measured(outputs, *steps, SIGMOID, *last) == expected(logit(outputs).double().sigmoid())


@pytest.mark.parametrize("last", [AsDiscreted("pred", argmax=True), step(lambda p: (p[1:] > p[:1]).long())])
def test_before_an_argmax_two_channels_rank_by_their_difference(last):
    outputs = torch.cat([NOISE[:, :1], Z], 1)
    assert measured(outputs, last) == expected(outputs.diff().double().sigmoid())
    for before, values in [([SIGMOID], outputs), ([], outputs.sigmoid())]:
        if isinstance(last, AsDiscreted) or not before:
            assert measured(values, *before, last)["auc"] == approx(roc_auc_score(LABELS, values.diff()))


def test_two_independent_probabilities_rank_by_the_positive_one():
    outputs = torch.cat([NOISE[:, :1], Z], 1).sigmoid()
    assert dict(by_hand(outputs, LABELS, None, measures=MEASURES["measures"])) == expected(outputs[:, 1])


def small_logits(layer):
    torch.nn.init.constant_(layer.weight, 0.01)
    torch.nn.init.constant_(layer.bias, 0.2)
    return layer


@pytest.mark.parametrize("steps", [[], [step(lambda x: x / 1.1)]])
@pytest.mark.parametrize("shape", [(-1, 1), (-1,)])
def test_a_linear_layers_output_is_logits_however_it_looks(shape, steps):
    layer = small_logits(torch.nn.Linear(1, 1))
    steps = steps if len(shape) == 2 else []
    found = measured(Z, *steps, network=Function(lambda x: layer(x).reshape(shape)))
    assert found == expected(expit((0.2 + 0.01 * Z.double()) / (1.1 if steps else 1)))


@pytest.mark.parametrize("last", [torch.nn.Sigmoid(), Function(torch.sigmoid_), torch.nn.LogSigmoid()])
def test_a_networks_own_activation_is_seen_and_saturates_at_no_cost(last):
    network = torch.nn.Sequential(Function(lambda x: 50 * x), last)
    assert measured(Z, network=network) == measured(Z, network=network, activation="sigmoid") == measured(50 * Z)


@pytest.mark.parametrize("inferer", [None, SlidingWindowInferer((16, 16), overlap=0.5, mode="gaussian")])
def test_a_convolutions_output_is_logits_too(inferer):
    logits, truth = blobs()
    result = score(items(logits, truth), loop={"network": small_logits(torch.nn.Conv2d(1, 1, 1)), "inferer": inferer})
    assert result["jaccard"] == approx(truth.mean().item())


def test_a_plain_engines_step_and_output_transform_are_followed():
    batches = list(zip(Z.split(8), torch.from_numpy(LABELS).split(8)))
    for process, transform in [
        (lambda _, batch: ((batch[0].sigmoid() >= 0.3).long(), batch[1]), None),
        (lambda _, batch: batch, lambda output: (output[0].sigmoid() >= 0.3, output[1])),
    ]:
        benchmark = mm.MammoBenchmark(engine=(engine := Engine(process)), output_transform=transform, **MEASURES)
        engine.run(batches)
        assert dict(benchmark.result) == expected(Z.sigmoid(), Z.sigmoid() >= 0.3)


def test_a_users_own_handler_is_followed():
    benchmark = mm.MammoBenchmark(**MEASURES)
    engine = evaluator(items(Z, LABELS), benchmark, decollate=False)

    def cut(engine):
        engine.state.output["pred"].sigmoid_().round_()

    handle = engine.add_event_handler(IterationEvents.MODEL_COMPLETED, cut)
    engine.run()
    assert dict(benchmark.result) == expected(Z.sigmoid())
    handle.remove()
    assert not engine.has_event_handler(cut)


def test_the_postprocessing_runs_once_per_case_and_is_left_as_it_was():
    calls, converter = [], SIGMOID.converter
    measured(Z, step(lambda x: calls.append(1) or x), SIGMOID)
    measured(Z, SIGMOID)
    assert len(calls) == len(Z) and SIGMOID.converter is converter


def test_an_activation_outside_torch_is_not_applied_again():
    outside = step(lambda x: torch.from_numpy(expit(np.asarray(x))))
    assert measured(Z, outside, activation="sigmoid") == expected(Z.sigmoid())


@pytest.mark.parametrize(
    "last",
    [
        lambda p: p.numpy() > 0.5,
        lambda p: int(p.item() > 0.5),
        lambda p: [value > 0.5 for value in p.tolist()],
        lambda p: 1 if p > 0.5 else 0,
        lambda p: torch.bucketize(p, torch.tensor([0.5])),
        lambda p: p.masked_fill(p >= 0.5, 1).masked_fill_(p < 0.5, 0),
        lambda p: ~(p < 0.5),
        lambda p: np.argmax(torch.cat([1 - p, p]).numpy()),
        lambda p: torch.cat([1 - p, p]).topk(1)[1],
        lambda p: torch.cat([p, 1 - p]).argmin(0, keepdim=True),
    ],
)
def test_a_decision_that_cannot_be_followed_is_checked_against_the_last_values_seen(last):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the loop's last threshold")
        assert measured(Z, SIGMOID, step(last)) == expected(Z.sigmoid())


def test_scores_that_do_not_explain_the_decisions_are_not_used():
    with pytest.warns(mm.MammoWarning, match="hard 0/1"):
        found = measured(Z, step(lambda x: np.abs(x.numpy()) > 1))
    assert found["auc"] == approx(roc_auc_score(LABELS, Z.abs() > 1))


def test_values_that_only_become_arrays_are_still_followed():
    assert measured(Z, SIGMOID, CUT, ToNumpyd(["pred", "label"])) == expected(Z.sigmoid())


def test_logits_that_were_shifted_into_probabilities():
    layer = small_logits(torch.nn.Linear(1, 1))
    assert measured(Z, step(lambda x: 10 * x - 1.5), CUT, network=layer) == expected(0.5 + 0.1 * Z)


@pytest.mark.parametrize("last", [[], [CUT]])
def test_a_change_in_place_by_numpy_is_noticed(last):
    def activate(x):
        expit(x.numpy(), out=x.numpy())
        return x

    layer = small_logits(torch.nn.Linear(1, 1))
    assert measured(Z, step(activate), *last, network=layer) == expected(expit(0.2 + 0.01 * Z.double()))


def test_percent_is_asked_about():
    with pytest.raises(mm.InputError, match="percent.*activation='none'"):
        measured(Z, SIGMOID, step(lambda p: 100 * p))
    data, loop = items(Z, LABELS), {"postprocessing": Compose([SIGMOID, step(lambda p: 100 * p)])}
    assert score(data, activation="none", threshold=50, loop=loop)["f1"] == approx(f1_score(LABELS, Z >= 0))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_scripted_networks_last_layer_is_seen():
    network = torch.nn.Sequential(small_logits(torch.nn.Linear(1, 1)), torch.nn.Flatten())
    for scripted in (torch.jit.script(network), torch.jit.trace(network, Z)):
        assert measured(Z, network=scripted) == measured(Z, network=network)


def test_log_probabilities():
    logs = torch.nn.functional.logsigmoid(Z)
    assert measured(logs, activation="exp") == expected(Z.sigmoid())
    with pytest.warns(mm.MammoWarning, match="activation='exp'"):
        by_hand(logs, LABELS)


@pytest.mark.slow
def test_a_compiled_network_still_runs():
    layer = small_logits(torch.nn.Linear(1, 1))
    network = torch.compile(layer, backend="eager", fullgraph=True)
    assert (
        measured(Z, SIGMOID, network=network) == measured(Z, network=network) == expected(layer(Z).detach().sigmoid())
    )
    benchmark = mm.MammoBenchmark(engine=(engine := Engine(lambda _, b: (network(b[0]).sigmoid(), b[1]))), **MEASURES)
    engine.run([(Z, LABELS)])
    assert dict(benchmark.result) == expected(layer(Z).detach().sigmoid())


def test_one_convention_for_scores_and_masks():
    values, truth = torch.tensor([-0.2, 0.3, 0.4, 1.2]), torch.tensor([0, 1, 1, 1])
    assert by_hand(values, truth)["sensitivity"] == 1
    assert by_hand(values.reshape(1, 1, 2, 2), truth.reshape(1, 1, 2, 2))["jaccard"] == 1


@pytest.mark.parametrize("steps", [None, step(lambda x: x * 1.0001)])
def test_small_mask_logits_stay_logits(steps):
    truth = blobs()[1]
    assert score(items(0.6 * truth - 0.2, truth), loop={"postprocessing": steps})["jaccard"] == 1


@pytest.mark.parametrize("seed", range(6))
def test_random_chains_on_masks(seed):
    rng, (logits, truth) = np.random.default_rng(seed), blobs()
    spatial = [GaussianSmoothd("pred", 0.7), Flipd("pred", 0), step(lambda x: x * 0.9), step(lambda x: x.clone())]
    chain = [spatial[rng.integers(4)], SIGMOID, spatial[rng.integers(4)]]
    maps = torch.stack([Compose(chain)({"pred": MetaTensor(row)})["pred"] for row in logits]).as_tensor()
    froc = "lesion_sensitivity_at_4"
    plain, cut = (
        score(items(logits, truth), lesions="centre", lesion_floor=0.4, loop={"postprocessing": Compose(chain + last)})
        for last in ([], [CUT])
    )
    assert plain["jaccard"] == cut["jaccard"] == approx(mean_jaccard(maps >= 0.5, truth))
    assert plain[froc] == cut[froc] == by_hand(maps, truth, lesions="centre", lesion_floor=0.4)[froc]


@pytest.mark.parametrize("decollate", [True, False])
@pytest.mark.parametrize(
    "steps",
    [
        [SIGMOID, CUT],
        [step(lambda x: torch.cat([-x, x], -3).argmax(-3, keepdim=True))],
        [CUT, KeepLargestConnectedComponentd("pred", applied_labels=1)],
        [step(lambda x: torch.from_numpy(np.asarray(x) > 0))],
    ],
)
def test_a_threshold_or_an_argmax_hides_no_nan(steps, decollate):
    logits, truth = blobs()
    logits[5] = torch.nan
    if isinstance(steps[-1], KeepLargestConnectedComponentd):
        pytest.importorskip("skimage")
    loop = {"postprocessing": Compose(steps), "decollate": decollate}
    with pytest.raises(mm.InputError, match="'f'.*NaN" if decollate else "'e'.*batch.*NaN"):
        score(items(logits, truth, image_id=list("abcdef")), loop=loop)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:the loop's last threshold")
@pytest.mark.parametrize("last", [np.argmax, lambda x: x.topk(1)[1], lambda x: (-x).argmin()])
def test_other_ways_to_take_an_argmax_keep_the_ranking(last):
    assert measured(torch.cat([-Z, Z], 1) / 2, step(last)) == expected(Z.sigmoid())


def test_an_argmax_of_one_output_is_refused():
    with pytest.raises(mm.InputError, match="argmax of a single output"):
        measured(Z, AsDiscreted("pred", argmax=True))


def test_stored_predictions_keep_the_threshold_that_cut_their_mean(tmp_path):
    data = [item | {"patient_id": n % 2 + n // 4 * 2} for n, item in enumerate(items(Z, LABELS))]
    benchmark = mm.MammoBenchmark(level="patient", output_dir=tmp_path, report=False, verbose=False)
    evaluator(data, benchmark, postprocessing=Compose([SIGMOID, AsDiscreted("pred", threshold=0.3)])).run()
    again, usual = (mm.evaluate(tmp_path / "predictions.csv", level="patient", threshold=cut) for cut in (None, 0.5))
    assert dict(again) == approx(dict(benchmark.result)) and not again.warnings
    assert again["specificity"] < usual["specificity"]
