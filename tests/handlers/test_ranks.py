"""Two gloo ranks under torchrun. `two_ranks` has the scenes."""

import json

import numpy as np
import pytest
from pytest import approx
from torch.utils.data import DistributedSampler

import monai_mammo as mm
from monai_mammo.collect.sampler_duplicates import join_ranks, real_rows
from tests.handlers import two_ranks
from tests.handlers.launch import python_m
from tests.handlers.loops import reference

TRUTH = {"images": 5, **reference(two_ranks.LABELS, two_ranks.LOGITS)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    python_m("tests.handlers.two_ranks", folder, ranks=2)
    return folder


@pytest.fixture(scope="module")
def ranks(folder):
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in (0, 1)]


def part_of(outcome, expected):
    assert isinstance(outcome, dict), outcome
    return {name: outcome[name] for name in expected}


@pytest.mark.parametrize("scene", two_ranks.scenes(0, None))
def test_every_rank_gets_the_one_process_result(scene, ranks):
    assert part_of(ranks[0][scene], TRUTH) == approx(TRUTH)
    assert ranks[0][scene] == ranks[1][scene]


def test_single_metrics_on_a_rank_with_no_cases(ranks):
    assert ranks[1]["none on rank 1"]["single_auc"] == approx(TRUTH["auc"])


@pytest.mark.parametrize("model", [*two_ranks.MODELS, "boxes"])
def test_every_kind_of_model(model, ranks):
    if model == "boxes":
        expected = two_ranks.boxes_by_hand(two_ranks.BOXES)
    else:
        expected = two_ranks.in_engine(two_ranks.MODELS[model][0], **two_ranks.MODELS[model][1])
    for rank in ranks:
        assert part_of(rank[model], expected) == approx(expected)


def test_duplicates_that_nothing_marks_are_an_error_at_the_first_batch(ranks):
    for rank in ranks:
        assert "sampler='disjoint'" in rank["by hand, unnamed"]
        assert rank["all on each"].startswith("iteration 1:") and "distributed=False" in rank["all on each"]


def test_a_late_rank_is_named_and_waited_for_as_long_as_the_group_waits(ranks):
    assert part_of(ranks[0]["a late rank"], TRUTH) == approx(TRUTH)
    assert any("waiting for rank 1, for up to 77 s" in note for note in ranks[0]["a late rank"]["notes"])


def test_each_files_row_of_details_is_its_own(folder):
    rows = [line.split(",")[:2] for line in (folder / "mammo_score_raw.csv").read_text().split()[1:]]
    scores = {name: float(value) for name, value in rows if value != "nan"}
    expected = {f"{n}.png": value for n, value in enumerate(two_ranks.LOGITS.softmax(1)[:, 1].tolist())}
    assert len(rows) == 6 and scores == approx(expected, abs=1e-4)


def test_equal_cases_are_not_padding(ranks):
    assert ranks[0]["true twins"]["images"] == 6


def test_one_rank_writes(folder):
    assert mm.evaluate(folder / "from_0" / "predictions.csv")["auc"] == approx(TRUTH["auc"])
    assert not (folder / "from_1").exists()
    assert mm.evaluate(folder / "only_1" / "predictions.csv")["auc"] == approx(TRUTH["auc"])
    assert "sanghvi2026_auc" in (folder / "metrics.csv").read_text()


def test_a_handler_on_one_rank(ranks):
    assert part_of(ranks[0]["rank 0 alone"], TRUTH) == approx(TRUTH)
    assert "rank 1 did not join" in ranks[0]["rank 0 only"] and "distributed=False" in ranks[0]["rank 0 only"]


def test_bad_input_on_one_rank_stops_all(ranks):
    assert ranks[0]["bad on rank 1"].endswith(ranks[1]["bad on rank 1"])
    assert "rank 1: " in ranks[0]["bad on rank 1"] and "not one-hot" in ranks[1]["bad on rank 1"]
    assert part_of(ranks[0]["after the faults"], TRUTH) == approx(TRUTH)


def test_a_rank_that_dies(ranks):
    assert "rank 1 did not join" in ranks[0]["a rank dies"]


@pytest.mark.parametrize("known_by", ["sampler", "image_id"])
@pytest.mark.parametrize("world", [2, 3, 4, 8])
def test_padding_at_any_size(world, known_by):
    for size in range(1, 20):
        parts, real = [], []
        for rank in range(world):
            sampler = DistributedSampler(range(size), world, rank)
            given = np.array(list(sampler))
            ids = {"image_id": given.astype(str).astype(object)} if known_by == "image_id" else {}
            parts.append({"values": given + 0.5, **ids})
            real.append(real_rows(sampler, len(given), 1) if known_by == "sampler" else None)
        assert sorted(join_ranks(parts, real, by_id=True)[0]["values"] - 0.5) == list(range(size))
