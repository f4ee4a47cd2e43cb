"""The quality targets, on real mammograms and through the public transforms."""

import numpy as np
import pytest

import monai_mammo as mm
from benchmarks import quality
from monai_mammo.imaging.io.decoded import sample
from monai_mammo.imaging.io.load import load_image


@pytest.fixture(scope="module")
def views(data):
    return [(name, sample(image, 1024), side, view) for name, image, side, view in quality.other_views(data)]


def test_mias_outlines(data):
    scores = quality.outline_scores(data)
    assert len(scores) == 162 and np.mean(scores) >= 0.975 and min(scores) >= 0.90


def test_mias_sides(data):
    sides = quality.mias_sides(data)
    assert len(sides) == 322 and [name for name in sides if not sides[name]] == []


@pytest.mark.parametrize("transform", ["CropBreast", "RemoveArtifacts"])
def test_no_lesion_centre_is_lost(data, transform):
    kept = quality.lesions_kept(data, getattr(mm, transform)())
    assert len(kept) > 110 and [name for name in kept if not kept[name]] == []


def test_no_digital_view_loses_breast(data):
    lost = {name: quality.breast_lost(image) for name, image in quality.digital_views(data).items()}
    assert len(lost) == 39 and [name for name in lost if lost[name] > 0.002] == []


@pytest.mark.slow
def test_no_mass_loses_pixels(data):
    lost = quality.masses_lost(data)
    assert len(lost) == 1231 and [name for name in lost if lost[name] > 0.05] == []


@pytest.mark.slow
def test_no_real_image_is_inverted_and_most_inverses_are(data):
    answers = quality.polarities(data)
    assert not any(rows[:, 0].any() for rows in answers.values())
    assert answers["digital views"][:, 1].all() and np.vstack([*answers.values()])[:, 1].mean() > 0.97


def test_ddsm_muscles(data):
    scores = quality.muscle_scores(data)
    assert len(scores) == 33 and np.mean(scores) >= 0.85


def test_a_faint_muscle_counts_only_in_a_view_named_mlo(mias):
    image = mm.LoadMammogram()(next(mias.rglob("mdb154.pgm")))
    assert mm.PectoralMask()(image, "MLO").any() and not mm.PectoralMask()(image).any()


@pytest.mark.parametrize("change", quality.CHANGES.values(), ids=quality.CHANGES)
def test_other_views_face_left_and_cc_views_are_spared(views, change):
    for name, image, side, view in views:
        assert quality.is_flipped(change(image)) == (side == "R"), name
        assert view != "CC" or not quality.apply(mm.PectoralMask(), change(image)).any(), name


@pytest.mark.parametrize("name", ["1_L_CC", "ge_essential_b", "sample_A1"])
def test_a_window_that_blackens_fat_loses_no_tissue(views, name):
    image = next(image for stem, image, *_ in views if stem == name)
    breast = quality.apply(mm.BreastMask(), image) > 0
    steep = np.maximum(image - np.percentile(image[breast], 15), 0)
    assert quality.jaccard(quality.apply(mm.BreastMask(), steep), breast) > 0.93


@pytest.mark.parametrize("transform", ["OrientBreast", "CropBreast", "RemoveArtifacts", "RemovePectoral"])
def test_a_spot_view_passes_through(data, transform):
    image = load_image(data / "dicom" / "hologic_dsm_mono1.dcm")
    np.testing.assert_array_equal(quality.apply(getattr(mm, transform)(), image), image)
