"""`monai-mammo datalist`: write a data set's splits as MONAI's datalist JSON and print the counts."""

import argparse
import json
from pathlib import Path
from typing import Any

from monai_mammo.datasets.datalist import READERS, read_listing, rule_text, to_items
from monai_mammo.datasets.listing import NO_LESION
from monai_mammo.datasets.splits import SPLITS
from monai_mammo.errors import InputError
from monai_mammo.files import write_files

MONAI_NAMES = {"train": "training", "val": "validation", "test": "test"}


def add_label_argument(parser: argparse.ArgumentParser) -> None:
    """The argument that sets a label rule."""
    parser.add_argument("--label", metavar="RULE", help="which images are positive, such as abnormal or birads=3,4,5")


def add_user_data_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments for a user's own table or folder."""
    parser.add_argument(
        "--columns",
        type=lambda names: names.split(","),
        default=[],
        metavar="A,B",
        help="further columns of your table to pass on (default: only well-known ones, such as age and density)",
    )
    parser.add_argument("--labels", metavar="TABLE", help="for a folder of DICOM files: the table of its labels")
    parser.add_argument(
        "--key-file",
        metavar="FILE",
        help="for a folder: the secret key for pseudonyms (default: ~/.config/monai_mammo/pseudonym.key)",
    )


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that choose a data set, its labels and its folds."""
    parser.add_argument("name", choices=READERS, help="the data set")
    parser.add_argument("root", help="its folder; for csv, the table")
    add_label_argument(parser)
    parser.add_argument("--fold", type=int, default=0, help="the fold that is held out (default: 0)")
    parser.add_argument("--folds", type=int, default=5, help="how many folds the patients are split into (default: 5)")
    parser.add_argument("--seed", type=int, default=0, help="the seed of that split (default: 0)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_user_data_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, default=Path("datalist.json"), help="default: datalist.json")
    parser.add_argument("--overwrite", action="store_true", help="replace an output file that holds something else")
    parser.add_argument("--no-check-files", action="store_true", help="list files even if they are missing")
    parser.add_argument("--no-lesions", action="store_true", help="leave out masks and boxes")


def run(args: argparse.Namespace) -> None:
    found = read_listing(args.name, args.root, args.labels, args.key_file)
    options = {"label": args.label, "fold": args.fold, "folds": args.folds, "seed": args.seed}
    items = to_items(
        found, SPLITS, not args.no_check_files, lesions=not args.no_lesions, columns=args.columns, **options
    )
    rule = rule_text(found, args.label) if args.label or found.rule else None
    splits = {split: [item for item in items if item["split"] == split] for split in SPLITS}
    document: dict[str, Any] = {"name": args.name, **options, "label": rule}
    for split, own in splits.items():
        # MONAI's load_decathlon_datalist takes "" for a relative path and turns it into the folder; a space stays.
        document[MONAI_NAMES[split]] = [{k: " " if v == "" else v for k, v in item.items()} for item in own]
    text = json.dumps(document).replace('{"image"', '\n{"image"') + "\n"
    if args.output.exists() and not args.overwrite and args.output.read_bytes() != text.encode():
        raise InputError(f"{args.output} exists and holds something else. Choose another --output, or --overwrite.")
    write_files({args.output: text})

    labels = f"Label 1 where {rule}." if rule else "There are no labels."
    print(f"{args.name}, fold {args.fold} of {args.folds}, seed {args.seed}. {labels}\n")
    print(f"{'split':<6}{'images':>10}{'patients':>10}{'label 1':>10}{'with mask':>11}{'no lesion':>11}")
    for split, own in (splits | {"all": items}).items():
        patients, positive = len({item["patient_id"] for item in own}), sum(item.get("label", 0) for item in own)
        masks = [item["mask"] for item in own if item.get("mask_known")]
        empty = masks.count(NO_LESION)
        print(f"{split:<6}{len(own):>10,}{patients:>10,}{positive:>10,}{len(masks) - empty:>11,}{empty:>11,}")
    print(f"\nWrote {args.output}")
