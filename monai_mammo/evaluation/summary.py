"""Several models on several test sets, over seeds and folds, in one table."""

import warnings
from collections.abc import Mapping, Sequence
from math import nan

import numpy as np
from typing_extensions import Unpack

from monai_mammo.errors import InputError, MammoWarning, unknown
from monai_mammo.evaluation import study_notes
from monai_mammo.evaluation.from_table.api import FrocCurve
from monai_mammo.evaluation.groups import Group
from monai_mammo.evaluation.paired_runs import name_of_test, p_values, seed_means
from monai_mammo.evaluation.resampling import Estimate
from monai_mammo.evaluation.run_cases import RunOptions, ScoredRun, read_runs, sets_threshold
from monai_mammo.evaluation.runs import Models, list_runs
from monai_mammo.evaluation.settings import checked
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.evaluation.study_notes import Key
from monai_mammo.evaluation.study_table import StudyCell, StudyTable
from monai_mammo.evaluation.wording import series
from monai_mammo.stats.intervals import holm


def _cell(key: Key, runs: Sequence[Group], name: str, mean: Estimate | None) -> StudyCell:
    values = tuple(run[name] if run.estimates[name].defined else nan for run in runs)
    if len(runs) == 1:
        return StudyCell(*key, name, values[0], runs[0].estimates[name].interval, None, values)
    interval = mean.interval if mean else None
    return StudyCell(*key, name, float(np.mean(values)), interval, float(np.std(values, ddof=1)), values)


def _with_tests(cells: list[StudyCell], scored: Mapping[Key, Sequence[ScoredRun]], reference: str) -> list[StudyCell]:
    """The cells with their p-values, on each test set that the reference has."""
    found = {cell[:3]: cell for cell in cells}
    for test_set in (test_set for model, test_set in scored if model == reference):
        tests = p_values({model: runs for (model, own), runs in scored.items() if own == test_set}, reference)
        for name in scored[reference, test_set][0].estimates:
            column = {model: p_value for (model, measure), p_value in tests.items() if measure == name}
            for model, adjusted in zip(column, holm(np.array(list(column.values()))).tolist()):
                cell = found[model, test_set, name]
                difference = cell.value - found[reference, test_set, name].value
                found[cell[:3]] = cell._replace(difference=difference, p_value=adjusted, p_unadjusted=column[model])
    return list(found.values())


def _methods(
    scored: Mapping[Key, Sequence[Group]], cells: Sequence[StudyCell], reference: str | None, by: Sequence[str]
) -> str:
    tests = {
        key: f"The difference from {reference} was tested with {name_of_test(runs, scored[reference, key[1]])}."
        for key, runs in scored.items()
        if reference is not None and key[0] != reference and (reference, key[1]) in scored
    }
    return study_notes.paragraph(scored, cells, tests, by)


def _labels(scored: Mapping[Key, Sequence[Group]], names: Sequence[str]) -> dict[str, str]:
    found = {name: sorted({run.measure(name).label for runs in scored.values() for run in runs}) for name in names}
    for labels in found.values():
        if len(labels) > 1:
            raise InputError(f"{series(labels)} cannot share a column. Give every true mask its pixel spacing.")
    return {name: labels[0] for name, labels in found.items()}


@expand_options()
def summarize(
    *predictions: Models,
    reference: str | None = None,
    digits: int = 3,
    caption: str | None = None,
    label: str | None = None,
    **options: Unpack[RunOptions],
) -> StudyTable:
    """Put models against test sets in one table, with cells like `0.881 (0.832–0.918)`.

    Several seeds or folds of one model are scored one by one, and give a mean and a standard deviation. They are never
    pooled. The mean of seeds also gets an interval. By default the table shows the AUC, and with a threshold also the
    sensitivity and the specificity. For detection, segmentation or more than two classes, it shows the main measure.

    Args:
        *predictions: the models. Each is a table as for `evaluate`, a `Result`, or a loop's output folder. A dictionary
            names them: `{model: predictions}`, `{model: [run, ...]}` or `{model: {test_set: predictions or runs}}`.
            In a list that is not inside a dictionary, each item is a model.
        reference: the name of a model. Each other one gets a paired p-value against it, so they need the same cases.
            Folds are paired in their order.
        digits: how many digits to show after the decimal point.
        caption: the table's title.
        label: the name by which LaTeX refers to the table, such as `"tab:results"`.

    Returns:
        The table. It prints as text, and has `to_markdown`, `to_csv`, `to_latex` and a `methods` paragraph.

    Examples:
        >>> import monai_mammo as mm
        >>> good = {"label": [0, 0, 1, 1], "score": [0.1, 0.2, 0.7, 0.9]}
        >>> fair = {"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]}
        >>> table = mm.summarize({"ours": [good, fair], "theirs": fair}, bootstrap=0)
        >>> table.cell("ours").text(), table.cell("theirs").value
        ('0.875 ± 0.177', 0.75)
    """
    runs = list_runs(predictions, options)
    if any(isinstance(run.source, FrocCurve) for run in runs):
        raise InputError("a FROC curve has no patients to resample. Give the tables of boxes, or evaluate's result.")
    if reference is not None and str(reference) not in (models := dict.fromkeys(run.model for run in runs)):
        raise unknown("reference model", reference, models)
    read = read_runs(runs, options)
    names = list(dict.fromkeys(name for own in read.values() for run in own for name in run.measures))
    chosen = options.get("measures") or options.get("protocol")
    if names == ["auc"] and sets_threshold(options) and not chosen:
        names += ["sensitivity", "specificity"]
    scored = {key: [run.scored(names, len(own) == 1) for run in own] for key, own in read.items()}
    labels = _labels(scored, names)
    with np.errstate(invalid="ignore"):  # a user's measure can be infinite
        means = {key: seed_means(own) for key, own in scored.items()}
        cells = [_cell(key, own, name, means[key].get(name)) for key, own in scored.items() for name in names]
    if reference is not None:
        cells = _with_tests(cells, scored, reference := str(reference))
    subgroups = {test_set: within for (_, test_set), own in read.items() if (within := own[0].run.within)}
    whole = {key: own for key, own in scored.items() if key[1] not in subgroups or subgroups[key[1]][1] == "All"}
    by = checked({"by": options.get("by")}).get("by", ())
    method = study_notes.interval_method(scored[cell.model, cell.test_set][0] for cell in cells if cell.interval)
    table = StudyTable(
        cells=cells,
        measures=labels,
        reference=reference,
        notes=study_notes.notes(scored, runs[0].score_column is not None, bool(method)),
        warnings=list(study_notes.doubts(scored, means)),
        methods=_methods(whole, cells, reference, by),
        interval_method=method,
        subgroups=subgroups,
        digits=digits,
        caption=caption,
        label=label,
    )
    for text in table.warnings:
        warnings.warn(text, MammoWarning, stacklevel=2)
    return table
