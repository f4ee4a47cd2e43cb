"""The same jobs done with pydicom, dicomsdl, OpenCV and stock MONAI.

The breast is the largest part above Otsu's threshold, which is cheaper than our search and less exact. The plain
recipe looks for it in the whole image. The tuned one looks in a small copy, as we do, and is the faster.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import pydicom
import torch
from monai import transforms as mt
from PIL import Image
from pydicom.pixels import apply_voi_lut, get_decoder

from monai_mammo.imaging.synthetic import SyntheticView, synthetic_mammogram

SIZES = {"small": (1052, 810), "usual": (3328, 2560), "ten times": (10524, 8096)}
RECIPES = {True: "tuned", False: "plain"}


def view(shape: tuple[int, int], side: str = "R") -> SyntheticView:
    """A synthetic MLO view with a lesion and a label. The largest is an enlarged one, which saves ten seconds."""
    if shape == SIZES["ten times"]:
        image, *masks = vars(view(SIZES["usual"], side)).values()
        masks = [cv2.resize(mask.view(np.uint8), shape[::-1]).view(bool) for mask in masks]
        return SyntheticView(cv2.resize(image, shape[::-1]), *masks)
    return synthetic_mammogram(np.random.default_rng(shape[0]), shape, side=side, lesion=True)


def megapixels(shape: tuple[int, ...]) -> str:
    return f"{shape[0] * shape[1] / 1e6:.2g} MP"


def with_pydicom(path: str, plugin: str = "") -> np.ndarray:
    header = pydicom.dcmread(path)
    header.pixel_array_options(decoding_plugin=plugin)
    return _scaled(apply_voi_lut(header.pixel_array, header).astype(np.float32), header.PhotometricInterpretation)


def with_dicomsdl(path: str) -> np.ndarray:
    import dicomsdl

    header = dicomsdl.open(path)
    image = header.pixelData(storedvalue=True).astype(np.float32)
    if header.WindowCenter is None:
        return _scaled(image, header.PhotometricInterpretation)
    centre, width = (float(np.ravel(value)[0]) for value in (header.WindowCenter, header.WindowWidth))
    image -= centre - width / 2
    image *= 1 / (width - 1)
    np.clip(image, 0, 1, out=image)
    return 1 - image if header.PhotometricInterpretation == "MONOCHROME1" else image


PICTURE_READERS = {
    "imread": lambda path: _scaled(cv2.imread(path, cv2.IMREAD_ANYDEPTH).astype(np.float32), ""),
    "Pillow": lambda path: _scaled(np.array(Image.open(path), np.float32), ""),
}


def _scaled(image: np.ndarray, photometric: str) -> np.ndarray:
    image *= 1 / image.max()
    return 1 - image if photometric == "MONOCHROME1" else image


def readers(path: str) -> dict[str, Callable[[str], np.ndarray]]:
    """Every peer's way to a float image, pydicom once with each decoder that it has for this file."""
    syntax = pydicom.dcmread(path, stop_before_pixels=True).file_meta.TransferSyntaxUID
    plugins = get_decoder(syntax).available_plugins if syntax.is_compressed else [""]
    named = {f"pydicom ({name})" if name else "pydicom": partial(with_pydicom, plugin=name) for name in plugins}
    return {**named, "dicomsdl": with_dicomsdl}


def breast(image: np.ndarray, tuned: bool) -> tuple[np.ndarray, int]:
    """A small mask of the breast, and the step by which it was sampled."""
    step = max(1, max(image.shape) // 256) if tuned else 1
    gray = cv2.GaussianBlur(cv2.convertScaleAbs(image[::step, ::step], alpha=255), (5, 5), 0)
    bright = cv2.threshold(gray, 0, 1, cv2.THRESH_OTSU)[1]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(bright)
    return (labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8), step


def breast_mask(image: np.ndarray, tuned: bool = True) -> np.ndarray:
    return cv2.resize(breast(image, tuned)[0], image.shape[::-1]).astype(np.float32)


def breast_window(image: np.ndarray, tuned: bool) -> tuple[tuple[slice, slice], bool]:
    """The crop, and whether the chest wall is on the right."""
    mask, step = breast(image, tuned)
    left, top, width, height = (step * edge for edge in cv2.boundingRect(mask))
    half = mask.shape[1] // 2
    return np.s_[top : top + height, left : left + width], cv2.countNonZero(mask[:, half:]) > cv2.countNonZero(
        mask[:, :half]
    )


def prepare(image: np.ndarray, *masks: np.ndarray, size: int = 1024, tuned: bool = True) -> list[torch.Tensor]:
    """Crop, resize, flip and pad an image and its masks."""
    window, flip = breast_window(image, tuned)
    results = []
    for layer in (image, *masks):
        part, how = layer[window], cv2.INTER_AREA if layer is image else cv2.INTER_NEAREST
        part = cv2.resize(part, None, None, size / max(part.shape), size / max(part.shape), how)
        canvas = np.zeros((1, size, size), np.float32)
        canvas[0, : part.shape[0], : part.shape[1]] = cv2.flip(part, 1) if flip else part
        results.append(torch.from_numpy(canvas))
    return results


def read_and_prepare(read: Callable[[str], np.ndarray], path: str, tuned: bool) -> torch.Tensor:
    return prepare(read(path), tuned=tuned)[0]


MONAI_LOAD = mt.Compose([mt.LoadImage(ensure_channel_first=True), mt.ScaleIntensity()])
MONAI_PREPARE = mt.Compose(
    [MONAI_LOAD, mt.CropForeground(), mt.Resize(1024, size_mode="longest"), mt.SpatialPad(1024, method="end")]
)
