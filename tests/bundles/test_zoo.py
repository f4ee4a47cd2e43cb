"""The bundles under MONAI's own tools."""

import subprocess
import sys

import pandas as pd
import pytest
import torch
from monai.bundle import ConfigParser, ConfigWorkflow, ckpt_export, verify_net_in_out

from monai_mammo import InputError
from monai_mammo.training.runner import run_bundle
from monai_mammo.training.shipped import shipped

TASKS = ["classification", "segmentation"]
TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc_per_node=2"]


def configs(folder, *names):
    return [str(folder / "configs" / f"{name}.yaml") for name in names]


def stock_runner(bundle, *names, launcher=()):
    flags = [f"--{key}={value}" for key, value in bundle.options.items()]
    files = str([f"configs/{name}.yaml" for name in names])
    command = [sys.executable, *launcher, "-m", "monai.bundle", "run", "--config_file", files, *flags]
    done = subprocess.run(command, cwd=bundle.folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def predictions(bundle):
    return pd.read_csv(bundle.folder / "eval/fold0/predictions.csv", index_col="image_id").sort_index()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("kind", "name"), [("train", "train"), ("infer", "inference")])
def test_properties_can_be_checked_without_data_but_nothing_runs(task, kind, name):
    workflow = ConfigWorkflow(configs(shipped()[f"mammo_{task}"], name), logging_file=False, workflow_type=kind)
    workflow.initialize()
    assert workflow.check_properties() == []
    with pytest.raises(InputError, match="--dataset_dir"):
        run_bundle(shipped()[f"mammo_{task}"], [name])


@pytest.mark.parametrize("task", TASKS)
def test_the_full_network_matches_its_metadata_and_its_training(task):
    folder = shipped()[f"mammo_{task}"]
    train, inference = configs(folder, "train", "inference")
    verify_net_in_out("network_def", str(folder / "configs/metadata.json"), inference, device="cpu")
    train, inference = map(ConfigParser.load_config_file, (train, inference))
    assert (train["network_def"], train["size"]) == (inference["network_def"], 1024) and inference["size"] == 1024


def test_export_gives_the_trained_network(trained, tmp_path):
    files, weights = configs(trained.folder, "inference", "small"), trained.folder / "models/model.pt"
    meta = str(trained.folder / "configs/metadata.json")
    ckpt_export("network_def", str(tmp_path / "model.ts"), str(weights), meta, files)
    network = ConfigParser(ConfigParser.load_config_files(files)).get_parsed_content("network_def").eval()
    network.load_state_dict(torch.load(weights))
    image = torch.rand(2, 1, 64, 64)
    torch.testing.assert_close(torch.jit.load(tmp_path / "model.ts").eval()(image), network(image))


def test_the_stock_runner_prints_both_tables(classification, tmp_path):
    bundle = classification.copy(tmp_path)
    printed = stock_runner(bundle, "train", "small", "evaluate").stdout
    assert "Yaqub" in printed and "Sanghvi" in printed
    assert (bundle.folder / "eval/fold0/report.html").is_file()
    pd.testing.assert_frame_equal(predictions(bundle), predictions(classification), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_two_processes_train_on_and_score_as_one_does(fresh, task):
    bundle = fresh(task)
    bundle.run("train", epochs=1)
    assert "Resuming" in stock_runner(bundle, "train", "small", "multi_gpu_train", launcher=TORCHRUN).stderr
    assert torch.load(bundle.folder / "models/last.pt")["epoch"] == 2
    bundle.run("train", "evaluate", **{"benchmark#report": False})
    alone = predictions(bundle)
    (bundle.folder / "eval/fold0/predictions.csv").unlink()
    printed = stock_runner(bundle, "train", "small", "evaluate", "multi_gpu_evaluate", launcher=TORCHRUN).stdout
    assert printed.count("Yaqub et al. 2023") == 1
    pd.testing.assert_frame_equal(predictions(bundle), alone, atol=1e-5, check_exact=False, rtol=1e-3)
