"""Reads from an accelerator, counted on the CPU: each tensor is taken for one that lies elsewhere."""

import pytest
import torch
from monai.transforms import Activationsd, AsDiscreted, Compose
from pytest import approx
from torch.overrides import TorchFunctionMode

import monai_mammo as mm
from monai_mammo.collect import device
from monai_mammo.collect.collector import Collector
from tests.handlers.loops import ARGMAX, blobs, detections, items, score, two_logits

LOGITS, LABELS = two_logits(16)
MAPS, TRUTH = blobs(16)
CUT = Compose([Activationsd("pred", sigmoid=True), AsDiscreted("pred", threshold=0.5)])
WAITS = {
    "cpu",
    "item",
    "tolist",
    "numpy",
    "__array__",
    "__bool__",
    "__float__",
    "__int__",
    "__index__",
    "nonzero",
    "unique",
}


class Reads(TorchFunctionMode):
    """Counts the calls that would wait for a device. What `cpu` gives is on the host from then on."""

    def __init__(self):
        super().__init__()
        self.per_batch, self.host = [], []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result, name = func(*args, **kwargs or {}), func.__name__
        on_host = name in WAITS and any(args[0].untyped_storage() is each.untyped_storage() for each in self.host)
        if name in WAITS and not on_host:
            self.per_batch[-1] += 1
        if name == "cpu" or (
            name == "float" and any(args[0].untyped_storage() is e.untyped_storage() for e in self.host)
        ):
            self.host.append(result)
        return result


@pytest.fixture
def elsewhere(monkeypatch):
    """Call it to move to the pretended device. It returns the list of each batch's reads."""
    reads, add = Reads(), Collector.add

    def counted(self, step):
        reads.per_batch.append(0)
        with reads:
            add(self, step)

    def move():
        monkeypatch.setattr(device, "on_host", lambda _: False)
        monkeypatch.setattr(Collector, "add", counted)
        return reads.per_batch

    return move


@pytest.mark.parametrize("decollate", [True, False])
@pytest.mark.parametrize(
    ("data", "options", "postprocessing"),
    [
        (items(LOGITS.bfloat16(), LABELS, patient_id=torch.arange(16)), {}, None),
        (items(LOGITS, LABELS), {}, ARGMAX),
        (items(MAPS, TRUTH), {}, None),
        (items(MAPS.half(), TRUTH.half(), mask_known=torch.arange(16) > 1), {}, CUT),
        (items(torch.cat([-MAPS, MAPS], 1), 255 * TRUTH), {"ignore_label": -1}, None),
        (items(MAPS, TRUTH), {"lesions": "iou"}, CUT),
        (items(MAPS, TRUTH), {"measures": ["hd95", "dice"]}, None),
    ],
)
def test_at_most_two_reads_per_batch(data, options, postprocessing, decollate, elsewhere):
    loop = {"postprocessing": postprocessing if decollate or postprocessing is CUT else None, "decollate": decollate}
    on_host, reads = score(data, loop=loop | {"batch_size": 8}, **options), elsewhere()
    assert dict(score(data, loop=loop | {"batch_size": 8}, **options)) == approx(dict(on_host))
    assert len(reads) == 2 and 1 <= max(reads) <= 2


def test_scores_masks_and_boxes_in_a_hand_written_loop(elsewhere):
    reads = elsewhere()
    mm.MammoMetric()((LOGITS, MAPS), (LABELS, TRUTH), patient_id=torch.arange(16))
    mm.MammoMetric()(*detections())
    assert reads == [2, 1]
