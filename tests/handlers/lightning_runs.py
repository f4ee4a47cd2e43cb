"""A Lightning module whose outputs a test chooses. As a program, it validates on two processes."""

import json
import sys
from importlib import import_module
from pathlib import Path

import torch
from torch.utils.data import DataLoader

import monai_mammo as mm
from tests.handlers.loops import items, two_logits

QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
LOGITS, LABELS = two_logits(21)


def module(lightning, step=lambda self, batch: (batch["image"], batch["label"])):
    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def training_step(self, batch, index):
            return self.layer(batch["image"]).mean()

        def validation_step(self, batch, index, dataloader_idx=0):
            return step(self, batch)

        test_step = validation_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0)

    return Module()


def main(folder):
    lightning = import_module("lightning.pytorch")
    callback = mm.MammoCallback(output_dir=folder, report=False)
    trainer = lightning.Trainer(devices=2, strategy="ddp", callbacks=[callback], default_root_dir=folder, **QUIET)
    model = module(lightning, lambda _, batch: (batch["image"].argmax(1), batch["label"]))
    trainer.validate(model, DataLoader(items(LOGITS, LABELS), batch_size=4), verbose=False)
    found = {"images": callback.result.counts["images"], "auc": trainer.callback_metrics["sanghvi2026_auc"].item()}
    (folder / f"{trainer.global_rank}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
