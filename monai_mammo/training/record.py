"""`model.record.json`: what a set of weights was trained on.

The record keeps a change of fold, seed, size or encoder from giving a wrong score silently. It travels with the
weights, so it holds nothing that is derived from a patient id. The list of patients stays in the user's own folder.
"""

import hashlib
import inspect
import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from monai.transforms import Transform

from monai_mammo.errors import InputError, MammoWarning, listing
from monai_mammo.files import write_files
from monai_mammo.training.data import Items
from monai_mammo.training.fingerprints import data_fingerprint, image_fingerprint, patient_fingerprint
from monai_mammo.training.user_folders import make_private, patient_list_dir

FORMAT_VERSION = 2
SUFFIX = ".record.json"
# Options that say where data is, and not how its pixels are treated. They may differ from training to inference.
PLACES = {"allow_missing_keys", "device", "feature_dir", "table"}
Step = dict[str, Any]  # a transform's name, under "transform", and its settings


def describe(transform: object) -> Step:
    """A transform's name and the values of the options that its constructor declares."""
    options = inspect.signature(type(transform)).parameters.keys()
    declared = {name for name in options - PLACES if not name.endswith(("key", "keys"))} | {"encoder_digest"}
    step = {"transform": type(transform).__name__}
    for part in _parts(transform):
        step |= {name: value for name, value in vars(part).items() if name in declared and _is_plain(value)}
    return json.loads(json.dumps(step))


def _parts(part: object) -> Iterator[object]:
    if hasattr(part, "__dict__"):
        yield part
        for value in vars(part).values():
            if isinstance(value, Transform) or is_dataclass(value):
                yield from _parts(value)


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, str | float | int | None)


@dataclass
class TrainingRecord:
    """What weights were trained on.

    Attributes:
        size: the side of the prepared image.
        prepare: the transforms that make the network's input.
        labels: the data set's name, with the label rule.
        data: a hash of the training and validation images, labels, masks and splits.
        images: a hash for each of those images.
        cases: in format version 1 alone, a hash of the image ids, splits and labels.
        patients: in format version 1 alone, a hash for each patient.
    """

    size: int
    prepare: list[Step]
    labels: dict[str, str | None]
    data: str = ""
    images: list[str] = field(default_factory=list, repr=False)
    cases: str | None = None
    patients: list[str] | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, dataset: str, items: Items, size: int, prepare: Sequence[object], label: str | None, files: Sequence[str]
    ) -> "TrainingRecord":
        """The record for a training run."""
        images = sorted(image_fingerprint(item["image"]) for item in items)
        return cls(size, list(map(describe, prepare)), {dataset: label}, data_fingerprint(items, files), images)

    @classmethod
    def beside(cls, weights: Path) -> "TrainingRecord | None":
        """The record of a file of weights, if it has one."""
        path = weights.with_suffix(SUFFIX)
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            version = stored.pop("format_version", 1)
            if version <= FORMAT_VERSION:
                return cls(**stored | ({"prepare": _steps_of_version_1(stored["prepare"])} if version == 1 else {}))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{path} is damaged. Copy it again, or delete it to go on without its checks.") from error
        raise InputError(f"{path} has format version {version}. Upgrade monai-mammo to read it.")

    def to_json(self) -> str:
        """The text of the file."""
        stored = {name: value for name, value in asdict(self).items() if value is not None}
        return json.dumps({"format_version": FORMAT_VERSION, **stored}, indent=1) + "\n"

    def is_same_run(self, now: "TrainingRecord", items: Items) -> bool:
        """Whether training on `items`, whose record is `now`, continues the run that this record is from."""
        if self.cases is None:
            same_data = self.data == now.data
        else:
            cases = sorted((item["image_id"], item["split"], item["label"]) for item in items)
            same_data = self.cases == hashlib.sha256(json.dumps(cases).encode()).hexdigest()
        return same_data and (self.size, self.labels) == (now.size, now.labels) and not self.change(now.prepare)

    def change(self, steps: Sequence[Step]) -> str | None:
        """The first difference from the recorded preparation. An option that only one side knows is no difference."""
        for then, now in zip_longest(self.prepare, steps, fillvalue={"transform": "none"}):
            # An encoder is known by its weights, since its folder can move.
            for name in (name for name in then if name in now and name != "model"):
                if str(then[name]) != str(now[name]):
                    if name == "encoder_digest":
                        return f"the encoder {then['model']}, not the weights that are now in {now['model']}"
                    return f"{name}={then[name]}, not {name}={now[name]}"
        return None

    def remember_patients(self, dataset: str, items: Items) -> None:
        """Keep the list of patients in the user's own folder."""
        patients = sorted({patient_fingerprint(dataset, item) for item in items})
        try:
            make_private(patient_list_dir())
            write_files({self._patient_list: json.dumps(patients)})
        except (OSError, InputError):
            message = f"cannot write to {patient_list_dir()}. Set XDG_STATE_HOME to a folder of your own."
            warnings.warn(f"the list of training patients is not kept: {message}", MammoWarning, stacklevel=2)

    def check_unseen(self, weights: Path, dataset: str, tested: Items) -> None:
        """Fail if one of these images, or another image of the same patient, was used in training or validation."""
        patients, images = set(self._known_patients(weights) if tested else ()), set(self.images)
        seen = {
            item["patient_id"]
            for item in tested
            if patient_fingerprint(dataset, item) in patients or (images and image_fingerprint(item["image"]) in images)
        }
        if seen:
            raise InputError(
                f"{weights} was trained or picked on {len(seen):,} of these test patients: {listing(sorted(seen), 3)}. "
                "Give the fold, folds, seed and label of its training. If only the ids are alike, turn this check off: "
                "--check_record False in a bundle, or --no-patient-check in monai-mammo baseline."
            )

    @property
    def _patient_list(self) -> Path:
        return patient_list_dir() / f"{self.data}.json"

    def _known_patients(self, weights: Path) -> list[str]:
        if self.patients is not None:
            return self.patients
        if self._patient_list.is_file():
            return json.loads(self._patient_list.read_bytes())
        warnings.warn(
            f"the list of patients for {weights} is not in {patient_list_dir()}, so the test images were compared with "
            "its training images, but the patient ids were not.",
            MammoWarning,
            stacklevel=2,
        )
        return []


def _steps_of_version_1(lines: list[str]) -> list[Step]:
    """Version 1 has a flat list: a transform's name, and then its settings as `name=value`."""
    steps: list[Step] = []
    for line in lines:
        name, equals, value = line.partition("=")
        if not equals:
            steps.append({"transform": name})
        elif name != "half_resolution":  # it was off by default, and now keeps the output's resolution
            steps[-1][name] = value
    return steps
