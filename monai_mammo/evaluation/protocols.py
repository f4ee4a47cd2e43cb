"""Protocols: which measures to report, and how. Each is a YAML file or a dictionary."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from monai_mammo.errors import InputError, option, unknown
from monai_mammo.evaluation.kinds.boundaries import SURFACE_DICE
from monai_mammo.evaluation.measures import is_binary, known_measures, measure_names, offers
from monai_mammo.evaluation.settings import PROTOCOL_CHECKS, Settings, checked, make_settings
from monai_mammo.tables.cells import class_name

PAPERS = ("yaqub2023", "sanghvi2026")
MAX_BYTES = 100_000
KEYS = {"name": str, "title": str, "primary": str, "percent": bool, "notes": dict, "published": dict}

ProtocolSource = str | os.PathLike[str] | Mapping[str, object]
Protocols = ProtocolSource | Sequence[ProtocolSource] | None


@dataclass(frozen=True)
class Protocol:
    """One table of a result. `strict` says that the user named the measures, so none may be left out."""

    name: str
    title: str
    measures: tuple[str, ...]
    primary: str = ""
    percent: bool = False
    notes: Mapping[str, str] = field(default_factory=dict)
    published: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    strict: bool = False


class _Loader(yaml.SafeLoader):
    """Refuses what YAML allows but a protocol has no use for: aliases, which can explode, and repeated keys."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise InputError("it uses an alias (*name). Write the value out.")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise InputError(f"a key appears twice from line {node.start_mark.line + 1} on. Keep one.")
        return mapping


def _published(entry: Mapping[str, Any]) -> dict[str, Any]:
    try:
        rows = {
            str(model): {measure_names(name)[0]: float(value) for name, value in row.items()}
            for model, row in entry["rows"].items()
        }
    except (KeyError, AttributeError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"published must hold rows, each a model with its measures' values ({error}).") from error
    return {"note": str(entry.get("note", "")), "rows": rows}


def _parse(name: str, data: bytes) -> Protocol:
    try:
        content = yaml.load(data, _Loader)
    except InputError:
        raise
    except Exception as error:  # PyYAML also lets through what its number and date parsers raise
        raise InputError(f"not valid YAML in UTF-8 or UTF-16: {' '.join(str(error).split())}") from error
    return _protocol(name, content)


def _protocol(name: str, content: object) -> Protocol:
    if not isinstance(content, dict):
        raise InputError("it holds no keys. A protocol needs at least a line like 'measures: [auc, f1]'.")
    for key, value in content.items():
        if key not in KEYS and key not in PROTOCOL_CHECKS:
            raise unknown("key", key, [*KEYS, *PROTOCOL_CHECKS])
        if key in KEYS and value is not None and not isinstance(value, KEYS[key]):
            raise InputError(f"{key} is {value!r:.80}, where a {KEYS[key].__name__} is needed.")
    options = checked({key: value for key, value in content.items() if key in PROTOCOL_CHECKS}, PROTOCOL_CHECKS)
    primary = measure_names(content["primary"])[:1] if content.get("primary") else ()
    listed = known_measures(options.pop("measures", ()))
    if not (measures := listed if set(primary) <= set(listed) else primary + listed):
        raise InputError("it names no measures. Add a line like 'measures: [auc, f1]'.")
    name = re.sub(r"\W+", "_", content.get("name") or name)
    return Protocol(
        name,
        content.get("title") or name,
        measures,
        (primary or measures)[0],
        bool(content.get("percent")),
        {measure_names(key)[0]: str(note) for key, note in (content.get("notes") or {}).items()},
        _published(content["published"]) if content.get("published") else {},
        options,
    )


def _shipped() -> Any:
    return files("monai_mammo.configs") / "protocols"


@cache
def shipped_names() -> tuple[str, ...]:
    return tuple(sorted(Path(file.name).stem for file in _shipped().iterdir() if file.name.endswith(".yaml")))


@cache
def _load_shipped(name: str) -> Protocol:
    return _parse(name, (_shipped() / f"{name}.yaml").read_bytes())


def load_protocol(source: ProtocolSource) -> Protocol:
    """A shipped protocol by name, or a user's own by path or as a dictionary."""
    if isinstance(source, Mapping):
        try:
            return _protocol("custom", dict(source))
        except InputError as error:
            raise InputError(f"the protocol dictionary: {error}") from error
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"protocol is {source!r:.80}. Give a name, the path of a YAML file, or a dictionary.")
    if isinstance(source, str) and source.lower() in shipped_names():
        return _load_shipped(source.lower())
    path = Path(source)
    if not path.is_file():
        raise unknown("protocol", str(source), [*shipped_names(), "the path of a YAML file"])
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES:,} bytes. Is it a protocol file?")
        return _parse(path.stem, path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


@dataclass(frozen=True)
class ScoringPlan:
    """What to score.

    Attributes:
        steps: the protocols, grouped by the settings that they share. Each group is one pass over the cases.
        by_default: whether no protocol or measure was named, so that the cases decide on the protocols.
    """

    steps: Sequence[tuple[Settings, list[Protocol]]]
    by_default: bool = False

    @property
    def settings(self) -> Settings:
        """Those of the first protocol."""
        return self.steps[0][0]

    @property
    def protocols(self) -> list[Protocol]:
        return [each for _, protocols in self.steps for each in protocols]

    @property
    def measures(self) -> list[str]:
        return measures_of(self.protocols)

    def reads(self, kind: str) -> bool:
        """Whether any measure is of the kind with this name."""
        return any(offer.kind.name == kind for name in self.measures for offer in offers(name))

    @property
    def tolerances(self) -> tuple[float, ...]:
        """The X of each `surface_dice_X`."""
        numbered = (name.rpartition("_") for name in self.measures)
        return tuple(dict.fromkeys(float(number) for family, _, number in numbered if family == SURFACE_DICE))


def measures_of(protocols: Sequence[Protocol]) -> list[str]:
    return list(dict.fromkeys(name for each in protocols for name in each.measures))


def _shared_class_names(protocols: Sequence[Protocol], positive: Sequence[object]) -> dict[str, tuple[str, ...]]:
    """The class names of one protocol for the others, if `positive_class` uses them. Numbers could be indices."""
    for each in protocols if positive else ():
        names = each.options.get("class_names") or each.options.get("usual_class_names", ())
        if all(not name.isdecimal() and name in map(class_name, names) for name in map(class_name, positive)):
            return {"class_names": names}
    return {}


def make_plan(protocol: Protocols = None, **options: object) -> ScoringPlan:
    """Check the protocols and the options, which take the place of the protocols' own."""
    given = checked(options)
    measures = known_measures(given.pop("measures", ()))
    if protocol is None and measures:
        return ScoringPlan(
            [(make_settings(given), [Protocol("custom", "Chosen measures", measures, measures[0], strict=True)])]
        )
    sources: Any = PAPERS if protocol is None else protocol if isinstance(protocol, list | tuple) else [protocol]
    protocols = [load_protocol(source) for i, source in enumerate(sources) if source not in sources[:i]]
    if len({each.name for each in protocols}) != len(protocols) or not protocols:
        raise InputError(f"{option('protocol')} is {protocol!r:.200}. Give one or more, each with its own name.")
    groups: dict[Settings, list[Protocol]] = {}
    shared = _shared_class_names(protocols, given.get("positive_class", ()))
    for each in protocols:
        chosen = replace(each, measures=measures, strict=True) if measures else each
        settings = make_settings({**shared, **each.options, **given})
        if settings.task == "multiclass" and any(map(is_binary, chosen.measures)):  # then positive_class must count
            settings = replace(settings, task="binary", usual_class_names=())
        groups.setdefault(settings, []).append(chosen)
    if "positive_class" in given and all(settings.task == "multiclass" for settings in groups):
        both = option("protocol", [protocols[0].name, PAPERS[1]])
        raise InputError(
            f"{protocols[0].name} scores every class, so it has no use for {option('positive_class')}. Leave that out "
            f"or, to get a binary table too, set {both}."
        )
    return ScoringPlan(list(groups.items()), by_default=protocol is None)
