"""`monai-mammo preview`: contact sheets of mammograms, before and after preparation."""

import argparse
import os
import sys
from pathlib import Path

from tqdm import tqdm

from monai_mammo.cli.read_options import add_read_options, read_options
from monai_mammo.errors import InputError
from monai_mammo.files import check_writable, is_ours, write_files
from monai_mammo.imaging.contact_sheet import SHEET_SIGNATURE, Entry, draw_entry, draw_sheet
from monai_mammo.imaging.io.decoded import ReadOptions, check_whole
from monai_mammo.imaging.io.folders import images_in
from monai_mammo.imaging.io.load import read_image

PER_SHEET = 40
SIZES = 128, 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, help="image files, or folders to search for them")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("preview.png"),
        help=f"the first sheet; every further {PER_SHEET} files get a numbered one (default: preview.png)",
    )
    parser.add_argument("--size", type=int, default=256, help="the side of each picture in pixels (default: 256)")
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    check_whole("--size", args.size, *SIZES)
    options = read_options(args)
    files = list(
        dict.fromkeys(file for given in args.files for file in (images_in(given) if given.is_dir() else [given]))
    )
    starts = range(0, len(files), PER_SHEET)
    sheets = _sheet_paths(args.output, len(starts))

    failed = 0
    with tqdm(total=len(files), unit="file", delay=1, leave=False, disable=None) as bar:
        for start, sheet in zip(starts, sheets):
            entries = []
            for number, file in enumerate(files[start : start + PER_SHEET], start + 1):
                entries.append(_entry(number, file, options, args.size))
                bar.update()
            unread = sum(entry.picture is None for entry in entries)
            failed += unread
            if unread < len(entries):
                write_files({sheet: draw_sheet(entries, args.size)})
                tqdm.write(f"Wrote {sheet}")
    if failed:
        raise InputError(f"{failed:,} of {len(files):,} files could not be read.")
    return 0


def _entry(number: int, file: Path, options: ReadOptions, size: int) -> Entry:
    """Draw one file and say what was found. Folders are often named after patients, so the sheet shows none."""
    name = f"{number}  {ascii(file.name)[1:-1]}"  # the sheet's font has no other letters
    try:
        entry = draw_entry(name, read_image(file, options, os.cpu_count() or 1), size)
    except InputError as error:
        tqdm.write(f"{number}  {error}", sys.stderr)
        return Entry(name)
    tqdm.write(f"{number}  {os.fsencode(file).decode(errors='replace')}: {entry.finding}")
    return entry


def _sheet_paths(first: Path, count: int) -> list[Path]:
    """Where the sheets go. Only earlier sheets are ever replaced."""
    if first.suffix.lower() != ".png":
        raise InputError(f"{first}: a sheet is a PNG file. Give --output a name that ends in .png.")
    paths = [first, *(first.with_stem(f"{first.stem}-{number}") for number in range(2, count + 1))]
    for path in paths:
        if path.exists() and not is_ours(path, SHEET_SIGNATURE):
            raise InputError(f"{path} exists and is not an earlier sheet. Choose another --output.")
    check_writable(first.parent)
    return paths
