"""The `monai-mammo` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from monai_mammo import __version__
from monai_mammo.errors import InputError, MammoWarning, called_from

COMMANDS = {
    "score": "score a table of predictions",
    "compare": "compare two or more models on the same cases",
    "table": "put several models and test sets in one table for a paper",
    "plot": "draw ROC, precision-recall, calibration or FROC curves",
    "readers": "compare a model with radiologists, or two ways of reading",
    "datalist": "list a downloaded data set as a MONAI datalist",
    "prepare": "convert mammograms once to prepared PNG files and a manifest",
    "preview": "draw mammograms before and after preparation",
    "init": "copy a bundle, an overlay or a protocol out of the package",
    "baseline": "train both bundles on a data set and print both tables",
    "predict": "apply trained models to a folder of mammograms",
    "demo": "train and score two small models on synthetic images",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # an id that the console cannot show must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="monai-mammo", description="Mammography benchmarks and transforms for MONAI.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    try:
        for name, summary in COMMANDS.items():
            subparser = subparsers.add_parser(name, help=summary, description=summary)
            if words[:1] == [name]:  # only the chosen command pays for its imports
                command = import_module(f"{__name__}.{name}")
                command.add_arguments(subparser)
        args = parser.parse_args(words)
        with warnings.catch_warnings(), called_from("command"):
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            warnings.simplefilter("default", MammoWarning)
            return command.run(args) or 0
    except (InputError, OSError) as error:
        print(f"monai-mammo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("monai-mammo: interrupted", file=sys.stderr)
        return 130
