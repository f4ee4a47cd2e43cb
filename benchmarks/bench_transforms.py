"""The transforms on a loaded image, in array and dictionary forms. `bench_loading` has those that read files."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import cv2
import numpy as np
import torch
from monai import transforms as mt
from monai.apps.detection.transforms.dictionary import FlipBoxd
from monai.data import MetaTensor
from monai.data.box_utils import non_max_suppression
from skimage.exposure import equalize_adapthist

import monai_mammo as mm
from benchmarks import image_peers as peers
from benchmarks import timing
from benchmarks.timing import Row
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.decoded import DecodedImage
from monai_mammo.imaging.prepare import PrepareOptions

BOXES = 100
MOVE_MASKS = ("OrientBreast", "CropBreast", "PrepareMammogram")
race = partial(timing.race, seconds=0.4)  # there are many rows


def run() -> Iterator[Row]:
    for size, shape in peers.SIZES.items():
        yield from rows(shape, usual=size == "usual")


def rows(shape: tuple[int, int], usual: bool) -> Iterator[Row]:
    view, size = peers.view(shape), peers.megapixels(shape)
    image, lesion = view.image, view.lesion.astype(np.float32)
    item = {"image": MetaTensor(image[None]), "mask": MetaTensor(lesion[None]), "boxes": detections(shape)}
    tensor = item["image"]

    def both(name: str, rivals: Mapping[str, Callable], moves_masks: bool = False, *extra: object) -> Iterator[Row]:
        """A rival takes the image and, where masks move with it, the mask."""
        alone = {peer: partial(call, image) for peer, call in rivals.items()}
        yield race(f"`{name}`", size, partial(getattr(mm, name)(), tensor, *extra), alone)
        keys, layers = (["image", "mask"], (image, lesion)) if moves_masks else ("image", (image,))
        together = {peer: partial(call, *layers) for peer, call in rivals.items()}
        feature = f"`{name}d`" + ", with a mask" * moves_masks
        yield race(feature, size, partial(getattr(mm, name + "d")(keys), item), together)

    recipes = {
        "OrientBreast": orient,
        "CropBreast": crop,
        "PrepareMammogram": peers.prepare,
        "BreastMask": peers.breast_mask,
        "RemoveArtifacts": lambda image, tuned: image * peers.breast_mask(image, tuned),
        "PectoralMask": pectoral,
        "RemovePectoral": lambda image, tuned: image * (pectoral(image, tuned) == 0),
    }
    for name, recipe in recipes.items():
        yield from both(name, {"OpenCV, tuned": partial(recipe, tuned=True)}, name in MOVE_MASKS)
        if usual:
            yield race(
                f"`{name}`",
                size,
                partial(getattr(mm, name)(), tensor),
                {"OpenCV, plain": partial(recipe, image, tuned=False)},
            )
    yield from both("Clahe", {"OpenCV, 16 bits": clahe} | ({"scikit-image": equalize_adapthist} if usual else {}))
    yield from both("ExtractRois", {"MONAI + OpenCV": partial(rois, item["boxes"])}, False, item["boxes"])
    yield from option_rows(size, image)
    yield from inverse_rows(size, tensor)
    yield from restore_rows(size, image, lesion, item["boxes"])
    yield align_row(size, item)


def detections(shape: tuple[int, int]) -> np.ndarray:
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 0.8, (BOXES, 2)) * shape[::-1]
    return np.c_[corners, corners + rng.uniform(0.03, 0.2, (BOXES, 2)) * shape[1], rng.random(BOXES)]


def orient(*layers: np.ndarray, tuned: bool) -> list[np.ndarray]:
    return [cv2.flip(layer, 1) for layer in layers] if peers.breast_window(layers[0], tuned)[1] else list(layers)


def crop(*layers: np.ndarray, tuned: bool) -> list[np.ndarray]:
    window = peers.breast_window(layers[0], tuned)[0]
    return [layer[window] for layer in layers]


def pectoral(image: np.ndarray, tuned: bool) -> np.ndarray:
    """The usual recipe: Canny edges, and the strongest Hough line with a muscle's slope."""
    flip, step = peers.breast_window(image, tuned)[1], max(1, max(image.shape) // 512) if tuned else 1
    gray = cv2.convertScaleAbs(image[::step, :: -step if flip else step], alpha=255)
    edges = cv2.Canny(cv2.GaussianBlur(gray, (0, 0), 2), 5, 15)
    lines = cv2.HoughLines(edges, 1, np.pi / 180, 20, min_theta=np.radians(10), max_theta=np.radians(60))
    rho, theta = lines.reshape(-1, lines.shape[-1])[0, :2]
    corners = np.array([(0, 0), (rho / np.cos(theta), 0), (0, rho / np.sin(theta))]) * step
    corners[:, 0] = image.shape[1] - corners[:, 0] if flip else corners[:, 0]
    return cv2.fillConvexPoly(np.zeros(image.shape, np.float32), corners.astype(np.int32), 1)


def clahe(image: np.ndarray) -> np.ndarray:
    levels = cv2.multiply(image, 65535, dtype=cv2.CV_16U)
    return cv2.multiply(cv2.createCLAHE(2.0).apply(levels), 1 / 65535, dtype=cv2.CV_32F)


def rois(boxes: np.ndarray, image: np.ndarray) -> torch.Tensor:
    crops = []
    for box in boxes[non_max_suppression(boxes[:, :4], boxes[:, 4], 0.5, max_proposals=5), :4]:
        half = max(box[2:] - box[:2]) / 2 + 20
        left, top = np.maximum((box[:2] + box[2:]) / 2 - half, 0).astype(int)
        square = image[top : top + int(2 * half), left : left + int(2 * half)]
        crops.append(cv2.resize(square, (448, 448), interpolation=cv2.INTER_AREA if half > 224 else cv2.INTER_LINEAR))
    return torch.from_numpy(np.stack(crops)[:, None])


def option_rows(size: str, image: np.ndarray) -> Iterator[Row]:
    tensor = MetaTensor(image[None])
    recipes = {
        "channels=3": (mm.PrepareMammogram(channels=3), lambda: peers.prepare(image)[0].repeat(3, 1, 1)),
        "size=None": (mm.PrepareMammogram(size=None), lambda: turned_crop(image)),
    }
    for option, (ours, theirs) in recipes.items():
        yield race(f"`PrepareMammogram({option})`", size, partial(ours, tensor), {"OpenCV, tuned": theirs})


def turned_crop(image: np.ndarray) -> np.ndarray:
    window, flip = peers.breast_window(image, tuned=True)
    return cv2.flip(image[window], 1) if flip else image[window]


def inverse_rows(size: str, tensor: MetaTensor) -> Iterator[Row]:
    """A prediction, back on the original pixels."""
    stock = [
        mt.Flipd("image", 1),
        mt.CropForegroundd("image", "image"),
        mt.Resized("image", 1024, "longest"),
        mt.SpatialPadd("image", 1024, "end"),
    ]
    predictions = {"a mask": lambda x: (x > 0.5).float(), "two logits": lambda x: torch.cat([0.5 - x, x - 0.5])}

    def invert(forward: Callable, predict: Callable) -> Callable[[], object]:
        item = forward({"image": tensor})
        return partial(mt.Invertd("pred", forward, "image"), {**item, "pred": predict(item["image"])})

    for kind, predict in predictions.items():
        ours, theirs = invert(mm.PrepareMammogramd("image"), predict), invert(mt.Compose(stock), predict)
        yield race(f"`Invertd` of `PrepareMammogramd`: {kind}", size, ours, {"MONAI": theirs})


def restore_rows(size: str, image: np.ndarray, lesion: np.ndarray, boxes: np.ndarray) -> Iterator[Row]:
    """From a manifest's geometry back to the original pixels, and into a file."""
    plan = PrepareOptions().plan(DecodedImage(image))
    row, small = {"geometry": plan.to_json()}, plan.apply(DecodedImage(lesion), nearest=True)
    yield race("`restore_mask`", size, partial(mm.restore_mask, small, row), {"OpenCV": partial(paste, small, plan)})
    yield race(f"`restore_boxes`, {BOXES} boxes", size, partial(mm.restore_boxes, boxes, row), {}, goal=None)
    item = {"pred": MetaTensor(lesion[None], meta={"filename_or_obj": "a.png", "transposed": False}), "image_id": "a"}
    stock = {"pred": MetaTensor(lesion.T[None].copy(), meta={"filename_or_obj": "a.png"})}
    with tempfile.TemporaryDirectory() as folder:
        theirs = mt.SaveImaged("pred", output_dir=folder, output_ext=".png", scale=255, print_log=False)
        yield race("`SaveMaskd`", size, partial(mm.SaveMaskd("pred", folder), item), {"MONAI": partial(theirs, stock)})


def paste(mask: np.ndarray, plan: Plan) -> np.ndarray:
    out, inner = np.zeros(plan.shape, mask.dtype), mask[: plan.size[0], : plan.size[1]]
    inner = cv2.flip(inner, 1) if plan.flip else inner
    out[plan.window] = cv2.resize(inner, out[plan.window].shape[::-1], interpolation=cv2.INTER_NEAREST)
    return out


def align_row(size: str, item: dict) -> Row:
    """A flip of a prepared image together with its boxes."""
    item = mm.PrepareMammogramd("image")({**item, "boxes": torch.from_numpy(item["boxes"][:, :4])})
    flip, align, theirs = mt.Flipd("image", 0), mm.AlignBoxesd(), FlipBoxd("image", "boxes", "image", 0)
    return race("`Flipd` and `AlignBoxesd`", size, lambda: align(flip(item)), {"MONAI": partial(theirs, item)})
