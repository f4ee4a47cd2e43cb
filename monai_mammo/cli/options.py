"""The options and the output that ``score`` and ``compare`` share."""

import argparse
import json
from glob import glob
from pathlib import Path
from typing import Any

from monai_mammo.evaluation.from_table.cases import ROLES
from monai_mammo.evaluation.protocols import shipped_names
from monai_mammo.evaluation.settings import ACTIVATIONS, CHECKS, DEFAULT_RESAMPLES, LEVELS, POOLINGS

FORMATS = ("text", "json", "markdown", "latex", "csv")


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


class _Once(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} is given twice. Give it once; only compare takes a score for each model.")
        setattr(namespace, self.dest, values)


def add_shared(parser: argparse.ArgumentParser, several: tuple[str, ...] = ()) -> None:
    """Add the options. Those named in ``several`` may be repeated, once for each model."""

    def action(name: str) -> Any:
        return "append" if name in several else _Once

    listed: dict[str, Any] = {"action": "extend", "type": _words}
    add = parser.add_argument
    add("--protocol", **listed, help=f"{', '.join(shipped_names())} or a YAML file; by default both papers'")
    add("--measures", **listed, help="with commas between, in place of the protocol's")
    add("--threshold", type=float, action=action("threshold"), help="by default the table's predictions, or else 0.5")
    add("--activation", choices=ACTIVATIONS, help="what turns the scores into probabilities; auto by default")
    add("--positive-class", **listed, metavar="CLASSES", help="the labels that count as malignant, such as 4,5")
    add("--level", choices=LEVELS, help="what one case is")
    add("--pooling", choices=POOLINGS, help="how the views' scores are pooled to that level")
    add("--bootstrap", type=int, metavar="N", help=f"resamples; {DEFAULT_RESAMPLES} by default, 0 for no intervals")
    add("--seed", type=int, help="of the resamples; 0 by default")
    add("--by", **listed, metavar="COLUMNS", help="also score the subgroups of these columns")
    add("--format", choices=FORMATS, default="text", help="how to print the tables")
    add("--json", action="store_const", const="json", dest="format", help="short for --format json")
    group = parser.add_argument_group("columns", "Name a column here if the table calls it something else.")
    for role in ROLES:
        flags = dict.fromkeys(f"--{name.replace('_', '-')}-column" for name in (role.removesuffix("_id"), role))
        group.add_argument(*flags, dest=role, metavar="NAME", action=action(role))


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name, None) for name in CHECKS}


def columns(args: argparse.Namespace) -> dict[str, Any]:
    return {role: getattr(args, role) for role in ROLES}


def files(pattern: str) -> list[str]:
    """The file of this name, or else those that match it as a pattern."""
    return [pattern] if Path(pattern).exists() else sorted(glob(pattern)) or [pattern]


def show(found: Any, form: str) -> None:
    """Print a result or a comparison."""
    if form == "json":
        print(json.dumps(found.to_dict(), indent=2))
    elif form == "text":
        print(found)
    else:
        print(getattr(found, f"to_{form}")().replace("\r\n", "\n"), end="")
