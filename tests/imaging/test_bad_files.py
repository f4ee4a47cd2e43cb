"""Whatever a file holds, the result is an image in [0, 1] or an error that names the file."""

import struct
import tracemalloc
import warnings
import zlib
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from benchmarks.image_files import ENCODINGS, dataset, dicom
from monai_mammo.errors import InputError
from monai_mammo.imaging.io.containers import UNREAD
from monai_mammo.imaging.io.decoded import ReadOptions
from monai_mammo.imaging.io.load import load_image
from tests.imaging.test_grayscale import table

PIXELS = np.random.default_rng(0).integers(0, 4096, (37, 53), np.uint16)
FORMATS = [*ENCODINGS, "png", "pgm", "jpg", "tif"]
NAME = "Roe^Jane"


def as_bytes(file):
    file.save_as(buffer := BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def content(kind):
    if kind not in ENCODINGS:
        return cv2.imencode("." + kind, (PIXELS // 16).astype(np.uint8) if kind == "jpg" else PIXELS)[1].tobytes()
    tags = {"VOILUTSequence": [table(range(0, 64000, 4000))], "ViewCodeSequence": [dataset(CodeValue="R-10242")]}
    return as_bytes(dicom(PIXELS, kind, PatientName=NAME, WindowCenter=5, WindowWidth=9, PixelSpacing=[1, 1], **tags))


def with_checksum(png):
    """A PNG file whose changed header is valid again."""
    return png[:29] + struct.pack(">I", zlib.crc32(png[12:29])) + png[33:]


def outcome(path, data, **options):
    """The error's text, or "" for a valid image."""
    path.write_bytes(data)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            image, text = load_image(path, ReadOptions(**options)), ""
            assert image.ndim == 2 and image.dtype == np.float32 and 0 <= image.min() <= image.max() <= 1
        except InputError as error:
            text = str(error)
            assert text.startswith(f"{path}: ") and error.__context__ is None
    assert NAME.lower() not in "".join([text, *(str(warning.message) for warning in said)]).lower()
    return text


def test_missing_empty_and_foreign_files(tmp_path):
    for path, cause in [(tmp_path / "gone.dcm", "No such file"), (tmp_path, "directory|denied")]:
        with pytest.raises(InputError, match=f"{path.name}: .*({cause})"):
            load_image(path)
    assert "empty" in outcome(tmp_path / "a.dcm", b"")
    for foreign in (b"<html>Please sign in</html>", bytes(5000), b"PK\x03\x04"):
        assert "not a DICOM" in outcome(tmp_path / "a.dcm", foreign)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_file_is_refused_wherever_it_ends(tmp_path, kind):
    whole = content(kind)
    assert outcome(tmp_path / "a", whole) == ""
    for end in np.linspace(140, len(whole) - 16, 40).astype(int):
        assert "truncated" in outcome(tmp_path / "a", whole[:end]), end


@pytest.mark.parametrize("kind", FORMATS)
def test_a_huge_claim_is_refused_before_memory_is_taken(tmp_path, kind):
    """The claim is made in the DICOM header, and again in the compressed data alone."""
    whole, big = content(kind), 20_000
    layouts = {
        "png": [(">II", 53, 37)],
        "tif": [("<HHIH2xHHIH", 256, 3, 1, 53, 257, 3, 1, 37)],
        "jpg": [(">HH", 37, 53)],
        "pgm": [],
    }.get(kind, [("<H8sH", 37, b"\x28\0\x11\0US\x02\0", 53), (">HH", 37, 53), (">II", 53, 37)])
    claims = [whole.replace(b"53 37", b"20000 20000")] + [
        whole.replace(struct.pack(form, *values), struct.pack(form, *(big if v in (37, 53) else v for v in values)), 1)
        for form, *values in layouts
    ]
    claims = list(map(with_checksum, claims)) if kind == "png" else claims
    tracemalloc.start()
    texts = [outcome(tmp_path / "a", claim) for claim in claims if claim != whole]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "150 megapixels" in texts[0] and all("150 megapixels" in text or "disagree" in text for text in texts)
    assert peak < 10e6


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"PhotometricInterpretation": "RGB", "SamplesPerPixel": 3}, "colour"),
        ({"BitsAllocated": 32}, "8 or 16 bits"),
        ({"Rows": 0}, "claims 0"),
        ({"Rows": 12_000, "Columns": 12_000}, "truncated"),
        ({"RescaleSlope": 0}, "RescaleSlope"),
    ],
)
def test_a_header_that_cannot_be_used_names_the_cause(tmp_path, tags, cause):
    assert cause in outcome(tmp_path / "a", as_bytes(dicom(PIXELS, **tags)))


@pytest.mark.parametrize("side", [64, 300, 12_000])
@pytest.mark.parametrize("options", [{}, {"lossless": True}])
def test_a_jpeg_that_claims_more_pixels_than_it_holds(tmp_path, side, options):
    whole = imagecodecs.jpeg8_encode(np.full((8, 24), 30, np.uint8), **options)
    claim = whole.replace(struct.pack(">HH", 8, 24), struct.pack(">HH", side, side), 1)
    assert "fewer pixels than its header claims" in outcome(tmp_path / "a", claim)
    assert outcome(tmp_path / "a", imagecodecs.jpeg8_encode(np.full((64, 64), 128, np.uint8), **options)) == ""


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_png_that_claims_more_rows_than_it_holds(tmp_path, dtype):
    whole = imagecodecs.png_encode(np.full((8, 24), UNREAD, dtype))
    assert outcome(tmp_path / "a", whole) == ""
    assert "truncated" in outcome(tmp_path / "a", with_checksum(whole[:20] + struct.pack(">I", 80) + whole[24:]))


@pytest.mark.parametrize("start", [b"", b"\x08\0\x40\x11SQ\0\0\xff\xff\xff\xff"], ids=["tags", "items"])
def test_a_deflated_header_without_end_is_refused(tmp_path, start):
    file = dicom(PIXELS)
    file.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    whole = as_bytes(file)
    meta = whole[: 144 + struct.unpack_from("<I", whole, 140)[0]]
    repeated = b"\xfe\xff\0\xe0\0\0\0\0" if start else b"\x08\0\x60\0CS\0\0"
    packer = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    deflated = packer.compress(start + repeated * 3_000_000) + packer.flush()
    assert "over 200,000 elements" in outcome(tmp_path / "a", meta + deflated)


def test_a_video_and_a_report(tmp_path):
    file = dicom(PIXELS, "RLE")
    file.file_meta.TransferSyntaxUID = uid.MPEG2MPML
    assert "transfer syntax" in outcome(tmp_path / "a", as_bytes(file))
    del (file := dicom(PIXELS)).PixelData
    assert "no pixel data" in outcome(tmp_path / "a", as_bytes(file))


@pytest.mark.parametrize("tag", [b"\2\0\x10\0UI", b"\x08\0\5\0CS"])
def test_a_value_that_swallows_the_patients_name_is_not_quoted(tmp_path, caplog, tag):
    whole = as_bytes(dicom(PIXELS, PatientName=NAME, SpecificCharacterSet="ISO_IR 100"))
    length = whole.index(tag) + len(tag)
    assert outcome(tmp_path / "a", whole[:length] + b"\0\2" + whole[length + 2 :])
    assert NAME not in caplog.text


@pytest.mark.skipif("HTJ2K" not in ENCODINGS, reason="this imagecodecs cannot write HTJ2K")
def test_htj2k_that_fails_midway_is_refused(tmp_path):
    whole = content("HTJ2K")
    assert "damaged" in outcome(tmp_path / "a", whole[:-100] + b"\xff" * 89 + whole[-11:])


@pytest.mark.parametrize("kind", FORMATS)
def test_fuzzed_bytes(tmp_path, kind, rounds=120):
    rng, whole = np.random.default_rng(1), np.frombuffer(content(kind), np.uint8)
    results = set()
    for _ in range(rounds):
        data, count = whole.copy(), rng.integers(1, 4)
        data[rng.integers(-200, 100 if kind not in ENCODINGS else 900, count)] = rng.integers(0, 256, count)
        results.add(bool(outcome(tmp_path / "a", data.tobytes())))
    assert results == {True, False}


def test_fuzzed_grayscale_tags(tmp_path, rounds=600):
    rng = np.random.default_rng(2)
    top = """BitsStored HighBit PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit RescaleSlope WindowCenter
        RescaleIntercept WindowWidth VOILUTFunction PresentationLUTShape NumberOfFrames PixelSpacing ViewPosition"""
    texts = [NAME, "", "0", "-1", "1e400", "1e-320", "1e29", "nan", "inf", "1,5", "3\\", "\\", "1\\2\\3", "SIGMOID"]
    values = [text.encode().ljust(len(text) + len(text) % 2) for text in texts]
    values += [struct.pack(f"<{n}H", *rng.choice([0, 1, 8, 16, 40000, 65535], n)) for n in (1, 1, 1, 1, 2, 3, 3, 3)]
    causes = set()
    for _ in range(rounds):
        item = table(range(16), bits=8)
        file = dicom(PIXELS[:4, :4], WindowCenter=100, WindowWidth=50)
        file.update({rng.choice(["VOILUTSequence", "ModalityLUTSequence", "IconImageSequence"]).item(): [item]})
        for keyword in rng.choice([*top.split(), "LUTDescriptor", "LUTData"], 2):
            value, tag = values[rng.integers(len(values))], Tag(str(keyword))
            owner = item if keyword.startswith("LUT") else file
            owner[tag] = RawDataElement(tag, "OB", len(value), value, 0, False, True)
        text = outcome(tmp_path / "a", as_bytes(file), voi=rng.choice(["auto", "auto", "minmax", "none"]))
        causes.add(text.partition(": ")[2][:20])
        assert "Error)" not in text  # each has a message of its own, not the one for any damaged file
    assert "" in causes and len(causes) > 6


@pytest.mark.slow
def test_long_fuzz(tmp_path):
    test_fuzzed_grayscale_tags(tmp_path, 10_000)
    for kind in FORMATS:
        test_fuzzed_bytes(tmp_path, kind, 4000)
