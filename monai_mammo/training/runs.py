"""The folder of a baseline: its settings, and the bundle copies in it. Nothing here imports torch."""

import json
import os
import sys
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from monai_mammo.errors import InputError, listing
from monai_mammo.files import write_files
from monai_mammo.training.shipped import copy_out

SETTINGS_FILE = "baseline.json"
REGION_CONFIGS = {"regions", "regions_published"}
ENCODER_CONFIGS = REGION_CONFIGS | {"lesion_map", "attention", "dinov2"}


def absolute(path: str | Path | None) -> str | None:
    """A path that stays right when the command is run from another folder."""
    return os.path.abspath(os.path.expanduser(path)) if path else None


@dataclass(frozen=True)
class BaselineRun:
    """What a baseline trains, and where.

    Attributes:
        tasks: for `segmentation`, `classification` or both, the config files that follow `train.yaml`.
        tested: the folds to test on.
        overrides: config keys for both bundles.
        data: a hash of the images, labels and masks.
        folder: holds a copy of each bundle, with its weights, and the results.
        feature_dir: where encoder features are cached, if anywhere.
    """

    tasks: dict[str, list[str]]
    tested: list[int]
    overrides: dict[str, Any]
    data: str | None = None
    folder: Path = Path()
    feature_dir: Path | None = None

    @classmethod
    def read(cls, folder: Path, feature_dir: Path | None = None) -> "BaselineRun":
        """The run that a folder holds."""
        try:
            stored = json.loads((folder / SETTINGS_FILE).read_bytes())
            tasks, tested, data = dict(stored.pop("tasks")), stored.pop("tested"), stored.pop("data", None)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{folder} has no readable {SETTINGS_FILE}. Give a folder that monai-mammo baseline or demo wrote. "
                "For a bundle that you trained yourself, run its configs/inference.yaml."
            ) from error
        return cls(tasks, tested, stored, data, folder, feature_dir)

    def is_in(self, folder: Path) -> bool:
        """Whether a folder holds a run with these settings."""
        try:
            other = self.read(folder)
        except InputError:
            return False
        return (other.tasks, other.tested, other.overrides) == (self.tasks, self.tested, self.overrides)

    def start_in(self, folder: Path) -> "BaselineRun":
        """This run in a folder that is empty or holds it already. What a stopped run left undone is finished."""
        run = replace(self, folder=folder)
        print(f"Working in {folder}. If this is stopped, the same command resumes it.", file=sys.stderr)
        if self.is_in(folder) and self.read(folder).data not in (None, self.data):
            print(
                f"The data changed, so training starts again. The old weights are in {run._set_aside()}.",
                file=sys.stderr,
            )
        if self.uses_encoder:
            print(f"Encoder features are cached in {self.feature_dir}.", file=sys.stderr)
        settings = {"tasks": self.tasks, "tested": self.tested, "data": self.data, **self.overrides}
        write_files({folder / SETTINGS_FILE: json.dumps(settings, indent=2) + "\n"})
        for task in self.tasks:
            copy_out(run.bundle(task).name, folder, keep_existing=True)
        return run

    def _set_aside(self) -> str:
        """Rename each bundle's `models` folder, and return the new name."""
        bundles = [self.bundle(task) for task in self.tasks]
        name = next(f"models-old-{n}" for n in count(1) if not any((b / f"models-old-{n}").exists() for b in bundles))
        for bundle in bundles:
            if (bundle / "models").exists():
                (bundle / "models").rename(bundle / name)
        for fold in self.tested:
            if self.choices(fold).exists():
                self.choices(fold).rename(self.choices(fold).with_suffix(f".{name}.json"))
        return name

    def require_extra(self, alternative: str = "") -> None:
        """Fail at once if the run needs the `dinov2` extra, and it is not installed."""
        if self.uses_encoder and find_spec("transformers") is None:
            raise InputError(f"these models need the dinov2 extra. Run pip install transformers. {alternative}".strip())

    def fold_to_apply(self, fold: int | None, detections: str | None) -> int:
        """The given fold, or else the first, after checking that its models can be applied."""
        self.require_extra()
        fold = self.tested[0] if fold is None else fold
        if fold not in self.tested:
            raise InputError(f"{self.folder} has no models for fold {fold}. Give --fold {listing(self.tested)}.")
        if not (self.choices(fold).exists() or (self.data is None and (self.folder / "result.json").exists())):
            raise InputError(f"fold {fold} of {self.folder} is not finished. Run its baseline command again first.")
        if "detections" in self.overrides and not detections:
            raise InputError(f"{self.folder} was trained on the regions of your own detector. Give --detections.")
        if detections and not self.uses_regions:
            raise InputError(f"{self.folder} has no region classifier. Leave out --detections.")
        return fold

    def describe(self) -> str:
        """The models, for a result's notes."""
        bundles = [f"mammo_{task} ({', '.join(['train', *extras])})" for task, extras in self.tasks.items()]
        changes = [f"{key} {self.overrides[key]}" for key in ("size", "epochs") if key in self.overrides]
        if encoder := self.overrides.get("encoder#model"):
            changes.append(f"encoder {Path(encoder).name}")
        if "detections" in self.overrides:
            changes.append("regions from the user's detector")
        return f"Models: {'; '.join(bundles + changes)}."

    def bundle(self, task: str) -> Path:
        """The folder of a task's bundle."""
        return self.folder / f"mammo_{task}"

    def models(self, task: str, fold: int) -> Path:
        """The folder of a fold's weights."""
        return self.bundle(task) / "models" / (f"fold{fold}" if fold else "")

    def results(self, task: str, fold: int) -> Path:
        """The folder of what one bundle predicts on a fold."""
        return self.bundle(task) / "eval" / f"fold{fold}"

    def choices(self, fold: int) -> Path:
        """The file of what was chosen on a fold's validation split."""
        return self.folder / "choices" / f"fold{fold}.json"

    @property
    def uses_regions(self) -> bool:
        """Whether the classifier needs detections."""
        return not REGION_CONFIGS.isdisjoint(self.tasks.get("classification", ()))

    @property
    def uses_encoder(self) -> bool:
        """Whether any bundle needs the `dinov2` extra."""
        return any(not ENCODER_CONFIGS.isdisjoint(configs) for configs in self.tasks.values())

    def config_keys(self, task: str, fold: int) -> dict[str, Any]:
        """The overrides for one bundle on one fold."""
        keys = {**self.overrides, "fold": fold, "feature_dir": absolute(self.feature_dir)}
        if ENCODER_CONFIGS.isdisjoint(self.tasks[task]):
            keys.pop("encoder#model", None)
        return keys
