"""The sentences that go with a study's table: its notes, its warnings and its methods paragraph."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from monai_mammo.evaluation import layout, methods
from monai_mammo.evaluation.groups import Group, ProtocolResult
from monai_mammo.evaluation.kinds.decisions import DECISIONS, threshold_method
from monai_mammo.evaluation.resampling import Estimate
from monai_mammo.evaluation.result_warnings import result_warnings
from monai_mammo.evaluation.study_table import StudyCell
from monai_mammo.evaluation.wording import series

Key = tuple[str, str]  # a model and a test set
Scored = Mapping[Key, Sequence[Group]]


def _by_whom(said: Mapping[Key, Sequence[str]]) -> Iterator[tuple[list[str], str]]:
    """Each sentence once, with the test sets or the models that it is about unless that is all of them."""
    for text in dict.fromkeys(filter(None, chain(*zip_longest(*said.values())))):  # all first sentences first
        keys = [key for key, texts in said.items() if text in texts]
        who = [" on ".join(filter(None, key)) for key in keys]
        for part in 0, 1:
            names = dict.fromkeys(key[part] for key in keys)
            if len(keys) == sum(key[part] in names for key in said):
                who = list(names)
        yield [] if len(keys) == len(said) else who, text


def _in_brackets(said: Mapping[Key, Sequence[str]]) -> list[str]:
    return [f"[{'; '.join(who)}] {text}" if who else text for who, text in _by_whom(said)]


def _shared(each: Iterable[Iterable[str]]) -> list[str]:
    """The sentences that hold for every run."""
    first, *others = map(list, each)
    return [text for text in first if text and all(text in own for own in others)]


def _own_thresholds(runs: Sequence[Group]) -> str:
    """If the runs' thresholds differ, what they are and how they were chosen."""
    cuts = [run.pooled.threshold for run in runs if run.reads(DECISIONS) and run.pooled.threshold is not None]
    if len(set(cuts)) < 2:
        return ""
    how = series(dict.fromkeys(threshold_method(run.pooled) for run in runs), "or")
    return f"{series(f'{cut:.6g}' for cut in cuts)}, {how}"


def _facts(runs: Sequence[Group], left_out: tuple[str, ...]) -> list[str]:
    """The cases first, and then how they were read."""
    shared = _shared([*layout.facts(run), *run.pooled.notes] for run in runs)
    if layout.case_sentence(runs[0]) not in shared:
        sizes = [len(run.pooled.ids) for run in runs]
        shared.insert(0, f"Cases: they differ between the runs, which have {min(sizes):,} to {max(sizes):,} images.")
    if thresholds := _own_thresholds(runs):
        shared.append(f"Thresholds of the runs: {thresholds}.")
    return [fact for fact in shared if not fact.startswith(left_out)]


def notes(scored: Scored, wide: bool, intervals: bool) -> list[str]:
    """Sentences on the cases, and on how they were scored."""
    # Each model's 2x2 table would bury the rest. In a wide table, a model's name says which column was used.
    left_out = ("Counts:", *["Columns:"] * wide, *["Intervals:"] * (not intervals))
    return _in_brackets({key: _facts(runs, left_out) for key, runs in scored.items()})


def doubts(scored: Scored, means: Mapping[Key, dict[str, Estimate]]) -> Iterator[str]:
    """Why a number could mislead. `means` has the estimates behind the intervals of seeds."""
    said = {
        key: [text for run in runs for text in result_warnings(Group(run.pooled, means[key]) if means[key] else run)]
        for key, runs in scored.items()
    }
    yield from _in_brackets(said)
    for test_set in dict.fromkeys(test_set for _, test_set in scored):
        single = [runs[0] for (_, own), runs in scored.items() if own == test_set and len(runs) == 1]
        if len({(run.counts.get("cases", run.counts["images"]), run.counts.get("positives")) for run in single}) > 1:
            where = f" of {test_set}" if test_set else ""
            yield f"the models were scored on different cases{where}, so their values cannot be compared directly."


def interval_method(runs: Iterable[Group]) -> str:
    """How the intervals of these runs were made, in a few words."""
    each = (
        f"{layout.INTERVAL_NAMES[run.settings.interval]}, {run.settings.bootstrap:,} resamples of whole "
        f"{layout.resampled_unit(run.pooled)}s"
        for run in runs
    )
    return "; ".join(dict.fromkeys(each))


def _sections(runs: Sequence[Group]) -> list[ProtocolResult]:
    return [ProtocolResult(run.pooled, run.estimates, [], {}) for run in runs]


def _of_runs(runs: Sequence[Group]) -> Iterator[str]:
    if len(runs) > 1:
        yield f"The {len(runs)} runs were scored one by one, and their mean and standard deviation are given."
    if thresholds := _own_thresholds(runs):
        yield f"Each run had its own threshold: {thresholds}."


def _of_intervals(runs: Sequence[Group]) -> Iterator[str]:
    yield from _shared(map(methods.interval_sentences, _sections(runs)))
    if len(runs) > 1:
        yield "The interval is that of the mean over the runs, which were all scored on the same resamples."


def paragraph(scored: Scored, cells: Sequence[StudyCell], tests: Mapping[Key, str], by: Sequence[str]) -> str:
    """The methods paragraph. `tests` says how each model was tested, and `by` has the columns of the subgroups."""
    with_interval = {cell[:2] for cell in cells if cell.interval}
    steps = (
        {key: _shared(map(methods.scoring_sentences, _sections(runs))) for key, runs in scored.items()},
        {key: list(_of_runs(runs)) for key, runs in scored.items()},
        {key: list(_of_intervals(runs)) if key in with_interval else [] for key, runs in scored.items()},
        {key: [test] for key, test in tests.items()},
    )
    found = [methods.about(series(who), text) if who else text for said in steps for who, text in _by_whom(said)]
    if len({model for model, _ in tests}) > 1:
        found.append("Holm's method adjusted the p-values of each measure and test set for the number of models.")
    return " ".join([*found, *([methods.subgroup_sentence(by)] if by else [])])
