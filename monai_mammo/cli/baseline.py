"""`monai-mammo baseline`: from a downloaded data set to both papers' tables and FROC."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from monai_mammo.cli.datalist import add_data_arguments, add_user_data_arguments
from monai_mammo.cli.folders import marked_folder, work_folder
from monai_mammo.datasets.datalist import read_listing, rule_text, to_items
from monai_mammo.datasets.listing import Listing
from monai_mammo.datasets.splits import SPLITS
from monai_mammo.errors import InputError
from monai_mammo.evaluation.result import Result
from monai_mammo.training.fingerprints import data_fingerprint
from monai_mammo.training.runs import BaselineRun, absolute
from monai_mammo.training.user_folders import default_feature_dir

TWO_STAGE = "two-stage"
STRIDE = 32  # the networks trained from scratch halve an image five times
MIN_SIZE, MAX_SIZE = 64, 8192
TRAINING_OPTIONS = ("cross_validate", "task", "network", "encoder", "full", "size", "epochs")
RESEARCH_ONLY = "For research only. This is not a medical device."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_user_data_arguments(parser)
    add = parser.add_argument
    add("--cross-validate", action="store_true", help="test on every fold, and pool the predictions")
    add("--task", choices=("classification", "segmentation"), help="train one bundle (default: both, given lesions)")
    add(
        "--network",
        choices=(TWO_STAGE, "densenet", "dinov2"),
        help=f"{TWO_STAGE} (default): a lesion map, then a region classifier; densenet: a U-Net and a DenseNet from "
        "scratch; dinov2: that U-Net, and a linear head on the whole image",
    )
    add("--encoder", metavar="NAME", help="a model on the Hugging Face hub, or a folder (default: DINOv2)")
    add("--detections", metavar="TABLE", help="your detector's boxes, as the regions to classify")
    add("--full", action="store_true", help="for a GPU: the published region classifier, or the full networks")
    add("--size", type=int, help="the side of the prepared image (default: the bundles' own)")
    add("--epochs", type=int, help="for each bundle (default: the bundles' own)")
    add("--feature-dir", type=Path, help="the cache of encoder features (default: ~/.cache/monai_mammo/features)")
    add("--trained", type=Path, metavar="FOLDER", help="train nothing: test this baseline's --fold on the data set")
    add("--split", choices=SPLITS, help="with --trained: test on this split (default: every image)")
    add("--no-patient-check", action="store_true", help="with --trained: allow patient ids that training had too")
    add("-o", "--output", type=Path, help="the folder for weights and results (default: baseline-NAME)")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> None:
    folder, result = _test(args) if args.trained else _train(args)
    if result is not None:  # under torchrun, only the first process has it
        print(json.dumps(result.to_dict(), indent=2) if args.json else f"\n{result}")
        print(f"\nReport: {folder / 'report.html'}", file=sys.stderr if args.json else sys.stdout)


def _train(args: argparse.Namespace) -> tuple[Path, Result | None]:
    _check_training_options(args)
    found = read_listing(args.name, args.root, args.labels, args.key_file)
    if (official := found.splits is not None and "test" in found.splits) and args.cross_validate:
        raise InputError(f"{args.root} has a test set of its own, which stays whole. Leave out --cross-validate.")
    items = _items(args, found, SPLITS)
    overrides = {"dataset_name": args.name, "dataset_dir": absolute(args.root)}
    overrides |= {key: vars(args)[key] for key in ("label", "folds", "seed", "size", "epochs", "columns")}
    overrides |= {key: absolute(vars(args)[key]) for key in ("labels", "key_file", "detections")}
    overrides["encoder#model"] = absolute(args.encoder) if os.path.isdir(args.encoder or "") else args.encoder
    planned = BaselineRun(
        _tasks(args, has_lesions=any(item.get("mask_known") and item["mask"] != "[]" for item in items)),
        list(range(args.folds)) if args.cross_validate else [args.fold],
        {key: value for key, value in overrides.items() if value},
        data_fingerprint(items, filter(None, [overrides["detections"]])),
        feature_dir=args.feature_dir or default_feature_dir(),
    )
    planned.require_extra("Or give --network densenet, which needs no download.")
    tested = f"{'each' if args.cross_validate else f'fold {args.fold}'} of {args.folds} folds by patient"
    notes = [_data_note(args, found, "its own test set" if official else tested), planned.describe(), RESEARCH_ONLY]

    from monai_mammo.training.baseline import run_baseline  # torch takes seconds to import, so mistakes come first
    from monai_mammo.training.processes import on_first_process, process_group

    def start() -> BaselineRun:
        return planned.start_in(work_folder(args.output, f"baseline-{args.name}", planned.is_in))

    with process_group():
        started = on_first_process(start)
        return started.folder, run_baseline(started, notes)


def _test(args: argparse.Namespace) -> tuple[Path, Result | None]:
    if given := [name.replace("_", "-") for name in TRAINING_OPTIONS if vars(args)[name]]:
        raise InputError(f"--trained uses the models as they are. Leave out --{given[0]}.")
    trained = BaselineRun.read(args.trained, args.feature_dir or default_feature_dir())
    fold = trained.fold_to_apply(args.fold or None, args.detections)
    found = read_listing(args.name, args.root, args.labels, args.key_file)
    if not (items := _items(args, found, args.split)):
        raise InputError(f"{args.root} has no image in the {args.split} split. Leave out --split.")
    tested = f"its {args.split} split" if args.split else "every image"
    origin = f"Trained on {trained.overrides['dataset_name']}, fold {fold}, which also gave the thresholds."
    notes = [_data_note(args, found, tested), trained.describe(), origin, RESEARCH_ONLY]
    settings = {"trained": absolute(args.trained), "fold": fold, "data": absolute(args.root), "notes": notes}

    from monai_mammo.training.baseline import evaluate_trained
    from monai_mammo.training.processes import on_first_process, process_group

    with process_group():
        folder = on_first_process(
            lambda: marked_folder(args.output, f"external-{args.name}", "external.json", settings)
        )
        detections, check = absolute(args.detections), not args.no_patient_check
        return folder, evaluate_trained(trained, fold, args.name, items, folder, notes, detections, check)


def _check_training_options(args: argparse.Namespace) -> None:
    two_stage = args.network in (None, TWO_STAGE)
    if args.size is not None and not MIN_SIZE <= args.size <= MAX_SIZE:
        raise InputError(f"--size is {args.size}. Give from {MIN_SIZE} to {MAX_SIZE} pixels.")
    if args.size is not None and args.size % STRIDE and not two_stage:
        raise InputError(f"--size is {args.size}. Give a multiple of {STRIDE} for --network {args.network}.")
    if args.epochs is not None and args.epochs < 1:
        raise InputError(f"--epochs is {args.epochs}. Give 1 or more.")
    if args.cross_validate and args.fold:
        raise InputError("--cross-validate tests on every fold. Leave out --fold.")
    if args.detections and (not two_stage or args.task == "segmentation"):
        raise InputError(f"only the classifier of --network {TWO_STAGE} takes regions. Leave out --detections.")
    if args.encoder and args.network == "densenet":
        raise InputError("--network densenet has no pretrained encoder. Leave out --encoder.")
    if args.split or args.no_patient_check:
        raise InputError("--split and --no-patient-check are for testing a trained model. Give --trained too.")


def _items(args: argparse.Namespace, found: Listing, splits: str | Sequence[str] | None) -> list[dict]:
    options = {"label": args.label, "folds": args.folds, "seed": args.seed, "columns": args.columns}
    items = to_items(found, splits, True, lesions=args.task != "classification", fold=args.fold, **options)
    if items and "label" not in items[0]:
        raise InputError(f"{args.root} has no labels. Add a label column, or give --labels or --label.")
    return items


def _tasks(args: argparse.Namespace, has_lesions: bool) -> dict[str, list[str]]:
    """The config files of each bundle that is to be trained."""
    if args.task == "segmentation" and not has_lesions:
        raise InputError(f"{args.root} has no lesion masks or boxes. Give --task classification.")
    small = [] if args.full else ["small"]
    if args.network in ("densenet", "dinov2"):
        configs = {"segmentation": small, "classification": small + ["dinov2"] * (args.network == "dinov2")}
    elif has_lesions or args.detections:
        configs = {"segmentation": ["lesion_map"], "classification": ["regions_published" if args.full else "regions"]}
    else:
        configs = {"classification": ["attention"]}
    tasks = [args.task] if args.task else list(configs) if has_lesions else ["classification"]
    return {task: configs[task] for task in tasks}


def _data_note(args: argparse.Namespace, found: Listing, tested: str) -> str:
    return f"Data: {args.name}, tested on {tested}. Label 1 where {rule_text(found, args.label)}."
