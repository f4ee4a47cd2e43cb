"""PNG, PGM, JPEG and TIFF files, as other libraries write them."""

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pytest import approx

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import ReadOptions
from monai_mammo.imaging.io.load import load_image

RAMP = np.linspace(0, 1, 24 * 32).reshape(24, 32)


def levels(white):
    return np.rint(RAMP * white).astype(np.uint8 if white < 256 else np.uint16)


@pytest.mark.parametrize("kind", ["png", "tif", "pgm"])
@pytest.mark.parametrize("white", [255, 65535])
@pytest.mark.parametrize("name", ["image.dicom", "image", "höhe 1.jpg"])
def test_the_content_tells_the_format(tmp_path, kind, white, name):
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


@pytest.mark.parametrize(("name", "mode", "cause"), [("a.tif", "F", "float32"), ("a.jpg", "CMYK", "CMYK")])
def test_other_kinds_of_pixel_are_refused(tmp_path, name, mode, cause):
    Image.fromarray(levels(255)).convert(mode).save(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        load_image(tmp_path / name)
