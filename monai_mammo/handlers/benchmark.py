"""The one handler that gives an ignite engine whole benchmark tables."""

from pathlib import Path
from typing import ClassVar

from ignite.engine import Engine, Events
from monai.handlers import ClassificationSaver
from typing_extensions import Unpack

from monai_mammo.collect.collector import Collector
from monai_mammo.collect.options import SHOWN_DEFAULTS, LoopOptions
from monai_mammo.errors import InputError, Interface, called_from, option
from monai_mammo.evaluation.protocols import Protocols
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.handlers import listener
from monai_mammo.handlers.announcer import Announcer, named_values
from monai_mammo.handlers.observer import attached, move_first


@expand_options(SHOWN_DEFAULTS)
class MammoBenchmark:
    """Prints each protocol's table after every epoch, and puts `<protocol>_<measure>` in `engine.state.metrics`.

    It works in `val_handlers`, `key_val_metric` and `additional_metrics`, and on any ignite engine. Each image's own
    values go to `engine.state.metric_details`, as `mammo_score`, `mammo_correct`, `mammo_dice` and so on.

    Args:
        protocol: a protocol's name or path, or several. By default the outputs decide: both papers' tables for two
            classes or for masks, `multiclass` for more classes, and `detection` for boxes.
        engine: an engine to attach to at once.
        output_dir: where to write `predictions.csv`, `result.json` and `report.html` after each epoch.
        report: False leaves out `report.html`, until `write_report` is called.
        prefix: put before each metric's name exactly as it is given, to distinguish two benchmarks on one engine.
            For example, `"val_"` gives `val_screening_auc`.
        verbose: whether to print the tables.
        **options: see `LoopOptions`.

    Attributes:
        result: the last epoch's `Result`; None until an epoch ends.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> from monai.engines import SupervisedEvaluator
        >>> batch = {"image": torch.tensor([[2.0], [-1.0], [0.5]]), "label": torch.tensor([1, 0, 0])}
        >>> benchmark = mm.MammoBenchmark(verbose=False)
        >>> SupervisedEvaluator("cpu", [batch], torch.nn.Identity(), val_handlers=[benchmark]).run()
        >>> benchmark.result["auc"], benchmark.result["specificity"]
        (1.0, 0.5)
    """

    _interface: ClassVar[Interface] = "python"

    def __init__(
        self,
        protocol: Protocols = None,
        *,
        engine: Engine | None = None,
        output_dir: str | Path | None = None,
        report: bool | None = True,
        prefix: str | None = "",
        verbose: bool | None = True,
        **options: Unpack[LoopOptions],
    ) -> None:
        self.prefix = prefix or ""
        with called_from(self._interface):
            self._collector = Collector(protocol, f"{self.prefix}MammoBenchmark", options)
        self._announcer = Announcer(self._collector, output_dir, report, verbose, self.prefix)
        self._listener = listener.Listener(self._collector)
        self._names: list[str] = []
        self.result: Result | None = None
        if engine is not None:
            self.attach(engine)

    def attach(self, engine: Engine, name: str | None = None) -> None:
        """Add the benchmark to an engine. With `name`, the first protocol's primary measure goes under that too."""
        self._names += [name] if name else []
        if engine.has_event_handler(self._finish):
            return
        with called_from(self._interface):
            for other in attached(engine, MammoBenchmark):
                self._check_apart(other)
            self._check_folder(engine)
        engine.add_event_handler(Events.EPOCH_STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._collect)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._finish)
        move_first(engine, Events.EPOCH_COMPLETED)
        self._listener.join_when_empty(engine, lambda: self._finish(engine))

    def write_report(self) -> None:
        """Write `report.html` on the last epoch's result."""
        self._announcer.write_report()

    def _check_apart(self, other: "MammoBenchmark") -> None:
        mine, theirs = (
            {each.prefix + table.name for table in each._collector.plan.protocols} for each in (self, other)
        )
        alike = (self._collector.loop, self._collector.options) == (other._collector.loop, other._collector.options)
        if mine & theirs and not alike:
            raise InputError(
                f"two benchmarks on one engine both write {min(mine & theirs)}_*. Give one a {option('prefix')}."
            )
        folder = self._announcer.folder
        if folder and folder == other._announcer.folder and not (alike and mine == theirs):
            raise InputError(
                f"two benchmarks on one engine both write to {folder}. Give each its own {option('output_dir')}, or "
                "give one of them both protocols."
            )

    def _check_folder(self, engine: Engine) -> None:
        if folder := self._announcer.folder:
            for saver in attached(engine, ClassificationSaver):
                if Path(saver.output_dir, saver.filename).resolve() == folder / "predictions.csv":
                    advice = f"Give another {option('output_dir')}."
                    raise InputError(f"ClassificationSaver writes {folder / 'predictions.csv'} too. {advice}")
            self._announcer.check_folder()

    def _start(self, engine: Engine) -> None:
        self.result = None
        with called_from(self._interface):
            self._check_folder(engine)
            self._listener.start(engine, self._collect)

    def _collect(self, engine: Engine) -> None:
        with called_from(self._interface):
            self._listener.collect(engine)

    def _finish(self, engine: Engine) -> None:
        with called_from(self._interface):
            self.result = result = self._listener.result(engine)
            # First, since an unusable key metric must not cost the predictions.
            self._announcer.announce(result, f"epoch {engine.state.epoch}")
        values = dict.fromkeys(self._names, (result.primary, result[result.primary])) | named_values(
            result, self.prefix
        )
        for name, (measure_name, value) in values.items():
            listener.publish(engine, name, measure_name, value)
        listener.list_in_savers(engine, list(values))
        details = self._collector.per_row(result)
        listener.publish_details(engine, {f"{self.prefix}mammo_{name}": rows for name, rows in details.items()})
        for name, (measure_name, _) in values.items():
            if measure_name in details:
                listener.publish_details(engine, {name: details[measure_name]})
