import subprocess
import sys

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image

from monai_mammo.cli import main, preview
from monai_mammo.demo.images import write_data_set
from monai_mammo.imaging import contact_sheet
from monai_mammo.imaging.io.folders import signed_png
from monai_mammo.imaging.synthetic import synthetic_mammogram


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_view(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = synthetic_mammogram(np.random.default_rng(0), **options).image
    cv2.imencode(".png", np.rint(image * 255).astype(np.uint8))[1].tofile(path)
    return path


def colours(path):
    return {colour for _, colour in Image.open(path).getcolors(1 << 16)}


def test_a_sheet_shows_the_outlines_and_the_turned_breast(tmp_path, capsys):
    write_view(tmp_path / "right.png", side="R")
    assert main(["preview", "right.png"]) == 0
    assert "right.png: 256 x 208, chest wall on the right, muscle" in capsys.readouterr().out
    sheet = np.array(Image.open("preview.png"))
    before, after = sheet[34:290, 8:216], sheet[34:290, 268:524]
    for colour in (contact_sheet.BREAST, contact_sheet.MUSCLE):
        assert np.nonzero((before == colour).all(axis=2))[1].mean() > 104
    assert after[:, :40].mean() > 80 and after[:, -40:].max() == 0


def test_a_negative_is_inverted_and_reported_unless_refused(tmp_path, capsys):
    cv2.imwrite("negative.png", 255 - cv2.imread(str(write_view(tmp_path / "view.png", side="R")), 0))
    assert main(["preview", "negative.png"]) == 0
    assert "chest wall on the right, muscle, inverted" in capsys.readouterr().out
    assert main(["preview", "negative.png", "--no-invert"]) == 0
    assert "inverted" not in capsys.readouterr().out


def test_a_bad_file_is_named_and_the_sheet_is_kept(tmp_path):
    good = write_view(tmp_path / "good.png")
    (tmp_path / "cut.png").write_bytes(good.read_bytes()[:500])
    # A process of its own, to see that there is no traceback and that torch stays unloaded.
    command = [sys.executable, "-X", "importtime", "-m", "monai_mammo", "preview", "cut.png", "good.png", "gone.dcm"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr and " torch\n" not in done.stderr
    for words in ("cut.png: the file is truncated", "gone.dcm: No such file", "2 of 3 files"):
        assert words in done.stderr
    assert "2  good.png" in done.stdout and contact_sheet.BREAST in colours("preview.png")


def test_folders_are_searched_and_fill_several_sheets(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(preview, "PER_SHEET", 2)
    for name in ("a/1.png", "a/b/2.PNG", f"c/Müller 乳房 {'long ' * 40}.png", "c/.hidden.png"):
        write_view(tmp_path / name)
    (tmp_path / "notes.txt").write_text("no image")
    for _ in range(2):  # the second run meets the first one's sheets
        assert main(["preview", ".", "a/1.png", "--size", "128"]) == 0
        assert capsys.readouterr().out.count("chest wall") == 3
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["preview-2.png", "preview.png"]


def test_no_header_field_or_folder_name_reaches_the_sheet(tmp_path, capsys):
    write_data_set(tmp_path / "made", 1)
    file = pydicom.dcmread(next((tmp_path / "made").glob("*.dcm")))
    for folder, patient in (("one", "Doe^Jane"), ("two", "Roe^Mary")):
        file.PatientName = file.PatientID = patient
        (tmp_path / folder).mkdir()
        file.save_as(tmp_path / folder / "IM0001")
        assert main(["preview", folder, "-o", f"{folder}.png"]) == 0
        assert patient not in str(capsys.readouterr())
    assert (tmp_path / "one.png").read_bytes() == (tmp_path / "two.png").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["view.png", "-o", "view.png"], "view.png exists and is not an earlier sheet"),
        (["view.png", "-o", "sheet.pdf"], "ends in .png"),
        (["view.png", "--size", "5"], "--size must be a whole number from 128"),
        (["empty"], "empty holds no DICOM"),
        (["gone.png"], "1 of 1 files could not be read"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(tmp_path, capsys, words, message):
    content = write_view(tmp_path / "view.png").read_bytes()
    (tmp_path / "empty").mkdir()
    assert main(["preview", *words]) == 1
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"empty", "view.png"}
    assert (tmp_path / "view.png").read_bytes() == content


def test_a_sheet_replaces_neither_a_predicted_mask_nor_a_folder(tmp_path, capsys):
    write_view(tmp_path / "view.png")
    (tmp_path / "a.mask.png").write_bytes(signed_png(Image.new("L", (4, 4))))
    (tmp_path / "folder.png").mkdir()
    for name in "a.mask.png", "folder.png":
        assert main(["preview", "view.png", "-o", name]) == 1
        assert "is not an earlier sheet" in capsys.readouterr().err
