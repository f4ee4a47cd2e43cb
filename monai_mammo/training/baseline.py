"""Training and scoring the shipped bundles, fold by fold, and pooling what they predict."""

import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from monai.bundle import ConfigWorkflow

from monai_mammo.errors import InputError
from monai_mammo.evaluation.from_table.api import evaluate
from monai_mammo.evaluation.result import Result
from monai_mammo.report.output import save, write_report
from monai_mammo.tables import read_table
from monai_mammo.training.shipped import copy_out

QUIET = {"benchmark#verbose": False, "benchmark#report": False}  # only the pooled result is shown


def run_baseline(
    folder: Path,
    tasks: Mapping[str, Sequence[str]],
    folds: Sequence[int],
    notes: Sequence[str],
    overrides: Mapping[str, Any],
) -> Result:
    """Train and test a bundle for each task on each fold, and write the pooled predictions, result and report.

    Args:
        folder: gets a copy of each bundle, with its weights. Training that was begun there is resumed.
        tasks: for ``classification``, ``segmentation`` or both, the config files that follow ``train.yaml``.
        folds: the folds to test on.
        notes: what the result should say of itself.
        overrides: config keys that both bundles have.
    """
    cases = pd.DataFrame()
    for task, extras in tasks.items():
        bundle = folder / f"mammo_{task}"
        if not (bundle / "configs").exists():
            copy_out(bundle.name, folder)
        tested = []
        for step, fold in enumerate(folds, 1):
            print(f"\n{task}, fold {fold} ({step} of {len(folds)})", file=sys.stderr)
            run_bundle(bundle, ["train", *extras], fold=fold, **overrides)
            run_bundle(bundle, ["train", *extras, "evaluate"], fold=fold, **overrides, **QUIET)
            table = read_table(bundle / "eval" / f"fold{fold}" / "predictions.csv")
            # Without the saved decisions, the result states the threshold that made them.
            tested.append(pd.DataFrame({name: table.text(name) for name in table.columns if name != "prediction"}))
        # An image whose true mask is unknown has a score and blank pixel counts.
        cases = cases.combine_first(pd.concat(tested).set_index("image_id")).fillna("")
    protocols = ["yaqub2023", "sanghvi2026"] if "classification" in tasks else "yaqub2023"
    result = evaluate(cases.rename_axis("image_id"), protocols, bootstrap=True)
    result.notes.extend(notes)
    save(result, folder)
    write_report(result, folder / "report.html")
    return result


def run_bundle(bundle: Path, configs: Sequence[str], **overrides: Any) -> None:
    """What ``python -m monai.bundle run`` does, in this process, and with a user's mistake raised as itself."""
    files = [str(bundle / "configs" / f"{name}.yaml") for name in configs]
    logging.disable()  # MONAI logs to standard output, and ignite logs each error again
    try:
        workflow = ConfigWorkflow(files, logging_file=False, bundle_root=str(bundle.resolve()), **overrides)
        workflow.initialize()
        workflow.run()
        workflow.finalize()
    except Exception as error:
        for cause in _causes(error):
            if isinstance(cause, InputError):
                raise cause from None
            if told := re.search(r"errors\.InputError: (.+)", str(cause)):  # a loader's worker sends only text
                raise InputError(told[1]) from None
        raise
    finally:
        logging.disable(logging.NOTSET)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
