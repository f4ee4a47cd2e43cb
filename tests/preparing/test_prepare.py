"""What the prepared files and the manifest hold."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import monai_mammo as mm
from benchmarks.image_files import write_dicom
from monai_mammo.cli import main
from monai_mammo.imaging.geometry.restore import restore_boxes, restore_mask
from tests.preparing.conftest import contents, write_export


def prepare(*words):
    return main(["prepare", *map(str, words)])


@pytest.mark.parametrize(("flag", "size"), [("64", 64), ("96x48", (96, 48)), ("full", None)])
def test_a_prepared_file_loads_to_what_the_transform_gives(export, tmp_path, flag, size):
    assert prepare(export, "-o", tmp_path / "out", "--size", flag) == 0
    items = mm.load_datalist("csv", tmp_path / "out" / "manifest.csv")
    originals = mm.load_datalist("dicom", export)
    assert len(items) == 4
    for item, original in zip(items, originals):
        assert all(item[name] == original[name] for name in ("image_id", "patient_id", "laterality", "view", "split"))
        expected, loaded = mm.PrepareMammogram(size)(original["image"]), mm.LoadMammogram()(item["image"])
        assert np.abs(loaded.numpy() - expected.numpy()).max() <= 0.51 / 65535
        assert json.loads(item["spacing"]) == pytest.approx(expected.pixdim[:2].tolist())


def test_nothing_in_the_output_names_a_patient(export, tmp_path):
    Image.new("L", (40, 50), 90).save(export / "Roe_Jane.png")
    assert prepare(export, "-o", tmp_path / "out", "--size", 32, "--originals", tmp_path / "originals.csv") == 0
    files = contents(tmp_path / "out")
    assert len(files) == 5 + 2
    assert not re.search(rb"Roe_|Roe\^|MRN555|2\.25\.31415", b"".join([*files.values(), *map(str.encode, files)]))
    originals = pd.read_csv(tmp_path / "originals.csv")
    assert set(originals.prepared_image) == files.keys() - {"manifest.csv", "prepare.json"}
    assert str(export / "Roe_Jane.png") in set(originals.original_image)
    assert len(mm.load_datalist("csv", tmp_path / "out")) == 5


def test_the_pictures_on_a_disc_are_not_mammograms(export, tmp_path):
    Image.new("L", (40, 50), 90).save(export / "Roe_Jane_0" / "preview.jpg")
    (export / "DICOMDIR").write_text("only its name counts")
    assert prepare(export, "-o", tmp_path / "out", "--size", 16) == 0
    assert len(mm.load_datalist("csv", tmp_path / "out")) == 4


@pytest.mark.parametrize(("flags", "count"), [([], 4), (["--allow-raw"], 5), (["--frame", 0], 5)])
def test_a_flag_that_reads_more_files_also_lists_them(export, tmp_path, flags, count):
    pixels = np.tile(np.arange(40, dtype=np.uint16) * 100, (2, 50, 1))
    write_dicom(export / "raw.dcm", pixels[0], PresentationIntentType="FOR PROCESSING")
    write_dicom(export / "frames.dcm", pixels)
    assert prepare(export, "-o", tmp_path / "out", "--size", 16, *flags) == 0
    assert len(mm.load_datalist("csv", tmp_path / "out")) == count


def test_the_manifest_of_a_folder_has_its_folds_under_any_key(tmp_path):
    write_export(tmp_path / "export", 16, (40, 32))
    assert prepare(tmp_path / "export", "-o", tmp_path / "out", "--size", 16, "--key-file", tmp_path / "other") == 0
    sources = [("dicom", tmp_path / "export"), ("csv", tmp_path / "out")]
    listed, prepared = ([item["split"] for item in mm.load_datalist(*source)] for source in sources)
    assert listed == prepared


@pytest.mark.parametrize("flag", ["--key-file", "--originals"])
def test_the_way_back_to_the_patients_stays_outside(export, tmp_path, flag, capsys):
    assert prepare(export, "-o", tmp_path / "out", flag, tmp_path / "out" / "private") == 1
    assert "outside" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_masks_and_boxes_move_and_come_back(tmp_path):
    views = write_export(tmp_path, 4)
    lesion = views[1].lesion
    Image.fromarray(lesion).save(tmp_path / "lesion.png")
    rows, columns = np.nonzero(lesion)
    box = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
    table = {
        "image": [f"Roe_Jane_{number}/1-1.dcm" for number in (1, 2, 3)],
        "image_id": ["A", "a", "../=a"],
        "label": ["malignant", "normal", "benign"],
        "mask": ["lesion.png", "empty", ""],
        "boxes": [json.dumps(box, default=int), "[]", ""],
        "Nachname": "Roe",
        "town": "Leeds",
    }
    pd.DataFrame(table).to_csv(tmp_path / "cases.csv", index=False)
    assert prepare(tmp_path / "cases.csv", "-o", tmp_path / "out", "--size", 256, "--columns", "town") == 0
    assert len({name.lower() for name in contents(tmp_path / "out" / "images")}) == 3
    assert "Roe" not in (tmp_path / "out" / "manifest.csv").read_text()
    one, clear, unknown = items = mm.load_datalist("csv", tmp_path / "out", columns="town")
    assert [(item["image_id"], item["label"], item["town"]) for item in items] == [
        (name, label, "Leeds") for name, label in zip(table["image_id"], [1, 0, 0])
    ]
    assert (clear["mask"], clear["boxes"], unknown["mask_known"], one["laterality"]) == ("[]", "[]", False, "R")

    loaded = mm.LoadMammogramd(["image", "mask"])(one)
    expected = mm.PrepareMammogramd(["image", "mask"], 256)(mm.load_datalist("csv", tmp_path / "cases.csv")[0])
    assert np.array_equal(loaded["mask"], expected["mask"])
    assert np.allclose(json.loads(one["boxes"]), json.loads(expected["boxes"]), atol=1e-3)
    assert np.array_equal(np.squeeze(restore_mask(loaded["mask"].numpy(), one["geometry"])), lesion)
    assert np.allclose(restore_boxes(json.loads(one["boxes"]), one["geometry"]), box)


def test_a_manifest_has_the_folds_and_labels_of_its_data_set(tmp_path):
    from benchmarks import fake_sets

    for item in mm.load_datalist("vindr", fake_sets.vindr(tmp_path, 40), check_files=False):
        (tmp_path / "images" / item["study_id"]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (20, 30), 90).save(item["image"], "PNG")
    assert prepare("vindr", tmp_path, "-o", tmp_path / "out", "--size", 16, "--no-lesions") == 0
    for fold in (0, 3):
        sets = [("vindr", tmp_path), ("csv", tmp_path / "out")]
        source, prepared = (mm.load_datalist(*where, fold=fold, lesions=False) for where in sets)
        assert all(old.items() - new.items() == {("image", old["image"])} for old, new in zip(source, prepared))


def test_a_prepared_folder_can_be_prepared_again_at_a_smaller_size(export, tmp_path):
    assert prepare(export, "-o", tmp_path / "full", "--size", "full") == 0
    assert prepare(tmp_path / "full", "-o", tmp_path / "small", "--size", 32) == 0
    for full, small in zip(*(mm.load_datalist("csv", tmp_path / name) for name in ("full", "small")), strict=True):
        assert (full["image_id"], full["split"]) == (small["image_id"], small["split"])
        assert mm.LoadMammogram()(small["image"]).shape == (1, 32, 32)


def test_classes_in_a_label_column_go_on_as_they_are(export, tmp_path):
    (export / "cases.csv").write_text("image,label\nRoe_Jane_0/1-1.dcm,C\nRoe_Jane_2/1-1.dcm,A\n")
    assert prepare(export / "cases.csv", "-o", tmp_path / "out", "--size", 16) == 0
    assert [item["label"] for item in mm.load_datalist("csv", tmp_path / "out", label="label=C")] == [1, 0]


def test_the_real_files_and_their_way_back(data, tmp_path):
    assert prepare(data / "dicom", "-o", tmp_path, "--size", 256) == 0
    with pytest.warns(mm.MammoWarning, match="skipped"):
        originals = mm.load_datalist("dicom", data / "dicom")
    for item, original in zip(mm.load_datalist("csv", tmp_path), originals, strict=True):
        restored = np.squeeze(restore_mask(mm.LoadMammogram()(item["image"]).numpy(), item["geometry"]))
        whole = mm.LoadMammogram()(original["image"])[0].numpy()
        inside = restored[::8, ::8] > 0
        assert np.corrcoef(restored[::8, ::8][inside], whole[::8, ::8][inside])[0, 1] > 0.9
