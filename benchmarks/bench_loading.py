"""From a file to a 1024 x 1024 input, in every encoding: time, DataLoader throughput and peak memory."""

import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import cv2
import imagecodecs
import numpy as np
from monai.data import DataLoader, Dataset
from PIL import Image

import monai_mammo as mm
from benchmarks import image_peers as peers
from benchmarks.data import cbis_files, data_folder
from benchmarks.image_files import ENCODINGS, write_dicom
from benchmarks.timing import Row, race
from monai_mammo.imaging.io.load import read_image

REAL = {"ge_essential_a.dcm": "lossless JPEG", "MG1_JPLY": "12-bit JPEG", "MG1_J2KI": "JPEG 2000"}
LOADER_IMAGES = 12
Transforms = Mapping[str, Callable[[str], object]]


def run() -> Iterator[Row]:
    warnings.filterwarnings("ignore", module="monai")  # about its own readers
    with tempfile.TemporaryDirectory() as folder:
        fastest: dict[str, Transforms] = {}
        for size, shape in peers.SIZES.items():
            files, label = write_files(Path(folder), shape), peers.megapixels(shape)
            for encoding, path in files.items():
                # Only the peer that won at the usual size goes on to the largest.
                rivals = fastest[encoding] if size == "ten times" else preparers(path)
                yield (row := prepare_row(f"{encoding}, synthetic", label, path, rivals))
                fastest[encoding] = {row.peer: rivals[row.peer]}
                if size == "usual":
                    yield prepare_row(f"{encoding}, synthetic", label, path, preparers(path, tuned=False))
            yield png_row("synthetic", label, files["PNG"])
            yield from interface_rows(label, files["uncompressed"])
            if size == "usual":
                for encoding, path in files.items():
                    yield loader_row(encoding, label, path, fastest[encoding])
                yield from memory_rows(label, files)
    yield from real_rows()


def write_files(folder: Path, shape: tuple[int, int]) -> dict[str, str]:
    """One 12-bit view in each encoding."""
    pixels = (peers.view(shape).image * 4095).astype(np.uint16)
    window = {"WindowCenter": 2048, "WindowWidth": 4096}
    files = {name: write_dicom(folder / f"{name}.dcm", pixels, name, **window) for name in ENCODINGS}
    cv2.imwrite(str(folder / "view.png"), pixels)
    return {**files, "PNG": str(folder / "view.png")}


def preparers(path: str, tuned: bool = True) -> Transforms:
    """The peers that can read this file."""
    readers = peers.PICTURE_READERS if path.endswith(".png") else peers.readers(path)
    found = {
        f"{name} + OpenCV, {peers.RECIPES[tuned]}": partial(peers.read_and_prepare, read, tuned=tuned)
        for name, read in readers.items()
    }
    return {name: call for name, call in {**found, "MONAI": peers.MONAI_PREPARE}.items() if works(call, path)}


def works(call: Callable[[str], object], path: str) -> bool:
    try:
        call(path)
    except Exception:  # each library has an error of its own for an encoding that it lacks
        return False
    return True


def race_on(path: str, feature: str, size: str, ours: Callable, rivals: Transforms, goal: float | None = 2) -> Row:
    return race(feature, size, partial(ours, path), {name: partial(call, path) for name, call in rivals.items()}, goal)


def prepare_row(kind: str, size: str, path: str, rivals: Transforms) -> Row:
    goal = 5 if "uncompressed" in kind else None if "PNG" in kind else 2
    return race_on(path, f"`PrepareMammogram`: {kind}", size, mm.PrepareMammogram(), rivals, goal)


def png_row(kind: str, size: str, path: str) -> Row:
    """The goal for PNG is to take at most 1.3 times as long as decoding alone."""
    bare = {
        "OpenCV's bare decode": partial(cv2.imread, flags=cv2.IMREAD_UNCHANGED),
        "imagecodecs' bare decode": lambda path: imagecodecs.png_decode(Path(path).read_bytes()),
        "Pillow's bare decode": lambda path: np.asarray(Image.open(path)),
    }
    return race_on(path, f"`PrepareMammogram`: PNG, {kind}", size, mm.PrepareMammogram(), bare, 1 / 1.3)


def interface_rows(size: str, path: str) -> Iterator[Row]:
    """The other ways in, on an uncompressed file. The dictionary forms take a PNG mask too."""
    readers, mask = peers.readers(path), str(Path(path).with_name("mask.png"))
    yield race_on(path, "`LoadMammogram`", size, mm.LoadMammogram(), {**readers, "MONAI": peers.MONAI_LOAD})
    rows, columns = read_image(path).shape
    cv2.imwrite(
        mask, cv2.circle(np.zeros((rows, columns), np.uint8), (columns * 3 // 4, rows // 2), rows // 30, 255, -1)
    )

    def load(read: Callable, path: str) -> tuple[np.ndarray, np.ndarray]:
        return read(path), (cv2.imread(mask, cv2.IMREAD_GRAYSCALE) > 0).astype(np.float32)

    def prepare(read: Callable, path: str) -> object:
        return peers.prepare(read(path), (cv2.imread(mask, cv2.IMREAD_GRAYSCALE) > 0).view(np.uint8))

    for kind, theirs in ((mm.LoadMammogramd, load), (mm.PrepareMammogramd, prepare)):
        ours = partial(kind(["image", "mask"]), {"image": path, "mask": mask})
        rivals = {f"{name} + OpenCV, tuned": partial(theirs, read, path) for name, read in readers.items()}
        yield race(f"`{kind.__name__}`, with a PNG mask", size, ours, rivals)


def loader_row(encoding: str, size: str, path: str, rivals: Transforms) -> Row:
    """Seconds an image, with two workers that stay up between epochs."""

    def epoch(transform: Callable) -> Callable[[], object]:
        data = Dataset([path] * LOADER_IMAGES, transform)
        return partial(list, DataLoader(data, batch_size=2, num_workers=2, persistent_workers=True))

    row = race("", "", epoch(mm.PrepareMammogram()), {name: epoch(call) for name, call in rivals.items()})
    feature, goal = f"DataLoader, two workers, an image: {encoding}", None if encoding == "PNG" else 2
    return Row(feature, size, row.ours / LOADER_IMAGES, row.peer, row.theirs / LOADER_IMAGES, goal)


def memory_rows(size: str, files: Mapping[str, str]) -> Iterator[Row]:
    """The rise in resident memory, the mapped file included. It is read from /proc, so only on Linux."""
    if not Path("/proc/self/clear_refs").exists():
        return
    # A new process, whose allocator hands every large block back at once, so that none is counted as free.
    with patch.dict(os.environ, MALLOC_MMAP_THRESHOLD_="65536"), ProcessPoolExecutor(1, get_context("spawn")) as pool:
        peaks = list(pool.map(peak_megabytes, files.values()))
    for (encoding, path), peak in zip(files.items(), peaks):
        limit = 3 * read_image(path).pixels.nbytes / 1e6
        yield Row(f"`PrepareMammogram`, peak memory: {encoding}", size, peak, "3 x the stored pixels", limit, 1, "MB")


def peak_megabytes(path: str) -> float:
    def high_water() -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6

    mm.PrepareMammogram()(path)
    Path("/proc/self/clear_refs").write_text("5")
    before = high_water()
    mm.PrepareMammogram()(path)
    return high_water() - before


def real_rows() -> Iterator[Row]:
    data = data_folder()
    files = dict(zip(["RLE"], map(str, cbis_files())))
    files |= {encoding: str(data / "dicom" / name) for name, encoding in REAL.items()} if data else {}
    for encoding, path in files.items():
        size, rivals = peers.megapixels(read_image(path).shape), preparers(path)
        yield (row := prepare_row(f"{encoding}, real", size, path, rivals))
        yield prepare_row(f"{encoding}, real", size, path, preparers(path, tuned=False))
        if encoding == "JPEG 2000":
            half = mm.PrepareMammogram(half_resolution=True)
            change = (half(path) - mm.PrepareMammogram()(path)).abs()
            feature = f"`half_resolution=True` (values change by {change.mean():.4f} on average)"
            yield race_on(path, feature, size, half, {row.peer: rivals[row.peer]})
    if data:
        path = str(data / "images" / "1_L_CC.png")
        yield png_row("real", peers.megapixels(read_image(path).shape), path)
