"""Masks from pictures, DICOM segmentations and polygons."""

import cv2
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import ExifTags, Image
from pydicom import uid

from benchmarks.image_files import dicom
from monai_mammo.errors import InputError, MammoWarning
from monai_mammo.imaging.io.annotations import read_mask
from monai_mammo.imaging.io.folders import signed_png
from monai_mammo.imaging.io.load import load_image
from monai_mammo.imaging.io.mask_files import MaskOptions

SHAPE = 45, 67  # an odd number of pixels, so that the second frame of bits starts inside a byte
CLASSES = np.zeros(SHAPE, np.uint8)
CLASSES[11:21, 13:23], CLASSES[30:35, 40:60] = 1, 2
LESION = CLASSES > 0


def read(path, shape=SHAPE, orientation=1, **options):
    return read_mask(path, shape, "image", MaskOptions(**options), orientation)


@pytest.mark.parametrize("form", ["gray.png", "16 bits.png", "RGB.png", "palette.png", "gray.tif", "palette.tif"])
def test_classes_are_merged_or_kept_on_request(tmp_path, form):
    stored = CLASSES * np.uint16(300) if "16" in form else CLASSES
    image = Image.fromarray(stored)
    if "palette" in form:
        image.putpalette([0, 0, 0, 200, 0, 0, 0, 0, 90])
    (image.convert("RGB") if "RGB" in form else image).save(tmp_path / form)
    assert (read(tmp_path / form) == LESION).all()
    assert (read(tmp_path / form, keep_classes=True) == stored).all()


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_the_class_of_a_one_bit_mask_is_1(tmp_path, name):
    Image.fromarray(LESION).save(tmp_path / name)
    assert (read(tmp_path / name, keep_classes=True) == LESION).all()


def test_classes_survive_a_union_and_a_resize(tmp_path):
    cv2.imwrite(path := str(tmp_path / "a.png"), CLASSES)
    with pytest.warns(MammoWarning, match="resized"):
        mask = read([path, {"box": [80, 60, 130, 70]}], (90, 134), keep_classes=True)
    assert np.bincount(mask.ravel())[1:].tolist() == [400 + 100, 400]


def test_many_classes_are_a_mask_and_a_mammogram_is_not(tmp_path):
    stripes = np.repeat(np.arange(45, dtype=np.uint8), 67).reshape(SHAPE) * (np.arange(67) > 33)
    cv2.imwrite(path := str(tmp_path / "a.png"), stripes)
    assert (read(path, keep_classes=True) == stripes).all()
    cv2.imwrite(path, np.random.default_rng(0).integers(0, 256, SHAPE, np.uint8))
    with pytest.raises(InputError, match="many gray levels"):
        read(path, keep_classes=True)


def test_a_mask_that_we_saved_may_be_all_lesion(tmp_path):
    (tmp_path / "a.png").write_bytes(signed_png(Image.new("L", SHAPE[::-1], 255)))
    assert read(tmp_path / "a.png").all()


@pytest.mark.parametrize(("name", "cause"), [("a.png", "which class"), ("a.jpg", "lossy")])
def test_classes_that_cannot_be_known_are_refused(tmp_path, name, cause):
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0]], np.uint8)
    Image.fromarray(colours[np.pad(CLASSES, 100)]).save(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name, keep_classes=True)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("right", [LESION, 0 * LESION], ids=["lesion", "empty"])
def test_black_on_white_is_an_error_whose_fix_works(tmp_path, name, right):
    cv2.imwrite(path := str(tmp_path / name), np.where(right, 0, 255).astype(np.uint8))
    with pytest.raises(InputError, match=f"{name}.*black on white.*mask_background=255"):
        read(path)
    assert (read(path, background=255) == right).all()
    assert (read(path, background=0) != right).all()


def test_a_mask_of_a_tightly_cropped_breast_is_not_black_on_white(tmp_path):
    breast = cv2.ellipse(np.zeros(SHAPE, np.uint8), (0, 22), (68, 28), 0, 0, 360, 1, -1)
    cv2.imwrite(path := str(tmp_path / "a.png"), breast)
    assert breast.mean() > 0.85 and (read(path) == breast).all()


@pytest.mark.parametrize("writer", ["tifffile", "Pillow", "group4", "white is zero", "JPEG"])
def test_tiff_masks(tmp_path, writer):
    path = tmp_path / "a.tif"
    if writer == "tifffile":
        tifffile.imwrite(path, LESION)
    elif writer == "JPEG":
        tifffile.imwrite(path, LESION * np.uint8(255), compression="jpeg")
    else:
        options = {"group4": {"compression": "group4"}, "white is zero": {"tiffinfo": {262: 0}}}.get(writer, {})
        Image.fromarray(LESION).save(path, **options)
    if writer == "group4" and 4 not in tifffile.TIFF.DECOMPRESSORS:
        with pytest.raises(InputError, match="Update tifffile and imagecodecs"):
            read(path)
    else:
        assert (read(path) == LESION).all()


@pytest.mark.parametrize("saved", ["upright", "as stored", "as stored, with the tag"])
def test_a_mask_overlays_an_image_that_was_turned(tmp_path, saved):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if "tag" in saved else 1
    Image.fromarray(LESION if saved == "upright" else np.rot90(LESION)).save(tmp_path / "a.png", exif=exif)
    assert (read(tmp_path / "a.png", orientation=6) == LESION).all()


def test_a_mask_whose_size_cannot_show_how_it_lies_is_upright(tmp_path):
    Image.fromarray(LESION).save(tmp_path / "a.png")
    with pytest.warns(MammoWarning, match="drawn on the upright image"):
        assert (read(tmp_path / "a.png", orientation=3) == LESION).all()


@pytest.mark.parametrize(
    ("points", "area"),
    [
        ([[2, 3], [11.2, 3], [11, 7], [2, 6.9]], 50),
        ([[-5, -5], [4, -5], [4, 2], [-5, 2]], 15),
        ([[5, 3]], 1),
        ([[2, 3], [6, 3]], 5),
    ],
)
def test_a_polygon_is_filled_with_its_outline(points, area):
    mask = read({"polygon": points})
    assert mask.sum() == area and mask[max(points[0][1], 0), max(points[0][0], 0)]


@pytest.mark.parametrize("points", [[], [1, 2], [[1, 2, 3]], [[1, "a"]], [[1, 1e12]], None])
def test_a_malformed_polygon_is_named(points):
    with pytest.raises(InputError, match="image: .* is not a polygon"):
        read({"polygon": points})


def write_segmentation(path, array, kind, syntax=uid.ExplicitVRLittleEndian):
    """As highdicom writes one. `array` is 1 by rows by columns, and then segments unless it holds numbers."""
    hd = pytest.importorskip("highdicom")
    from pydicom.sr.codedict import codes

    blank = dict.fromkeys(["PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"], "")
    blank |= dict.fromkeys(["StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"], "")
    source = dicom(np.zeros(SHAPE, np.uint16), **blank)
    source.StudyInstanceUID, source.SeriesInstanceUID = "1.2", "1.3"
    count = array.shape[3] if array.ndim == 4 else max(1, int(array.max()))
    segments = [
        hd.seg.SegmentDescription(n + 1, "lesion", codes.SCT.Tissue, codes.SCT.Mass, "MANUAL") for n in range(count)
    ]
    made = hd.seg.Segmentation([source], array.copy(), kind, segments, "1.4", 1, "1.5", 1, "a", "b", "1", "2")
    if syntax.is_compressed:
        made.compress(syntax, encoding_plugin="pydicom")
    made.file_meta.TransferSyntaxUID = syntax
    made.save_as(path)
    return path


@pytest.mark.parametrize(
    ("kind", "syntax"),
    [
        ("BINARY", uid.ExplicitVRLittleEndian),
        ("BINARY", uid.ImplicitVRLittleEndian),
        ("FRACTIONAL", uid.RLELossless),
        ("LABELMAP", uid.ExplicitVRLittleEndian),
    ],
)
@pytest.mark.parametrize("classes", [CLASSES, CLASSES % 2], ids=["two segments", "one"])
def test_a_segmentation_is_merged_or_keeps_its_segments(tmp_path, kind, syntax, classes):
    path = write_segmentation(tmp_path / "a.dcm", classes[None], kind, syntax=syntax)
    assert (read(path) == (classes > 0)).all() and (load_image(path) == (classes > 0)).all()
    assert (read(path, keep_classes=True) == classes).all()


def test_a_fractional_segmentation_is_cut_at_one_half(tmp_path):
    fractions = np.array([0.02, 0.51, 0.49])[CLASSES]
    assert (read(write_segmentation(tmp_path / "a.dcm", fractions[None], "FRACTIONAL")) == (CLASSES == 1)).all()


def test_overlapping_segments_merge_but_have_no_single_class(tmp_path):
    path = write_segmentation(tmp_path / "a.dcm", np.stack([LESION, CLASSES == 2], -1)[None], "BINARY")
    assert (read(path) == LESION).all()
    with pytest.raises(InputError, match="overlap.*keep_classes"):
        read(path, keep_classes=True)


@pytest.mark.parametrize("differing", ["slice", "image"])
def test_a_segmentation_of_several_images_is_refused(tmp_path, differing):
    file = pydicom.dcmread(path := write_segmentation(tmp_path / "a.dcm", CLASSES[None], "BINARY"))
    second = file.PerFrameFunctionalGroupsSequence[1]
    if differing == "slice":
        second.SegmentIdentificationSequence[0].ReferencedSegmentNumber = 1
    else:
        second.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID = "1.9"
    file.save_as(path)
    with pytest.raises(InputError, match="several images or slices"):
        read(path)
