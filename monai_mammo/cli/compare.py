"""`monai-mammo compare`."""

import argparse
from itertools import cycle, islice

from monai_mammo.cli import options
from monai_mammo.errors import InputError
from monai_mammo.evaluation.comparison import compare

PER_MODEL = ("score", "prediction", "threshold", "detections")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Repeat --score-column, --prediction-column, --detections or --threshold to give each model its own."
    )
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="one file or quoted pattern per model; or one file with a --score-column for each model",
    )
    parser.add_argument("--names", type=options.words, help="what to call the models, with commas between")
    parser.add_argument("--against-first", action="store_true", help="pair the first model with each other one only")
    options.add_shared(parser, PER_MODEL)
    options.add_boxes(parser, PER_MODEL)
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    options.check_report(args)
    columns = options.columns(args)
    given = [args.files, columns.get("score", [None]), columns.get("prediction", [None]), args.detections or [None]]
    count = max(map(len, given))
    if count < 2 or any(len(values) not in (1, count) for values in given):
        raise InputError("give each model its own file, --score-column or --detections: two models or more.")
    models = list(islice(zip(*map(cycle, given)), count))
    comparison = compare(
        *(options.files(pattern) for pattern, *_ in models),
        protocol=args.protocol,
        names=args.names or next((each for each in (args.files, given[3]) if len(set(each)) == count), None),
        columns=[columns | {"score": score, "prediction": decided} for _, score, decided, _ in models],
        against_first=args.against_first,
        **options.boxes(args),
        **options.layout(args),
        **options.scoring(args),
    )
    options.write_output(comparison, args)
