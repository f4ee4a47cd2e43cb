"""PNG, PGM, JPEG and TIFF files, as other libraries write them."""

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps
from pytest import approx

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import ReadOptions
from monai_mammo.imaging.io.load import load_image, read_image
from monai_mammo.imaging.synthetic import synthetic_mammogram

RAMP = np.linspace(0, 1, 24 * 32).reshape(24, 32)


def levels(white):
    return np.rint(RAMP * white).astype(np.uint8 if white < 256 else np.uint16)


@pytest.mark.parametrize("kind", ["png", "tif", "pgm"])
@pytest.mark.parametrize("white", [255, 65535])
@pytest.mark.parametrize("name", ["image.dicom", "image", "höhe 1.jpg"])
def test_the_content_decides_the_format(tmp_path, kind, white, name):
    (tmp_path / name).write_bytes(cv2.imencode("." + kind, levels(white))[1])
    image = load_image(tmp_path / name)
    assert image.dtype == np.float32
    assert image == approx(levels(white) / white, abs=1e-7)


@pytest.mark.parametrize("kind", ["png", "tif"])
@pytest.mark.parametrize("white", [255, 1023, 4095, 16383])
def test_fewer_bits_in_a_16_bit_file_fill_the_range(tmp_path, kind, white):
    path, pixels = tmp_path / f"a.{kind}", (RAMP * 0.8 * white).astype(np.uint16)
    Image.fromarray(pixels).save(path)
    assert load_image(path) == approx(pixels / white)
    assert load_image(path, ReadOptions(bits=16)) == approx(pixels / 65535)
    assert load_image(path, ReadOptions("minmax")) == approx(pixels / pixels.max())
    with pytest.raises(InputError, match="bits=7.*Raise bits"):
        load_image(path, ReadOptions(bits=7))


@pytest.mark.parametrize(
    ("content", "right"),
    [
        (b"P5\n# a comment\n2 1\n4095\n\x01\x00\x0f\xff", [256 / 4095, 1]),
        (b"P5 2 1 100 \x0a\x20", [0.1, 0.32]),  # the first pixels look like white space
        (b"P5\r# a comment\r2 1\r# another\r100\r\x0a\x20", [0.1, 0.32]),
        (b"P2\n2 1\n1000\n10\n500\n", [0.01, 0.5]),
    ],
)
def test_a_pgm_is_scaled_by_its_maxval(tmp_path, content, right):
    (tmp_path / "a.pgm").write_bytes(content)
    assert load_image(tmp_path / "a.pgm")[0] == approx(right)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *[("png", mode, {}) for mode in ("LA", "P", "RGB", "RGBA")],
        *[("tif", mode, {}) for mode in ("P", "RGB", "RGBA")],
        *[("tif", "L", {"compression": name}) for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits")],
        *[("jpg", mode, {"quality": 100, "progressive": mode == "L"}) for mode in ("L", "RGB")],
    ],
)
def test_gray_saved_in_any_mode(tmp_path, kind, mode, options):
    Image.fromarray(levels(255)).convert(mode).save(tmp_path / f"a.{kind}", **options)
    assert load_image(tmp_path / f"a.{kind}") * 255 == approx(levels(255), abs=1.01 if kind == "jpg" else 1e-4)


@pytest.mark.parametrize("kind", ["png", "tif"])
def test_one_bit_a_pixel(tmp_path, kind):
    Image.fromarray(RAMP > 0.5).save(tmp_path / f"a.{kind}")
    assert (load_image(tmp_path / f"a.{kind}") == (RAMP > 0.5)).all()


@pytest.mark.parametrize(("bits", "options"), [(12, {"level": 100}), (16, {"lossless": True})])
def test_deep_jpeg(tmp_path, bits, options):
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(levels(2**bits - 1), bitspersample=bits, **options))
    assert load_image(tmp_path / "a.jpg") == approx(RAMP, abs=1e-3)


def test_tiff_variants(tmp_path):
    path = tmp_path / "a.tif"
    Image.frombytes("I;16B", (32, 24), levels(65535).astype(">u2").tobytes()).save(path)
    assert load_image(path) == approx(RAMP, abs=1e-4)
    Image.fromarray(levels(255)).save(path, tiffinfo={262: 0})  # white is zero
    assert load_image(path) == approx(levels(255) / 255, abs=1e-6)
    Image.fromarray(levels(255) // 2).save(path, save_all=True, append_images=[Image.fromarray(levels(255))])
    assert load_image(path, ReadOptions(frame=1)) == approx(levels(255) / 255)
    with pytest.raises(InputError, match="2 frames"):
        load_image(path)


def test_cmyk_is_refused(tmp_path):
    Image.fromarray(levels(255)).convert("CMYK").save(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="CMYK"):
        load_image(tmp_path / "a.jpg")


def tissue(white, shape=(200, 160)):
    """Grainy tissue beside black, reaching 80% of `white`."""
    pixels = np.zeros(shape, np.uint16)
    pixels[:, : shape[1] // 2] = np.random.default_rng(0).uniform(0.4, 0.8, (shape[0], shape[1] // 2)) * white
    return pixels


@pytest.mark.parametrize("kind", ["png", "tif"])
@pytest.mark.parametrize("white", [1023, 4095, 16383])
@pytest.mark.parametrize(
    "mark", ["one past white", "saturated", "hot pixels", "hot line", "text", "smooth text", "padding"]
)
def test_marks_above_the_depth_leave_the_tissue_unchanged(tmp_path, kind, white, mark):
    clean = tissue(white)
    pixels = clean.copy()
    if mark == "one past white":
        pixels[5, 150] = white + 1
    elif mark == "saturated":
        pixels[5:30, 120:150] = white + 1
    elif mark == "hot pixels":
        pixels[10:100:10, 150] = np.linspace(white + 9, 60000, 9)
    elif mark == "hot line":
        pixels[:, 150] = 2 * white
    elif mark == "padding":
        pixels[:, 130:] = 65535
    else:
        pixels[20:50, 100:105] = pixels[45:50, 100:130] = 65535
        if mark == "smooth text":
            pixels[:, 90:] = cv2.blur(pixels[:, 90:], (3, 3))
    Image.fromarray(pixels).save(tmp_path / f"a.{kind}")
    image = load_image(tmp_path / f"a.{kind}")
    assert np.allclose(image[:, :80], clean[:, :80] / white) and image.max() == 1


@pytest.mark.parametrize("ink", [8191, 16383, 60000, 65280])
def test_text_of_any_brightness_leaves_the_tissue_unchanged(tmp_path, ink):
    clean = cv2.resize(tissue(4095), (800, 1000))
    text = cv2.putText(np.zeros(clean.shape, np.uint8), "L MLO", (560, 80), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 3)
    cv2.imwrite(str(tmp_path / "a.png"), np.maximum(clean, text * np.uint16(ink // 255)))
    assert np.allclose(load_image(tmp_path / "a.png")[text == 0], clean[text == 0] / 4095)


@pytest.mark.parametrize("dtype", ["int64", "int16", "float32"])
def test_a_tiff_of_whole_numbers_loads_in_any_type(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", levels(4095).astype(dtype))
    assert load_image(tmp_path / "a.tif") == approx(levels(4095) / 4095)
    tifffile.imwrite(tmp_path / "a.tif", (levels(4095) - 1.5).astype(dtype))
    with pytest.raises(InputError, match=f"{dtype}. Save it with whole numbers"):
        load_image(tmp_path / "a.tif")


def test_a_small_bright_lesion_is_tissue_and_sets_the_depth(tmp_path):
    pixels = tissue(16383)
    pixels = np.maximum(pixels, cv2.GaussianBlur(cv2.circle(0 * pixels, (40, 100), 3, 60000, -1), (0, 0), 2))
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    assert np.allclose(load_image(tmp_path / "a.png"), pixels / 65535)
    assert np.allclose(load_image(tmp_path / "a.png", ReadOptions(bits=14)), np.minimum(pixels / 16383, 1))


@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "lzw.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_a_viewer_does(tmp_path, kind, orientation):
    path, exif = tmp_path / f"a.{kind}", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = Image.fromarray(levels(255))
    stored.save(path, exif=exif, **{"jpg": {"quality": 100}, "lzw.tif": {"compression": "tiff_lzw"}}.get(kind, {}))
    stored.info["exif"] = exif.tobytes()
    image = read_image(path)
    assert image.image() * 255 == approx(np.asarray(ImageOps.exif_transpose(stored)), abs=1.01)
    assert image.facts.orientation == orientation


def test_unreadable_exif_data_is_ignored(tmp_path):
    Image.fromarray(levels(255)).save(tmp_path / "a.jpg", exif=b"Exif\0\0nonsense")
    assert read_image(tmp_path / "a.jpg").shape == RAMP.shape


@pytest.mark.parametrize(
    "options",
    [
        {"bigtiff": True, "byteorder": ">"},
        {"bigtiff": True, "byteorder": ">", "compression": "lzw", "predictor": True, "tile": (16, 16)},
        {"tile": (16, 16), "compression": "zlib", "predictor": True},
        {"compression": "jpeg2000", "compressionargs": {"reversible": True}},
    ],
)
def test_tiff_layouts(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", levels(65535), **options)
    assert (read_image(tmp_path / "a.tif").pixels == levels(65535)).all()


def test_tiff_colours_may_be_stored_plane_by_plane(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([levels(255)] * 3), photometric="rgb", planarconfig="separate")
    assert (read_image(tmp_path / "a.tif").pixels == levels(255)).all()


@pytest.mark.parametrize("bits", [4, 10, 12, 14])
def test_a_tiff_that_states_its_depth_is_scaled_by_it_however_dim(tmp_path, bits):
    pixels = levels(2**bits - 1) // 5
    packed = np.packbits((pixels[..., None] >> np.arange(bits)[::-1] & 1).astype(np.uint8))
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as file:  # not every tifffile can pack bits
        file.pages[0].tags["BitsPerSample"].overwrite(bits)
        file.pages[0].tags["StripByteCounts"].overwrite(len(packed))
        file.filehandle.seek(file.pages[0].dataoffsets[0])
        file.filehandle.write(packed.tobytes())
    assert load_image(tmp_path / "a.tif") == approx(pixels / (2**bits - 1))


@pytest.mark.parametrize("place", ["after", "before", "unmarked", "above"])
def test_a_thumbnail_is_not_a_frame(tmp_path, place):
    image, thumbnail = (levels(255), {}), (levels(255)[::4, ::4], {"subfiletype": int(place != "unmarked")})
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        first, second = (thumbnail, image) if place in ("before", "above") else (image, thumbnail)
        file.write(first[0], subifds=int(place == "above"), **first[1])
        file.write(second[0], compression="lzw", **second[1])
    assert (read_image(tmp_path / "a.tif").pixels == levels(255)).all()


@pytest.mark.parametrize(("kind", "white"), [("png", 4095), ("png", 255), ("jpg", 255), ("pgm", 255), ("tif", 65535)])
def test_a_negative_is_turned_and_recorded_unless_invert_decides(tmp_path, kind, white):
    view = synthetic_mammogram(np.random.default_rng(0), (320, 256)).image
    for negative in (False, True):
        path, stored = tmp_path / f"{negative}.{kind}", 1 - view if negative else view
        cv2.imwrite(str(path), np.rint(stored * white).astype(np.uint8 if white < 256 else np.uint16))
        for invert in (None, False, True):
            image, turned = read_image(path, ReadOptions(invert=invert)), negative if invert is None else invert
            assert np.abs(image.image() - (1 - stored if turned else stored)).mean() < 0.01
            assert image.facts.inverted is turned
