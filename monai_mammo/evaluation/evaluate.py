"""From typed cases to a result. Loops, tables and the command line all come through here."""

import warnings
from collections.abc import Callable

from monai_mammo.errors import MammoWarning
from monai_mammo.evaluation import selection
from monai_mammo.evaluation.cases import Cases
from monai_mammo.evaluation.groups import ProtocolResult, score_protocols, small_subgroups
from monai_mammo.evaluation.protocols import ScoringPlan
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.result_warnings import result_warnings
from monai_mammo.evaluation.settings import Settings

ReadCases = Callable[[Settings], Cases]


def evaluate_cases(read: ReadCases, plan: ScoringPlan) -> Result:
    """Score cases. `read` gives them for each step of the plan, since settings such as `positive_class` shape them."""
    sections: list[ProtocolResult] = []
    notes: list[str] = []
    for settings, asked in plan.steps:
        pooled, protocols = selection.select(read(settings), settings, asked, plan)
        if protocols:
            sections.append(score_protocols(pooled, protocols))
            notes += [*pooled.notes, *selection.default_note(pooled, plan), *small_subgroups(sections[-1])]
    if not sections:
        raise selection.lacking_error(pooled, plan.protocols[0].primary)
    found = dict.fromkeys(text for section in sections for text in result_warnings(section))
    for text in found:
        warnings.warn(text, MammoWarning, stacklevel=3)
    return Result(sections, list(found), list(dict.fromkeys(notes)))


def check_cases(read: ReadCases, plan: ScoringPlan) -> None:
    """Raise, for the first few cases, the errors that `evaluate_cases` is sure to raise for all of them."""
    usable = False
    for settings, asked in plan.steps:
        cases = read(settings)
        if cases.labelled is not None and not cases.labelled.any():
            return
        for column in settings.by:
            cases.ids.raw(column)
        pooled, protocols = selection.select(cases, settings, asked, plan)
        usable = usable or bool(protocols)
        if pooled.is_binary and pooled.scores.kind == "logit" and settings.threshold is not None:
            pooled.check_threshold(settings.threshold)  # later cases cannot change the reading of these
    if not usable:
        raise selection.lacking_error(pooled, plan.protocols[0].primary)
