"""Which protocols and measures apply to the cases."""

from collections.abc import Sequence
from dataclasses import replace

from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.cases import Cases
from monai_mammo.evaluation.kinds.boxes import BOXES, BoxMatches
from monai_mammo.evaluation.kinds.calibration import CALIBRATION, SOFT_COUNTS
from monai_mammo.evaluation.kinds.lesions import FROC_MEASURES, LESIONS, Lesions
from monai_mammo.evaluation.labels import Classes, class_names
from monai_mammo.evaluation.measures import offer_for, offers
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.protocols import Plan, Protocol, load_protocol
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


def _asked(cases: Cases, protocols: list[Protocol], plan: Plan) -> list[Protocol]:
    """The protocols, with those that the kind of output calls for."""
    if plan.by_default and cases.find(BoxMatches) and cases.labels is None:
        return [load_protocol("detection")]
    if plan.by_default and isinstance(cases.labels, Classes):
        masks = [replace(p, measures=tuple(n for n in p.measures if offers(n)[0].kind.part)) for p in protocols]
        protocols = [load_protocol("multiclass"), *masks]
    if not cases.find(Lesions) or protocols[0] not in (plan.protocols[0], load_protocol("multiclass")):
        return protocols
    # Named measures are all that is scored, unless the boxes that were given would then go unused.
    named = any(each.strict for each in plan.protocols)
    covered = (named or plan.settings.task == "detection") and (plan.reads(LESIONS.name) or plan.reads(BOXES.name))
    return protocols if covered or (named and not cases.find(BoxMatches)) else [*protocols, FROC]


def lacking_error(pooled: PooledCases, name: str) -> InputError:
    source, kind = pooled.ids.source, offers(name)[-1].kind
    if isinstance(pooled.labels, Classes) and kind.part is None and not offers(name)[0].kind.name.startswith("class"):
        return InputError(
            f"{source}: there are {len(pooled.labels.names)} classes, but {name} is a measure of two. Say which count "
            f"as malignant, as in {_positive_example(pooled.labels)}, or score them all with "
            f"{option('protocol', 'multiclass')}."
        )
    return InputError(f"{source}: {name} needs {kind.needs}, which the cases lack. Add them, or choose other measures.")


def applicable(protocols: Sequence[Protocol], pooled: PooledCases) -> list[Protocol]:
    """The protocols, cut down to the measures for which the cases hold the right kind of output."""
    kept = []
    for protocol in protocols:
        found = {name: offer.kind for name in protocol.measures if (offer := offer_for(name, pooled))}
        for name in protocol.measures:
            # Leaving out the binary measures would pass off the accuracy of K classes as that of a binary protocol.
            binary = (
                isinstance(pooled.labels, Classes) and not name.endswith("_macro") and not offers(name)[0].kind.part
            )
            if name not in found and (protocol.strict or binary):
                raise lacking_error(pooled, name)
        if pooled.is_binary and pooled.decidable and not (pooled.scores.probable or protocol.strict):  # such as ratings
            found = {
                n: kind for n, kind in found.items() if n == protocol.primary or kind not in (CALIBRATION, SOFT_COUNTS)
            }
        if names := tuple(found):
            primary = protocol.primary if protocol.primary in names else names[0]
            same = (names, primary) == (protocol.measures, protocol.primary)
            kept.append(protocol if same else replace(protocol, measures=names, primary=primary))
    return kept


def select(
    cases: Cases, settings: Settings, protocols: list[Protocol], plan: Plan
) -> tuple[PooledCases, list[Protocol]]:
    """For one step of a plan: the cases as they are scored, and the protocols to report."""
    pooled = pool(cases, settings)
    if settings.task == "detection" and not cases.find(Lesions):
        raise lacking_error(pooled, FROC.primary)
    if settings.task == "multiclass" and pooled.is_binary:
        class_names(2, settings, cases.ids.source)  # raises if more are named
    return pooled, applicable(_asked(cases, protocols, plan), pooled)


def default_note(pooled: PooledCases, plan: Plan) -> list[str]:
    """How to get the binary tables, where the default has become the multi-class one."""
    if not (plan.by_default and isinstance(pooled.labels, Classes)):
        return []
    return [f"For the binary tables, say which classes count as malignant, as in {_positive_example(pooled.labels)}."]
