"""Keeping, resuming and loading weights."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from ignite.distributed import get_rank
from ignite.engine import Engine, Events
from monai.engines import SupervisedEvaluator, SupervisedTrainer

from monai_mammo.errors import InputError
from monai_mammo.files import check_writable, write_files
from monai_mammo.training.data import Items
from monai_mammo.training.progress import say
from monai_mammo.training.record import SUFFIX, TrainingRecord, describe


def _unwrapped(network: torch.nn.Module) -> torch.nn.Module:
    """The network inside `torch.compile` and `DistributedDataParallel`, which both rename its weights."""
    while hasattr(network, "_orig_mod") or isinstance(network, torch.nn.parallel.DistributedDataParallel):
        network = next(network.children())
    return network


def to_bytes(value: object) -> bytes:
    """What `torch.save` would write."""
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer.getvalue()


def _restore(network: torch.nn.Module, path: Path, key: str | None = None) -> dict[str, Any]:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        _unwrapped(network).load_state_dict(saved[key] if key else saved)
    except Exception as error:  # a damaged or foreign file fails in the zip, the pickle or the network, in many ways
        raise InputError(
            f"{path} does not hold weights of this network. Give the config files and overrides that it was trained "
            "with, or another --ckpt_dir."
        ) from error
    return saved


class KeepBest:
    """A trainer's handler that keeps the best weights, and resumes from the last finished epoch.

    It writes `model.pt` (the best weights), `model.record.json` and `last.pt`.

    Args:
        folder: where the files go.
        dataset: the data set's name.
        items: the training and validation items.
        size: the side of the prepared image.
        prepare: the transforms that make the network's input.
        label: the label rule, where the network learns labels.
        files: further files that training reads, such as detections. A change in one is a change of data.
        patience: stop once this many epochs have not improved on the best.
    """

    def __init__(
        self,
        folder: str,
        dataset: str,
        items: Items,
        size: int,
        prepare: Sequence[object],
        label: str | None = None,
        files: Sequence[str] = (),
        patience: int | None = None,
    ) -> None:
        self.best_file, self.last_file = Path(folder, "model.pt"), Path(folder, "last.pt")
        self.best, self.best_epoch, self.patience = -math.inf, 0, patience
        self.record = TrainingRecord.of(dataset, items, size, prepare, label, files)
        check_writable(folder)
        if self.last_file.exists():
            earlier = TrainingRecord.beside(self.best_file)
            if not (earlier and earlier.is_same_run(self.record, items)):
                raise InputError(
                    f"{folder} holds weights from other images, masks, labels, folds, sizes or transforms, so training "
                    "can neither resume from them nor replace them. Choose another --ckpt_dir, or delete that folder."
                )
        elif self.best_file.exists():
            raise InputError(f"{folder} holds weights, but no last.pt to resume from. Choose another --ckpt_dir.")
        if get_rank() == 0:
            self.record.remember_patients(dataset, items)

    def attach(self, trainer: Engine, evaluator: Engine) -> None:
        """The key metric of `evaluator` picks the best epoch. The later of two equals wins."""
        trainer.add_event_handler(Events.STARTED, self._resume)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._save, evaluator)
        trainer.add_event_handler(Events.COMPLETED, lambda: say(f"Kept epoch {self.best_epoch} as {self.best_file}"))

    def _resume(self, trainer: SupervisedTrainer) -> None:
        if not self.last_file.exists():
            return
        saved = _restore(trainer.network, self.last_file, "network")
        rates = [group["lr"] for group in trainer.optimizer.param_groups]
        trainer.optimizer.load_state_dict(saved["optimizer"])
        for group, rate in zip(trainer.optimizer.param_groups, rates):
            group["lr"] = rate  # a --learning_rate given now outranks the saved one
        if trainer.scaler is not None and saved.get("scaler"):
            trainer.scaler.load_state_dict(saved["scaler"])
        self.best, self.best_epoch, trainer.state.epoch = saved["best"], saved["best_epoch"], saved["epoch"]
        trainer.state.iteration = saved["epoch"] * trainer.state.epoch_length
        self._stop_if_stalled(trainer)
        say(f"Resuming after epoch {saved['epoch']}, from {self.last_file}")
        if self.best_epoch == saved["epoch"] and get_rank() == 0:  # a kill can come between the two files
            write_files({self.best_file: to_bytes(saved["network"])})

    def _stop_if_stalled(self, trainer: SupervisedTrainer) -> None:
        if self.patience and trainer.state.epoch - self.best_epoch >= self.patience:
            trainer.state.max_epochs = trainer.state.epoch

    def _save(self, trainer: SupervisedTrainer, evaluator: SupervisedEvaluator) -> None:
        epoch, validation = trainer.state.epoch, evaluator.state
        score = validation.metrics[validation.key_metric_name] if validation.epoch == epoch else -math.inf
        if score >= self.best:
            self.best, self.best_epoch = score, epoch
        self._stop_if_stalled(trainer)
        if get_rank():
            return
        weights = _unwrapped(trainer.network).state_dict()
        last = {
            "network": weights,
            "optimizer": trainer.optimizer.state_dict(),
            "scaler": trainer.scaler and trainer.scaler.state_dict(),
            "epoch": epoch,
            "best": self.best,
            "best_epoch": self.best_epoch,
        }
        contents: dict[Path, str | bytes] = {self.best_file.with_suffix(SUFFIX): self.record.to_json()}
        contents[self.last_file] = to_bytes(last)
        if self.best_epoch == epoch:
            contents[self.best_file] = to_bytes(weights)
        write_files(contents)


@dataclass
class LoadWeights:
    """An evaluator's handler that loads trained weights as it starts, or refuses to let it run.

    Args:
        path: the weights.
        size: the side of the prepared image, which must be the one that it was trained at.
        prepare: the transforms that make the network's input, which must be as in training.
        dataset: the data set's name.
        items: the items to be scored. No test patient may have been used in training or validation.
        label: the label rule, which on the data set of training must be that of training.
        check: compare all this with the record, if the weights have one.
    """

    path: str
    size: int
    prepare: Sequence[object]
    dataset: str = ""
    items: Items = field(default_factory=list)
    label: str | None = None
    check: bool = True

    def attach(self, engine: SupervisedEvaluator) -> None:
        engine.add_event_handler(Events.STARTED, lambda: self.load(engine.network))

    def load(self, network: torch.nn.Module) -> None:
        """Check the weights, and put them into the network."""
        path = Path(self.path)
        if not path.is_file():
            raise InputError(f"there are no trained weights at {path}. Train first, or name them with --checkpoint.")
        _restore(network, path)
        if not (self.check and (record := TrainingRecord.beside(path))):
            return
        if record.size != self.size:
            raise InputError(f"{path} was trained at size {record.size}, not {self.size}. Give --size {record.size}.")
        if change := record.change(list(map(describe, self.prepare))):
            raise InputError(
                f"{path} was trained on images prepared with {change}. Give the same config files and overrides, or "
                "--check_record False."
            )
        if (label := record.labels.get(self.dataset, self.label)) != self.label:
            raise InputError(f"{path} was trained on other labels. Give --label {label}, or --check_record False.")
        record.check_unseen(path, self.dataset, [item for item in self.items if item["split"] == "test"])
