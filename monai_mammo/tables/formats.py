"""Opening a table's file: text, compressed text, a workbook or Parquet, each within its size limit."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from monai_mammo.errors import InputError

MAX_BYTES = 2 << 30
MAX_XLSX_BYTES = 100 << 20
# Real tables shrink about tenfold. A small file may expand to SMALL_BYTES, however well it is compressed.
MAX_GZIP_EXPANSION, MAX_XLSX_EXPANSION, SMALL_BYTES = 100, 40, 10 << 20
HEAD_ROWS = 100  # how far down the header may stand
NARROW = 100  # columns; in a wider table, empty ones at the right are dropped
SHEET_ROWS = 1 << 20  # as many as a spreadsheet has
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is used
PARQUET = (".parquet", ".pq")


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: the file is over the limit of {limit >> 20:,} MB. Keep only the needed columns.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a CSV, xlsx or Parquet file.") from error


def decode(data: bytes, path: Path) -> str:
    """The text of a file that is in one of the encodings that spreadsheets and editors save."""
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    match = min(matches, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV or xlsx.")
    return text


def read_texts(path: Path) -> dict[str, str]:
    """The file as delimited text: one text for each sheet of a workbook, by name."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _workbook(read_bytes(path, MAX_XLSX_BYTES), path)
    data = _gunzip(read_bytes(path), path) if path.suffix.lower() == ".gz" else read_bytes(path)
    return {"": io.IncrementalNewlineDecoder(None, translate=True).decode(decode(data, path), final=True)}


def parquet_rows(path: Path) -> int:
    """The number of rows that a Parquet file declares, or 0 if only reading it would show."""
    try:
        from pyarrow.parquet import read_metadata

        return read_metadata(path).num_rows
    except (ImportError, OSError, ValueError):
        return 0


def read_parquet(path: Path) -> pd.DataFrame:
    data = read_bytes(path)
    try:
        return pd.read_parquet(io.BytesIO(data))
    except ImportError as error:
        raise InputError(f"{path}: reading Parquet needs pyarrow. Run `pip install pyarrow`.") from error
    except Exception as error:  # each engine raises its own kinds
        raise InputError(f"{path}: not a readable Parquet file ({error}). Save it again, or as CSV.") from error


def _unpacked_limit(data: bytes, expansion: int) -> int:
    return min(max(expansion * len(data), SMALL_BYTES), MAX_BYTES)


def _check_unpacked(size: int, limit: int, path: Path) -> None:
    if size > limit:
        raise InputError(
            f"{path}: it expands to over {limit >> 20:,} MB, the limit for a file of its size. Save it as plain CSV."
        )


def _gunzip(data: bytes, path: Path) -> bytes:
    limit = _unpacked_limit(data, MAX_GZIP_EXPANSION)
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a readable gzip file ({error}). Save it again, or as plain CSV.") from error
    _check_unpacked(len(unpacked), limit, path)
    return unpacked


def _workbook(data: bytes, path: Path) -> dict[str, str]:
    from openpyxl import load_workbook  # slow to import

    try:
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        _check_unpacked(size, _unpacked_limit(data, MAX_XLSX_EXPANSION), path)
        texts, cells_left = {}, size + 2 * SHEET_ROWS
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # or else one far cell makes every row as wide as its own
            texts[sheet.title], cells_left = _sheet_text(sheet.values, cells_left, f"{path}, sheet {sheet.title!r}")
        return texts
    except InputError:
        raise
    except Exception as error:  # the zip, XML and workbook layers each raise their own kinds
        raise InputError(f"{path}: not a readable xlsx file ({error}). Save it again, or as CSV.") from error


def _sheet_text(rows: Iterable[Sequence[object]], cells_left: int, where: str) -> tuple[str, int]:
    """A sheet as CSV, and how many more cells may be read. Empty cells take no room in the file, but do in memory."""
    kept: list[Sequence[object]] = []
    for row in rows:
        if (cells_left := cells_left - (len(row) or 1)) < 0:
            raise InputError(f"{where}: some cells lie far from the others. Delete them, or save the table as CSV.")
        end = len(row)
        while end and row[end - 1] is None:
            end -= 1
        kept.append(row[:end])
    # A remark beside the table lies under an empty header, as it does when a spreadsheet saves CSV.
    width = min(max(map(len, kept), default=0), NARROW)
    kept[:HEAD_ROWS] = [[*row, *[None] * (width - len(row))] for row in kept[:HEAD_ROWS]]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(kept)
    return text.getvalue().rstrip("\n") + "\n", cells_left
