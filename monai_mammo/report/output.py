"""The files that a result leaves behind."""

import json
from pathlib import Path

from monai_mammo.evaluation.result import Result
from monai_mammo.files import check_replaceable, is_ours, write_files
from monai_mammo.tables import csv_text

RESULT_SIGNATURE = ',\n  "monai_mammo": "'  # as our key, since a user's own JSON may well name us as a value


def predictions_csv(result: Result) -> str:
    """One row an image, with the decision that was made on it, so that rescoring needs no threshold."""
    return csv_text(result.columns())


def check_folder(folder: Path) -> None:
    """Fail if ``save`` would replace somebody else's file."""
    if not is_ours(folder / "result.json", RESULT_SIGNATURE):
        check_replaceable(folder / "result.json", RESULT_SIGNATURE)
        check_replaceable(folder / "predictions.csv")


def save(result: Result, folder: str | Path) -> None:
    """Write ``predictions.csv`` and ``result.json``. If either fails, the earlier files stay."""
    stored = json.dumps(result.to_dict(), indent=2) + "\n"
    # In this order, since result.json vouches for the predictions beside it.
    write_files({Path(folder, "result.json"): stored, Path(folder, "predictions.csv"): predictions_csv(result)})


def write_report(result: Result, path: str | Path) -> None:
    """Write the result, with intervals, as one self-contained HTML page."""
    from monai_mammo.report.page import render  # its libraries are slow to import

    check_replaceable(Path(path))
    write_files({Path(path): render(result.with_intervals())})
