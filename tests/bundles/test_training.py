"""Balancing, checkpoints, resuming, and the refusals that keep a score honest."""

import inspect
import json
import shutil
from collections import Counter
from contextlib import nullcontext

import pandas as pd
import pytest
import torch
from ignite.engine import Events

from benchmarks import fake_sets
from monai_mammo import InputError, MammoWarning, PrepareMammogramd
from monai_mammo.training.data import balanced_sampler, load_items, share
from monai_mammo.training.fingerprints import data_fingerprint
from monai_mammo.training.runner import open_bundle


def weights(bundle, name="model.pt"):
    return torch.load(bundle.folder / "models" / name)


def test_rare_cancers_are_drawn_as_often_as_the_rest():
    items = [{"label": int(n % 20 == 0), "split": "train"} for n in range(4001)]
    torch.manual_seed(0)
    drawn = Counter(share(items, "train")[index]["label"] for index in balanced_sampler(items, 8))
    assert drawn.total() == 4008
    assert drawn[1] / drawn.total() == pytest.approx(0.5, abs=0.03)


def test_a_resumed_run_ends_as_an_unbroken_one(classification, fresh, capsys):
    bundle = fresh("classification")
    bundle.run("train", epochs=1)
    bundle.run("train", epochs=2)
    assert "Resuming after epoch 1" in capsys.readouterr().err
    torch.testing.assert_close(weights(bundle, "last.pt")["network"], weights(classification, "last.pt")["network"])
    torch.testing.assert_close(weights(bundle), weights(classification))


def test_the_best_epoch_is_kept_across_a_resume_until_patience_ends(fresh):
    bundle, figures, states = fresh("classification"), {1: 0.6, 2: 0.9, 3: 0.7, 4: 0.8}, {}

    def dictate(evaluator):
        evaluator.state.metrics["val_auc"] = figures[evaluator.state.epoch]
        states[evaluator.state.epoch] = {name: value.clone() for name, value in evaluator.network.state_dict().items()}

    for epochs in (3, 9, 9):
        workflow = open_bundle(bundle.folder, ["train", "small"], **bundle.options | {"epochs": epochs, "patience": 2})
        workflow.evaluator.add_event_handler(Events.COMPLETED, dictate)
        workflow.run()
    assert list(states) == [1, 2, 3, 4]
    torch.testing.assert_close(weights(bundle), states[2])


@pytest.mark.parametrize("task", ["classification", "segmentation"])
@pytest.mark.parametrize("names", [("train", "evaluate"), ("inference",)])
def test_nothing_is_scored_without_trained_weights(fresh, task, names):
    bundle = fresh(task)
    with pytest.raises(InputError, match="no trained weights at .*model.pt"):
        bundle.run(*names)
    assert not list(bundle.folder.rglob("*.csv"))


def test_damaged_or_foreign_weights_are_refused(classification, segmentation, tmp_path):
    (tmp_path / "model.pt").write_text("version https://git-lfs.github.com/spec/v1")
    for path in (tmp_path / "model.pt", segmentation.folder / "models/model.pt"):
        with pytest.raises(InputError, match="does not hold weights of this network"):
            classification.run("train", "evaluate", checkpoint=str(path))


def test_weights_are_not_scored_at_another_size_or_on_their_own_patients(classification, table):
    with pytest.raises(InputError, match="trained at size 64"):
        classification.run("train", "evaluate", size=96)
    other = table.with_name("all_test.csv")
    pd.read_csv(table).assign(split="test").to_csv(other, index=False)
    with pytest.raises(InputError, match="trained or picked on 15 of these test patients"):
        classification.run("train", "evaluate", dataset_dir=str(other))


def test_weights_are_not_scored_on_other_pixels_or_labels(classification):
    with pytest.raises(InputError, match="prepared with voi=auto, not voi=minmax"):
        classification.run("train", "evaluate", **{"prepare#0#voi": "minmax"})
    with pytest.raises(InputError, match="other labels. Give --label None"):
        classification.run("train", "evaluate", label="laterality=L")


def test_nothing_beside_the_weights_depends_on_an_id(classification, fresh, table):
    cases = pd.read_csv(table)
    cases.assign(patient_id="other-" + cases.patient_id).to_csv(renamed := table.with_name("renamed.csv"), index=False)
    bundle = fresh("classification")
    bundle.run("train", dataset_dir=str(renamed))
    bundle.run("train")  # which also puts the first patient ids back in the user's list
    for path in (classification.folder / "models").glob("model.*"):
        assert path.read_bytes() == (bundle.folder / "models" / path.name).read_bytes()


def test_seen_images_are_known_on_another_machine_and_under_other_ids(classification, table, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    cases = pd.read_csv(table)
    cases.assign(split="test", patient_id=cases.index).to_csv(renamed := table.with_name("new_ids.csv"), index=False)
    with pytest.warns(MammoWarning, match="the patient ids were not"), pytest.raises(InputError, match="on 30 of"):
        classification.run("train", "evaluate", dataset_dir=str(renamed))


def test_the_record_has_the_declared_settings_and_the_encoder(fresh, tiny, tmp_path):
    bundle, other = fresh("classification"), shutil.copytree(tiny, tmp_path / "other")
    bundle.run("train", "dinov2", epochs=1, **{"encoder#model": tiny})
    prepare, encoder = json.loads((bundle.folder / "models/model.record.json").read_text())["prepare"]
    assert encoder["model"] == tiny and prepare["voi"] == "auto"
    assert prepare.keys() - {"transform"} <= inspect.signature(PrepareMammogramd).parameters.keys()
    (other / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0]}')
    with pytest.raises(InputError, match="prepared with the encoder"):
        bundle.run("train", "dinov2", "evaluate", **{"encoder#model": str(other)})


def test_compiled_training_gives_weights_that_load(fresh, classification):
    bundle = fresh("classification")
    with torch.compiler.set_stance("force_eager") if hasattr(torch.compiler, "set_stance") else nullcontext():
        for epochs in (1, 2):
            bundle.run("train", epochs=epochs, **{"train#trainer#compile": True})
    torch.testing.assert_close(weights(bundle), weights(classification))


def test_resuming_restores_the_gradient_scaler(fresh, monkeypatch):
    monkeypatch.setattr(torch.cuda.amp, "GradScaler", lambda: torch.amp.GradScaler("cpu", 4.0, growth_interval=6))
    bundle, scales = fresh("classification"), []
    for epochs in (1, 2):
        bundle.run(
            "train", epochs=epochs, **{"train#trainer#amp": True, "train#trainer#amp_kwargs": {"enabled": False}}
        )
        scales.append(weights(bundle, "last.pt")["scaler"]["scale"])
    assert scales == [8, 16]


def test_a_size_that_the_unet_cannot_take_is_refused_at_the_start(fresh):
    with pytest.raises(InputError, match="size 100.*multiple of"):
        fresh("segmentation").run("train", size=100)


def test_training_that_cannot_resume_leaves_the_weights_alone(classification, tmp_path):
    bundle = classification.copy(tmp_path)
    with pytest.raises(InputError, match="neither resume from them nor replace them"):
        bundle.run("train", seed=1, epochs=3)
    (bundle.folder / "models/last.pt").unlink()
    with pytest.raises(InputError, match="no last.pt"):
        bundle.run("train", epochs=1)
    torch.testing.assert_close(weights(bundle), weights(classification))


def test_unknown_masks_are_left_out_of_segmentation_alone(mias):
    splits = ["train", "val", "test"]
    with pytest.warns(MammoWarning, match="mdb059, mdb216, mdb233, mdb245"):
        masked = {item["image_id"]: item["split"] for item in load_items("mias", mias, splits, True)}
    labelled = {item["image_id"]: item["split"] for item in load_items("mias", mias, splits, False)}
    assert (len(masked), len(labelled)) == (318, 322)
    assert masked.items() <= labelled.items()


def test_data_that_cannot_train_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match="no lesion masks"):
        load_items("rsna", fake_sets.rsna(tmp_path, 80), ["train"], True, check_files=False)
    with pytest.raises(InputError, match="train split has one class only"):
        load_items("rsna", fake_sets.rsna(tmp_path, 80, prevalence=0), ["train"], False, check_files=False)


def test_the_data_fingerprint_follows_a_masks_content_and_not_its_name(table, tmp_path):
    def fingerprint(name, content):
        (tmp_path / name).write_text(content)
        mask = json.dumps([{"one_of": [str(tmp_path / name)]}, {"box": [1, 2, 3, 4]}])
        return data_fingerprint([{"image": str(table), "split": "train", "label": 1, "mask_known": True, "mask": mask}])

    assert fingerprint("P_001", "a") == fingerprint("P_002", "a") != fingerprint("P_001", "b")
