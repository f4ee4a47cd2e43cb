"""Training the shipped bundles fold by fold, and testing them on held-out patients or on another data set."""

from collections.abc import Sequence
from pathlib import Path

from ignite.distributed import get_world_size

from monai_mammo.evaluation.result import Result
from monai_mammo.files import write_files
from monai_mammo.training.applying import CLASSIFIER, LESION_MAP, FoldModels, detections_csv
from monai_mammo.training.choices import Choices
from monai_mammo.training.data import Items, load_split_items
from monai_mammo.training.processes import on_first_process, wait_for_all
from monai_mammo.training.progress import say
from monai_mammo.training.record import TrainingRecord
from monai_mammo.training.results import FoldPredictions, write_bundle_results, write_results
from monai_mammo.training.runner import run_bundle
from monai_mammo.training.runs import BaselineRun


def run_baseline(run: BaselineRun, notes: Sequence[str]) -> Result | None:
    """Train and test on each fold, or resume that, and write the pooled results.

    Args:
        run: what to train, and where.
        notes: what the result should say of itself.

    Returns:
        The result, in the first process alone.
    """
    tested = []
    for step, fold in enumerate(run.tested, 1):
        say(f"\nFold {fold} ({step} of {len(run.tested)})")
        tested.append(_train_and_test(run, fold))
    return write_results(run.folder, tested, notes)


def _train_and_test(run: BaselineRun, fold: int) -> FoldPredictions:
    items = load_split_items(run.overrides, fold, lesions="segmentation" in run.tasks)
    training, validation, test = ([item for item in items if item["split"] == s] for s in ("train", "val", "test"))
    models, given_detections = FoldModels(run, fold), run.overrides.get("detections")
    if "segmentation" in run.tasks:
        _train(run, "segmentation", fold)
    findings = models.find_lesions(validation + test)

    if "classification" in run.tasks:
        detections = given_detections or run.results("segmentation", fold) / "detections.csv"
        # A classifier that is resumed keeps the regions that it began with.
        resumed = Path(detections).exists() and (run.models("classification", fold) / "last.pt").exists()
        if run.uses_regions and not given_detections and not resumed:
            table = detections_csv(findings | models.find_lesions([item | {"mask_known": False} for item in training]))
            on_first_process(lambda: write_files({detections: table}))
        _train(run, "classification", fold, detections=str(Path(detections).absolute()))
    models.classify(validation + test, findings, given_detections)

    choices = Choices.fit([findings[item["image_id"]] for item in validation], [item["label"] for item in validation])
    tested = FoldPredictions(fold, test, [findings[item["image_id"]] for item in test], choices)

    def save() -> None:
        write_files({run.choices(fold): choices.to_json()})
        for task in run.tasks:
            segments = task == "segmentation"
            write_bundle_results(run.results(task, fold), tested, LESION_MAP if segments else CLASSIFIER, segments)

    on_first_process(save)
    return tested


def _train(run: BaselineRun, task: str, fold: int, **overrides: object) -> None:
    configs = ["train", *run.tasks[task]]
    say(f"Training {run.bundle(task).name} ({', '.join(configs)})")
    if get_world_size() > 1:
        configs, overrides = [*configs, "multi_gpu_train"], overrides | {"finalize": []}  # the process group stays
    run_bundle(run.bundle(task), configs, **run.config_keys(task, fold) | overrides)
    wait_for_all()  # the first process may still be writing the weights that the others load next


def evaluate_trained(
    run: BaselineRun,
    fold: int,
    dataset: str,
    items: Items,
    folder: Path,
    notes: Sequence[str],
    detections: str | None = None,
    check_patients: bool = True,
) -> Result | None:
    """Test one fold's models on other images, with the thresholds of their own validation split.

    Args:
        run: the baseline that trained them.
        fold: its fold.
        dataset: the name of the images' data set.
        items: the images.
        folder: where the results go.
        notes: what the result should say of itself.
        detections: a table of boxes for the region classifier, in place of the lesion map's.
        check_patients: refuse images and patients that were used in training or validation.

    Returns:
        The result, in the first process alone.
    """
    for weights in (run.models(task, fold) / "model.pt" for task in run.tasks if check_patients):
        if record := TrainingRecord.beside(weights):
            record.check_unseen(weights, dataset, items)
    models = FoldModels(run, fold)
    findings = models.find_lesions(items)
    models.classify(items, findings, detections)
    found = [findings[item["image_id"]] for item in items]
    return write_results(folder, [FoldPredictions(fold, items, found, Choices.read(run.choices(fold)))], notes)
