"""Writing what inference predicts. Images are known by `image_id`, since downloads repeat file names."""

from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from scipy.special import expit

from monai_mammo.files import check_replaceable, check_writable, write_files
from monai_mammo.tables import csv_text
from monai_mammo.transforms import SaveMaskd

__all__ = ["SaveMaskd", "SaveScores", "positive_logit"]  # the bundles name SaveMaskd here


def positive_logit(output: torch.Tensor) -> float:
    """The logit of the positive class, from a classifier's one or two outputs for an image."""
    *negative, positive = output.tolist()
    return positive - sum(negative)


class SaveScores:
    """A handler that writes `scores.csv`: each `image_id`, and the probability of the positive class."""

    def __init__(self, output_dir: str) -> None:
        self.path, self.unfinished = Path(output_dir, "scores.csv"), Path(output_dir, "scores_unfinished.csv")
        self.scores: dict[str, float] = {}

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._collect)
        # Also after an unreadable file or Ctrl-C, so that hours of finished work are kept.
        engine.add_event_handler(Events.EXCEPTION_RAISED, self._save_and_raise)
        engine.add_event_handler(Events.COMPLETED, self._save, self.path)

    def _start(self) -> None:
        check_writable(self.path.parent)
        for path in self.path, self.unfinished:
            check_replaceable(path, "image_id,score\r\n")
        self.scores.clear()

    def _collect(self, engine: Any) -> None:
        for item, output in zip(engine.state.batch, engine.state.output):
            self.scores[item["image_id"]] = float(expit(positive_logit(output["pred"])))

    def _save(self, path: Path) -> None:
        write_files({path: csv_text({"image_id": list(self.scores), "score": list(self.scores.values())})})

    def _save_and_raise(self, engine: Engine, error: BaseException) -> None:
        if self.scores:
            self._save(self.unfinished)
        raise error
