"""Several models on several test sets, over seeds and folds, in one table."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from math import nan

import numpy as np
from typing_extensions import Unpack

from monai_mammo.errors import InputError, MammoWarning, unknown
from monai_mammo.evaluation import layout
from monai_mammo.evaluation.from_table.api import FrocCurve
from monai_mammo.evaluation.groups import Group
from monai_mammo.evaluation.paired_runs import p_values
from monai_mammo.evaluation.result_warnings import result_warnings
from monai_mammo.evaluation.run_cases import RunOptions, ScoredRun, read_runs
from monai_mammo.evaluation.runs import Models, list_runs
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.evaluation.study_table import StudyCell, StudyTable
from monai_mammo.evaluation.wording import series
from monai_mammo.stats.intervals import holm

Key = tuple[str, str]  # a model and a test set


def _cell(key: Key, groups: Sequence[Group], name: str) -> StudyCell:
    found = [group.estimates[name] for group in groups]
    values = tuple(each.value if each.defined else nan for each in found)
    if len(values) == 1:
        return StudyCell(*key, name, values[0], found[0].interval, None, values)
    with np.errstate(invalid="ignore"):  # a user's measure can be infinite
        return StudyCell(*key, name, float(np.mean(values)), None, float(np.std(values, ddof=1)), values)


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


def _by_whom(said: Mapping[Key, Sequence[str]]) -> Iterator[str]:
    """Each sentence once, led by the test sets or the models that it is about unless that is all of them."""
    for text in dict.fromkeys(text for texts in said.values() for text in texts):
        keys = [key for key, texts in said.items() if text in texts]
        who = [" on ".join(filter(None, key)) for key in keys]
        for part in 0, 1:
            names = dict.fromkeys(key[part] for key in keys)
            if len(keys) == sum(key[part] in names for key in said):
                who = list(names)
        yield text if len(keys) == len(said) else f"[{'; '.join(who)}] {text}"


def _facts(runs: Sequence[Group], wide: bool) -> list[str]:
    """The cases first, and then how they were read. For several runs, what holds for them all."""
    each = [[*layout.facts(run), *run.pooled.notes] for run in runs]
    # Each model's 2x2 table would bury the rest. In a wide table, a model's name says which column was used.
    left_out = ("Counts:", "Columns:") if wide else ("Counts:",)
    shared = [fact for fact in each[0] if all(fact in own for own in each) and not fact.startswith(left_out)]
    if len(runs) > 1 and layout.case_sentence(runs[0]) not in shared:
        sizes = [len(run.pooled.ids) for run in runs]
        shared.insert(0, f"Cases: they differ between the runs, which have {min(sizes):,} to {max(sizes):,} images.")
    return shared


def _warnings(scored: Mapping[Key, Sequence[Group]]) -> Iterator[str]:
    yield from _by_whom({key: [text for run in runs for text in result_warnings(run)] for key, runs in scored.items()})
    for test_set in dict.fromkeys(test_set for _, test_set in scored):
        single = [runs[0] for (_, own), runs in scored.items() if own == test_set and len(runs) == 1]
        if len({(run.counts.get("cases", run.counts["images"]), run.counts.get("positives")) for run in single}) > 1:
            where = f" of {test_set}" if test_set else ""
            yield f"the models were scored on different cases{where}, so their values cannot be compared directly."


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
    pooled. By default the table shows the AUC, or the main measure of a model that is no binary classifier.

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
        The table. It prints as text, and has `to_markdown`, `to_csv` and `to_latex`.

    Example:
        >>> import monai_mammo as mm
        >>> good = {"label": [0, 0, 1, 1], "score": [0.1, 0.2, 0.7, 0.9]}
        >>> fair = {"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]}
        >>> table = mm.summarize({"ours": [good, fair], "theirs": fair})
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
    scored = {key: [run.scored(names) for run in own] for key, own in read.items()}
    cells = [_cell(key, own, name) for key, own in scored.items() for name in names]
    if reference is not None:
        cells = _with_tests(cells, scored, reference := str(reference))
    doubts = list(_warnings(scored))
    facts = {key: _facts(own, runs[0].score_column is not None) for key, own in scored.items()}
    notes = [note for part in (slice(1), slice(1, None)) for note in _by_whom({k: f[part] for k, f in facts.items()})]
    table = StudyTable(cells, _labels(scored, names), reference, notes, doubts, digits, caption, label)
    for text in doubts:
        warnings.warn(text, MammoWarning, stacklevel=2)
    return table
