"""The grayscale stage, against values worked out from PS3.3 C.11 and against highdicom."""

import numpy as np
import pytest
from pydicom import Dataset, uid
from pytest import approx

from benchmarks.image_files import dataset, dicom
from monai_mammo.errors import InputError, MammoWarning
from monai_mammo.imaging.io.load import load_image

WINDOW = {"WindowCenter": 1000, "WindowWidth": 100}
NEGATIVE = {"PhotometricInterpretation": "MONOCHROME1"}


def table(entries, first=0, bits=16, form="OW"):
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 65536, first, bits])
    if form == "US":
        item.add_new("LUTData", "US", [int(entry) for entry in entries])
    else:
        item.add_new("LUTData", "OW", np.array(entries, "u1" if form == "packed" else "<u2").tobytes())
    return item


@pytest.mark.parametrize("shape", [{}, {"PresentationLUTShape": "INVERSE"}])
def test_a_negative_is_inverted_once_about_its_possible_range(shown, shape):
    assert shown([0, 4095], **NEGATIVE, **shape) == approx([1, 0])
    assert shown([100, 1000], **NEGATIVE, **shape) == approx([3995 / 4095, 3095 / 4095])
    assert shown([950, 1049], **NEGATIVE, **WINDOW, **shape) == approx([1, 0])


@pytest.mark.parametrize(("photometric", "shape", "right"), [("1", "IDENTITY", [1, 0]), ("2", "INVERSE", [0, 1])])
def test_photometric_interpretation_wins_a_disagreement(shown, photometric, shape, right):
    with pytest.warns(MammoWarning, match=r"0\.dcm.*disagree"):
        values = shown([0, 4095], PhotometricInterpretation="MONOCHROME" + photometric, PresentationLUTShape=shape)
    assert values == approx(right)


@pytest.mark.parametrize(
    ("function", "right"),
    [
        ("", [0, 0, 0.505051, 1, 1, 1]),
        ("LINEAR", [0, 0, 0.505051, 1, 1, 1]),
        ("LINEAR_EXACT", [0, 0, 0.5, 0.99, 1, 1]),
        ("SIGMOID", [0.017986, 0.119203, 0.5, 0.876533, 0.880797, 0.982014]),
    ],
)
def test_window_functions(shown, function, right):
    assert shown([900, 950, 1000, 1049, 1050, 1100], VOILUTFunction=function, **WINDOW) == approx(right, abs=1e-6)


def test_a_width_of_one_is_a_threshold(shown):
    assert shown([999, 1000], WindowCenter=1000, WindowWidth=1) == approx([0, 1])


def test_the_first_table_wins_and_any_voi_can_be_chosen(decoded):
    tags = {
        "VOILUTSequence": [table([0, 65535], 1000), table([65535, 0], 1000)],
        "WindowCenter": [1000, 900, 1100],
        "WindowWidth": [100, 400, 200],
        "VOILUTFunction": "SIGMOID",
    }
    for options, right, recorded in [
        ({}, 0, "table 0"),
        ({"voi_index": 1}, 1, "table 1"),
        ({"voi": "window"}, 0.5, "window 0: SIGMOID, centre 1000, width 100"),
        ({"voi": "window", "voi_index": 2}, 0.119203, "window 2: SIGMOID, centre 1100, width 200"),
        ({"voi": "none"}, 1000 / 4095, "none"),
    ]:
        image = decoded([1000], **tags, **options)
        assert (image.image().item(), image.facts.voi) == (approx(right, abs=1e-6), recorded)
    with pytest.raises(InputError, match="2 tables and 3 windows"):
        decoded([1000], **tags, voi="window", voi_index=3)


@pytest.mark.parametrize("form", ["US", "OW", "packed"])
def test_an_8_bit_table_does_not_wrap(shown, form):
    voi = [table(np.arange(4096) // 16, bits=8, form=form)]
    assert shown([0, 255, 256, 4095], VOILUTSequence=voi) == approx(np.array([0, 15, 16, 255]) / 255)


@pytest.mark.parametrize(("peak", "white"), [(4095, 4095), (1023, 1023), (16383, 16383), (30000, 65535)])
def test_a_table_may_hold_fewer_bits_than_it_declares(shown, peak, white):
    assert shown([0, 1, 2], VOILUTSequence=[table([0, 500, peak])]) == approx([0, 500 / white, peak / white])


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": 4000, "WindowWidth": 100},
        {"WindowCenter": -500, "WindowWidth": 100, **NEGATIVE},
        {"WindowCenter": 4000, "WindowWidth": 100, "VOILUTFunction": "SIGMOID"},
        {"WindowCenter": 128, "WindowWidth": 256},  # between the background and the tissue
        {"VOILUTSequence": [table([0, 65535], first=3000)]},
    ],
)
def test_a_voi_that_misses_every_pixel_is_an_error_whose_fix_works(shown, tags):
    values = [0, *range(1000, 2000, 10)]
    with pytest.raises(InputError, match='misses every pixel.*voi="none"'):
        shown(values, **tags)
    assert len(set(shown(values, voi="none", **tags))) == len(values)


def test_one_pixel_in_the_window_is_enough(shown):
    values = np.zeros((200, 200))
    values[1, 1] = 1000
    assert shown(values, **WINDOW).max() == approx(50 / 99)


def test_invert_turns_a_dicom_file_too_and_leaves_its_padding_black(decoded):
    image = decoded([0, 4095, 7], PixelPaddingValue=7, invert=True)
    assert image.image().tolist() == [[1, 0, 0]] and image.facts.inverted


def test_a_count_of_0_is_65536(shown):
    voi = [table(np.arange(65536)[::-1])]
    assert shown([0, 65535], BitsStored=16, VOILUTSequence=voi) == approx([1, 0])


def test_an_empty_sequence_leaves_the_window(shown):
    assert shown([950, 1049], VOILUTSequence=[], **WINDOW) == approx([0, 1])


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
@pytest.mark.parametrize("undefined_length", [False, True])
def test_a_table_may_start_below_0(tmp_path, syntax, undefined_length):
    voi = [table([0, 1365, 2730, 4095], first=-2, bits=12)]
    file = dicom(np.array([[-9, -2, -1, 0, 9]], np.int16), VOILUTSequence=voi)
    file.add_new("PixelPaddingValue", "SS", 9)
    file["VOILUTSequence"].is_undefined_length = undefined_length
    file.file_meta.TransferSyntaxUID = syntax
    file.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert load_image(tmp_path / "a.dcm")[0] == approx([0, 0, 1 / 3, 2 / 3, 0])


def test_modality_comes_before_the_voi(shown):
    assert shown([951, 1050], RescaleSlope=-1, RescaleIntercept=2000, **WINDOW) == approx([1, 0])
    assert shown([0, 1], ModalityLUTSequence=[table([1049, 950])], **WINDOW) == approx([1, 0])
    assert shown([0, 1], RescaleSlope=1, RescaleIntercept=-2, VOILUTSequence=[table([0, 255], -2, 8)]) == approx([0, 1])
    assert shown([0, 4095], RescaleSlope=2, RescaleIntercept=-1000) == approx([0, 1])


def test_the_range_comes_from_bits_stored(shown):
    assert shown([0xF000, 0xF3FF], BitsStored=10) == approx([0, 1])  # old files keep overlays in the spare bits
    assert shown([0x000F, 0xFFF0], HighBit=15) == approx([0, 1])
    assert shown([-2048, 2047], dtype=np.int16) == approx([0, 1])
    assert shown([0, 51], dtype=np.uint8) == approx([0, 0.2])


@pytest.mark.parametrize("voi", ["auto", "minmax"])
@pytest.mark.parametrize("polarity", [{}, NEGATIVE])
def test_padding_is_black(shown, voi, polarity):
    assert shown([4095, 10, 20], PixelPaddingValue=4095, voi=voi, **polarity)[0] == 0
    assert shown([7, 7], PixelPaddingValue=7, voi=voi, **polarity).tolist() == [0, 0]


@pytest.mark.parametrize("ends", [(10, 20), (20, 10)])
def test_a_padding_range_is_inclusive_in_either_order(shown, ends):
    values = shown([9, 10, 20, 21], PixelPaddingValue=ends[0], PixelPaddingRangeLimit=ends[1])
    assert values * 4095 == approx([9, 0, 0, 21])


def test_minmax_skips_the_voi_and_the_padding(shown):
    assert shown([4095, 10, 15, 20], PixelPaddingValue=4095, voi="minmax", **WINDOW) == approx([0, 0, 0.5, 1])
    assert shown([10, 20], voi="minmax", **NEGATIVE) == approx([1, 0])


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": 5, "WindowWidth": 0},
        {"WindowCenter": 5},
        {"VOILUTFunction": "CUBIC", **WINDOW},
        {"VOILUTSequence": [dataset(LUTExplanation="NORMAL")]},
        {"VOILUTSequence": [table([0, 9999], bits=12)]},
    ],
)
def test_a_broken_voi_is_named_and_can_be_skipped(shown, tags):
    with pytest.raises(InputError, match='its (Window|VOILUT|LUT).*voi="none"'):
        shown([0, 4095], **tags)
    assert shown([0, 4095], voi="none", **tags) == approx([0, 1])


def test_an_enhanced_file_keeps_its_tags_in_functional_groups(decoded):
    shared = dataset(
        PixelMeasuresSequence=[dataset(PixelSpacing=[0.1, 0.2])], FrameAnatomySequence=[dataset(FrameLaterality="R")]
    )
    each = [dataset(FrameVOILUTSequence=[dataset(WindowCenter=centre, WindowWidth=1)]) for centre in (10, 30)]
    tags = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": each}
    first, second = (decoded([[[20]], [[20]]], frame=frame, **tags) for frame in (0, 1))
    assert (first.image().item(), second.image().item()) == (1, 0)
    assert (second.facts.spacing, second.facts.laterality) == ((0.1, 0.2), "R")


@pytest.mark.parametrize("seed", range(24))
def test_random_headers_agree_with_highdicom(tmp_path, seed):
    highdicom = pytest.importorskip("highdicom")
    rng = np.random.default_rng(seed)
    tags = {"PhotometricInterpretation": f"MONOCHROME{rng.integers(1, 3)}"}
    if seed % 4:
        tags |= {"WindowCenter": int(rng.integers(500, 3500)), "WindowWidth": int(rng.integers(2, 4000))}
        tags |= {"VOILUTFunction": ["LINEAR", "LINEAR_EXACT", "SIGMOID"][seed % 3]}
        tags |= {"RescaleSlope": round(rng.uniform(0.5, 2), 2), "RescaleIntercept": int(rng.integers(-500, 500))}
    else:  # highdicom scales a table by its own extremes, so this one spans its whole range
        tags["VOILUTSequence"] = [table([0, *np.sort(rng.integers(0, 65536, 998)), 65535], int(rng.integers(2000)))]
    dicom(rng.integers(0, 4096, (16, 16), np.uint16), **tags).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    right = highdicom.imread(tmp_path / "a.dcm").get_frame(1, apply_voi_transform=True)
    # highdicom's LINEAR is up to one gray step off the standard's formula, which test_window_functions holds us to.
    tolerance = 1 / tags["WindowWidth"] if tags.get("VOILUTFunction") == "LINEAR" else 1e-6
    assert load_image(tmp_path / "a.dcm") == approx(right, abs=tolerance)
