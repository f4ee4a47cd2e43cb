"""Decoding only the level of JPEG 2000 that the output needs."""

import cv2
import imagecodecs
import numpy as np
import pytest
from pydicom.encaps import encapsulate

from benchmarks.image_files import ENCODINGS, write_dicom
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.decoded import ReadOptions
from monai_mammo.imaging.io.load import read_image
from monai_mammo.imaging.prepare import PrepareOptions, prepare_file
from monai_mammo.imaging.resolution import decode_for
from monai_mammo.imaging.synthetic import synthetic_mammogram

WAVELETS = [name for name in ("JPEG 2000", "HTJ2K") if name in ENCODINGS]
SHAPE = 1025, 421  # a quarter of each side is rounded up, where rounding to the nearest would go down
RAMP = (np.add.outer(np.arange(SHAPE[0]), np.arange(SHAPE[1])) * 2).astype(np.uint16)


def both_ways(path, size, **options):
    """Prepared from a reduced level, and from every pixel."""
    return [prepare_file(path, PrepareOptions(size, half_resolution=half, **options)) for half in (True, False)]


def level_for(path, size, crop=None, **options):
    preview = read_image(path, ReadOptions(**options), preview=True)
    return decode_for(Plan.cut(preview.shape, crop).fitted((size, size)), preview).level


@pytest.mark.parametrize("encoding", WAVELETS)
def test_each_level_keeps_the_values_and_the_size_that_coordinates_refer_to(tmp_path, encoding):
    preview = read_image(write_dicom(tmp_path / "a", RAMP, encoding), threads=2, preview=True)
    assert preview.level == 2
    for level in (0, 1, 2):
        image = preview.at_level(level)
        assert image.shape == SHAPE and (image.pixels == RAMP[:: 1 << level, :: 1 << level]).all()


def test_the_level_is_the_coarsest_with_the_resolution_of_the_output(tmp_path):
    path = write_dicom(tmp_path / "a", RAMP, "JPEG 2000")
    assert [level_for(path, size) for size in (2000, 520, 500, 260, 250, 50)] == [0, 0, 1, 1, 2, 2]
    assert level_for(path, 250, crop=(0, 0, 600, 300)) == 1  # a small breast
    preview = read_image(path, preview=True)
    assert decode_for(Plan.cut(SHAPE).fitted((100, 300), keep_aspect=False), preview).level == 0
    assert decode_for(Plan.cut(SHAPE).fitted((100, 100)), preview, reduce=False).level == 0


@pytest.mark.parametrize("levels", [0, 1])
def test_a_file_may_have_few_levels(tmp_path, levels):
    stream = imagecodecs.jpeg2k_encode(RAMP, codecformat="j2k", bitspersample=12, resolutions=levels + 1)
    assert level_for(write_dicom(tmp_path / "a", RAMP, "JPEG 2000", PixelData=encapsulate([stream])), 100) == levels


def test_every_pixel_is_decoded_where_a_level_would_be_shown_wrongly(tmp_path):
    assert level_for(write_dicom(tmp_path / "a", RAMP, "JPEG 2000"), 100, voi="minmax") == 0
    assert level_for(write_dicom(tmp_path / "a", RAMP, "JPEG 2000", PixelPaddingValue=4095), 100) == 0
    assert level_for(write_dicom(tmp_path / "a", RAMP, "JPEG 2000", PixelPaddingValue=0), 100) == 2


@pytest.mark.parametrize("encoding", WAVELETS)
@pytest.mark.parametrize(("dtype", "bits"), [(np.uint8, 8), (np.uint16, 12), (np.uint16, 16), (np.int16, 12)])
def test_ringing_at_a_sharp_edge_does_not_wrap(tmp_path, encoding, dtype, bits):
    pixels = np.zeros(SHAPE, dtype)
    pixels[301:703, 101:303] = (1 << bits - (dtype == np.int16)) - 1
    reduced, full = both_ways(write_dicom(tmp_path / "a", pixels, encoding, BitsStored=bits), 200, crop=False)
    assert np.abs(reduced.image - full.image).max() < 0.25


@pytest.mark.parametrize("grain", [0, 0.015, 0.05])
@pytest.mark.parametrize("side", ["L", "R"])
def test_the_result_is_near_that_of_a_full_decode_and_has_the_same_crop(tmp_path, grain, side):
    rng = np.random.default_rng(0)
    view = synthetic_mammogram(rng, (1025, 700), side=side, lesion=True).image
    pixels = np.clip(view + (view > 0.05) * rng.normal(0, grain, view.shape), 0, 1) * 4095
    path = write_dicom(tmp_path / "a", pixels.astype(np.uint16), WAVELETS[-1])
    for size in (224, 480):
        reduced, full = both_ways(path, size)
        difference = np.abs(reduced.image - full.image).mean()
        assert reduced.plan == full.plan and difference < 0.003
        assert difference > 0 or grain  # so a level was used


@pytest.mark.parametrize("size", [230, 400])
@pytest.mark.parametrize("flip", [False, True])
def test_the_image_does_not_shift_against_its_mask(tmp_path, size, flip):
    disc = cv2.circle(np.zeros(SHAPE, np.uint8), (203, 517), 60, 1, -1)
    path = write_dicom(tmp_path / "a", disc * np.uint16(2000) + 1000, "JPEG 2000")
    plan = Plan.cut(SHAPE, (13, 7, 1010, 400), flip).fitted((size, size))
    reduced = decode_for(plan, read_image(path, preview=True))
    weights = plan.apply(reduced)[:, : plan.size[1]] - np.float32(1000 / 4095)
    centre = [np.average(axis, weights=weights) for axis in np.indices(weights.shape)]
    assert reduced.level and (plan.matrix() @ [*centre, 1])[:2] == pytest.approx([517, 203], abs=0.1)


@pytest.mark.parametrize("size", [512, 500, 400, 300, 256, 250, 200, 130])
def test_spots_of_one_output_pixel_keep_their_contrast(tmp_path, size):
    pixels, width = np.full((1024, 512), 1500, np.uint16), round(1024 / size)
    spots = np.mgrid[40:960:56, 40:460:56].reshape(2, -1).T
    spots += np.random.default_rng(size).integers(0, 16, spots.shape)
    for row, column in spots:
        pixels[row : row + width, column : column + width] = 2500
    places = spots * size // 1024
    reduced, full = (
        np.mean([each.image[row - 2 : row + 3, column - 2 : column + 3].max() for row, column in places]) - 1500 / 4095
        for each in both_ways(write_dicom(tmp_path / "a", pixels, "JPEG 2000"), size, crop=False, orient=False)
    )
    assert reduced == pytest.approx(full, rel=0.15)


def test_a_real_file(data):
    reduced, full = both_ways(data / "dicom" / "MG1_J2KI", 1024)
    assert reduced.plan == full.plan and 0 < np.abs(reduced.image - full.image).mean() < 0.001
