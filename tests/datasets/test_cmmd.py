import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks.image_files import dataset, dicom
from monai_mammo import InputError, MammoWarning, load_datalist

CODES = {"CC": "399162004", "MLO": "399368009"}


def view_file(path, side, view):
    codes = [dataset(CodeValue=CODES[view])]
    path.parent.mkdir(parents=True, exist_ok=True)
    header = dicom(np.zeros((4, 4), np.uint8), ImageLaterality=side, ViewCodeSequence=codes)
    header.save_as(path, enforce_file_format=True)


@pytest.fixture
def root(tmp_path):
    rows = [("D1-0001", "R", 44, "mass", "Benign", None), ("D2-0001", "L", 61, "both", "Malignant", "Luminal B")]
    names = ["ID1", "LeftRight", "Age", "abnormality", "classification", "subtype"]
    pd.DataFrame(rows, columns=names).to_excel(tmp_path / "CMMD_clinicaldata_revision.xlsx", index=False)
    series = []
    for patient, sides in [("D1-0001", "R"), ("D2-0001", "RL")]:
        views = [(side, view) for side in sides for view in CODES]
        for number, (side, view) in enumerate(views, 1):
            view_file(tmp_path / "manifest-1" / "CMMD" / patient / "study" / "series" / f"1-{number}.dcm", side, view)
        series.append((f"2.25.{len(views)}", patient, len(views), f".\\CMMD\\{patient}\\study\\series"))
    names = ["Series UID", "Subject ID", "Number of Images", "File Location"]
    pd.DataFrame(series, columns=names).to_csv(tmp_path / "manifest-1" / "metadata.csv", index=False)
    return tmp_path


def listed(root, **options):
    with pytest.warns(MammoWarning, match="2 images are left out"):
        items = load_datalist("cmmd", root, **options)
    return [[item[name] for name in ("image_id", "laterality", "view", "label", "subtype")] for item in items]


def test_a_label_belongs_to_its_breast_alone(root):
    assert listed(root) == [
        ["D1-0001_1", "R", "CC", 0, ""],
        ["D1-0001_2", "R", "MLO", 0, ""],
        ["D2-0001_3", "L", "CC", 1, "Luminal B"],
        ["D2-0001_4", "L", "MLO", 1, "Luminal B"],
    ]


def test_the_download_of_the_newer_retriever(root):
    expected, download = listed(root), root / "manifest-1"
    (download / "metadata.csv").unlink()
    (download / "CMMD").rename(download / "cmmd")
    (download / "metadata").mkdir()
    (download / "metadata" / "metadata.csv").write_text("PatientID,SeriesInstanceUID\nD1-0001,2.25.2\n")
    assert listed(root) == expected


@pytest.mark.filterwarnings("ignore::monai_mammo.MammoWarning")
def test_missing_files_are_named(root):
    next(root.rglob("1-4.dcm")).unlink()
    with pytest.raises(InputError, match="1 of 4 files are missing: .*1-4.dcm"):
        load_datalist("cmmd", root)
    assert len(load_datalist("cmmd", root, check_files=False)) == 3
    next(root.rglob("1-3.dcm")).write_text("not an image")
    with pytest.warns(MammoWarning, match="(?s)cannot be read.*1-3.dcm"):
        assert len(load_datalist("cmmd", root, check_files=False)) == 2
    shutil.rmtree(root / "manifest-1" / "CMMD")
    with pytest.raises(InputError, match="only their headers"):
        load_datalist("cmmd", root, check_files=False)


@pytest.mark.slow
def test_true_counts_with_the_real_tables_and_synthetic_headers(data, tmp_path):
    root = shutil.copytree(data / "cmmd", tmp_path / "download")
    root.chmod(0o700)
    for side in "LR":
        view_file(tmp_path / side, side, "CC")
    sides = pd.read_excel(root / "CMMD_clinicaldata_revision.xlsx").groupby("ID1").LeftRight.first()
    series = pd.read_csv(root / "metadata.csv")[["Subject ID", "Number of Images", "File Location"]]
    for patient, count, place in series.itertuples(index=False):
        (folder := root / place.replace("\\", "/")).mkdir(parents=True)
        for number, side in enumerate("LLRR" if count == 4 else sides[patient] * 2, 1):
            (folder / f"1-{number}.dcm").hardlink_to(tmp_path / side)
    with pytest.warns(MammoWarning, match="1,458 images are left out"):
        items = load_datalist("cmmd", root)
    assert (len(items), sum(item["label"] for item in items)) == (2 * 1872, 2 * 1316)
    assert len({item["patient_id"] for item in items}) == 1775
