"""The tables, report and pictures of a baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from ignite.distributed import get_rank

from monai_mammo.evaluation.from_table.api import evaluate
from monai_mammo.evaluation.result import Result
from monai_mammo.files import check_replaceable, write_files
from monai_mammo.report.output import save
from monai_mammo.report.page import write_report
from monai_mammo.tables import csv_text
from monai_mammo.training.applying import CLASSIFIER, CORNERS, LESION_MAP, Findings, box_columns
from monai_mammo.training.choices import BOTH_STAGES, Choices, mask_counts
from monai_mammo.training.data import Items
from monai_mammo.training.pictures import lesion_sheet

IDS = ("image_id", "patient_id", "study_id", "laterality", "view")
SCORE_NAMES = {LESION_MAP: "the lesion map", CLASSIFIER: "the classifier", BOTH_STAGES: "both stages"}


@dataclass(frozen=True)
class FoldPredictions:
    """A fold's test images, what was found in each, and what was chosen before."""

    fold: int
    items: Items
    findings: list[Findings]
    choices: Choices

    def cases(self, score: str | None, masks: bool) -> pd.DataFrame:
        """One row per image, with one of the scores, and perhaps the pixel counts. They are blank if not known."""
        columns = {name: [item[name] for item in self.items] for name in IDS if name in self.items[0]}
        if scores := self.choices.score_columns(self.findings, score):
            columns |= {"label": [item["label"] for item in self.items], **scores}
        if masks:
            counts = [mask_counts(found, self.choices.lesion_threshold) or ("", "", "") for found in self.findings]
            columns |= dict(zip(("mask_tp", "mask_fp", "mask_fn"), map(list, zip(*counts))))
        return pd.DataFrame(columns)


def _score(folds: Sequence[FoldPredictions], score: str | None, masks: bool, intervals: bool) -> Result:
    """The pooled result for one of the scores or, with None, for the one that each fold chose."""
    known = {
        item["image_id"]: found
        for fold in folds
        for item, found in zip(fold.items, fold.findings)
        if masks and found.true_area is not None
    }
    cases = pd.concat([fold.cases(score or fold.choices.chosen, bool(known)) for fold in folds], ignore_index=True)
    detections = lesions = None
    if any(len(found.true_boxes) for found in known.values()):
        detections = box_columns({image: found.boxes for image, found in known.items()})
        lesions = box_columns({image: found.true_boxes for image, found in known.items()}, CORNERS)
    protocols = ["yaqub2023", "sanghvi2026"] if "score" in cases else ["yaqub2023"]
    return evaluate(cases, protocols, bootstrap=intervals, detections=detections, lesions=lesions)


def write_bundle_results(folder: Path, fold: FoldPredictions, score: str, masks: bool) -> None:
    """Write what one bundle predicts on one fold."""
    save(_score([fold], score, masks, intervals=False), folder)


def write_results(folder: Path, folds: Sequence[FoldPredictions], notes: Sequence[str]) -> Result | None:
    """Pool the folds, and write the predictions, result, report and pictures. Only the first process does."""
    if get_rank():
        return None
    result = _score(folds, None, masks=True, intervals=True)
    result.notes.extend([*notes, *_describe_choices(folds)])
    save(result, folder)
    write_report(result, folder / "report.html")
    files: dict[Path, str | bytes] = {}
    if all(len(fold.choices.scales) > 1 for fold in folds):
        for name in folds[0].choices.scales:
            cases = pd.concat([fold.cases(name, masks=False) for fold in folds])
            files[folder / "scores" / f"{name}.csv"] = csv_text(cases.to_dict("list"))
    marked = [(item, found, f.choices.lesion_threshold) for f in folds for item, found in zip(f.items, f.findings)]
    if marked := [each for each in marked if each[1].true_area is not None]:
        check_replaceable(folder / "lesions.png")
        files[folder / "lesions.png"] = lesion_sheet(marked)
    write_files(files)
    return result


def _describe_choices(folds: Sequence[FoldPredictions]) -> Iterator[str]:
    for fold in folds:
        choices, parts = fold.choices, []
        if choices.chosen and (scale := choices.scales[choices.chosen]).validation_auc is not None:
            parts.append(f"the score of {SCORE_NAMES[choices.chosen]}, positive from {scale.threshold:.3f} (best F1)")
        if choices != Choices() and any(found.true_area is not None for found in fold.findings):
            parts.append(f"lesions in the mask from {choices.lesion_threshold:g} (best Jaccard)")
        if parts:
            yield f"Chosen on the validation split of fold {fold.fold}: {'; '.join(parts)}."
