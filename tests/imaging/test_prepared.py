"""Prepared PNG files."""

import numpy as np
import pytest
from PIL import Image

from monai_mammo.errors import InputError
from monai_mammo.files import is_ours
from monai_mammo.imaging.io.annotations import read_mask
from monai_mammo.imaging.io.decoded import Facts
from monai_mammo.imaging.io.load import read_image
from monai_mammo.imaging.io.prepared import PREPARED_SIGNATURE, prepared_png, read_notes
from monai_mammo.imaging.synthetic import synthetic_mammogram

VIEW = synthetic_mammogram(np.random.default_rng(0), (320, 256)).image


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("image", [VIEW, VIEW / 20, VIEW / 60000, 1 - VIEW, 0 * VIEW], ids=range(5))
def test_values_come_back_exactly_however_dim_or_light(tmp_path, image, compress):
    (path := tmp_path / "a.png").write_bytes(prepared_png(image, compress=compress))
    right = np.rint(image.astype(np.float64) * 65535)
    assert (np.asarray(Image.open(path)) == right).all()
    assert (read_image(path).image() == (right / 65535).astype(np.float32)).all()


def test_facts_and_notes_come_back(tmp_path):
    path, notes = tmp_path / "a.png", {"geometry": '{"flip": true}', "source": "höhe/1.dcm"}
    path.write_bytes(prepared_png(VIEW, Facts("", (0.1, 0.2), "R", "MLO"), notes))
    facts = read_image(path).facts
    assert (facts.spacing, facts.laterality, facts.view, facts.geometry) == ((0.1, 0.2), "R", "MLO", notes["geometry"])
    assert read_notes(path) == notes and is_ours(path, PREPARED_SIGNATURE)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_another_file_has_no_notes(tmp_path, name):
    Image.new("L", (4, 4)).save(tmp_path / name)
    assert read_notes(tmp_path / name) is None


def test_a_prepared_image_is_not_a_mask(tmp_path):
    (path := tmp_path / "a.png").write_bytes(prepared_png(VIEW))
    with pytest.raises(InputError, match="many gray levels"):
        read_mask(path, VIEW.shape, "a")


def test_a_prepared_mask_may_be_all_lesion(tmp_path):
    (path := tmp_path / "a.png").write_bytes(prepared_png(np.full((8, 8), 255, np.uint8)))
    assert read_mask(path, (8, 8), "a").all()
