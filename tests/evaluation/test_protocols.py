import random
from contextlib import suppress
from pathlib import Path

import pytest

import monai_mammo as mm
from tests.evaluation.studies import study

SHIPPED = sorted((Path(__file__).parents[2] / "configs/protocols").glob("*.yaml"))


def test_the_shipped_protocols():
    primaries = {
        path.stem: mm.evaluate(study(), path.stem).primary for path in SHIPPED if "task" not in path.read_text()
    }
    assert primaries == {"rsna2023": "pf1", "sanghvi2026": "f1", "screening": "auc", "yaqub2023": "accuracy"}
    assert {"yaqub2023_mcc", "sanghvi2026_recall_at_fpr_0.1"} < set(mm.evaluate(study()).metrics())


def test_protocols_keep_their_own_settings():
    both = mm.evaluate(study(), ["sanghvi2026", "rsna2023"])
    assert both["rsna2023_auc"] == mm.evaluate(study(), "rsna2023")["auc"] != both["auc"] == both["sanghvi2026_auc"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_protocol_works_by_path_and_yields_to_overrides(tmp_path, encoding):
    path = tmp_path / "mine.yaml"
    path.write_text("title: Étude\nmeasures: [F1, auc]\nlevel: patient\nthreshold: 0.3\n", encoding)
    assert mm.evaluate(study(), path).metrics() == {
        f"mine_{name}": value
        for name, value in mm.evaluate(study(), measures="f1,auc", level="patient", threshold=0.3).items()
    }
    assert mm.evaluate(study(), path, level="image").counts["cases"] == 240


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("measures: [auc]\ntreshold: 0.3", "unknown key 'treshold'. Did you mean 'threshold'"),
        ("measures: [sensitivty]", "Did you mean 'sensitivity'"),
        ("measures: [auc]\nmeasures: [f1]", "twice"),
        ("measures: &a [auc]\nby: *a", "alias"),
        ("measures: [auc", "not valid YAML"),
        ("", "no keys"),
    ],
)
def test_a_bad_protocol_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(mm.InputError, match=f"mine.yaml: .*{message}"):
        mm.evaluate(study(), tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "yaqub"}, "Did you mean 'yaqub2023'"),
        ({"treshold": 0.3}, "Did you mean 'threshold'"),
        ({"measures": "recall_at_fpr_10"}, "fraction"),
        ({"bootstrap": 10**9}, "100,000"),
        ({"threshold": 50}, "probability between 0 and 1"),
        ({"level": "brest"}, "Did you mean 'breast'"),
        ({"columns": {"scores": "x"}}, "Did you mean 'score'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(mm.InputError, match=message):
        mm.evaluate(study(), **options)


@pytest.mark.filterwarnings("ignore::monai_mammo.errors.MammoWarning")
def test_damaged_protocols_give_a_result_or_a_clear_error(tmp_path):
    rng, cases, path, scored = random.Random(0), study(patients=5), tmp_path / "fuzz.yaml", 0
    keys = "name title primary percent notes published measures threshold activation positive_class level by seed"
    values = [
        "[]",
        "{}",
        "~",
        "[[1]]",
        "{a: b}",
        "{rows: 1}",
        "{1: 2}",
        ".nan",
        "-1",
        "9" * 400,
        "2024-13-45",
        "true",
        "x",
    ]
    for _ in range(600):
        data = bytearray(rng.choice(SHIPPED).read_bytes())
        if rng.random() < 0.4:
            data[rng.randrange(len(data))] = rng.randrange(256)
        else:
            data = f"{rng.choice(keys.split())}: {rng.choice(values)}\n".encode() + b"primary: f1\n" * (
                rng.random() < 0.9
            )
        path.write_bytes(data)
        with suppress(mm.InputError):
            scored += bool(str(mm.evaluate(cases, path)))
    assert 25 < scored < 550


def test_a_dictionary_is_a_protocol():
    result = mm.evaluate(study(), [{"measures": ["auc"], "level": "breast"}, "yaqub2023"])
    assert result["custom_auc"] == mm.evaluate(study(), "rsna2023")["auc"]
    with pytest.raises(mm.InputError, match="protocol dictionary: unknown key 'levle'"):
        mm.evaluate(study(), {"measures": ["auc"], "levle": "breast"})
