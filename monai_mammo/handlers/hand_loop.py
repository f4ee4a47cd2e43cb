"""Whole protocols for a hand-written loop."""

from collections.abc import Mapping

from monai.metrics import Metric
from typing_extensions import Unpack

from monai_mammo.collect.batch import Step
from monai_mammo.collect.collector import Collector
from monai_mammo.collect.options import SHOWN_DEFAULTS, LoopOptions
from monai_mammo.collect.values import keys_of, pick
from monai_mammo.evaluation.protocols import Protocols
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.signatures import expand_options


def hand_step(y_pred: object, y: object, batch: object, columns: Mapping[str, object]) -> Step:
    """The arguments of a call in a hand-written loop, as one iteration."""
    if hasattr(y_pred[0] if isinstance(y_pred, list) and y_pred else y_pred, "meta") and "image" not in keys_of(batch):
        columns = {"image": y_pred, **columns}  # MONAI's tensors carry their file's name through a network
    if columns:
        batch = {key: pick(batch, key) for key in keys_of(batch) if isinstance(key, str)} | dict(columns)
    return Step((y_pred, y), batch)


@expand_options(SHOWN_DEFAULTS)
class MammoMetric(Metric):
    """Scores a hand-written loop: call it on each batch, then `aggregate` and `reset`.

    Args:
        protocol: a protocol's name or path, or several. By default the outputs decide, as for `MammoBenchmark`.
        **options: see `LoopOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.MammoMetric()
        >>> metric(torch.tensor([2.0, -1.0, 0.5]), torch.tensor([1, 0, 0]))
        >>> metric.aggregate()["specificity"]
        0.5
    """

    def __init__(self, protocol: Protocols = None, **options: Unpack[LoopOptions]) -> None:
        self._collector = Collector(protocol, type(self).__name__, options)

    def __call__(self, y_pred: object, y: object, batch: object = None, **columns: object) -> None:
        """Keep one batch.

        Args:
            y_pred: scores, maps or both, batch first or as a list with one item per case; or one dictionary of
                `boxes` and `scores` per image.
            y: labels, true masks or both; or one dictionary of `boxes` per image.
            batch: the loader's dictionary, in which to find ids and the columns named in `by`.
            **columns: such columns one by one, as in `patient_id=[...]`.
        """
        self._collector.add(hand_step(y_pred, y, batch, columns))

    def aggregate(self) -> Result:
        """The result on every batch since the last `reset`, from all ranks. Call it on each of them."""
        return self._collector.result()

    def reset(self) -> None:
        """Forget all batches."""
        self._collector.start()
