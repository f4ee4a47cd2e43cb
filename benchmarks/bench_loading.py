"""From a file to a 1024 x 1024 input, in every encoding: time, DataLoader throughput and peak memory."""

import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from monai.data import DataLoader, Dataset

import monai_mammo as mm
from benchmarks import image_peers as peers
from benchmarks import timing
from benchmarks.data import cbis_files, data_folder
from benchmarks.image_files import ENCODINGS, write_dicom
from benchmarks.timing import Row, best_times
from monai_mammo.imaging.io.load import read_image
from monai_mammo.imaging.io.prepared import prepared_png

REAL = {"ge_essential_a.dcm": "lossless JPEG", "MG1_JPLY": "12-bit JPEG", "MG1_J2KI": "JPEG 2000"}
AT_TEN_TIMES = ("uncompressed", "RLE", "lossless JPEG")  # the others take too long to write, and to read for the peers
LARGEST_DETECTOR = 5355, 4915
LOADER_IMAGES = 4
Transforms = Mapping[str, Callable[[str], object]]
race = partial(timing.race, seconds=0.3)  # there are many rows


def run() -> Iterator[Row]:
    warnings.filterwarnings("ignore", module="monai")  # about its own readers
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rivals: dict[str, Transforms] = {}
        for size, shape in peers.SIZES.items():
            label, pixels = peers.megapixels(shape), (peers.view(shape).image * 4095).astype(np.uint16)
            files = write_files(folder, pixels, AT_TEN_TIMES if size == "ten times" else [*ENCODINGS, "PNG"])
            for encoding, path in files.items():
                # Every peer runs at the small size. The two fastest go on to the usual size, and one to the largest.
                rivals[encoding] = rivals.get(encoding) or fastest(preparers(path), path, 2)
                yield (row := prepare_row(f"{encoding}, synthetic", label, path, rivals[encoding]))
                if size == "usual":
                    rivals[encoding] = {row.peer: rivals[encoding][row.peer]}
            yield from interface_rows(label, files["uncompressed"])
            if size == "usual":
                path = files["uncompressed"]
                plain = fastest(preparers(path, tuned=False), path, 1)
                yield prepare_row("uncompressed, synthetic, against the plain recipe", label, path, plain)
                yield from picture_rows(label, folder, pixels)
                yield from (
                    loader_row(kind, label, files[kind], rivals[kind]) for kind in ("uncompressed", "JPEG 2000")
                )
                yield from memory_rows(label, files)
        yield from reduced_rows(folder, rivals["JPEG 2000"])
    yield from real_rows(rivals)


def write_files(folder: Path, pixels: np.ndarray, encodings: Sequence[str]) -> dict[str, str]:
    """A 12-bit view in each encoding."""
    window = {"WindowCenter": 2048, "WindowWidth": 4096}
    files = {kind: write_dicom(folder / f"{kind}.dcm", pixels, kind, **window) for kind in encodings if kind != "PNG"}
    if "PNG" in encodings:
        files["PNG"] = str(folder / "view.png")
        cv2.imwrite(files["PNG"], pixels)
    return files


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


def fastest(rivals: Transforms, path: str, count: int) -> Transforms:
    times = best_times({name: partial(call, path) for name, call in rivals.items()}, seconds=0.1)
    return {name: rivals[name] for name in sorted(times, key=times.__getitem__)[:count]}


def race_on(path: str, feature: str, size: str, ours: Callable, rivals: Transforms, goal: float = 2) -> Row:
    return race(feature, size, partial(ours, path), {name: partial(call, path) for name, call in rivals.items()}, goal)


def prepare_row(kind: str, size: str, path: str, rivals: Transforms, goal: float = 2) -> Row:
    return race_on(path, f"`PrepareMammogram`: {kind}", size, mm.PrepareMammogram(), rivals, goal)


def reduced_rows(folder: Path, rivals: Transforms) -> Iterator[Row]:
    """JPEG 2000 from the largest detectors. The height of the breast decides which level is decoded."""
    for level, height in (("a quarter", LARGEST_DETECTOR[0]), ("half", 3600)):
        pixels = np.zeros(LARGEST_DETECTOR, np.uint16)
        width = height * LARGEST_DETECTOR[1] // LARGEST_DETECTOR[0]
        pixels[:height, -width:] = peers.view((height, width)).image * 4095
        path = write_files(folder, pixels, ["JPEG 2000"])["JPEG 2000"]
        kind = f"JPEG 2000, synthetic, decoded at {level} of its size"
        yield prepare_row(kind, peers.megapixels(LARGEST_DETECTOR), path, rivals, goal=5)


def picture_rows(size: str, folder: Path, pixels: np.ndarray) -> Iterator[Row]:
    """`LoadMammogram` on the other formats, and on a prepared file."""
    for kind in ("png", "tif", "pgm", "jpg"):
        path = str(folder / f"picture.{kind}")
        cv2.imwrite(path, pixels if kind in ("png", "tif") else (pixels >> 4).astype(np.uint8))
        yield race_on(path, f"`LoadMammogram`: a .{kind} file", size, mm.LoadMammogram(), peers.PICTURE_READERS)
    Path(path := str(folder / "prepared.png")).write_bytes(prepared_png(cv2.resize(pixels * 16, (1024, 1024))))
    yield race_on(path, "`LoadMammogram`: a prepared file", "1 MP", mm.LoadMammogram(), peers.PICTURE_READERS)


def interface_rows(size: str, path: str) -> Iterator[Row]:
    """The other ways in, on an uncompressed file. The dictionary forms take a PNG mask too."""
    readers, mask = peers.readers(path), str(Path(path).with_name("mask.png"))
    yield (row := race_on(path, "`LoadMammogram`", size, mm.LoadMammogram(), {**readers, "MONAI": peers.MONAI_LOAD}))
    readers = {name: read for name, read in readers.items() if name == row.peer} or readers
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
    """Seconds per image, with two workers that stay up between epochs."""

    def epoch(transform: Callable) -> Callable[[], object]:
        data = Dataset([path] * LOADER_IMAGES, transform)
        return partial(list, DataLoader(data, batch_size=2, num_workers=2, persistent_workers=True))

    row = race("", "", epoch(mm.PrepareMammogram()), {name: epoch(call) for name, call in rivals.items()})
    feature = f"DataLoader with two workers, per image: {encoding}"
    return Row(feature, size, row.ours / LOADER_IMAGES, row.peer, row.theirs / LOADER_IMAGES)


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


def real_rows(rivals: Mapping[str, Transforms]) -> Iterator[Row]:
    """Real files, against the peer that won on synthetic files of the same encoding, or any that can read them."""
    data = data_folder()
    files = dict(zip(["RLE"], map(str, cbis_files())))
    files |= {encoding: str(data / "dicom" / name) for name, encoding in REAL.items()} if data else {}
    files |= {"PNG": str(data / "images" / "1_L_CC.png")} if data else {}
    for encoding, path in files.items():
        able = {name: call for name, call in rivals[encoding].items() if works(call, path)} or preparers(path)
        yield prepare_row(f"{encoding}, real", peers.megapixels(read_image(path).shape), path, able)
