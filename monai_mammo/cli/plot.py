"""`monai-mammo plot`."""

import argparse
import sys
from typing import Any

from monai_mammo.cli import models, options
from monai_mammo.errors import InputError
from monai_mammo.evaluation.curves import CURVE_KINDS, FROC
from monai_mammo.evaluation.readers.result import ReaderStudy
from monai_mammo.evaluation.readers.study import reader_study
from monai_mammo.report.figures import make_plot
from monai_mammo.report.plot import check_figure_path

STUDY_ROLES = ("reader", "modality", "case_id")  # those that only a reader study has


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=CURVE_KINDS, help="which curves to draw")
    models.add_models(parser)
    add = parser.add_argument_group("the figure").add_argument
    add(
        "-o",
        "--output",
        action="append",
        metavar="FILE",
        help="a .pdf, .svg or .png file, such as the default roc.pdf; can be repeated",
    )
    add("--points", action="store_true", help="print the points as CSV, and draw only if --output is given")
    add("--bands", action=argparse.BooleanOptionalAction, help="confidence bands; by default for up to four curves")
    add("--readers", action="extend", type=options.words, help="the readers' columns, or a quoted pattern: 'Reader*'")
    add("--reader-threshold", type=float, help="the score from which a reader calls a case positive; 0.5 by default")
    add("--max-false-positives", type=float, metavar="N", help="per image: the right edge of a FROC plot")
    add = parser.add_argument_group("a reader study, as for the readers command").add_argument
    add("--reader-study", action="store_true", help="FILE is a reader study; each option below also says so")
    add("--model", help="the model's column, or its name among the readers")
    add("--modalities", type=options.words, help="the two to draw; with --model, the one to use")
    for role in STUDY_ROLES:
        name = role.removesuffix("_id")
        add(f"--{name}-column", dest=options.COLUMN + role, metavar="NAME", help=f"the column with the {name}")


def _study(args: argparse.Namespace, given: dict[str, Any]) -> ReaderStudy:
    used = "columns", "positive_class", "bootstrap", "interval", "seed", "hit"
    for name, value in given.items():
        if name not in used and value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} does not apply to a reader study. Leave it out.")
    named = {name: getattr(args, name) for name in ("readers", "model", "modalities", "positive_class")}
    return reader_study(options.files(*args.files), columns=given["columns"], **named)


def run(args: argparse.Namespace) -> None:
    kind, paths = CURVE_KINDS[args.kind], args.output or ([] if args.points else [f"{args.kind}.pdf"])
    for path in paths:
        check_figure_path(path)
    given, x_limit = models.run_options(args), args.max_false_positives if kind is FROC else None
    is_study = args.reader_study or args.model or args.modalities or given["columns"].keys() & set(STUDY_ROLES)
    drawn, readers = (_study(args, given), None) if is_study else (models.predictions(args.files), args.readers)
    plot = make_plot(kind, [drawn], readers, args.reader_threshold, x_limit, bands=args.bands, **given)
    options.show(plot, "csv" if args.points else "text")
    for path in paths:
        plot.save(path)
        print(f"Figure: {path}", file=sys.stderr if args.points else sys.stdout)
