"""Which protocols and measures apply to the cases."""

from collections.abc import Sequence
from dataclasses import replace

from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.cases import Cases
from monai_mammo.evaluation.kinds.boxes import BOXES, BoxMatches
from monai_mammo.evaluation.kinds.calibration import CALIBRATION, SOFT_COUNTS
from monai_mammo.evaluation.kinds.lesions import FROC_MEASURES, LESIONS, Lesions
from monai_mammo.evaluation.kinds.overlap import OVERLAP
from monai_mammo.evaluation.labels import Classes, class_names
from monai_mammo.evaluation.measures import is_binary, offer_for, offers
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.protocols import Protocol, ScoringPlan, load_protocol
from monai_mammo.evaluation.settings import Settings

FROC = Protocol("froc", "Lesion detection (FROC)", (*FROC_MEASURES, *BOXES.measures), FROC_MEASURES[0])


def _positive_example(labels: Classes) -> str:
    """The two highest classes, by number unless the labels are words."""
    numbered = all(name.isdecimal() for name in labels.names)
    return option("positive_class", [int(name) if numbered else name for name in labels.names[-2:]])


def pool(cases: Cases, settings: Settings) -> PooledCases:
    """The cases at their level. A detector's images are scored by their best box, unless they have other scores."""
    boxes = cases.find(BoxMatches)
    if boxes and (cases.labels is None or settings.task == "detection"):
        labels = boxes.by_best_box()
        if cases.labelled is not None:
            labels = labels.take(cases.labelled.nonzero()[0])
        cases = replace(cases, labels=labels)
    if cases.labelled is not None and not cases.parts and not cases.labelled.any():
        raise InputError(
            f"{cases.ids.source}: every label is in {option('ignore_label')}, so there is nothing to score."
        )
    return PooledCases(cases.without_ignored(), settings)


def _default_protocols(cases: Cases, papers: list[Protocol]) -> list[Protocol]:
    """The protocols that the kind of output calls for."""
    if cases.labels is None and cases.find(BoxMatches):
        return [load_protocol("detection")]
    if not isinstance(cases.labels, Classes):
        return papers
    masks = [
        replace(each, measures=tuple(name for name in each.measures if name in OVERLAP.measures)) for each in papers
    ]
    return [load_protocol("multiclass"), *masks]


def _adds_froc(cases: Cases, plan: ScoringPlan) -> bool:
    """Named measures are all that is scored, unless the boxes that were given would then go unused."""
    if not cases.find(Lesions) or any(settings.task == "detection" for settings, _ in plan.steps):
        return False
    if not any(each.strict for each in plan.protocols):
        return not (plan.by_default and cases.labels is None and cases.find(BoxMatches))
    return bool(cases.find(BoxMatches)) and not (plan.reads(LESIONS.name) or plan.reads(BOXES.name))


def lacking_error(pooled: PooledCases, name: str) -> InputError:
    """The error for a measure that the cases cannot give."""
    if isinstance(pooled.labels, Classes) and is_binary(name):
        return InputError(
            f"{pooled.ids.source}: there are {len(pooled.labels.names)} classes, but {name} is a measure of two. Say "
            f"which count as positive, as in {_positive_example(pooled.labels)}, or score them all with "
            f"{option('protocol', 'multiclass')} and its own measures."
        )
    need = offers(name)[0].kind.needs
    return InputError(
        f"{pooled.ids.source}: {name} needs {need}, which the cases lack. Add them, or choose other measures."
    )


def applicable(protocols: Sequence[Protocol], pooled: PooledCases) -> list[Protocol]:
    """The protocols, cut down to the measures for which the cases hold the right kind of output."""
    kept = []
    for protocol in protocols:
        found = {name: offer.kind for name in protocol.measures if (offer := offer_for(name, pooled))}
        for name in protocol.measures:
            # Leaving out the binary measures would pass off the accuracy of K classes as that of a binary protocol.
            if name not in found and (protocol.strict or (isinstance(pooled.labels, Classes) and is_binary(name))):
                raise lacking_error(pooled, name)
        if pooled.is_binary and not (protocol.strict or pooled.scores.probable) and pooled.decidable:  # such as ratings
            found = {
                n: kind for n, kind in found.items() if n == protocol.primary or kind not in (CALIBRATION, SOFT_COUNTS)
            }
        if len(found) == len(protocol.measures) and protocol.primary in found:
            kept.append(protocol)
        elif names := tuple(found):
            primary = protocol.primary if protocol.primary in names else names[0]
            kept.append(replace(protocol, measures=names, primary=primary))
    return kept


def select(
    cases: Cases, settings: Settings, protocols: list[Protocol], plan: ScoringPlan
) -> tuple[PooledCases, list[Protocol]]:
    """For one step of a plan: the cases as they are scored, and the protocols to report."""
    pooled = pool(cases, settings)
    if settings.task == "detection" and not cases.find(Lesions):
        raise lacking_error(pooled, FROC.primary)
    if settings.task == "multiclass" and pooled.is_binary:
        class_names(2, settings, cases.ids.source)  # raises if more are named
    more = [FROC] if protocols[0] is plan.protocols[0] and _adds_froc(cases, plan) else []
    return pooled, applicable(
        [*(_default_protocols(cases, protocols) if plan.by_default else protocols), *more], pooled
    )


def default_note(pooled: PooledCases, plan: ScoringPlan) -> list[str]:
    """How to get the binary tables, where the default has become the multi-class one."""
    if not (plan.by_default and isinstance(pooled.labels, Classes)):
        return []
    return [f"For the binary tables, say which classes count as positive, as in {_positive_example(pooled.labels)}."]
