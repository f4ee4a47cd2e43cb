"""`monai-mammo readers`."""

import argparse

from monai_mammo.cli import options
from monai_mammo.evaluation.readers.readings import ROLES
from monai_mammo.evaluation.readers.result import MEASURE_LABELS
from monai_mammo.evaluation.readers.study import reader_study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a table with one column per reader, or one row per reading")
    add("--readers", action="extend", type=options.words, help="with commas between, or a quoted pattern: 'Reader*'")
    add("--model", help="the model's column, or its name among the readers")
    add("--modalities", type=options.words, help="the two to compare, in order; with --model, the one to use")
    add("--measure", choices=MEASURE_LABELS, default="auc", help="what to compare; auc by default")
    add("--threshold", type=float, help="the score from which a case is positive; 0.5 for probabilities")
    add("--model-threshold", type=float, help="the same for the model, if it differs")
    add("--margin", type=float, help="also test non-inferiority with this margin, such as 0.05")
    add("--positive-class", type=options.words, metavar="CLASSES", help="the labels that count as malignant")
    options.add_columns(parser, ROLES)
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    options.check_report(args)
    names = "readers", "model", "modalities", "measure", "threshold", "model_threshold", "margin", "positive_class"
    given = {name: getattr(args, name) for name in names}
    options.write_output(reader_study(options.files(*args.files), columns=options.columns(args), **given), args)
