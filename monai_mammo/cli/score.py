"""``monai-mammo score``."""

import argparse
import sys
from pathlib import Path

from monai_mammo.cli import options
from monai_mammo.errors import InputError
from monai_mammo.evaluation.from_table.api import evaluate
from monai_mammo.evaluation.kinds.boxes import HITS
from monai_mammo.evaluation.protocols import make_plan
from monai_mammo.evaluation.settings import DEFAULT_RESAMPLES
from monai_mammo.evaluation.thresholds import RULES, choose_threshold
from monai_mammo.files import check_replaceable, check_writable
from monai_mammo.report.output import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="CSV or xlsx; several, such as folds, are pooled")
    options.add_shared(parser)
    parser.add_argument("--report", nargs="?", const="report.html", metavar="HTML", help="also write the HTML report")
    add = parser.add_argument_group("a threshold from validation predictions").add_argument
    add("--threshold-from", metavar="FILE", help="the validation predictions, with the same columns")
    add("--rule", choices=RULES, help="what the threshold is chosen for; f1 by default")
    add("--target", type=float, help="the least sensitivity or specificity, as a fraction")
    add = parser.add_argument_group("FROC from boxes, on the images that FILE lists").add_argument
    add("--detections", metavar="FILE", help="image_id, xmin, ymin, xmax, ymax and score")
    add("--lesions", metavar="FILE", help="the true boxes")
    add("--hit", choices=HITS, help="what finds a lesion; centre by default, and iou if --iou is given")
    add("--iou", type=float, help="the least overlap under --hit iou; 0.5 by default")


def _check_report(report: Path) -> None:
    # `--report fold1.csv fold2.csv` would otherwise write over predictions.
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report would be written to {report}. Give --report a name that ends in .html.")
    check_writable(report.parent)
    check_replaceable(report)


def run(args: argparse.Namespace) -> None:
    if args.report:
        _check_report(Path(args.report))
    chosen, columns = options.overrides(args), options.columns(args)
    if args.bootstrap is None and not any(
        settings.bootstrap for settings, _ in make_plan(args.protocol, **chosen).steps
    ):
        chosen["bootstrap"] = DEFAULT_RESAMPLES
    if args.threshold_from:
        if args.threshold is not None:
            raise InputError("--threshold and --threshold-from both set the threshold. Give one of them.")
        validation = options.files(args.threshold_from)
        chosen["threshold"] = choose_threshold(
            validation, args.rule or "f1", args.target, protocol=args.protocol, columns=columns, **chosen
        )
    elif args.rule or args.target is not None:
        raise InputError("--rule and --target choose a threshold on validation predictions. Add --threshold-from.")
    cases = list(dict.fromkeys(path for pattern in args.files for path in options.files(pattern)))
    boxes = {"detections": args.detections, "lesions": args.lesions, "hit": args.hit or "centre"}
    if args.iou is not None:
        boxes |= {"hit": args.hit or "iou", "iou": args.iou}
    result = evaluate(cases, args.protocol, columns=columns, **boxes, **chosen)
    options.show(result, args.format)
    if args.report:
        write_report(result, args.report)
        print(f"Report: {args.report}", file=sys.stdout if args.format == "text" else sys.stderr)
