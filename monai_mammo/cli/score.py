"""`monai-mammo score`."""

import argparse

from monai_mammo.cli import options
from monai_mammo.errors import InputError
from monai_mammo.evaluation.from_table.api import evaluate
from monai_mammo.evaluation.from_table.roles import TABLE_ROLES
from monai_mammo.evaluation.protocols import make_plan
from monai_mammo.evaluation.settings import DEFAULT_RESAMPLES
from monai_mammo.evaluation.thresholds import choose_threshold


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="CSV, xlsx or Parquet; several folds are pooled")
    options.add_shared(parser)
    options.add_validation(parser)
    options.add_boxes(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    options.check_report(args)
    scoring, layout, columns = options.scoring(args), options.layout(args), options.columns(args)
    if args.bootstrap is None and not any(each.bootstrap for each, _ in make_plan(args.protocol, **scoring).steps):
        scoring["bootstrap"] = DEFAULT_RESAMPLES
    if args.threshold_from:
        if args.threshold is not None:
            raise InputError("--threshold and --threshold-from both set the threshold. Give one of them.")
        own = {
            role: name for role, name in columns.items() if role in TABLE_ROLES["cases"] or role.startswith("labels_")
        }
        validation = options.files(args.threshold_from)
        scoring["threshold"] = choose_threshold(
            validation, args.rule or "f1", args.target, protocol=args.protocol, columns=own, **layout, **scoring
        )
    elif args.rule or args.target is not None:
        raise InputError("--rule and --target choose a threshold on validation predictions. Add --threshold-from.")
    cases = options.files(*args.files)
    result = evaluate(cases, args.protocol, columns=columns, **options.boxes(args), **layout, **scoring)
    options.write_output(result, args)
