"""`monai-mammo init`: copy a bundle, an overlay or a protocol out of the installed package."""

import argparse
from pathlib import Path

from monai_mammo.training.shipped import copy_out, shipped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="what to copy; without it, list what there is")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="the folder to put it in (default: here)")


def run(args: argparse.Namespace) -> None:
    if args.name is None:
        for name, path in shipped().items():
            print(f"{name:<24}{path.parent.name.removesuffix('s')}")
    else:
        print(f"Wrote {copy_out(args.name, args.folder)}")
