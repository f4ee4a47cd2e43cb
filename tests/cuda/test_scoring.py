"""A GPU with autocast must give the CPU's numbers. These tests need no data and no network."""

import pytest
import torch
from monai.data import DataLoader

import monai_mammo as mm
from tests.cuda.models import KINDS, Passing, items, measures
from tests.handlers.launch import python_m


def same(result):
    return pytest.approx(dict(result), abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("kind", KINDS)
def test_an_evaluator(kind, device):
    assert measures(kind, device, autocast=True) == same(measures(kind, "cpu", autocast=False))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_hand_written_loop(kind, dtype, device):
    def score(device, dtype):
        metric = mm.MammoMetric(**KINDS[kind][2])
        for batch in DataLoader(items(kind), batch_size=4):
            batch = {key: value.to(device) for key, value in batch.items()}
            metric(batch["image"].to(dtype), batch["label"], batch)
        return dict(metric.aggregate())

    assert score(device, dtype) == same(score("cpu", torch.float32))


def test_a_detector(device):
    def score(device, dtype):
        torch.manual_seed(0)
        metric = mm.MammoMetric("detection")
        for n in range(12):
            lesions = torch.tensor([[10, 10, 40, 40], [60, 60, 90, 100]])[: n % 3]
            boxes = torch.cat([lesions + torch.randint(-6, 6, lesions.shape), torch.tensor([[100, 0, 120, 30]])])
            found = {
                "boxes": boxes.to(device, dtype),
                "scores": (torch.randint(64, (len(boxes),)) / 64).to(device, dtype),
            }
            metric([found], [{"boxes": lesions.to(device)}])
        return dict(metric.aggregate())

    assert score(device, torch.float16) == same(score("cpu", torch.float32))


def test_lightning(device):
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def validation_step(self, batch, index):
            return {"pred": Passing()(batch["image"]), "label": batch["label"]}

    callback = mm.MammoCallback(verbose=False)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    precision = "16-mixed" if device == "cuda" else "bf16-mixed"
    trainer = lightning.Trainer(accelerator=device, devices=1, precision=precision, callbacks=[callback], **quiet)
    trainer.validate(Model(), DataLoader(items("binary"), batch_size=4), verbose=False)
    assert dict(callback.result) == same(measures("binary", "cpu", autocast=False))


def test_a_table_of_tensors(device):
    cases = items("binary")
    table = {
        "score": [case["image"][0].to(device) for case in cases],
        "label": [case["label"][0].to(device) for case in cases],
    }
    assert dict(mm.evaluate(table)) == same(measures("binary", "cpu", autocast=False))


def test_two_devices(device):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("NCCL needs two GPUs")
    assert python_m("tests.cuda.two_devices", device, ranks=2).count("agrees") == 2
