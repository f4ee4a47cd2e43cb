"""What is kept of one batch's class scores, masks and boxes.

Each task first says what it has `wanted` from the device, so that one read serves all. It is given that to `receive`,
which returns the numbers of predictions and of truths, and then it adds its columns to the batch in `keep`.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from monai_mammo.collect import boxes, device
from monai_mammo.collect.answers import MIXED, Reading, earlier_scores, hidden_peaks, merge_readings, origins_of
from monai_mammo.collect.batch import Batch, Step
from monai_mammo.collect.finding import Finder
from monai_mammo.collect.ids import cells
from monai_mammo.collect.mask_geometry import affines, pixel_size
from monai_mammo.collect.masks import Image, MaskReader, nan_in_mask
from monai_mammo.collect.origins import Origin
from monai_mammo.collect.rows import Rows
from monai_mammo.collect.trace import Trace
from monai_mammo.collect.values import Value, parts, pick
from monai_mammo.errors import InputError

UNOBSERVED = Reading()


class ScoreTask:
    """Class scores and labels. Several values of either are the views of an exam."""

    def __init__(self, values: list[Value], labels: list[Value], trace: Trace | None, network: list[Value]) -> None:
        self._reading, scores, peaks = UNOBSERVED, None, None
        if trace is not None:
            if len(values) == len(network) == 1 and _only_decollated(values[0], network[0]):
                values = network
            each = [origins_of(value, trace, network) for value in values]
            scores = _earlier(values, each)
            peaks = list(map(hidden_peaks, each[0])) if scores is None and any(o.hidden for o in each[0]) else None
            if unseen := scores is None and all(origin.before for origins in each for origin in origins):
                each = [[origin.before or origin for origin in origins] for origins in each]
                scores = _earlier(values, each)
            with_scores = scores is not None
            distinct = {origin for origins in each for origin in origins}
            self._reading = merge_readings({Reading.of(origin, with_scores) for origin in distinct})
            if unseen:
                self._reading = self._reading._replace(unseen=True) if with_scores else MIXED
        self.wanted = [values, labels, scores, peaks]

    def receive(self, fetched: list, rows: Rows) -> tuple[int, int]:
        values, labels, self._scores, self._peaks = fetched
        self._values = _as_rows(values, rows.shapes.get("values"))
        self._labels = _as_rows(labels, rows.shapes.get("label") if len(self._values) == 1 else None)
        return len(self._values), len(self._labels)

    def keep(self, batch: Batch) -> None:
        if self._values.dtype.kind not in "biuf":
            raise InputError(f"the predictions from case {batch.before} are not numbers. Give the network's output.")
        batch.numbers["values"], batch.score_reading = self._values, self._reading
        if self._labels.dtype.kind in "biuf":
            batch.numbers["label"] = self._labels
        else:
            batch.objects["label"] = self._labels.tolist()
        if self._scores is not None and batch.count in (1, len(scores := _as_rows(self._scores, None))):
            batch.numbers["scores"] = scores if len(scores) == batch.count else scores[None]
        if self._peaks:
            batch.hid_values = True
            batch.check_peaks(self._peaks, "its score was NaN before the threshold. Check the model and its input.")


def _earlier(values: list[Value], each: list[list[Origin]]) -> list | None:
    """The scores from before the last activation or decision, in the form of the values, if every row has them."""
    found: list = []
    for value, origins in zip(values, each, strict=True):
        if not (origins and origins[0].scores):
            return None
        scores = list(map(earlier_scores, origins))
        if any(part is None for part in scores):
            return None
        found.append(scores if isinstance(value, list) else scores[0])
    return found


def _only_decollated(value: Value, network: Value) -> bool:
    """Decollating turns a tensor with one axis into Python numbers, which no trace can follow."""
    numbers = isinstance(value, list) and bool(value) and isinstance(value[0], float | int)
    return numbers and isinstance(network, Tensor) and network.ndim == 1 and value == network.tolist()


def _as_rows(values: Sequence[object], shape: tuple[int, ...] | None) -> np.ndarray:
    """Values on the host as one batch-first array. `shape` is that of the earlier rows."""
    try:
        array = np.asarray(values[0]) if len(values) == 1 else np.stack(list(map(np.asarray, values)), 1)
    except ValueError:
        raise InputError("the cases of one batch differ in shape. Give each the same number of classes.") from None
    # squeeze() takes the batch axis off a last batch of one.
    return array[None] if not array.ndim or (array.shape == shape and array.size > 1) else array


class MaskTask:
    """Predicted and true masks. They stay on their device unless whole maps are needed; then only counts are read."""

    def __init__(self, pred: Value, truth: Value, step: Step, network: list[Value], masks: MaskReader) -> None:
        self._masks = masks
        self._origins = origins_of(pred, step.trace, network)
        self._maps: list = [pred, truth, list(map(masks.earlier_map, self._origins))]
        first = next(iter(parts(pred)), None)
        self._on_host = masks.needs_pixels or not isinstance(first, Tensor) or device.on_host(first)
        spaced = affines(truth, step.network and pick(step.network[0], "label")) if masks.measures_boundaries else None
        self.wanted = [self._maps if self._on_host else None, pick(step.batch, "mask_known"), spaced]

    def receive(self, fetched: list, rows: Rows) -> tuple[int, int]:
        maps, self._known, self._affines = fetched
        self._preds, self._truths, self._earlier = maps or self._maps
        return len(self._preds), len(self._truths)

    def keep(self, batch: Batch) -> None:
        known = [True] * batch.count if self._known is None else cells(self._known)
        if len(known) != batch.count or not all(flag in (True, False) for flag in known):
            raise batch.error(0, f"mask_known is {known!r:.60}. Give True or False for each case.")
        masks = self._masks
        images = batch.each(lambda at: self._image(at) if known[at] else None)
        pieces = batch.each(lambda at: masks.count(image) if (image := images[at]) else [])
        peaks: list = [hidden_peaks(origin) if origin.hidden else [] for origin in self._origins]
        pieces, peaks = (pieces, device.fetch(peaks)) if self._on_host else device.fetch([pieces, peaks])
        batch.check_peaks(peaks, nan_in_mask())
        rows = batch.each(lambda at: masks.measure(images[at], pieces[at], self._spacing(at, images[at])))
        for name in rows[0]:
            if name == "lesions":
                batch.objects[name] = [row[name] for row in rows]
            else:
                batch.numbers[name] = np.array([row[name] for row in rows], float)
        batch.mask_readings = [(image.mask.reading, len(image.mask.pixels)) for image in images if image]

    def _image(self, at: int) -> Image:
        pred, truth = self._preds[at], self._truths[at]
        if isinstance(pred, Tensor) and isinstance(truth, Tensor):
            truth = truth.to(pred.device)
        if isinstance(self._preds, list):
            return self._masks.image(pred, truth, self._origins[at], self._earlier[at])
        earlier = self._earlier[0]
        return self._masks.image(pred, truth, self._origins[0], None if earlier is None else earlier[at])

    def _spacing(self, at: int, image: Image | None) -> tuple[float, ...] | None:
        if not (image and self._affines):
            return None
        return pixel_size(self._affines[at if len(self._affines) > 1 else 0], at, len(image.shape))


class BoxTask:
    """One dictionary of predicted boxes per image, and one of true boxes."""

    def __init__(self, found: Sequence, true: Sequence, finder: Finder) -> None:
        keys = finder.box_keys, finder.score_keys, finder.class_keys
        self.wanted = [boxes.pick_boxes(images, *keys) for images in (found, true)]

    def receive(self, fetched: list, rows: Rows) -> tuple[int, int]:
        self._found, self._true = fetched
        return len(self._found), len(self._true)

    def keep(self, batch: Batch) -> None:
        batch.objects["found"] = batch.each(lambda at: boxes.box_table(self._found[at], predicted=True))
        batch.objects["true"] = batch.each(lambda at: boxes.box_table(self._true[at], predicted=False))
        for name, which in (("found", "predicted"), ("true", "true")):
            if fault := boxes.first_fault(batch.objects[name], which):
                raise batch.error(*fault)
