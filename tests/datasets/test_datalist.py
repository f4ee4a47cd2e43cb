"""What holds for every data set: splits, the file check, batching and the command."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from benchmarks import fake_sets
from monai_mammo import InputError, load_datalist
from monai_mammo.cli import main

NAMES = ["mias", "cbis_ddsm", "vindr", "rsna", "inbreast", "cmmd", "csv", "dicom"]


@pytest.fixture(scope="module", params=NAMES)
def listed(request, tmp_path_factory):
    root = getattr(fake_sets, request.param)(tmp_path_factory.mktemp(request.param), 120)
    return lambda split=None, **options: load_datalist(request.param, root, split, False, **options)


def ids(items, key="image_id"):
    return [item[key] for item in items]


@pytest.mark.parametrize(("fold", "folds"), [(0, 5), (4, 5), (1, 3)])
def test_splits_share_no_patient_and_lose_no_image(listed, fold, folds):
    splits = [listed(split, fold=fold, folds=folds) for split in ("train", "val", "test")]
    assert all(splits)
    assert sorted(sum(map(ids, splits), [])) == sorted(ids(listed()))
    assert sum(len(set(ids(split, "patient_id"))) for split in splits) == len(set(ids(listed(), "patient_id")))


def test_the_seed_decides_the_split(listed):
    assert listed("val", seed=1) == listed("val", seed=1) != listed("val", seed=2)


def test_items_are_plain_json_and_survive_a_batch(listed):
    from monai.data import decollate_batch, list_data_collate

    items = listed()
    assert json.loads(json.dumps(items, allow_nan=False)) == items
    assert decollate_batch(list_data_collate(items)) == items


def test_folds_are_stratified_and_test_every_image_once(tmp_path):
    fake_sets.rsna(tmp_path, 2000)
    tests = [load_datalist("rsna", tmp_path, "test", False, fold=fold) for fold in range(5)]
    assert Counter(Counter(sum(map(ids, tests), [])).values()) == {1: 2000}
    assert np.ptp([len({item["patient_id"] for item in test if item["label"]}) for test in tests]) <= 1
    assert np.ptp([len(test) for test in tests]) <= 4


def test_row_order_does_not_move_a_patient(tmp_path):
    table = fake_sets.csv(tmp_path, 200) / "cases.csv"
    before = load_datalist("csv", table, "test", False)
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *rows[::-1]]))
    assert load_datalist("csv", table, "test", False) == before[::-1]


def test_missing_files_are_reported_together(tmp_path):
    fake_sets.mias(tmp_path, 6)
    for number in (1, 3, 4, 6):
        (tmp_path / f"mdb00{number}.pgm").touch()
    with pytest.raises(InputError, match="(?s)2 of 6 files are missing: .*mdb002.pgm, .*mdb005.pgm.*Expected layout"):
        load_datalist("mias", tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("vinder", {}, "Did you mean 'vindr'"),
        ("rsna", {}, "lacks train.csv"),
        ("mias", {"split": "valid"}, "Did you mean 'val'"),
        ("mias", {"fold": 5}, "fold below folds"),
        ("mias", {"fold": "1"}, "whole numbers"),
        ("mias", {"folds": 2}, "at least 3"),
    ],
)
def test_bad_arguments(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        load_datalist(name, fake_sets.mias(tmp_path, 20), check_files=False, **options)


def test_the_command_writes_what_monai_reads(tmp_path, capsys):
    from monai.data import load_decathlon_datalist

    output = tmp_path / "list.json"
    command = ["datalist", "rsna", str(fake_sets.rsna(tmp_path, 200)), "--no-check-files", "-o", str(output)]
    assert main(command) == main(command) == 0
    printed = capsys.readouterr().out
    assert "Label 1 where cancer=1" in printed
    assert ["train", "120", "30"] in [line.split()[:3] for line in printed.splitlines()]
    for key, split in [("training", "train"), ("validation", "val"), ("test", "test")]:
        read = load_decathlon_datalist(output, False, key)
        stripped = [{k: v.strip() if isinstance(v, str) else v for k, v in item.items()} for item in read]
        assert stripped == load_datalist("rsna", tmp_path, split, False)

    written = output.read_bytes()
    assert main([*command, "--fold", "1"]) == 1
    assert output.read_bytes() == written
    assert main([*command, "--fold", "1", "--overwrite"]) == 0
    assert output.read_bytes() != written


def test_listing_needs_no_torch(tmp_path):
    code = (
        "import sys, monai_mammo as mm; mm.load_datalist('mias', '.', check_files=False); print('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=fake_sets.mias(tmp_path, 9), capture_output=True, text=True)
    assert done.stdout == "False\n"


def test_a_datalist_of_release_0_1_opens_and_its_folds_have_not_moved():
    from monai.data import load_decathlon_datalist

    folder = Path(__file__).parent / "release_0_1"
    for key, split in [("training", "train"), ("validation", "val"), ("test", "test")]:
        stored = load_decathlon_datalist(folder / "datalist.json", False, key)
        today = load_datalist("csv", folder / "cases.csv", split, check_files=False)
        assert [{k: v.strip() if isinstance(v, str) else v for k, v in item.items()} for item in stored] == today
