"""`monai-mammo predict`: scores, boxes, masks and overlays for new mammograms."""

import argparse
from pathlib import Path

from monai_mammo.cli.folders import marked_folder
from monai_mammo.datasets import load_datalist
from monai_mammo.tables import read_table
from monai_mammo.training.runs import BaselineRun, absolute

MANIFEST = "manifest.csv"
ITEM_KEYS = ["image", "image_id", "geometry"]  # the table's labels and masks play no part


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trained", type=Path, help="a folder that monai-mammo baseline or demo wrote")
    add("images", type=Path, help="a mammogram, a folder of them, a folder that prepare wrote, or a CSV table of them")
    add("-o", "--output", type=Path, help="the folder for the results (default: mammo-predictions)")
    add("--fold", type=int, help="after --cross-validate, whose models to use (default: the first)")
    add("--detections", metavar="TABLE", help="your detector's boxes, as the regions to classify")
    add("--no-overlays", action="store_true", help="leave out the overlays, which are as large as the mammograms")
    add("--feature-dir", type=Path, help="cache encoder features here, to make a repeated run quick (default: none)")


def run(args: argparse.Namespace) -> int:
    trained = BaselineRun.read(args.trained, args.feature_dir)
    fold = trained.fold_to_apply(args.fold, args.detections)
    settings = {"trained": absolute(args.trained), "data": trained.data, "fold": fold, "images": absolute(args.images)}

    from monai_mammo.training.data import find_images  # torch takes seconds to import, so mistakes come first
    from monai_mammo.training.predicting import predict_images
    from monai_mammo.training.processes import on_first_process, process_group
    from monai_mammo.training.progress import say

    table = args.images if args.images.suffix.lower() == ".csv" else args.images / MANIFEST
    if table.is_file() and (table == args.images or _is_from_prepare(table)):
        listed = load_datalist("csv", table, check_files=False, lesions=False)
        items = [{key: item[key] for key in ITEM_KEYS if key in item} for item in listed]
    else:
        items = find_images(str(args.images))
    with process_group():
        folder = on_first_process(lambda: marked_folder(args.output, "mammo-predictions", "predict.json", settings))
        failures = predict_images(trained, fold, items, folder, absolute(args.detections), not args.no_overlays)
        for cause in failures.values():
            say(f"not read: {cause}")
        say(f"Wrote the results for {len(items) - len(failures):,} of {len(items):,} images to {folder}")
    return 1 if failures else 0


def _is_from_prepare(table: Path) -> bool:
    return "geometry" in read_table(table)
