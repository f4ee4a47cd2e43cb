"""VinDr-Mammo and RSNA, on synthetic tables in their published layouts."""

import json

import pandas as pd
import pytest

from benchmarks import fake_sets
from monai_mammo import InputError, load_datalist


def test_vindr_labels_paths_and_official_split(tmp_path):
    table = pd.read_csv(fake_sets.vindr(tmp_path, 400) / "breast-level_annotations.csv")
    items = load_datalist("vindr", tmp_path, check_files=False)
    assert [item["label"] for item in items] == list(table.breast_birads.isin(["BI-RADS 4", "BI-RADS 5"]))
    assert items[0]["image"] == f"{tmp_path}/images/{table.study_id[0]}/{table.image_id[0]}.dicom"
    assert [item["patient_id"] for item in items] == list(table.study_id)
    for fold in (0, 4):
        test = load_datalist("vindr", tmp_path, "test", False, fold=fold)
        assert [item["image_id"] for item in test] == list(table.image_id[table.split == "test"])
    wider = load_datalist("vindr", tmp_path, check_files=False, label="birads=3,4,5")
    assert [item["label"] for item in wider] == list(table.breast_birads >= "BI-RADS 3")


def test_vindr_boxes_are_clipped_and_unknown_is_not_empty(tmp_path):
    table = pd.read_csv(path := fake_sets.vindr(tmp_path, 6) / "breast-level_annotations.csv")
    table.assign(breast_birads=[f"BI-RADS {number}" for number in "423145"]).to_csv(path, index=False)
    ids = table.image_id
    (tmp_path / "finding_annotations.csv").write_text(
        "image_id,height,width,finding_categories,xmin,ymin,xmax,ymax\n"
        f"{ids[0]},100,80,['Mass'],-3.5,10,20,30.5\n{ids[0]},100,80,['Mass'],70,90,85,104\n"
        f"{ids[1]},100,80,['No Finding'],,,,\n{ids[2]},100,80,['Mass'],,,,\n"
        f"{ids[4]},100,80,['No Finding'],,,,\n{ids[5]},100,80,['No Finding'],,,,\n"
    )
    items = load_datalist("vindr", tmp_path, check_files=False)
    assert [json.loads(item["boxes"]) for item in items] == [[[0, 10, 20, 30.5], [70, 90, 80, 100]], [], *[None] * 4]
    assert json.loads(items[0]["mask"])[0] == {"box": [0, 10, 20, 30.5]}
    assert [item["mask_known"] for item in items] == [True, True, False, False, False, False]


def test_vindr_ages_come_from_the_metadata(tmp_path):
    ids = pd.read_csv(fake_sets.vindr(tmp_path, 4) / "breast-level_annotations.csv").image_id
    rows = "".join(f"{image},s,{image},{age}\n" for image, age in zip(ids, ["053Y", "", "100Y"]))
    (tmp_path / "metadata.csv").write_text(
        f"SOP Instance UID,Series Instance UID,SOP Instance UID,Patient's Age\n{rows}"
    )
    assert [item["age"] for item in load_datalist("vindr", tmp_path, check_files=False)] == ["53", "", "100", ""]


def test_rsna_at_its_real_size(tmp_path):
    table = pd.read_csv(fake_sets.rsna(tmp_path, 54_706) / "train.csv")
    items = load_datalist("rsna", tmp_path, check_files=False)
    assert [item["label"] for item in items] == list(table.cancer)
    assert items[0]["image"] == f"{tmp_path}/train_images/5/{table.image_id[0]}.dcm"
    assert (items[0]["age"], items[4]["age"]) == ("40", "")
    assert not any(item["mask_known"] for item in items), "no outlines is not the same as no lesions"


def test_rsna_ids_saved_as_floats_still_name_the_files(tmp_path):
    (tmp_path / "train.csv").write_text("patient_id,image_id,laterality,view,cancer\n50.0,700.0,L,CC,1.0\n")
    (item,) = load_datalist("rsna", tmp_path, check_files=False)
    assert (item["image"], item["label"]) == (f"{tmp_path}/train_images/50/700.dcm", 1)


def test_a_rule_on_a_field_with_blanks_is_refused(tmp_path):
    with pytest.raises(InputError, match="birads is blank or unknown for"):
        load_datalist("rsna", fake_sets.rsna(tmp_path, 40), check_files=False, label="birads=0")
