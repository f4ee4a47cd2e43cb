"""`monai-mammo plot`."""

import argparse
import sys

from monai_mammo.cli import models, options
from monai_mammo.evaluation.curves import CURVE_KINDS, FROC
from monai_mammo.report.figures import make_plot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=CURVE_KINDS, help="which curves to draw")
    models.add_models(parser)
    add = parser.add_argument_group("the figure").add_argument
    add("-o", "--output", metavar="FILE", help="a .pdf, .svg or .png file; by default the kind's name with .pdf")
    add("--points", action="store_true", help="print the points as CSV, and draw only if --output is given")
    add("--bands", action=argparse.BooleanOptionalAction, help="confidence bands; by default for up to four curves")
    add("--readers", action="extend", type=options.words, help="the readers' columns, or a quoted pattern: 'Reader*'")
    add("--reader-threshold", type=float, help="the score from which a reader calls a case positive; 0.5 by default")
    add("--max-false-positives", type=float, metavar="N", help="per image: the right edge of a FROC plot")


def run(args: argparse.Namespace) -> None:
    kind, path = CURVE_KINDS[args.kind], args.output or (None if args.points else f"{args.kind}.pdf")
    shown = args.readers, args.reader_threshold, args.max_false_positives if kind is FROC else None
    plot = make_plot(kind, [models.predictions(args)], *shown, path=path, bands=args.bands, **models.run_options(args))
    options.show(plot, "csv" if args.points else "text")
    if path:
        print(f"Figure: {path}", file=sys.stderr if args.points else sys.stdout)
