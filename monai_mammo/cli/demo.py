"""`monai-mammo demo`: both bundles, on synthetic DICOM files."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from monai_mammo.cli.folders import work_folder
from monai_mammo.demo.images import TABLE, write_data_set
from monai_mammo.training.runs import BaselineRun, absolute

PATIENTS = 96
DEMO = BaselineRun(
    tasks={"segmentation": ["small"], "classification": ["small"]},
    tested=[0],
    overrides={"dataset_name": "csv", "size": 96, "epochs": 15, "batch_size": 8},
)
SYNTHETIC = "The images are synthetic. These numbers show that the pipeline works, and say nothing about mammograms."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, help="the folder to work or resume in (default: mammo-demo)")


def run(args: argparse.Namespace) -> None:
    folder = DEMO.start_in(work_folder(args.output, "mammo-demo", DEMO.is_in)).folder
    if not (table := folder / "data" / TABLE).exists():  # it is written last
        print(f"Drawing {2 * PATIENTS} synthetic DICOM files in {table.parent}", file=sys.stderr)
        write_data_set(table.parent, PATIENTS)

    from monai_mammo.training.baseline import run_baseline  # torch takes seconds to import, so mistakes come first

    demo = replace(DEMO, folder=folder, overrides=DEMO.overrides | {"dataset_dir": absolute(table)})
    print(f"\n{run_baseline(demo, [SYNTHETIC])}\n\nReport: {folder / 'report.html'}")
