import json
from pathlib import Path

import pandas as pd
import pytest

from benchmarks import fake_sets
from monai_mammo import InputError, MammoWarning, load_datalist


def patients(items):
    return {item["patient_id"] for item in items}


def touch(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


@pytest.mark.parametrize(
    ("name", "whole", "test", "lesions"),
    [
        ("cbis_ddsm", (3032, 1347), (641, 267), 3568),
        ("cbis_ddsm_mass", (1231 + 361, 602 + 145), (361, 145), 1696),
        ("cbis_ddsm_calc", (1227 + 284, 509 + 119), (284, 119), 1872),
    ],
)
def test_true_counts(data, name, whole, test, lesions):
    items = load_datalist(name, data / "cbis_ddsm", check_files=False)
    tested = [item for item in items if item["split"] == "test"]
    assert [(len(part), sum(item["label"] for item in part)) for part in (items, tested)] == [whole, test]
    assert sum(len(json.loads(item["mask"])) for item in items) == lesions
    assert all("-Test_" in item["image_id"] for item in tested)


def test_a_film_in_both_halves_is_one_item_with_all_its_lesions(tmp_path):
    fake_sets.cbis_ddsm(tmp_path, 32)
    mass, calc = tmp_path / "mass_case_description_train_set.csv", tmp_path / "calc_case_description_test_set.csv"
    pd.read_csv(mass).assign(pathology="BENIGN", assessment=3).to_csv(mass, index=False)
    rows = pd.read_csv(calc)
    rows.loc[0, ["patient_id", "pathology", "assessment"]] = "P_00000", "MALIGNANT", 5
    rows.to_csv(calc, index=False)
    items = load_datalist("cbis_ddsm", tmp_path, check_files=False)
    film, *others = (item for item in items if item["patient_id"] == "P_00000")
    assert len(items) == 31
    assert [film[name] for name in ("label", "birads", "abnormality", "split")] == [1, "5", "both", "test"]
    assert len(json.loads(film["mask"])) == 3
    assert [item["split"] for item in others] == ["dropped"] * 3


def test_shared_patients_leave_training_and_the_test_set_stays_whole(data):
    root = data / "cbis_ddsm"
    test = load_datalist("cbis_ddsm", root, "test", False, fold=3)
    with pytest.warns(MammoWarning, match="^22 patients"):
        rest = load_datalist("cbis_ddsm", root, ["train", "val"], False, fold=3)
    assert len(test) == 641
    assert not patients(rest) & patients(test)
    assert len(patients(rest) | patients(test)) == 1566
    assert len(load_datalist("cbis_ddsm_mass", root, ["train", "val"], False)) == 1231


def test_the_tcia_download_with_windows_paths(tmp_path):
    fake_sets.cbis_ddsm(tmp_path, 32)
    (manifest := tmp_path / "manifest-123").mkdir()
    metadata = pd.read_csv((tmp_path / "metadata.csv").rename(manifest / "metadata.csv"))
    fake_sets.tcia_files(manifest)
    metadata["File Location"] = metadata["File Location"].str.replace("/", "\\")
    metadata.to_csv(manifest / "metadata.csv", index=False)

    first = load_datalist("cbis_ddsm", tmp_path)[0]
    case = manifest / "CBIS-DDSM" / "Mass-Training_P_00000_LEFT_CC"
    assert first["image"] == f"{case}/study/series/1-1.dcm"
    assert (first["laterality"], first["view"], first["density"]) == ("L", "CC", "A")
    expected = [{"one_of": [f"{case}_{lesion}/study/series/1-{n}.dcm" for n in (1, 2)]} for lesion in (1, 2)]
    assert json.loads(first["mask"]) == expected

    Path(expected[1]["one_of"][1]).unlink()
    with pytest.raises(InputError, match=r"(?s)^1 of \d+ files are missing: .*CC_2/study/series/1-2.dcm.*Kaggle"):
        load_datalist("cbis_ddsm", tmp_path)
    assert "mask" not in load_datalist("cbis_ddsm", tmp_path, lesions=False)[0]


def test_the_download_of_the_newer_retriever(tmp_path):
    uids = pd.read_csv(fake_sets.cbis_ddsm(tmp_path, 32) / "metadata.csv")["Series UID"]
    (tmp_path / "metadata.csv").unlink()
    (tmp_path / "metadata").mkdir()
    uids.rename("SeriesInstanceUID").to_csv(tmp_path / "metadata" / "metadata.csv", index=False)
    rows = pd.concat(map(pd.read_csv, tmp_path.glob("*_set.csv")))
    for path in [*rows["image file path"], *rows["ROI mask file path"]]:
        case, study, series, _ = path.split("/")
        touch(tmp_path / "cbis_ddsm" / case / study[-5:] / series[-5:] / "5e1f-a2.dcm")
    first = load_datalist("cbis_ddsm", tmp_path)[0]
    case = f"{tmp_path}/cbis_ddsm/Mass-Training_P_00000_LEFT_CC"
    assert first["image"] == f"{case}/1.2.3/{uids[0][-5:]}/5e1f-a2.dcm"
    assert json.loads(first["mask"])[1] == {"one_of": [f"{case}_2/1.2.3/{uids[2][-5:]}/5e1f-a2.dcm"]}


def test_the_kaggle_edition(tmp_path):
    (tmp_path / "csv").mkdir()
    metadata = pd.read_csv(fake_sets.cbis_ddsm(tmp_path / "csv", 32) / "metadata.csv")
    (tmp_path / "csv" / "metadata.csv").unlink()
    folders = [tmp_path / "jpeg" / uid for uid in metadata["Series UID"]]
    for folder, count in zip(folders, metadata["Number of Images"]):
        touch(folder / "._1-052.jpg", *(folder / name for name in ["1-052.jpg", "2-204.jpg"][:count]))
    first = load_datalist("cbis_ddsm", tmp_path)[0]
    assert first["image"] == str(folders[0] / "1-052.jpg")
    assert json.loads(first["mask"])[0] == {"one_of": [str(folders[1] / "1-052.jpg"), str(folders[1] / "2-204.jpg")]}


def test_all_missing_tables_are_named(tmp_path):
    with pytest.raises(InputError, match="(?s)mass_case_description_train.*calc_case_description_test.*layout"):
        load_datalist("cbis_ddsm", tmp_path)
