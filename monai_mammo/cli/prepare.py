"""`monai-mammo prepare`: convert mammograms once to prepared PNG files and a manifest."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_mammo.cli.datalist import add_label_argument, add_user_data_arguments
from monai_mammo.cli.read_options import add_read_options, read_options
from monai_mammo.datasets import dicom_folder
from monai_mammo.datasets.datalist import READERS, existing, item_fields, read_listing
from monai_mammo.datasets.listing import Listing
from monai_mammo.datasets.pseudonyms import key_path
from monai_mammo.datasets.user_csv import MANIFEST
from monai_mammo.errors import InputError, counted, listing
from monai_mammo.files import is_ours, write_files
from monai_mammo.imaging.prepare import PrepareOptions
from monai_mammo.imaging.processes import available_cores
from monai_mammo.preparing.convert import Job, Preparation
from monai_mammo.preparing.output import RECORD
from monai_mammo.preparing.ranks import joined_ranks
from monai_mammo.preparing.run import Summary, prepare_all
from monai_mammo.tables import csv_text

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".gz", ".parquet"}
ORIGINALS_HEADER = "prepared_image,image_id,original_image"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", choices=READERS, help="the data set that SOURCE holds, if it is one")
    parser.add_argument("source", metavar="SOURCE", help="a folder of images, a table of them, or a data set's folder")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where the files go")
    parser.add_argument(
        "--size", type=size, default=1024, help="N or ROWSxCOLUMNS pixels, or full for no resizing (default: 1024)"
    )
    parser.add_argument("--compress", action="store_true", help="write smaller files, which load more slowly")
    parser.add_argument("--workers", type=int, help="how many images to prepare at a time (default: one per core)")
    parser.add_argument("--overwrite", action="store_true", help="replace images prepared from other data or settings")
    parser.add_argument("--originals", type=Path, metavar="FILE", help="also write a table of each image's original")
    parser.add_argument("--no-lesions", action="store_true", help="leave out masks and boxes")
    add_label_argument(parser)
    add_user_data_arguments(parser)
    images = parser.add_argument_group("as for PrepareMammogramd")
    images.add_argument("--no-keep-aspect", action="store_true", help="stretch the breast to fill the size")
    images.add_argument("--no-half-resolution", action="store_true", help="decode every pixel of JPEG 2000 files")
    images.add_argument("--keep-classes", action="store_true", help="keep the class numbers of masks")
    images.add_argument("--mask-background", type=int, metavar="VALUE", help="the value of a mask's background")
    add_read_options(parser)


def size(text: str) -> int | tuple[int, int] | None:
    """The value of `--size`. argparse shows this function's name if the text is wrong."""
    rows, _, columns = text.lower().partition("x")
    return None if rows == "full" else (int(rows), int(columns)) if columns else int(rows)


def run(args: argparse.Namespace) -> int:
    if args.workers is not None and args.workers < 1:
        raise InputError(f"--workers is {args.workers}. Give 1 or more.")
    settings = Preparation(
        PrepareOptions(args.size, keep_aspect=not args.no_keep_aspect, half_resolution=not args.no_half_resolution),
        read_options(args),
        args.keep_classes,
        args.mask_background,
        args.compress,
    )
    folder = args.output.expanduser().resolve()
    if args.originals:
        _check_outside(args.originals, "--originals", folder)
    found = _listing(args, folder)
    fields = _fields(found, args)
    mask_files = () if args.no_lesions else found.lesion_files
    with joined_ranks() as ranks:
        if args.originals and ranks.rank == 0:
            _write_originals(args.originals, fields)
        workers = args.workers or available_cores()
        summary = prepare_all(
            fields, mask_files, folder, settings, workers=workers, ranks=ranks, overwrite=args.overwrite
        )
    if ranks.rank > 0:  # torchrun would stop the first process, before its report, if another one failed
        return 0
    errors = [*found.unreadable, *(f"{path}: the file is missing." for path in found.absent), *summary.errors]
    _report(replace(summary, errors=errors), args.output)
    if summary.prepared and "label" not in fields:
        fix = "give a rule such as --label birads=4,5" if found.table else "name the data set, or add --labels"
        print(f"It has no labels. To get them, {fix}.")
    return int(bool(errors))


def _check_outside(path: Path, flag: str, folder: Path) -> None:
    """The output is made to be shared, so nothing that leads back to a patient may lie in it."""
    if path.resolve().is_relative_to(folder):
        raise InputError(f"{path} would be passed on with the images. Give {flag} a place outside {folder}.")


def _listing(args: argparse.Namespace, folder: Path) -> Listing:
    source = existing(args.source)
    is_table = source.is_file() and source.suffix.lower() in TABLE_SUFFIXES
    is_prepared = is_ours(source / RECORD) and source.resolve() != folder
    name = args.name or ("csv" if is_table or is_prepared else None)
    if name in (None, "dicom"):
        key = key_path(args.key_file)
        _check_outside(key, "--key-file", folder)
        optional = {"picture": name is None, "raw": args.allow_raw, "tomosynthesis": args.frame is not None}
        kinds = ["mammogram", *(kind for kind, wanted in optional.items() if wanted)]
        found = dicom_folder.read(source, existing(args.labels) if args.labels else None, key, kinds)
    else:
        found = read_listing(name, source, args.labels)
    if found.table and Path(found.table.source).resolve() == folder / MANIFEST:
        raise InputError(f"{found.table.source} would be replaced by the new manifest. Choose another --output.")
    return found


def _fields(found: Listing, args: argparse.Namespace) -> dict[str, np.ndarray]:
    """The columns for the manifest."""
    columns = args.columns
    if found.table and not args.label:  # a user's labels go on as they are: they may be classes, or not there yet
        columns = [*columns, "label"] if "label" in found.table else columns
        found = replace(found, rule=None)
    fields = item_fields(found, args.label, not args.no_lesions, columns)
    if found.split_order is not None and any(fields.get("patient_id", ())):
        fields["split_order"] = np.array(found.split_order)
    # Only a published split is written, so that the manifest has every fold that its source has.
    return fields if found.splits is None else fields | {"split": found.splits}


def _write_originals(path: Path, fields: dict[str, np.ndarray]) -> None:
    if path.exists() and path.read_bytes().splitlines()[:1] != [ORIGINALS_HEADER.encode()]:
        raise InputError(f"{path} exists and holds something else. Give --originals another file.")
    prepared = [job.image_path for job in map(Job, fields["image_id"], fields["image"])]
    text = csv_text(dict(zip(ORIGINALS_HEADER.split(","), (prepared, fields["image_id"], fields["image"]))))
    write_files({path: text.encode(errors="surrogateescape")})


def _report(summary: Summary, output: Path) -> None:
    if summary.stale:
        names = listing((path.name for path in summary.stale), 3)
        print(
            f"warning: the source no longer has {names}. Their files stay, unless you add --overwrite.", file=sys.stderr
        )
    if summary.errors:
        files = counted(len(summary.errors), "file")
        print(f"{files} could not be prepared:", *summary.errors, sep="\n  ", file=sys.stderr)
    if summary.prepared:
        reused = f", of which {summary.reused:,} were done already" if summary.reused else ""
        print(f"Prepared {counted(summary.prepared, 'image')}{reused}. Wrote {output / MANIFEST}")
