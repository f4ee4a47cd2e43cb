"""A small synthetic data set, and both bundles trained on it once."""

import shutil

import pytest
import torch

from monai_mammo.cli import main
from monai_mammo.demo.images import write_data_set
from monai_mammo.training.runner import run_bundle
from monai_mammo.training.shipped import copy_out


class Bundle:
    """A copy of a bundle that runs at a tiny size."""

    def __init__(self, folder, table):
        self.folder = folder
        self.options = {"dataset_name": "csv", "dataset_dir": str(table), "size": 64, "epochs": 2, "batch_size": 4}

    def run(self, first, *rest, **overrides):
        run_bundle(self.folder, [first, "small", *rest], **self.options | overrides)

    def copy(self, folder):
        return Bundle(shutil.copytree(self.folder, folder / self.folder.name), self.options["dataset_dir"])


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny DINOv2 with random weights."""
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("dinov2")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=56, patch_size=7
    )
    transformers.Dinov2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def two_stage(tmp_path_factory, table, tiny):
    """The folder of the default baseline, on the tiny encoder."""
    folder = tmp_path_factory.mktemp("baseline")
    options = ["--encoder", tiny, "--size", "126", "--epochs", "3", "-o", str(folder)]
    assert main(["baseline", "csv", str(table), *options]) == 0
    return folder


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    return write_data_set(tmp_path_factory.mktemp("synthetic"), 20)


@pytest.fixture
def fresh(tmp_path, table):
    return lambda task: Bundle(copy_out(f"mammo_{task}", tmp_path), table)


def _trained(task, factory, table):
    bundle = Bundle(copy_out(f"mammo_{task}", factory.mktemp(task)), table)
    bundle.run("train")
    bundle.run("train", "evaluate", **{"benchmark#report": False})
    return bundle


@pytest.fixture(scope="session")
def classification(tmp_path_factory, table):
    return _trained("classification", tmp_path_factory, table)


@pytest.fixture(scope="session")
def segmentation(tmp_path_factory, table):
    return _trained("segmentation", tmp_path_factory, table)


@pytest.fixture(params=["classification", "segmentation"])
def trained(request):
    return request.getfixturevalue(request.param)
