import os
import re
import shutil
import tempfile

import numpy as np
import pytest
from pydicom import uid

from benchmarks.image_files import dataset, write_dicom
from monai_mammo import InputError, MammoWarning, load_datalist
from monai_mammo.datasets import folder_scan, group_exams

PIXELS = np.zeros((4, 4), np.uint16)
VIEWS = [(side, view) for side in "LR" for view in ("CC", "MLO")]


def write(path, patient="0042", study=1, number=0, side="L", view="CC", pixels=PIXELS, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    ids = {"PatientID": patient, "StudyInstanceUID": f"2.25.777{study}", "SOPInstanceUID": f"2.25.888{study}{number}"}
    ids |= {"PatientName": "Roe^Jane", "AccessionNumber": f"ACC{study}", "ImageLaterality": side, "ViewPosition": view}
    write_dicom(path, pixels, **ids | tags)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Patient 0042 has the exams 1 and 2, and patient P7 has exam 3."""
    root = tmp_path_factory.mktemp("export")
    for study, patient in [(1, "0042"), (2, "0042"), (3, "P7")]:
        for number, (side, view) in enumerate(VIEWS):
            write(root / f"Roe{study}" / f"IM{number}", patient, study, number, side, view, StudyDate=f"2020030{study}")
    return root


def by_file(items, name):
    return {"/".join(item["image"].split(os.sep)[-2:]): item[name] for item in items}


def test_files_are_grouped_and_no_id_is_passed_on(export):
    items = load_datalist("dicom", export)
    assert [len({item[name] for item in items}) for name in ("image_id", "study_id", "patient_id")] == [12, 3, 2]
    assert (by_file(items, "laterality")["Roe2/IM2"], by_file(items, "view")["Roe2/IM3"]) == ("R", "MLO")
    assert "label" not in items[0]
    assert len(group_exams(items)) == 3
    text = str([item | {"image": ""} for item in items])
    assert not re.search(r"Roe|\b0042|P7|ACC|2\.25", text)


def test_pseudonyms_depend_on_the_key_and_not_on_the_place(export, tmp_path):
    key = tmp_path / "keys" / "one"
    ids = by_file(load_datalist("dicom", export, key_file=key), "image_id")
    assert os.name == "nt" or key.stat().st_mode & 0o077 == 0
    moved = shutil.copytree(export, tmp_path / "moved")
    assert by_file(load_datalist("dicom", moved, key_file=key), "image_id") == ids
    other = load_datalist("dicom", export, key_file=tmp_path / "keys" / "two")
    assert not set(ids.values()) & {item["image_id"] for item in other}
    key.write_text("secret")
    with pytest.raises(InputError, match="could be guessed"):
        load_datalist("dicom", export, key_file=key)


def test_the_folds_are_the_same_with_every_key(tmp_path):
    for number in range(15):
        write(tmp_path / "export" / f"{number}.dcm", f"P{number}", number)
    one, other = (load_datalist("dicom", tmp_path / "export", key_file=tmp_path / name) for name in "ab")
    assert [(item["image"], item["split"]) for item in one] == [(item["image"], item["split"]) for item in other]


def test_a_home_folder_that_cannot_be_written_needs_no_option(export, tmp_path, monkeypatch):
    (tmp_path / "home").touch()  # no folder can be made in a file, whoever runs this
    monkeypatch.delenv("MONAI_MAMMO_KEY_FILE", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.warns(MammoWarning, match="cannot be written, so the key"):
        assert load_datalist("dicom", export) == load_datalist("dicom", export)


def test_a_large_folder_gives_the_same_items_on_all_cores(export, monkeypatch):
    alone = load_datalist("dicom", export)
    monkeypatch.setattr(folder_scan, "PARALLEL_FROM", 2)
    monkeypatch.setattr(folder_scan, "BATCH", 5)
    assert load_datalist("dicom", export) == alone


def test_other_files_are_skipped_and_counted(tmp_path):
    write(tmp_path / "good")
    write(tmp_path / "raw", PresentationIntentType="FOR PROCESSING")
    write(tmp_path / "tomo", pixels=np.zeros((3, 4, 4), np.uint16))
    for name in ("ct1", "ct2"):
        write(tmp_path / name, view="", Modality="CT", SOPClassUID=uid.CTImageStorage)
    (tmp_path / "README.txt").write_text("Exported on Monday")
    (tmp_path / "export.log").touch()
    (tmp_path / "cut.dcm").write_text("not an image")
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.warns(MammoWarning) as caught:
        (item,) = load_datalist("dicom", tmp_path)
    assert item["image"] == str(tmp_path / "good")
    skipped, unreadable = (str(warning.message) for warning in caught)
    assert skipped.endswith("2 not DICOM, 2 not mammography, 1 raw (FOR PROCESSING), 1 tomosynthesis.")
    assert re.match("(?s)left out 1 file that cannot be read.*cut.dcm", unreadable)


def test_the_retake_is_the_later_image_whatever_its_name(tmp_path):
    for number, (side, view) in enumerate(VIEWS):
        write(tmp_path / f"m{number}", number=number, side=side, view=view, AcquisitionTime="100000")
    write(tmp_path / "a", number=5, AcquisitionTime="100500")
    spot = [dataset(CodeValue="399162004", ViewModifierCodeSequence=[dataset(CodeValue="399055006")])]
    write(tmp_path / "z", number=6, AcquisitionTime="101000", ViewCodeSequence=spot)
    (exam,) = group_exams(load_datalist("dicom", tmp_path))
    assert exam["L-CC"] == str(tmp_path / "a")


def test_files_with_one_uid_get_two_ids(tmp_path):
    write(tmp_path / "a" / "1.dcm")
    write(tmp_path / "b" / "1.dcm", side="R")
    with pytest.warns(MammoWarning, match="2 files share a SOPInstanceUID"):
        assert len({item["image_id"] for item in load_datalist("dicom", tmp_path)}) == 2


def test_spellings_of_a_patient_id_get_one_pseudonym_and_a_blank_one_cannot_be_split(tmp_path):
    for number, patient in enumerate(["p007", "P7", "", ""]):
        write(tmp_path / f"{number}.dcm", patient, number=number)
    with pytest.warns(MammoWarning, match="count as one patient"):
        assert len({item["patient_id"] for item in load_datalist("dicom", tmp_path)}) == 2  # the blank two are one exam
    with pytest.raises(InputError, match="patient is unknown for .*2.dcm"), pytest.warns(MammoWarning):
        load_datalist("dicom", tmp_path, "train")


@pytest.mark.parametrize(
    ("table", "positive"),
    [
        ("PatientID,label\n42,0\np7,1\n", {"Roe3/IM0", "Roe3/IM1", "Roe3/IM2", "Roe3/IM3"}),
        ("patient_id;side;label\n0042;left;0\n0042;right;0\nP7;left;0\nP7;right;1\n", {"Roe3/IM2", "Roe3/IM3"}),
        (
            "AccessionNumber,view,label\n" + "".join(f"ACC{n},CC,{n == 2}\nACC{n},mlo,no\n" for n in (1, 2, 3)),
            {"Roe2/IM0", "Roe2/IM2"},
        ),
        (
            "SOPInstanceUID,label\n" + "".join(f"2.25.888{s}{n},{s == n == 1}\n" for s in (1, 2, 3) for n in range(4)),
            {"Roe1/IM1"},
        ),
        ("path,label\n" + "".join(f"Roe{s}\\IM{n},{s == n == 3}\n" for s in (1, 2, 3) for n in range(4)), {"Roe3/IM3"}),
        (
            "PatientID,ImageLaterality,ViewPosition,label\n"
            + "".join(f"{p},{s},{v},{(p, s, v) == ('P7', 'R', 'CC')}\n" for p in ("42", "P7") for s, v in VIEWS),
            {"Roe3/IM2"},
        ),
        *(
            (
                f"PatientID,Exam date,label\n42,{form % 1},0\n42,{form % 2},1\nP7,{form % 3},0\n",
                {f"Roe2/IM{n}" for n in range(4)},
            )
            for form in ("2020-03-0%d 00:00:00", "2020030%d", "0%d.03.2020", "3/%d/20")
        ),
    ],
    ids=["patient", "breast", "view", "uid", "path", "keywords", "ISO date", "DICOM date", "day first", "month first"],
)
def test_labels_are_joined_by_the_ids_that_the_table_has(export, tmp_path, table, positive):
    (tmp_path / "labels.csv").write_text(table)
    labels = by_file(load_datalist("dicom", export, labels=tmp_path / "labels.csv"), "label")
    assert len(labels) == 12
    assert {file for file, label in labels.items() if label} == positive


def test_a_label_does_not_reach_a_patient_whose_id_has_other_zeros(tmp_path):
    for number, patient in enumerate(["007", "7", "008"]):
        write(tmp_path / f"{patient}.dcm", patient, number)
    (tmp_path / "labels.csv").write_text("PatientID,label\n7,1\n8,0\n")
    with pytest.warns(MammoWarning):
        items = load_datalist("dicom", tmp_path, labels=tmp_path / "labels.csv")
    assert {os.path.basename(item["image"]): item["label"] for item in items} == {"7.dcm": 1, "008.dcm": 0}


def test_rows_of_images_are_found_by_name_and_fill_in_what_the_headers_lack(tmp_path):
    for number in range(3):
        write(tmp_path / "images" / "deep" / f"10{number}.dcm", "", number, side="", view="")
    rows = "image_id,patient_id,side,view,label\n102,Roe,R,CC,1\n101,Roe,L,CC,0\n100,Doe,L,MLO,0\n"
    (tmp_path / "labels.csv").write_text(rows)
    items = load_datalist("dicom", tmp_path / "images", labels=tmp_path / "labels.csv")
    found = sorted((item["image"][-7:], item["laterality"], item["view"], item["label"]) for item in items)
    assert found == [("100.dcm", "L", "MLO", 0), ("101.dcm", "L", "CC", 0), ("102.dcm", "R", "CC", 1)]
    assert len({(item["patient_id"], item["split"]) for item in items}) == 2
    assert "Roe" not in str(items)


def test_without_a_study_uid_each_day_is_an_exam(tmp_path):
    for number, day in enumerate(["20200101", "20200101", "20220101"]):
        write(tmp_path / f"{number}.dcm", number=number, StudyInstanceUID="", StudyDate=day)
    first, second, later = (item["study_id"] for item in load_datalist("dicom", tmp_path))
    assert first == second != later


def test_images_without_a_row_are_counted_and_the_table_leaks_nothing(export, tmp_path):
    (tmp_path / "labels.csv").write_text("StudyInstanceUID,Name,birads,age\n2.25.7771,Roe,4,50\n2.25.7779,Doe,1,60\n")
    with pytest.warns(MammoWarning) as caught:
        items = load_datalist("dicom", export, labels=tmp_path / "labels.csv", label="birads=4")
    assert [str(warning.message)[:22] for warning in caught] == ["left out 8 of 12 mammo", "no mammogram matches 1"]
    assert [(item["label"], item["age"]) for item in items] == [(1, "50")] * 4
    assert not re.search(r"Roe|2\.25", str([item | {"image": ""} for item in items]))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("patient_id,label\n42,0\n0042,1\n", "row 3.*row 2 has the same patient_id"),
        ("patient_id,Date,label\nP7,2020-01-01,0\n42,2021-01-01,1\n", "row 3.*several exams"),
        ("patient_id,Study Date,label\nP7,1999-01-01,1\n", "no row of .* by patient_id and Study Date"),
        ("patient_id,Study Date,label\nP7,spring,1\n", "Write the dates as"),
        ("patient_id,Study Date,label\n42,01/03/2020,1\n42,03/02/2020,0\n", "either way round"),
        ("patient_id,Breast,label\nP7,Left,1\n42,,0\n", "'Breast' holds sides"),
        ("patient_id,label\nP7,\n42,0\n", "row 2.*Fill it in or remove the row"),
        ("patient_id,label\n1,0\n", "no row of .* matches"),
        ("name,label\nRoe,0\n", "no column"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(export, tmp_path, table, message):
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        load_datalist("dicom", export, labels=tmp_path / "labels.csv")


def test_the_real_files(data):
    with pytest.warns(MammoWarning, match="1 tomosynthesis"):
        items = load_datalist("dicom", data / "dicom")
    assert (len(items), len({item["patient_id"] for item in items})) == (5, 4)
    assert by_file(items, "view")["dicom/ge_essential_b.dcm"] == "XCCL"
