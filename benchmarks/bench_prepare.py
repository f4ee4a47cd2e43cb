"""`monai-mammo prepare` against a conversion script, and an epoch from its files against one from the originals.

The files are synthetic, full-size views, equally many in each encoding. The script reads each encoding with whichever
of dicomsdl and pydicom's decoders is the fastest for it, crops and resizes with OpenCV, writes uncompressed PNG files
as we do, and runs on two cores with joblib. Neither side's imports are timed. Only we write a manifest and flush each
file to the disk.
"""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, delayed
from monai.data import DataLoader, Dataset

import monai_mammo as mm
from benchmarks import image_peers as peers
from benchmarks.image_files import write_dicom
from benchmarks.timing import Row, best_times, race
from monai_mammo.cli import main

CORES = 2
MIX = {
    "JPEG 2000": (4096, 3328),
    "lossless JPEG": (3328, 2560),
    "uncompressed": (2294, 1914),
    "JPEG-LS": (3518, 2800),
    "RLE": (3062, 2394),
}
COUNTS = (5, 10, 100)
EPOCH_IMAGES = 16
RSNA = ("JPEG 2000", "lossless JPEG")  # the encodings of the largest public set

Reader = Callable[[str], np.ndarray]


def originals(folder: Path) -> dict[str, tuple[str, Reader]]:
    """For each encoding, a file and the fastest peer that reads it."""
    found = {}
    for (encoding, shape), side in zip(MIX.items(), cycle("LR")):
        pixels = (peers.view(shape, side).image * 4095).astype(np.uint16)
        path = write_dicom(folder / f"{encoding}.dcm", pixels, encoding, WindowCenter=2048, WindowWidth=4096)
        readers = peers.readers(path)
        times = best_times({name: partial(read, path) for name, read in readers.items()}, seconds=0.05)
        found[encoding] = path, readers[min(times, key=times.__getitem__)]
    return found


def linked(folder: Path, files: list[tuple[str, Reader]], count: int) -> dict[str, Reader]:
    """A new folder with `count` links to the files in turn, and the reader of each."""
    folder.mkdir()
    links = {}
    for number, (path, read) in zip(range(count), cycle(files)):
        (link := folder / f"{number}.dcm").hardlink_to(path)
        links[str(link)] = read
    return links


def command(source: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    with redirect_stdout(io.StringIO()), redirect_stderr(errors := io.StringIO()):
        words = ["prepare", source, "-o", output, "--workers", CORES, "--key-file", source.parent / "key"]
        if main(list(map(str, words))):
            raise RuntimeError(errors.getvalue())


def convert(path: str, read: Reader, output: Path) -> None:
    cv2.setNumThreads(0)
    image = peers.read_and_prepare(read, path, tuned=True)[0].numpy()
    target = output / f"{Path(path).stem}.png"
    cv2.imwrite(str(target), (image * 65535).astype(np.uint16), [cv2.IMWRITE_PNG_COMPRESSION, 0])


def script(files: dict[str, Reader], output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    Parallel(CORES, backend="multiprocessing")(delayed(convert)(path, read, output) for path, read in files.items())


def epoch(paths: list[str], transform: Callable) -> Callable[[], object]:
    loader = DataLoader(Dataset(paths, transform), batch_size=4, num_workers=CORES, persistent_workers=True)
    return lambda: sum(map(len, loader))


def epoch_rows(folder: Path, files: list[tuple[str, Reader]]) -> Iterator[Row]:
    links = linked(folder / "epoch", files, EPOCH_IMAGES)
    command(folder / "epoch", folder / "prepared")
    prepared = [item["image"] for item in mm.load_datalist("csv", folder / "prepared")]
    times = best_times(
        {
            "LoadMammogram": epoch(prepared, mm.LoadMammogram()),
            "PrepareMammogram": epoch(prepared, mm.PrepareMammogram()),
            "the originals, with our transform": epoch(list(links), mm.PrepareMammogram()),
            "the originals, with the script": epoch(list(links), partial(_with_script, links)),
        },
        seconds=2,
    )
    for ours in list(times)[:2]:
        for peer in list(times)[2:]:
            yield Row(
                f"an epoch from prepared files, {ours}", f"{EPOCH_IMAGES} images", times[ours], peer, times[peer], 10
            )


def _with_script(readers: dict[str, Reader], path: str) -> object:
    cv2.setNumThreads(0)
    return peers.read_and_prepare(readers[path], path, tuned=True)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = originals(folder)
        for count in COUNTS:
            links = linked(folder / str(count), list(files.values()), count)
            ours = partial(command, folder / str(count), folder / "out")
            theirs = {"dicomsdl or pydicom, OpenCV and joblib": partial(script, links, folder / "out")}
            yield race("prepare, five encodings", f"{count} images", ours, theirs)
        yield from epoch_rows(folder, [files[encoding] for encoding in RSNA])
