"""Small helpers for the sentences and numbers of a result."""

from collections.abc import Iterable
from math import isnan


def series(words: Iterable[object], conjunction: str = "and") -> str:
    *first, last = map(str, words)
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def p_value(value: float) -> str:
    return "undefined" if isnan(value) else "<0.0001" if value < 0.0001 else f"{value:.4f}"


def plain(value: float) -> float | str | None:
    """A number for JSON, which has neither NaN nor infinity."""
    return None if isnan(value) else str(float(value)) if abs(value) == float("inf") else float(value)


def plain_interval(interval: tuple[float, float] | None) -> list[float | str | None] | None:
    return None if interval is None or isnan(interval[0]) else list(map(plain, interval))
