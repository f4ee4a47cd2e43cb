"""MammoCallback with Lightning's real Trainer."""

import json
import pickle

import pytest
import torch
from pytest import approx
from torch.utils.data import DataLoader, TensorDataset

import monai_mammo as mm
from tests.handlers import test_models as models
from tests.handlers.launch import python_m
from tests.handlers.lightning_runs import LABELS, LOGITS, QUIET, module
from tests.handlers.loops import bare, blobs, detections, items, mean_jaccard, reference

lightning = pytest.importorskip("lightning.pytorch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
LOADER, TRUTH = DataLoader(items(LOGITS, LABELS), batch_size=4), reference(LABELS, LOGITS)


def validate(model, loaders, *callbacks, package=lightning):
    trainer = package.Trainer(callbacks=list(callbacks), enable_checkpointing=False, **QUIET)
    trainer.validate(model, loaders, verbose=False)
    return {name: value.item() for name, value in trainer.callback_metrics.items()}


@pytest.mark.parametrize("name", ["lightning.pytorch", "pytorch_lightning"])
def test_both_packages_and_a_spawned_copy(name):
    package = pytest.importorskip(name)
    callback = pickle.loads(pickle.dumps(mm.MammoCallback()))
    assert isinstance(callback, package.Callback) and isinstance(callback, mm.MammoCallback)
    assert bare(validate(module(package), LOADER, callback, package=package)) == approx(TRUTH)


@pytest.mark.parametrize(
    "step",
    [
        lambda _, batch: {"loss": torch.ones(()), "pred": batch["image"].softmax(1), "label": batch["label"]},
        lambda _, batch: {"preds": batch["image"].argmax(1)},
        lambda _, batch: batch["image"].softmax(1)[:, 1] > 0.5,
    ],
)
def test_what_a_step_may_return_with_two_callbacks(step):
    callbacks = mm.MammoCallback(), mm.MammoCallback(prefix="also_")
    validate(module(lightning, step), LOADER, *callbacks)
    assert dict(callbacks[0].result) == approx(TRUTH) == dict(callbacks[1].result)


def test_a_batch_that_is_a_pair_and_a_step_that_returns_nothing():
    loader = DataLoader(TensorDataset(LOGITS, LABELS), batch_size=4)
    assert bare(validate(module(lightning, lambda _, batch: batch[0]), loader, mm.MammoCallback())) == approx(TRUTH)
    with pytest.raises(mm.InputError, match="validation_step returned no predictions"):
        validate(module(lightning, lambda *_: torch.ones(())), loader, mm.MammoCallback())


def test_predictions_under_the_names_of_the_labels_are_not_taken_for_labels():
    scores, truth = torch.stack([LOGITS[:, 1], -LOGITS[:, 0]], 1), torch.stack([LABELS, LABELS.flip(0)], 1)
    rows = [{"image": image, "left": left, "right": right} for image, (left, right) in zip(scores, truth)]

    def step(_, batch):
        return {"left": (batch["image"][:, 0] > 0).long(), "right": (batch["image"][:, 1] > 0).long()}

    def auc(step, keys=("left", "right"), **options):
        callback = mm.MammoCallback(pred_key=keys, label_key=keys, **options)
        return validate(module(lightning, step), DataLoader(rows, batch_size=4), callback)["sanghvi2026_auc"]

    assert auc(step, views=("L", "R")) == approx(reference(truth.flatten(), scores.flatten())["auc"])
    assert auc(lambda _, batch: {"left": batch["image"][:, 0]}, "left") == approx(
        reference(LABELS, scores[:, 0])["auc"]
    )
    for wrong, key in [
        (lambda _, batch: {"other": batch["image"][:, 0] > 0}, "other"),
        (lambda _, batch: batch.update(step(_, batch)) or dict(batch), "left"),
    ]:
        with pytest.raises(mm.InputError, match="names both the prediction and the truth"):
            auc(wrong, key)


def test_a_predicted_mask_under_the_name_of_the_true_one():
    logits, truth = blobs()
    loader = DataLoader([{"image": a, "mask": b} for a, b in zip(logits, truth)], batch_size=4)
    model = module(lightning, lambda _, batch: {"mask": batch["image"] >= 0})
    logged = validate(model, loader, mm.MammoCallback(pred_key="mask"))
    assert logged["yaqub2023_jaccard"] == approx(mean_jaccard(logits >= 0, truth))


def test_every_kind_of_model_on_its_own_loader(tmp_path):
    logits, truth = blobs()
    found, true = detections()
    boxes = DataLoader(
        list(zip(found, true)), batch_size=4, collate_fn=lambda b: dict(zip(("image", "label"), zip(*b)))
    )
    loaders = [DataLoader(items(*each), batch_size=4) for each in ((models.FOUR, models.CLASSES), (logits, truth))]
    logged = validate(module(lightning), [*loaders, boxes], mm.MammoCallback(output_dir=tmp_path, report=False))
    assert logged["multiclass_kappa_quadratic/dataloader_idx_0"] == approx(models.KAPPA)
    assert logged["yaqub2023_jaccard/dataloader_idx_1"] == approx(mean_jaccard(logits >= 0, truth))
    stored = mm.evaluate(tmp_path / "dataloader_idx_2" / "predictions.csv")
    assert 0 < logged["detection_map/dataloader_idx_2"] == approx(stored["map"])
    exams = DataLoader(items(models.PER_VIEW, models.BREASTS), batch_size=4)
    logged = validate(module(lightning), exams, mm.MammoCallback(views=models.VIEWS))
    assert logged["sanghvi2026_auc"] == approx(models.VIEW_AUC)


def test_checkpoints_and_early_stopping_follow_it_and_the_sanity_check_is_skipped(tmp_path, capsys):
    def step(self, batch):
        return batch["image"] + [0, 3, 1, 1, 1][self.current_epoch] * torch.eye(2)[batch["label"]], batch["label"]

    def fit(mode):
        watchers = [
            lightning.callbacks.ModelCheckpoint(tmp_path / "models", monitor="sanghvi2026_auc", mode=mode),
            lightning.callbacks.EarlyStopping("yaqub2023_mcc", mode="max", patience=1),
        ]
        callback = mm.MammoCallback(output_dir=tmp_path, report=False)
        trainer = lightning.Trainer(max_epochs=5, callbacks=[*watchers, callback], **QUIET)
        trainer.fit(model := module(lightning, step), LOADER, LOADER)
        return trainer, model

    trainer, model = fit("max")
    assert "epoch=1" in trainer.checkpoint_callback.best_model_path
    printed = capsys.readouterr().out
    assert printed.count("Yaqub et al.") == trainer.current_epoch == 3 and "[validation, epoch 2]" in printed
    trainer.test(model, DataLoader(items(-LOGITS, LABELS), batch_size=4), verbose=False)
    assert "[test]" in capsys.readouterr().out
    assert {path.name for path in tmp_path.glob("*.csv")} == {"predictions.csv", "predictions.1.csv"}
    with pytest.raises(mm.InputError, match="worst epoch.*mode='max'"):
        fit("min")


@pytest.mark.slow
def test_two_processes(tmp_path):
    assert python_m("tests.handlers.lightning_runs", tmp_path, ranks=2).count("Yaqub et al.") == 1
    for rank in (0, 1):
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == approx({"images": 21, "auc": TRUTH["auc"]})
    assert dict(mm.evaluate(tmp_path / "predictions.csv")) == approx(TRUTH)
