"""Encodings, frames and the facts kept of a header."""

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.sr.codedict import Collection
from pytest import approx

from benchmarks.data import cbis_files
from benchmarks.image_files import ENCODINGS, dataset, dicom
from monai_mammo.errors import InputError
from monai_mammo.imaging.io import elements
from monai_mammo.imaging.io.decoded import Facts, ReadOptions
from monai_mammo.imaging.io.header import MODIFIERS
from monai_mammo.imaging.io.load import load_image, read_image
from monai_mammo.imaging.io.tags import CODED_VIEWS

LOSSLESS = [name for name in ENCODINGS if name != "12-bit JPEG"]
PIXELS = np.random.default_rng(0).integers(0, 4096, (45, 67), np.uint16)


@pytest.mark.parametrize("encoding", LOSSLESS)
@pytest.mark.parametrize(("dtype", "bits"), [(np.uint8, 8), (np.uint16, 12), (np.uint16, 16), (np.int16, 16)])
def test_lossless_encodings_give_the_stored_values(shown, encoding, dtype, bits):
    steps = np.random.default_rng(0).integers(0, 1 << bits, (45, 67)) // 64 * 64
    stored = steps + np.iinfo(dtype).min
    assert shown(stored, encoding, dtype, BitsStored=bits) == approx(steps.ravel() / ((1 << bits) - 1), abs=1e-7)


def test_12_bit_jpeg(shown):
    ramp = np.add.outer(np.arange(40), np.arange(50)) * 40
    assert shown(ramp, "12-bit JPEG") * 4095 == approx(ramp.ravel(), abs=8)


@pytest.mark.parametrize(("precision", "bits"), [(16, 12), (12, 16), (14, 12)])
def test_jpeg_2000_precision_may_differ_from_bits_stored(shown, precision, bits):
    stream = imagecodecs.jpeg2k_encode(PIXELS, codecformat="j2k", bitspersample=precision, reversible=True)
    values = shown(PIXELS, "JPEG 2000", BitsStored=bits, PixelData=encapsulate([stream]))
    assert values * ((1 << bits) - 1) == approx(PIXELS.ravel(), abs=0.01)


@pytest.mark.parametrize("encoding", ["JPEG 2000", "lossless JPEG", "JPEG-LS"])
def test_compressed_values_past_bits_stored_do_not_wrap(shown, encoding):
    for brightest, white in [(4100, 4095), (65535, 65535)]:  # a lossy overshoot, and a wrong tag
        pixels = np.tile(np.array([100, brightest], np.uint16), (40, 20))
        stream = dicom(pixels, encoding, BitsStored=16).PixelData
        assert shown(0 * pixels, encoding, PixelData=stream)[:2] == approx([100 / white, 1])


def test_jpeg_2000_in_a_jp2_wrapper(decoded):
    stream = imagecodecs.jpeg2k_encode(PIXELS, codecformat="jp2", bitspersample=12, reversible=True)
    assert (decoded(PIXELS, "JPEG 2000", PixelData=encapsulate([stream])).pixels == PIXELS).all()


@pytest.mark.parametrize("encoding", [name for name in LOSSLESS if "JPEG" in name or name == "HTJ2K"])
def test_zeros_may_follow_the_compressed_data(decoded, encoding):
    stream = get_frame(dicom(PIXELS, encoding).PixelData, 0)
    assert (decoded(PIXELS, encoding, PixelData=encapsulate([stream + bytes(32)])).pixels == PIXELS).all()


def test_a_deflated_frame_may_lie_past_any_limit_for_one_image(tmp_path, monkeypatch):
    monkeypatch.setattr(elements, "LARGEST_DEFLATED_HEADER", 2000)
    frames = np.stack([PIXELS // n for n in range(1, 61)])
    file = dicom(frames)
    file.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    file.save_as(tmp_path / "a", enforce_file_format=True)
    for frame in (0, 31, 59):
        assert (read_image(tmp_path / "a", ReadOptions(frame=frame)).pixels == frames[frame]).all()


@pytest.mark.parametrize("vr", ["OB", "OW"])
@pytest.mark.parametrize("frame", [0, 1])
def test_big_endian_bytes_are_read_as_pydicom_reads_them(tmp_path, vr, frame):
    file = dicom(np.stack([PIXELS, PIXELS >> 4]).astype(np.uint8))
    file["PixelData"].VR, file.file_meta.TransferSyntaxUID = vr, uid.ExplicitVRBigEndian
    pydicom.dcmwrite(tmp_path / "a", file, enforce_file_format=True)
    right = pydicom.dcmread(tmp_path / "a").pixel_array[frame]
    assert (read_image(tmp_path / "a", ReadOptions(frame=frame)).pixels == right).all()


@pytest.mark.parametrize("encoding", ["lossless JPEG", "JPEG 2000"])
@pytest.mark.parametrize("offsets", [True, False])
def test_a_frame_may_be_split_into_fragments(decoded, encoding, offsets):
    stream = get_frame(dicom(PIXELS, encoding).PixelData, 0)
    assert (decoded(PIXELS, encoding, PixelData=encapsulate([stream], 3, offsets)).pixels == PIXELS).all()


@pytest.mark.parametrize("form", ["implicit", "big endian", "deflated", "no preamble", "icon"])
def test_old_and_unusual_files(tmp_path, form):
    file, path = dicom(PIXELS, WindowCenter=2048, WindowWidth=4096), tmp_path / "image"
    if form == "big endian":
        file.PixelData, file.file_meta.TransferSyntaxUID = PIXELS.byteswap().tobytes(), uid.ExplicitVRBigEndian
    elif form == "deflated":
        file.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    elif form == "icon":
        file.IconImageSequence = [dataset(Rows=2, Columns=2, BitsAllocated=8, PixelData=bytes(4))]
    else:
        file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    if form == "no preamble":
        del file.file_meta
        pydicom.dcmwrite(path, file, implicit_vr=True)
    else:
        pydicom.dcmwrite(path, file, enforce_file_format=True)
    assert load_image(path) * 4095 == approx(PIXELS, abs=0.01)


@pytest.mark.parametrize("encoding", LOSSLESS)
def test_several_frames_need_a_choice(decoded, encoding):
    frames = [PIXELS, PIXELS // 2, PIXELS // 3]
    with pytest.raises(InputError, match="3 frames.*frame=0 to frame=2"):
        decoded(frames, encoding)
    with pytest.raises(InputError, match="frame=3 was asked for"):
        decoded(frames, encoding, frame=3)
    assert (decoded(frames, encoding, frame=1).pixels == frames[1]).all()


@pytest.mark.parametrize(
    "tags",
    [
        {"PresentationIntentType": "FOR PROCESSING"},
        {"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing},
    ],
)
def test_raw_data_is_refused_unless_asked_for(shown, tags):
    with pytest.raises(InputError, match="FOR PROCESSING.*allow_raw=True"):
        shown([0, 4095], **tags)
    assert shown([0, 4095], allow_raw=True, **tags) == approx([0, 1])


@pytest.mark.parametrize(
    ("tags", "facts"),
    [
        ({}, {}),
        ({"ImagerPixelSpacing": [0.07, 0.1]}, {"spacing": (0.07, 0.1)}),
        ({"PixelSpacing": [0.06, 0.05], "ImagerPixelSpacing": [0.07, 0.1]}, {"spacing": (0.06, 0.05)}),
        ({"PixelSpacing": [0, 0], "NominalScannedPixelSpacing": [0.2, 0.2]}, {"spacing": (0.2, 0.2)}),
        ({"ImageLaterality": "R", "Laterality": "L"}, {"laterality": "R"}),
        ({"ImageLaterality": "", "Laterality": "L"}, {"laterality": "L"}),
        ({"ViewPosition": "MLO"}, {"view": "MLO"}),
        ({"ViewCodeSequence": [dataset(CodeValue="R-10242")]}, {"view": "CC"}),
        ({"ViewPosition": "", "ViewCodeSequence": [dataset(CodeValue="399368009")]}, {"view": "MLO"}),
        ({"PatientOrientation": "CC"}, {"view": "CC"}),
        ({"PatientOrientation": ["A", "R"], "ViewPosition": "JANE DOE", "Laterality": "DOE"}, {}),
    ],
)
def test_facts(decoded, tags, facts):
    assert decoded([0], **tags).facts == Facts("none", **facts)


@pytest.mark.parametrize(
    ("view", "codes"),
    [
        ("XCCM", "399101009 R-1024B"),
        ("FB", "399196006 R-10244"),
        ("LMO", "399099002 R-10230"),
        ("SIO", "399188001 R-102D0"),
        ("ISO", "441555000 R-40AAA"),
    ],
)
def test_rarer_views_are_known_by_their_codes(decoded, view, codes):
    for code in codes.split():
        assert decoded([0], ViewCodeSequence=[dataset(CodeValue=code)]).facts.view == view


def test_every_standard_view_and_modifier_has_a_name():
    assert {code.value for code in Collection("CID4015").concepts.values()} >= set(list(MODIFIERS)[::2])
    views = {code.value: code.meaning for code in Collection("CID4014").concepts.values()}
    assert all("specimen" in meaning for code, meaning in views.items() if code not in CODED_VIEWS)


def test_spacing_in_the_properties_of_a_frame(decoded):
    shared = [dataset(FramePixelDataPropertiesSequence=[dataset(ImagerPixelSpacing=[0.07, 0.1])])]
    assert decoded([0], SharedFunctionalGroupsSequence=shared).facts.spacing == (0.07, 0.1)


def test_real_files_agree_with_pydicom(data):
    for path in [data / "dicom" / "hologic_dsm_mono1.dcm", *cbis_files()[:1]]:
        syntax = pydicom.dcmread(path).file_meta.TransferSyntaxUID
        if pydicom.pixels.get_decoder(syntax).is_available:
            assert (read_image(path, threads=2).pixels == pydicom.pixels.pixel_array(path)).all()


def test_a_real_file_with_tables_windows_and_padding(data):
    path = data / "dicom" / "ge_essential_b.dcm"
    header, image = pydicom.dcmread(path), read_image(path)
    item, stored = header.VOILUTSequence[0], image.pixels[::9, ::9].astype(int)
    count, first, bits = item.LUTDescriptor
    entries = np.frombuffer(item.LUTData, "<u2") if isinstance(item.LUTData, bytes) else np.array(item.LUTData)
    right = entries[np.clip(stored - first, 0, count - 1)] / (2**bits - 1) * (stored != header.PixelPaddingValue)
    assert np.allclose(image.image()[::9, ::9], right, atol=1e-6)
    assert (image.facts.voi, image.facts.laterality, image.facts.view) == ("table 0", "R", "XCCL")
    assert "SIGMOID" in read_image(path, ReadOptions("window", 2)).facts.voi
