"""The benchmark as a callback for PyTorch Lightning, which is imported only when one is made."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from torch import Tensor
from typing_extensions import Unpack

from monai_mammo.collect import private_api
from monai_mammo.collect.batch import Step
from monai_mammo.collect.collector import Collector
from monai_mammo.collect.networks import watching
from monai_mammo.collect.options import SHOWN_DEFAULTS, LoopOptions
from monai_mammo.collect.trace import Trace
from monai_mammo.collect.values import SEQUENCES, keys_of
from monai_mammo.errors import InputError
from monai_mammo.evaluation.protocols import Protocols
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.handlers import best_epoch
from monai_mammo.handlers.announcer import Announcer, named_values

if TYPE_CHECKING:
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    Callback = object

PACKAGES = ("lightning.pytorch", "pytorch_lightning")
Stage = Literal["validation", "test"]


class _Loader:
    """What is kept for one data loader of one stage."""

    def __init__(self, collector: Collector, announcer: Announcer) -> None:
        self.collector, self.announcer, self.trace = collector, announcer, Trace()


@expand_options(SHOWN_DEFAULTS)
class MammoCallback(Callback):
    """Scores what `validation_step` and `test_step` return, and logs each value as `<protocol>_<measure>`.

    A step returns `(y_pred, y)`, a dictionary with `"pred"` and `"label"`, or only the predictions if the batch has
    the labels. Ids are read from the batch. The sanity check is skipped. With several loaders, each name ends in
    `/dataloader_idx_N`. It works with both `lightning` and `pytorch_lightning`.

    Args:
        protocol: a protocol's name or path, or several. By default the outputs decide, as for `MammoBenchmark`.
        output_dir: where to write `predictions.csv`, `result.json` and `report.html` after each validation or test.
            With several loaders, each has a folder `dataloader_idx_N` in it.
        report: False leaves out `report.html`.
        prefix: put before each logged name exactly as it is given, to distinguish two callbacks. For example,
            `"val_"` gives `val_screening_auc`.
        verbose: whether to print the tables.
        **options: see `LoopOptions`.

    Attributes:
        results: the `Result` of each loader, from the last validation or test.

    Examples:
        >>> import monai_mammo as mm
        >>> callback = mm.MammoCallback("sanghvi2026")  # for Trainer(callbacks=[callback])
        >>> callback.result is None
        True
    """

    def __init__(
        self,
        protocol: Protocols = None,
        *,
        output_dir: str | Path | None = None,
        report: bool = True,
        prefix: str = "",
        verbose: bool = True,
        **options: Unpack[LoopOptions],
    ) -> None:
        self.__class__ = _as_callback(type(self))
        self._new_collector = partial(Collector, protocol, options=options)
        self._plan = self._new_collector("MammoCallback").plan  # a wrong option is refused now
        self._output_dir, self._report, self._verbose = output_dir, report, verbose
        self.prefix = prefix
        self.results: list[Result] = []
        self._loaders: dict[tuple[Stage, str], _Loader] = {}
        self._running: dict[int, _Loader] = {}

    def __reduce__(self) -> tuple:
        """For processes that are spawned. The class that `_as_callback` made has no name by which to import it."""
        state: dict[str, object] = self.__dict__ | {"_loaders": {}, "_running": {}}
        return _new_callback, (type(self).__bases__[0],), state

    @property
    def result(self) -> Result | None:
        """The first loader's result; None until a validation or test ends."""
        return self.results[0] if self.results else None

    def on_validation_epoch_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self._running = {}
        if not trainer.sanity_checking:
            self._start(trainer, pl_module, "validation", trainer.val_dataloaders, trainer.num_val_batches)

    def on_test_epoch_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self._start(trainer, pl_module, "test", trainer.test_dataloaders, trainer.num_test_batches)

    def on_validation_batch_start(
        self, trainer: "Trainer", pl_module: "LightningModule", batch: object, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        loader = self._running.get(dataloader_idx)
        if loader and loader.trace.start_step():
            _trace_next_call(
                trainer.strategy,
                "test_step" if trainer.testing else "validation_step",
                watching(loader.trace, self._compiled),
            )

    def on_validation_batch_end(
        self,
        trainer: "Trainer",
        pl_module: "LightningModule",
        outputs: object,
        batch: object,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not (loader := self._running.get(dataloader_idx)):
            return
        if outputs is None or (isinstance(outputs, Tensor) and not outputs.ndim):
            raise InputError(
                f"{'test_step' if trainer.testing else 'validation_step'} returned no predictions. Return "
                "(y_pred, y), or a dictionary with 'pred' and 'label'."
            )
        loader.trace.network_done(outputs)
        alone = isinstance(outputs, Tensor) or loader.collector.reader.finder.are_boxes(outputs)
        loader.collector.add(Step({"pred": outputs} if alone else outputs, _as_dictionary(batch), loader.trace))
        loader.trace.forget()

    def on_validation_epoch_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        if not self._running:
            return
        running, self._running, self.results = self._running, {}, []
        stage = "test" if trainer.testing else "validation"
        when = f"{stage}, epoch {trainer.current_epoch}" if trainer.state.fn == "fit" else stage
        for index, loader in running.items():
            self.results.append(result := loader.collector.result())
            loader.announcer.announce(result, when)
            for name, (measure_name, value) in named_values(result, self.prefix).items():
                _check_monitors(trainer, name + self._suffixes[index], measure_name, value)
                # Every rank has the same value, so their mean changes nothing. Without it, Lightning warns.
                pl_module.log(name + self._suffixes[index], value, sync_dist=True, add_dataloader_idx=False)

    on_test_batch_start = on_validation_batch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end

    def _start(
        self, trainer: "Trainer", module: "LightningModule", stage: Stage, loaders: object, batches: list
    ) -> None:
        self._compiled = private_api.is_compiled(module)
        self._suffixes = [f"/dataloader_idx_{index}" if len(batches) > 1 else "" for index in range(len(batches))]
        self._running = {}
        for index, (source, suffix) in enumerate(zip(_flattened(loaders), self._suffixes, strict=False)):
            if not batches[index]:
                continue
            if (stage, suffix) not in self._loaders:
                collector = self._new_collector(f"{self.prefix}MammoCallback{suffix}")
                folder = None if self._output_dir is None else Path(self._output_dir, suffix.lstrip("/"))
                announcer = Announcer(collector, folder, self._report, self._verbose, self.prefix + suffix)
                self._loaders[stage, suffix] = _Loader(collector, announcer)
            loader = self._running[index] = self._loaders[stage, suffix]
            loader.announcer.check_folder()
            loader.collector.start(source)
            loader.trace.start_epoch()
            for part in module.children():
                loader.collector.reader.finder.ask_detector(part)
            for protocol in self._plan.protocols:
                for name in protocol.measures:
                    _check_monitors(trainer, f"{self.prefix}{protocol.name}_{name}{suffix}", name)


def _callback_classes() -> tuple[type, ...]:
    """The `Callback` of each Lightning package that the program has imported, or else of each that is installed."""
    found = []
    for name in [name for name in PACKAGES if name in sys.modules] or PACKAGES:
        with suppress(ImportError):
            found.append(import_module(name).Callback)
    if not found:
        raise ImportError("MammoCallback needs PyTorch Lightning. Install it with: pip install lightning")
    return tuple(found)


def _new_callback(cls: type) -> object:
    return object.__new__(_as_callback(cls))


def _as_callback(cls: type) -> type:
    """A subclass that is also a `Callback`. Importing Lightning with this module would slow every bundle's start."""
    missing = [base for base in _callback_classes() if not issubclass(cls, base)]
    return type(cls.__name__, (cls, *missing), {"__module__": cls.__module__})


def _flattened(loaders: object) -> list:
    loaders = getattr(loaders, "flattened", loaders)  # a CombinedLoader
    if isinstance(loaders, Mapping | list | tuple):
        return [
            each
            for part in (loaders.values() if isinstance(loaders, Mapping) else loaders)
            for each in _flattened(part)
        ]
    return [loaders]


def _as_dictionary(batch: object) -> object:
    """A batch of `(images, labels)` or `(images, labels, ids)` under the usual keys."""
    if not isinstance(batch, SEQUENCES) or len(batch) < 2 or keys_of(batch):
        return batch
    ids = batch[2] if len(batch) > 2 and isinstance(batch[2], Mapping) else {}
    return {**ids, "image": batch[0], "label": batch[1]}


def _trace_next_call(strategy: object, method: str, watch: AbstractContextManager) -> None:
    step: Callable[..., object] = getattr(strategy, method)
    replaced = method in vars(strategy)  # by another MammoCallback

    def traced(*args: object, **kwargs: object) -> object:
        setattr(strategy, method, step) if replaced else delattr(strategy, method)
        with watch:
            return step(*args, **kwargs)

    setattr(strategy, method, traced)


def _check_monitors(trainer: "Trainer", name: str, measure_name: str, value: float = 0.0) -> None:
    watchers = [each for each in trainer.callbacks if getattr(each, "monitor", None) == name]  # type: ignore[attr-defined]
    mode = "min" if best_epoch.smaller_is_better(measure_name) else "max"
    advice = f"Set mode={mode!r} in the callback that monitors it."
    best_epoch.check(name, measure_name, {each.mode for each in watchers if hasattr(each, "mode")}, advice, value)
