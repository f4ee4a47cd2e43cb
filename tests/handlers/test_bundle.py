"""A bundle that nobody edits, through MONAI's own runner."""

import inspect
import json
import runpy
import sys
from importlib.resources import files

import cv2
import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser, create_workflow, run
from monai.utils import set_determinism
from pytest import approx

import monai_mammo as mm
from tests.handlers import zoo_detection
from tests.handlers.launch import python_m
from tests.handlers.loops import bare, mean_jaccard, reference
from tests.handlers.stock_bundle import part, write_bundle

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FLAG = {"workflow_name": "monai_mammo.MammoWorkflow"}
OVERLAYS = files("monai_mammo.configs") / "overlays"


@pytest.fixture(autouse=True)
def one_thread_and_no_trace():
    """Networks this small only lose by threads, and the bundle's seeding must not outlast it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
    set_determinism(None)


def synthetic_bundle(folder, task):
    rng, cases = np.random.default_rng(0), []
    for n in range(37):
        mask = cv2.circle(np.zeros((64, 64), np.uint8), rng.integers(16, 48, 2).tolist(), 6 + 3 * (n % 2), 255, -1)
        cv2.imwrite(str(folder / f"{n}.png"), mask // 3 + rng.integers(0, 160, mask.shape, np.uint8))
        cv2.imwrite(str(folder / f"{n}_mask.png"), mask)
        label = str(folder / f"{n}_mask.png") if task == "segmentation" else n % 2
        cases.append({"image": str(folder / f"{n}.png"), "label": label})
    return write_bundle(folder / "bundle", task, cases[:16], cases[16:])


def mias_bundle(folder, task, data, mias):
    films = mm.load_datalist("mias", mias)
    if task == "segmentation":
        masks = {path.name[:6]: str(path) for path in (data / "mias" / "breast_masks").glob("mdb*")}
        cases = [
            {"image": film["image"], "label": masks[film["image_id"]]} for film in films if film["image_id"] in masks
        ]
    else:
        cases = [{"image": film["image"], "label": film["label"]} for film in films]
    # An odd number of films to validate on, so that two ranks pad.
    return write_bundle(folder / "bundle", task, cases[: len(cases) * 2 // 3][:-1], cases[-(len(cases) // 3 | 1) :])


def saved_metrics(bundle):
    rows = (line.split(",") for line in (bundle / "eval" / "metrics.csv").read_text().split())
    return {name: float(value) for name, value in rows}


def check_against_scikit_learn(bundle, task):
    """Run the saved network over the validation images again, with nothing of ours."""
    parser = ConfigParser(
        ConfigParser.load_config_file(bundle / "configs" / "train.json") | {"bundle_root": str(bundle)}
    )
    network = parser.get_parsed_content("network").eval()
    network.load_state_dict(torch.load(bundle / "eval" / "model.pt"))
    with torch.no_grad():
        pairs = [
            (network(batch["image"]), batch["label"]) for batch in parser.get_parsed_content("validate#dataloader")
        ]
    outputs, labels = (torch.cat(column).numpy() for column in zip(*pairs))
    ours = bare(saved_metrics(bundle))
    if task == "segmentation":
        assert 0 < ours["jaccard"] == approx(mean_jaccard(outputs >= 0, labels), abs=1e-4)
    else:
        assert ours == approx(reference(labels, outputs))


def run_from_the_shell(bundle, ranks):
    configs = [str(bundle / "configs" / name) for name in ("train.json", "multi_gpu_train.json")[:ranks]]
    flags = ["--config_file", configs, "--bundle_root", bundle, "--workflow_name", FLAG["workflow_name"]]
    return python_m("monai.bundle", "run", *flags, ranks=ranks)


def run_here(bundle, *overlays, **options):
    run(config_file=[str(bundle / "configs" / "train.json"), *map(str, overlays)], bundle_root=str(bundle), **options)
    return saved_metrics(bundle), torch.load(bundle / "eval" / "model.pt"), torch.rand(1)


@pytest.mark.parametrize("task", ["classification", "segmentation"])
def test_a_flag_or_an_overlay_adds_the_tables_and_changes_nothing_else(task, tmp_path, capsys):
    bundle = synthetic_bundle(tmp_path, task)
    theirs, weights, draw = run_here(bundle)
    for overlays, options in [((), FLAG), ((OVERLAYS / "validate.json",), {})]:
        published, new_weights, new_draw = run_here(bundle, *overlays, **options)
        printed = capsys.readouterr().out
        assert printed.count("Yaqub et al.") == 3 and "[epoch 2]" in printed
        check_against_scikit_learn(bundle, task)
        assert (published["val_theirs"], new_draw) == (theirs["val_theirs"], draw)
        assert all(torch.equal(weights[name], new_weights[name]) for name in weights)


@pytest.mark.slow
def test_two_ranks(tmp_path):
    bundle = synthetic_bundle(tmp_path, "classification")
    assert run_from_the_shell(bundle, ranks=2).count("Cases: 21 images") == 3
    check_against_scikit_learn(bundle, "classification")


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("task", ["classification", "segmentation"])
def test_on_mias(task, ranks, tmp_path, data, mias):
    bundle = mias_bundle(tmp_path, task, data, mias)
    printed = run_from_the_shell(bundle, ranks)
    assert printed.count("Yaqub et al.") == 3
    assert printed.count("Sanghvi et al.") == 3 * (task == "classification")
    check_against_scikit_learn(bundle, task)


def test_options_are_flags(tmp_path):
    bundle = synthetic_bundle(tmp_path, "classification")
    options = {"mammo_protocol": "sanghvi2026", "mammo_output_dir": "$@output_dir + '/mammo'", "mammo_report": False}
    published = run_here(bundle, **FLAG, **options)[0]
    assert {key.split("_")[0] for key in published} == {"val", "sanghvi2026"}
    assert mm.evaluate(bundle / "eval" / "mammo" / "predictions.csv")["auc"] == published["sanghvi2026_auc"]


def test_an_overlay_obeys_the_flags_and_knows_every_option(tmp_path):
    config = [small_config(tmp_path), str(OVERLAYS / "evaluator.json")]
    assert (
        create_workflow(config_file=config, mammo_positive_class=0, mammo_threshold=0.9).run()[0]["yaqub2023_f1"] == 0
    )
    options = set(inspect.signature(mm.MammoBenchmark).parameters) - {"engine"}
    for overlay in ("evaluator.json", "validate.json"):
        entries = json.loads((OVERLAYS / overlay).read_text())
        [handler] = entries.pop("+initialize")
        assert entries == {f"mammo_{name}": None for name in options}
        assert {name: handler[name] for name in options} == {name: f"@mammo_{name}" for name in options}


def test_an_overlay_refuses_a_misspelt_flag(tmp_path, monkeypatch, capsys):
    def run(*flags):
        files = str([small_config(tmp_path), str(OVERLAYS / "evaluator.json")])
        monkeypatch.setattr(sys, "argv", ["", "run", "--config_file", files, *flags])
        runpy.run_module("monai.bundle", run_name="__main__", alter_sys=True)

    run("--mammo-prefix=val_", "--mammo_threshold", "0.9")
    assert "[val, epoch 1]" in capsys.readouterr().out
    with pytest.raises(RuntimeError) as error:  # MONAI wraps a component's error
        run("--mammo_treshold", "0.9")
    assert "Did you mean '--mammo_threshold'" in str(error.value.__cause__)


def test_flags_reach_a_bundles_own_benchmark(tmp_path):
    config = small_config(tmp_path, val_handlers=[part("monai_mammo.MammoBenchmark")])
    assert "rsna" not in str(create_workflow(config_file=config, **FLAG).run())
    assert create_workflow(config_file=config, mammo_measures="brier", **FLAG).run()[0]["custom_brier"] == approx(0.065)


def small_config(folder, name="evaluator", **arguments):
    loader = part("DataLoader", dataset="$[{'image': torch.tensor([0.2 + n / 2]), 'label': n} for n in (0, 1)]")
    engine = part(
        "SupervisedEvaluator", device="cpu", val_data_loader=loader, network="$torch.nn.Identity()", **arguments
    )
    config = {name: engine, "initialize": [], "run": [f"$@{name}.run() or @{name}.state.metrics"]}
    ConfigParser.export_config_file(config, folder / "evaluate.json")
    return str(folder / "evaluate.json")


@pytest.mark.parametrize(
    "handlers", [None, "$None", "$[]", part("StatsHandler"), [part("monai_mammo.MammoBenchmark")]], ids=str
)
def test_any_form_of_val_handlers_gets_one_benchmark(handlers, tmp_path, capsys):
    [published] = create_workflow(config_file=small_config(tmp_path, val_handlers=handlers), **FLAG).run()
    assert published["sanghvi2026_auc"] == 1
    assert capsys.readouterr().out.count("Yaqub et al.") == 1


def test_the_overlay_for_a_top_level_evaluator(tmp_path):
    [published] = create_workflow(config_file=[small_config(tmp_path), str(OVERLAYS / "evaluator.json")]).run()
    assert published["yaqub2023_mcc"] == 1


def test_an_evaluator_under_another_name(tmp_path):
    config = small_config(tmp_path, "tester")
    with pytest.raises(mm.InputError, match="--evaluator_id"):
        create_workflow(config_file=config, **FLAG)
    assert create_workflow(config_file=config, evaluator_id="tester", **FLAG).run()[0]["yaqub2023_mcc"] == 1


def run_with_only_the_flag(folder, config):
    config["run"] = ["$@evaluator.run() or @evaluator.state.metrics"]
    ConfigParser.export_config_file(config, folder / "inference.json")
    return create_workflow(config_file=str(folder / "inference.json"), **FLAG).run()[0]


def test_a_stock_four_class_bundle_needs_only_the_flag(tmp_path, capsys):
    """As in the zoo's density bundle: colour JPEG files, labels as one-hot lists, and a sigmoid on four outputs."""
    rng, cases = np.random.default_rng(0), []
    for n in range(16):
        cv2.imwrite(str(tmp_path / f"{n}.jpg"), rng.integers(0, 60 * (1 + n % 4), (40, 32, 3), np.uint8))
        cases.append({"image": str(tmp_path / f"{n}.jpg"), "label": np.eye(4, dtype=int)[n % 4].tolist()})
    steps = [part("LoadImaged", keys="image"), part("EnsureChannelFirstd", keys="image", channel_dim=2)]
    steps.append(part("ScaleIntensityd", keys="image"))  # or the saved sigmoids round to 1 and tie
    loader = part(
        "DataLoader", dataset=part("Dataset", data=cases, transform=part("Compose", transforms=steps)), batch_size=4
    )
    saver = part(
        "ClassificationSaver", output_dir=str(tmp_path), batch_transform="$lambda x: [i['image'].meta for i in x]"
    )
    evaluator = part(
        "SupervisedEvaluator",
        device="cpu",
        val_data_loader=loader,
        network=part("Classifier", in_shape=[3, 32, 40], classes=4, channels=[4], strides=[2]),
        postprocessing=part("Compose", transforms=[part("Activationsd", keys="pred", sigmoid=True)]),
        val_handlers=[saver | {"output_transform": "$monai.handlers.from_engine(['pred'])"}],
    )
    published = run_with_only_the_flag(tmp_path, {"evaluator": evaluator})
    saved = np.loadtxt(tmp_path / "predictions.csv", delimiter=",", usecols=range(1, 5))
    assert published["multiclass_accuracy"] == approx(np.mean(saved.argmax(1) == np.arange(16) % 4))
    printed = capsys.readouterr().out
    assert "kappa" in printed.lower() and "--mammo_positive_class" in printed


def test_a_stock_detection_bundle_needs_only_the_flag(tmp_path, capsys):
    scripts = zoo_detection.__name__
    evaluator = part(
        f"{scripts}.BoxEvaluator",
        device="cpu",
        val_data_loader=part(
            "DataLoader", dataset=part(f"{scripts}.scans"), batch_size=2, collate_fn="$monai.data.utils.no_collation"
        ),
        network="$torch.nn.Identity()",
        inferer=part(f"{scripts}.DetectorInferer", detector=part(f"{scripts}.Detector")),
    )
    metric = mm.MammoMetric()
    metric(zoo_detection.FOUND, zoo_detection.TRUE)
    assert run_with_only_the_flag(tmp_path, {"evaluator": evaluator}) == approx(metric.aggregate().metrics())
    assert "mAP" in capsys.readouterr().out
