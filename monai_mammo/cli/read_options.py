"""The flags that say how to read an image file, for every command that reads some."""

import argparse

from monai_mammo.imaging.io.decoded import VOI_CHOICES, ReadOptions


def add_read_options(parser: argparse.ArgumentParser) -> None:
    """Add the flags, as one group of the help text."""
    group = parser.add_argument_group("reading files")
    group.add_argument("--voi", choices=VOI_CHOICES, default="auto", help="the gray scale to apply (default: auto)")
    group.add_argument("--voi-index", type=int, default=0, help="which table or window, from 0 (default: 0)")
    group.add_argument("--frame", type=int, help="the frame to take from files that have several, from 0")
    group.add_argument("--bits", type=int, help="the bits that a 16-bit PNG or TIFF file uses")
    group.add_argument(
        "--invert", action=argparse.BooleanOptionalAction, help="invert every image, or none (default: the negatives)"
    )
    group.add_argument("--allow-raw", action="store_true", help="accept FOR PROCESSING images")


def read_options(args: argparse.Namespace) -> ReadOptions:
    """The options that those flags chose."""
    names = "voi", "voi_index", "frame", "bits", "invert", "allow_raw"
    return ReadOptions(**{name: getattr(args, name) for name in names})
