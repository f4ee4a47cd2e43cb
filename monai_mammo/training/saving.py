"""Writing what inference predicts. Files are told apart by ``image_id``, since downloads repeat file names."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ignite.engine import Engine, Events
from monai.config import KeysCollection
from monai.transforms import MapTransform
from PIL import Image

from monai_mammo.files import check_replaceable, check_writable, write_files
from monai_mammo.imaging.io.folders import MASK_SUFFIX, signed_png
from monai_mammo.tables import csv_text


class SaveScores:
    """A handler that writes ``scores.csv``: each ``image_id``, and the probability of the second of two logits."""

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
            self.scores[item["image_id"]] = float(output["pred"].double().softmax(0)[1])

    def _save(self, path: Path) -> None:
        write_files({path: csv_text({"image_id": list(self.scores), "score": list(self.scores.values())})})

    def _save_and_raise(self, engine: Engine, error: BaseException) -> None:
        if self.scores:
            self._save(self.unfinished)
        raise error


class SaveMaskd(MapTransform):
    """Write a 0/1 mask as ``<output_dir>/<image_id>.mask.png``, with values 0 and 255."""

    def __init__(self, keys: KeysCollection, output_dir: str) -> None:
        super().__init__(keys)
        self.output_dir = output_dir

    def __call__(self, data: Mapping[Hashable, Any]) -> Mapping[Hashable, Any]:
        for key in self.key_iterator(data):
            pixels = data[key][0].bool().cpu().numpy().astype(np.uint8) * 255
            path = Path(self.output_dir, data["image_id"] + MASK_SUFFIX)
            check_replaceable(path)
            write_files({path: signed_png(Image.fromarray(pixels))})
        return data
