import json
import shutil

import numpy as np
import pytest

from benchmarks.fake_sets import write_outlines
from monai_mammo import InputError, load_datalist
from monai_mammo.imaging.io.annotations import read_mask

TABLE = """\
Patient ID;Patient age;Laterality;View;Acquisition date;File Name;ACR;Bi-Rads\r
removed;removed;R;CC;201001;101;2;4a\r
removed;removed;R;MLO;200902;102;2;1\r
removed;removed;L;FB;201001;103; ;6\r
removed;removed;L;CC;201001;104;4;3\r
"""
FILES = ["101_aa_MG_R_CC", "102_aa_MG_R_ML", "103_bb_MG_L_FB", "104_cc_MG_L_CC"]


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "INbreast Release 1.0"
    (folder / "AllDICOMs").mkdir(parents=True)
    (folder / "AllXML").mkdir()
    (folder / "INbreast.csv").write_bytes(TABLE.encode())
    for name in FILES:
        (folder / "AllDICOMs" / f"{name}_ANON.dcm").touch()
    write_outlines(folder / "AllXML" / "101.xml", [[(2, 1), (6.2, 1), (6.2, 4), (2, 4)], [(9.4, 7.6)], []])
    write_outlines(folder / "AllXML" / "104.xml", [[(1, 1), (3, 1)]])
    return folder


def test_fields_come_from_the_table_and_patients_from_the_file_names(root):
    items = load_datalist("inbreast", root.parent)
    assert [[item[name] for name in ("label", "patient_id", "study_id", "view", "density")] for item in items] == [
        [1, "aa", "aa_2", "CC", "B"],
        [0, "aa", "aa_1", "MLO", "B"],
        [1, "bb", "bb_1", "FB", ""],
        [0, "cc", "cc_1", "CC", "D"],
    ]
    assert [item["label"] for item in load_datalist("inbreast", root, label="birads=3,4")] == [1, 0, 0, 1]


def test_outlines_are_masks_and_a_suspicious_view_without_one_is_unknown(root):
    items = load_datalist("inbreast", root)
    assert [json.loads(item["boxes"]) for item in items] == [[[2, 1, 7, 5], [9, 8, 10, 9]], [], None, [[1, 1, 4, 2]]]
    assert json.loads(items[0]["mask"])[1] == {"polygon": [[9.4, 7.6]]}
    shutil.rmtree(root / "AllXML")
    assert not any(item["mask_known"] for item in load_datalist("inbreast", root))


@pytest.mark.parametrize("split", [None, "train"])
def test_a_missing_image_is_named(root, split):
    (root / "AllDICOMs" / f"{FILES[2]}_ANON.dcm").unlink()
    with pytest.raises(InputError, match="1 of 4 files are missing: .*103_"):
        load_datalist("inbreast", root, split)


def test_outlines_load_on_their_pixels(root):
    mask = read_mask(load_datalist("inbreast", root)[0]["mask"], (10, 12), "the image")
    expected = np.zeros((10, 12), bool)
    expected[1:5, 2:7] = expected[8, 9] = True
    assert np.array_equal(mask, expected)


def test_a_damaged_outline_file_is_named(root):
    path = root / "AllXML" / "101.xml"
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(InputError, match="101.xml is damaged"):
        load_datalist("inbreast", root)
