"""`monai-mammo table`."""

import argparse

from monai_mammo.cli import models, options
from monai_mammo.evaluation.summary import summarize
from monai_mammo.tables.grid import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_models(parser)
    parser.add_argument("--reference", metavar="MODEL", help="add paired p-values against this model")
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=options.FORMATS, default="text", help="how to print the table")
    add("--methods", action="store_true", help="print the methods paragraph for a paper, in place of the table")
    add("--digits", type=int, default=3, help="digits after the decimal point; 3 by default")
    add("--caption", help="the table's title")
    add("--label", help="the name by which LaTeX refers to the table, such as tab:results")


def run(args: argparse.Namespace) -> None:
    shown = {name: getattr(args, name) for name in ("reference", "digits", "caption", "label")}
    table = summarize(models.predictions(args.files), **shown, **models.run_options(args))
    if args.methods:
        print(one_line(table.methods))
    else:
        options.show(table, args.format)
