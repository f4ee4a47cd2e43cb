"""The options and the output that the commands for tables share."""

import argparse
import json
import runpy
import sys
from collections.abc import Collection, Iterable, Sequence
from glob import glob
from pathlib import Path
from typing import Any

from monai_mammo.errors import InputError
from monai_mammo.evaluation.cases import IDS
from monai_mammo.evaluation.from_table.model import TableOptions
from monai_mammo.evaluation.from_table.roles import ROLES, TABLE_SPECIFIC
from monai_mammo.evaluation.kinds.boxes import HITS
from monai_mammo.evaluation.protocols import shipped_names
from monai_mammo.evaluation.settings import ACTIVATIONS, CHECKS, DEFAULT_RESAMPLES, INTERVALS, LEVELS, POOLINGS
from monai_mammo.evaluation.thresholds import RULES
from monai_mammo.files import check_replaceable, check_writable

FORMATS = ("text", "json", "markdown", "latex", "csv")
COMMON_ROLES = ("label", "score", "prediction", *IDS)
COLUMN = "column_"  # what stands before a role among the parsed arguments
THRESHOLD_HELP = "a score at or above it is positive; by default 0.5, unless the table has a column of decisions"
MORE_COLUMNS = (
    "The usual headers need no option. There are also --left-score-column, --right-label-column, --xmin-column, "
    "--width-column and the like. To name a column of one table only, put labels, detections or lesions first, as in "
    "--labels-image-column."
)


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


class _Once(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, found: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        if getattr(found, self.dest) is not None:
            parser.error(f"{flag} is given twice. Give it once; only compare, table and plot take one for each model.")
        setattr(found, self.dest, value)


def _action(name: str, several: Collection[str]) -> str | type[argparse.Action]:
    return "append" if name in several else _Once


def add_columns(
    parser: argparse.ArgumentParser, roles: Iterable[str], several: Collection[str] = (), unlisted: Iterable[str] = ()
) -> None:
    """Add `--ROLE-column` for each role. Those in `several` may be repeated, and the help omits the `unlisted` ones."""
    hidden = dict.fromkeys(unlisted, argparse.SUPPRESS)
    group = parser.add_argument_group("columns", MORE_COLUMNS if hidden else "The usual headers need no option.")
    for role, text in (hidden | dict.fromkeys(roles, "")).items():
        flags = dict.fromkeys(f"--{name.replace('_', '-')}-column" for name in (role.removesuffix("_id"), role))
        group.add_argument(*flags, dest=COLUMN + role, metavar="NAME", action=_action(role, several), help=text)


def add_shared(parser: argparse.ArgumentParser, several: Collection[str] = ()) -> None:
    """Add the options of `evaluate`. Those named in `several` may be repeated, once for each model."""
    listed: dict[str, Any] = {"action": "extend", "type": words}
    add = parser.add_argument
    add("--protocol", **listed, help=f"{', '.join(shipped_names())} or a YAML file; by default chosen by the outputs")
    add("--measures", **listed, help="with commas between, in place of the protocol's")
    add("--measures-from", metavar="PY", help="a Python file to run first, which calls register_measure")
    add("--threshold", type=float, action=_action("threshold", several), help=THRESHOLD_HELP)
    add("--activation", choices=ACTIVATIONS, help="what turns the scores into probabilities; auto by default")
    add("--positive-class", **listed, metavar="CLASSES", help="the labels that count as malignant, such as 4,5")
    add("--ignore-label", **listed, metavar="LABELS", help="the labels of cases to leave out; nan for empty cells")
    add("--class-names", **listed, metavar="NAMES", help="a multi-class model's classes, in their order")
    add("--level", choices=LEVELS, help="what one case is")
    add("--pooling", choices=POOLINGS, help="how the views' scores are pooled to that level")
    add("--bootstrap", type=int, metavar="N", help=f"resamples; {DEFAULT_RESAMPLES} by default, 0 for no intervals")
    add("--interval", choices=INTERVALS, help=f"the method of the intervals; {INTERVALS[0]} by default")
    add("--seed", type=int, help="of the resamples; 0 by default")
    add("--by", **listed, metavar="COLUMNS", help="also score the subgroups of these columns")
    add = parser.add_argument_group("the layout of the tables").add_argument
    add(
        "--labels",
        action="append",
        metavar="FILE",
        help="the labels or a data set's table, joined by ids; repeat it for several files",
    )
    add("--subset", action="store_true", help="the predictions cover only some images of --labels or --lesions")
    add("--views", type=words, help="what the list in each exam's cell holds, such as L,R")
    add("--channel", type=int, help="which head of the list in each cell to score")
    add("--patch-pooling", choices=POOLINGS, help="rows with one image id are patches; how to pool their scores")
    add_columns(parser, COMMON_ROLES, several, (*ROLES, *TABLE_SPECIFIC))


def add_validation(parser: argparse.ArgumentParser, several: Collection[str] = ()) -> None:
    add = parser.add_argument_group("a threshold from validation predictions").add_argument
    action = _action("threshold_from", several)
    add("--threshold-from", metavar="FILE", action=action, help="the validation predictions, with the same columns")
    add("--rule", choices=RULES, help="what the threshold is chosen for; f1 by default")
    add("--target", type=float, help="the least sensitivity or specificity, as a fraction")


def add_boxes(parser: argparse.ArgumentParser, several: Collection[str] = ()) -> None:
    add = parser.add_argument_group("boxes, on the images that FILE lists").add_argument
    add("--detections", metavar="FILE", action=_action("detections", several), help="the boxes found, with scores")
    add("--lesions", metavar="FILE", help="the true boxes")
    add("--hit", choices=HITS, help="what finds a lesion in FROC; centre by default, and iou if --iou is given")
    add("--iou", type=float, help="the least overlap under --hit iou; 0.5 by default")


def add_output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=FORMATS, default="text", help="how to print the tables")
    add("--json", action="store_const", const="json", dest="format", help="short for --format json")
    add("--report", nargs="?", const="report.html", metavar="HTML", help="also write the HTML report")


def scoring(args: argparse.Namespace) -> dict[str, Any]:
    """The options that say how to score. This also registers the user's own measures."""
    if args.measures_from:
        runpy.run_path(args.measures_from)
    return {name: getattr(args, name) for name in CHECKS}


def layout(args: argparse.Namespace) -> dict[str, Any]:
    """The options that say how the tables are laid out, but for `columns`."""
    return {name: getattr(args, name) for name in TableOptions.__annotations__} | {
        "labels": args.labels and files(*args.labels)
    }


def columns(args: argparse.Namespace) -> dict[str, Any]:
    """The columns that were named, by role."""
    given = vars(args).items()
    return {key.removeprefix(COLUMN): name for key, name in given if key.startswith(COLUMN) and name is not None}


def boxes(args: argparse.Namespace) -> dict[str, Any]:
    rule = {"hit": args.hit or "centre"} if args.iou is None else {"hit": args.hit or "iou", "iou": args.iou}
    return {"detections": args.detections, "lesions": args.lesions, **rule}


def files(*patterns: str) -> Sequence[str]:
    """For each pattern, the file of that name, or else the files that match it."""
    found = ([each] if Path(each).exists() else sorted(glob(each)) or [each] for each in patterns)
    return list(dict.fromkeys(path for paths in found for path in paths))


def check_report(args: argparse.Namespace) -> None:
    """Fail before the work is done if the report cannot be written."""
    if args.report:
        report = Path(args.report)
        # `--report fold1.csv fold2.csv` would otherwise write over predictions.
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"the report would be written to {report}. Give --report a name that ends in .html.")
        check_writable(report.parent)
        check_replaceable(report)


def show(found: Any, form: str) -> None:
    """Print a result or a comparison."""
    if form == "json":
        print(json.dumps(found.to_dict(), indent=2))
    elif form == "text":
        print(found)
    else:
        print(getattr(found, f"to_{form}")().replace("\r\n", "\n"), end="")


def write_output(found: Any, args: argparse.Namespace) -> None:
    """Do what the options of `add_output` ask for."""
    show(found, args.format)
    if args.report:
        from monai_mammo.report.page import write_report

        write_report(found, args.report)
        print(f"Report: {args.report}", file=sys.stdout if args.format == "text" else sys.stderr)
