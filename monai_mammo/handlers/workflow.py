"""Add the benchmark to a bundle that nobody edits."""

import inspect
import sys
from collections.abc import Iterator
from typing import Any

from ignite.engine import Engine
from monai.bundle import ConfigWorkflow

from monai_mammo.errors import InputError, unknown
from monai_mammo.handlers.benchmark import MammoBenchmark

PREFIX = "mammo_"
HANDLER_ID = "monai_mammo_benchmark"


class BundleBenchmark(MammoBenchmark):
    """The benchmark that the flag or an overlay adds. Its messages spell each option as a `--mammo_` flag."""

    _interface = "bundle"

    def attach(self, engine: Engine, name: str | None = None) -> None:
        _check_flags()
        super().attach(engine, name)


def _check_flags() -> None:
    """An overlay gets only the entries that it names, so a misspelt flag shows only on MONAI's command line."""
    if getattr(sys.modules["__main__"], "__package__", None) != "monai.bundle":
        return
    known = [f"--{PREFIX}{name}" for name in inspect.signature(MammoBenchmark).parameters if name != "engine"]
    for word in sys.argv[1:]:
        flag = word[:2] + word[2:].partition("=")[0].replace("-", "_")
        if flag.startswith(f"--{PREFIX}") and flag not in known:
            raise unknown("option", flag, known)


TARGET = f"{BundleBenchmark.__module__}.{BundleBenchmark.__name__}"


class MammoWorkflow(ConfigWorkflow):
    """MONAI's `ConfigWorkflow`, with a `MammoBenchmark` added to the bundle's evaluator on every rank.

    Run a bundle with `--workflow_name monai_mammo.MammoWorkflow`. Each option of `MammoBenchmark` is a flag or a
    config entry with `mammo_` before its name, as in `--mammo_protocol sanghvi2026`. If the bundle has a benchmark of
    its own, the options go to that one. The handler goes into the config, so the bundle builds its parts in the same
    order, and draws the same random numbers, as without it.

    Args:
        *args: as for `ConfigWorkflow`.
        evaluator_id: the evaluator's id in the config, if it is neither `validate#evaluator` nor `evaluator`.
        **kwargs: as for `ConfigWorkflow`, and the `mammo_` options.

    Examples:
        >>> import json, pathlib, monai_mammo as mm
        >>> batches = "$[{'image': torch.tensor([[2.0], [-1.0]]), 'label': torch.tensor([1, 0])}]"
        >>> parts = {"device": "cpu", "val_data_loader": batches, "network": "$torch.nn.Identity()"}
        >>> config = {"evaluator": {"_target_": "SupervisedEvaluator", **parts}, "run": ["$@evaluator.run()"]}
        >>> _ = pathlib.Path("evaluate.json").write_text(json.dumps(config))
        >>> workflow = mm.MammoWorkflow("evaluate.json", logging_file=False, mammo_verbose=False)
        >>> _ = workflow.initialize(), workflow.run()
        >>> workflow.parser.evaluator.state.metrics["sanghvi2026_auc"]
        1.0
    """

    def __init__(self, *args: Any, evaluator_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.parser.resolve_macro_and_relative_ids()
        config = self.parser.get()
        given = [key for key, value in config.items() if key.startswith(PREFIX) and value is not None]
        options = {key.removeprefix(PREFIX): f"@{key}" for key in given}
        if own := list(_benchmarks(config)):
            if options and len(own) > 1:
                raise InputError(f"the bundle has {len(own)} benchmarks of its own. Set {', '.join(options)} on those.")
            if options:
                own[0].update(options, _target_=TARGET)
            return
        evaluator = self._evaluator([evaluator_id] if evaluator_id else ["validate#evaluator", "evaluator"])
        self.parser[HANDLER_ID] = {"_target_": TARGET, **options}
        handlers = evaluator.get("val_handlers") or []
        if isinstance(handlers, str):
            # Multi-process configs slice the list by rank, so ours goes on after that.
            theirs = f"monai.utils.ensure_tuple(({handlers.removeprefix('$')}) or ())"
            evaluator["val_handlers"] = f"$[*{theirs}, @{HANDLER_ID}]"
        else:
            evaluator["val_handlers"] = [*(handlers if isinstance(handlers, list) else [handlers]), f"@{HANDLER_ID}"]

    def _evaluator(self, ids: list[str]) -> dict:
        for name in ids:
            config = self.parser.get(name)
            if isinstance(config, str) and config.startswith("@"):
                return self._evaluator([config[1:]])
            if isinstance(config, dict) and "_target_" in config:
                return config
        raise InputError(
            f"the bundle has no evaluator with a _target_ at {' or '.join(ids)}. Name it with --evaluator_id, or "
            "attach a MammoBenchmark with an overlay."
        )


def _benchmarks(config: object) -> Iterator[dict]:
    """The entries of a config that make a benchmark."""
    if isinstance(config, dict) and str(config.get("_target_")).endswith(("MammoBenchmark", TARGET)):
        yield config
    elif isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _benchmarks(part)
