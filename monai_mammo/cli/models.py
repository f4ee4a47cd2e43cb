"""How `table` and `plot` take several models."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monai_mammo.cli import options
from monai_mammo.errors import InputError
from monai_mammo.evaluation.runs import default_names

PER_MODEL = ("score", "threshold", "threshold_from", "detections")


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "To give each model its own threshold, repeat --threshold in the order of the models, or repeat "
        "--threshold-from, as in --threshold-from A=a_val.csv --threshold-from B=b_val.csv."
    )
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="one model's predictions, as FILE, MODEL=FILE or MODEL@TEST_SET=FILE. For several seeds or folds of "
        "one model, repeat its name (A=s0.csv A=s1.csv), or use * inside quotes ('A=s*.csv')",
    )
    add(
        "--models",
        action="extend",
        type=options.words,
        help="in a file with one score column per model, those columns, as in a,b or 'AI_*'",
    )
    add("--runs", metavar="COLUMN", help="the column with the seed or fold; a file without it is one run")
    add("--names", type=options.words, help="what to call the models, with commas between")
    options.add_shared(parser, PER_MODEL)
    options.add_validation(parser, PER_MODEL)
    options.add_boxes(parser, PER_MODEL)


def predictions(files: Sequence[str]) -> dict[str, dict[str, list[Path]]]:
    """The files by model and test set."""
    words = [("", "", word) if os.path.exists(word) or "=" not in word else word.partition("=") for word in files]
    unnamed = iter(default_names([pattern for name, _, pattern in words if not name]))
    found: dict = {}
    for name, _, pattern in words:
        model, _, test_set = name.partition("@") if name else (next(unnamed), "", "")
        runs = found.setdefault(model, {}).setdefault(test_set, [])
        runs += [path for path in map(Path, options.files(pattern)) if path not in runs]
    return found


def run_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that `summarize` and the plots share."""
    columns, models = options.columns(args), args.models
    if scores := columns.pop("score", None):
        if models:
            raise InputError("--models and --score-column both name the models' columns. Give one of them.")
        if len(scores) > 1:
            models = scores
        else:
            columns["score"] = scores[0]
    given = {"names": args.names, "models": models, "runs": args.runs, "protocol": args.protocol, "columns": columns}
    given |= {
        "threshold_from": args.threshold_from and predictions(args.threshold_from),
        "rule": args.rule,
        "target": args.target,
    }
    return given | options.boxes(args) | options.layout(args) | options.scoring(args)
