"""Patient ids that differ only in spelling, as they do after a spreadsheet or a merge of two tables."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from unicodedata import normalize

import numpy as np
import pandas as pd

# The patterns work on all ids at once, one per line.
DECIMAL_ZEROS = re.compile(r"^(\d+)[.,]0+$", re.MULTILINE)
PADDING = re.compile(r"^([^\W\d_]*)[ _.#-]*0*(?=\d+$)", re.MULTILINE)


def spelling_keys(ids: Iterable[str]) -> list[str]:
    """Equal for ids that are certainly one: `7` and `7.0`, `P001` and `p001`."""
    lines = normalize("NFKC", "\n".join([" ".join(text.split()) for text in ids])).casefold()
    return (DECIMAL_ZEROS.sub(r"\1", lines) if "." in lines or "," in lines else lines).split("\n")


def padding_keys(ids: Iterable[str]) -> list[str]:
    """Equal also for ids that are probably one: `007` and `7`, `P-001` and `P1`."""
    return PADDING.sub(itemgetter(1), "\n".join(spelling_keys(ids))).split("\n")


def joining_keys(written: Iterable[str], true: Sequence[str]) -> tuple[list[str], list[str]]:
    """Keys on which a table's ids meet the true ones, although a spreadsheet may have dropped their leading zeros.

    Where the true ids have both `007` and `7`, the zeros count.
    """
    spellings = [spelling_keys(ids) for ids in (written, true)]
    variants = Counter(padding_keys(set(spellings[1])))
    in_table, in_files = (
        [exact if variants[loose] > 1 else loose for exact, loose in zip(ids, padding_keys(ids))] for ids in spellings
    )
    return in_table, in_files


def unify(ids: np.ndarray, keys: Callable[[Iterable[str]], list[str]]) -> np.ndarray:
    """The ids, where those with one key all take the spelling that sorts first. Row order plays no part."""
    codes, distinct = pd.factorize(ids)
    found = keys(distinct)
    if len(set(found)) == len(found):
        return ids
    first = dict(sorted(zip(found, distinct), reverse=True))
    return np.array([normalize("NFC", first[key]) for key in found], dtype=object)[codes]
