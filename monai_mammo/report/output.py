"""The files that a result leaves behind. Writing them never loses the user's files, or another evaluation's."""

import csv
import json
import logging
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.stored import is_stored_column
from monai_mammo.files import check_replaceable, check_writable, is_ours, not_ours, write_files
from monai_mammo.tables import csv_text
from monai_mammo.tables.table import column_key

RESULT_SIGNATURE = ',\n  "monai_mammo": "'  # as our key, since a user's own JSON may well name us as a value
# In this order, since result.json vouches for the predictions beside it.
NAMES = ("result.json", "predictions.csv", "report.html")


def predictions_csv(result: Result) -> str:
    """One row per image, with the decision that was made on it, so that scoring it again needs no threshold."""
    return csv_text(result.columns())


class OutputFolder:
    """Writes one evaluator's `predictions.csv`, `result.json` and `report.html`, epoch after epoch.

    It replaces only what it wrote itself, for as many cases. Other results in the folder move to numbered names, such
    as `predictions.1.csv`. If that happens to its own files, it goes on writing under their new names.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._number = 0
        self._written: tuple[int, int] | None = None  # the checksum and the number of lines of its last predictions

    @property
    def predictions(self) -> Path:
        return self._files(self._number)[1]

    def check(self, report: bool) -> None:
        """Fail now if the files could not be written, or would replace the user's."""
        check_writable(self.path)
        result, predictions, page = self._files(0)
        check_replaceable(result, RESULT_SIGNATURE)
        if _size(predictions) and self._own_number() != 0 and not _vouches_for(result, predictions):
            raise not_ours(predictions)
        if report:
            check_replaceable(page)

    def save(self, result: Result) -> None:
        """Write the predictions and the result. If either fails, the earlier files stay."""
        new = (json.dumps(result.to_dict(), indent=2) + "\n").encode(), predictions_csv(result).encode()
        written = zlib.crc32(new[1]), new[1].count(b"\n")
        number = self._own_number() if self._written and self._written[1] == written[1] else None
        moved: dict[Path, str | bytes] = {}
        if number is None:
            self.check(report=False)
            number, moved = 0, self._to_keep(new)
        files = self._files(number)
        write_files(moved | dict(zip(files, new, strict=False)))
        self._number, self._written = number, written
        if is_ours(files[2]):  # it no longer agrees with the predictions
            files[2].unlink()
        if moved:
            kept = ", ".join(path.name for path in moved)
            logging.getLogger(__name__).warning("%s held other results. They are now in %s.", self.path, kept)

    def write_report(self, result: Result) -> None:
        """Write the report beside the files that `save` wrote, wherever they are by now."""
        from monai_mammo.report.page import write_report  # its libraries are slow to import

        write_report(result, self._files(self._own_number() or 0)[2])

    def _files(self, number: int) -> list[Path]:
        return [self.path / name.replace(".", f".{number}." if number else ".") for name in NAMES]

    def _numbers_in_use(self) -> Iterator[int]:
        for number in count(1):
            if not any(path.exists() for path in self._files(number)):
                return
            yield number

    def _own_number(self) -> int | None:
        for number in (self._number, *reversed(list(self._numbers_in_use()))) if self._written else ():
            path = self._files(number)[1]
            if self._written and _size(path) and zlib.crc32(path.read_bytes()) == self._written[0]:
                return number
        return None

    def _to_keep(self, new: tuple[bytes, bytes]) -> dict[Path, str | bytes]:
        """The folder's results under the next free names, unless the new ones are the same."""
        files = self._files(0)
        old = [path.read_bytes() if _size(path) else b"" for path in files]
        if not old[1] or tuple(old[:2]) == new:
            return {}
        old[2] = old[2] if is_ours(files[2]) else b""
        free = self._files(max(self._numbers_in_use(), default=0) + 1)
        return {path: content for path, content in zip(free, old, strict=True) if content}


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _vouches_for(result: Path, predictions: Path) -> bool:
    """Whether these predictions have the columns and the number of rows that go with this result of ours."""
    try:
        protocols = json.loads(result.read_bytes())["protocols"].values()
        subgroups = {column_key(name) for each in protocols for name in each["subgroups"]}
        images = {each["counts"]["images"] for each in protocols}
        with predictions.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file)
            known = all(is_stored_column(name) or column_key(name) in subgroups for name in next(rows))
            return known and sum(1 for _ in rows) in images
    except (OSError, ValueError, KeyError, csv.Error):
        return False


def save(result: Result, folder: str | Path) -> None:
    """Write `predictions.csv` and `result.json`, as `OutputFolder` does."""
    OutputFolder(folder).save(result)
