"""The error and the warning that users see, and helpers that word their messages."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from itertools import islice
from typing import Literal

Interface = Literal["python", "command", "bundle"]
_interface: ContextVar[Interface] = ContextVar("interface", default="python")
interface = _interface.get  # the one that the current user calls us from


class InputError(ValueError):
    """Input that cannot be used. The message names the file or case, the cause and the fix.

    Examples:
        >>> import monai_mammo as mm
        >>> try:
        ...     mm.evaluate({"label": [0, 1], "score": [0.2, float("nan")]})
        ... except mm.InputError as error:
        ...     print("row 1" in str(error))
        True
    """


class MammoWarning(UserWarning):
    """A result that is valid but could mislead. The same text is in `Result.warnings`.

    Examples:
        >>> import warnings
        >>> import monai_mammo as mm
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", mm.MammoWarning)
        ...     result = mm.evaluate({"label": [1, 1], "score": [0.2, 0.7]})
        >>> "only one class" in result.warnings[0]
        True
    """


@contextmanager
def called_from(interface: Interface) -> Iterator[None]:
    """Within this block, `option` spells options for a user of this interface."""
    token = _interface.set(interface)
    try:
        yield
    finally:
        _interface.reset(token)


def option(name: str, value: object = None) -> str:
    """An option, with its value if one is given, as the user must type it.

    That is `positive_class=1` in Python, `--positive-class 1` on the command line, and `--mammo_positive_class 1` in
    a bundle.
    """
    if interface() == "python":
        return name if value is None else f"{name}={value!r}"
    if interface() == "bundle":  # the bundle runner reads a value as a Python literal, or else as text
        typed = value if isinstance(value, str) else repr(value).replace("'", '"')
        return f"--mammo_{name}" if value is None else f"--mammo_{name} {shlex.quote(typed)}"
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    typed = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    # Without the equals sign, argparse takes a value such as "-100,255" for another flag.
    return f"--{flag}{'=' if typed.startswith('-') else ' '}{shlex.quote(typed)}"


def column_option(role: str, column: str = "NAME") -> str:
    """How the user says which column or key has a role: `columns={'label': 'y'}` or `--label-column y`."""
    if interface() == "command":
        return option(f"{role.removesuffix('_id')}_column", column)
    return option("columns", {role: column})


def counted(count: float, noun: str) -> str:
    """A count with its noun: "1 image", "1,024 images"."""
    return f"{int(count):,} {noun}{'s' * (int(count) != 1)}"


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    rest = iter(items)
    shown = ", ".join(str(item) for item in islice(rest, most))
    more = sum(1 for _ in rest)
    return f"{shown} and {more:,} more" if more else shown


def unknown(kind: str, given: object, valid: Iterable[str], where: str = "") -> InputError:
    """The error for a name that is not among `valid`, with the nearest one."""
    names = list(valid)
    near = get_close_matches(str(given).lower(), names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    prefix = f"{where}: " if where else ""
    return InputError(f"{prefix}unknown {kind} {given!r}.{hint} Choose from: {listing(names, 60)}.")
