"""Showing options that are declared once, in a `TypedDict`, in every signature and docstring that takes them."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar, get_args

Public = TypeVar("Public", bound=Callable[..., object])


def _descriptions(options: type) -> dict[str, str]:
    """The entries under `Attributes:` in the docstrings of a `TypedDict` and of its bases."""
    found: dict[str, str] = {}
    for base in getattr(options, "__orig_bases__", ()):
        found |= _descriptions(base) if hasattr(base, "__total__") else {}
    section = inspect.cleandoc(options.__doc__ or "").partition("Attributes:\n")[2]
    return found | {entry[1]: entry[0] for entry in re.finditer(r"^ {4}(\w+):.*(\n {8}.*)*", section, re.MULTILINE)}


def expand_options(
    defaults: Mapping[str, object] | None = None, without: Collection[str] = ()
) -> Callable[[Public], Public]:
    """Replace `**options: Unpack[Options]` by the options themselves, for `inspect.signature` and `help`.

    Each becomes a keyword-only parameter, and its description is added to the docstring's `Args:`.

    Args:
        defaults: the default to show for each option whose default is not None.
        without: the options that this function refuses, which are not shown.
    """

    def expand(public: Public) -> Public:
        function = public.__init__ if isinstance(public, type) else public  # type: ignore[misc]
        signature = inspect.signature(function)
        *named, rest = signature.parameters.values()
        options = get_args(rest.annotation)[0]
        left_out = {*signature.parameters, *without}
        hints = {name: hint for name, hint in options.__annotations__.items() if name not in left_out}
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=(defaults or {}).get(name), annotation=hint)
            for name, hint in hints.items()
        ]
        function.__signature__ = signature.replace(parameters=[*named, *added])  # type: ignore[union-attr]
        described = _descriptions(options)
        entries = "".join(f"{described[name]}\n" for name in hints if name in described)
        text = re.sub(r"^ {4}\*\*\w+:.*\n( {8}.*\n)*", "", inspect.cleandoc(public.__doc__ or "") + "\n", flags=re.M)
        text, found = re.subn(r"^Args:\n( {4}.*\n)*", lambda args: args[0] + entries, text, count=1, flags=re.M)
        public.__doc__ = text if found else f"{text}\nArgs:\n{entries}"
        return public

    return expand
