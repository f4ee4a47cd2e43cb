"""A paragraph for a paper, which says what was done for this result and nothing else."""

from collections.abc import Iterable, Iterator
from math import inf

from monai_mammo import __version__
from monai_mammo.errors import counted
from monai_mammo.evaluation import layout
from monai_mammo.evaluation.differences import Comparison
from monai_mammo.evaluation.groups import ProtocolResult
from monai_mammo.evaluation.readers.result import MEASURE_LABELS, ReaderStudy
from monai_mammo.evaluation.selection import FROC
from monai_mammo.evaluation.wording import series


def _labels(section: ProtocolResult, names: Iterable[str]) -> str:
    """Measures as they appear inside a sentence, where only a name or an abbreviation keeps its capital."""
    labels = [section.measure(name).label for name in names]
    return series(text if text.startswith(("Jaccard", "Dice", "Brier", "Cohen")) else _lowered(text) for text in labels)


def _lowered(text: str) -> str:
    return text[0].lower() + text[1:] if text[1:2].islower() or text.startswith("A ") else text


def _cases(section: ProtocolResult) -> Iterator[str]:
    counts, unit = section.counts, section.pooled.ids.unit
    wider = [counted(counts[f"{noun}s"], noun) for noun in ("exam", "patient") if counts.get(f"{noun}s")]
    origin = f" from {' of '.join(wider)}" if wider else ""
    names = [each.name for each in section.protocols if not each.strict and each.name != FROC.name]
    tool = f"monai-mammo {__version__}" + (f" (protocol{'s' * (len(names) > 1)} {series(names)})" if names else "")
    yield f"Predictions for {counted(counts['images'], unit)}{origin} were evaluated with {tool}."
    if "ignored" in counts:
        yield f"The labels of {counted(counts['ignored'], unit)} were marked as unknown and left out."


def _classes(section: ProtocolResult) -> Iterator[str]:
    pooled, counts, settings = section.pooled, section.counts, section.settings
    scores, level, unit = pooled.given_scores, layout.case_noun(pooled), pooled.ids.unit
    if settings.positive_class and pooled.is_binary:
        yield f"{unit.capitalize()}s labelled {series(settings.positive_class, 'or')} counted as positive."
    answers = "binary decisions" if pooled.is_binary else "classes"
    yield f"Scores were read as {scores.reading}." if scores else f"The predictions were {answers}, with no scores."
    if level != unit:
        value = "decision" if scores is None else "probability" if scores.probable else "score"
        truth = "was positive if any of them was" if pooled.is_binary else "had the highest of their true classes"
        pooling = "mean" if settings.pooling == "mean" else "highest"
        yield f"Each {level} took the {pooling} {value} of its {unit}s, and {truth}."
    if pooled.is_binary:
        yield f"The analysis was per {level}: {counts['positives']:,} of {counts['cases']:,} were positive."
    else:
        yield f"The analysis was per {level}, with {counted(counts['cases'], 'case')}."


def interval_sentences(section: ProtocolResult) -> Iterator[str]:
    settings, unit = section.settings, layout.resampled_unit(section.pooled)
    resampled = "images, which were taken as independent," if unit == "image" else f"whole {unit}s"
    lead = f"For 95% confidence intervals, {resampled} were resampled {settings.bootstrap:,} times"
    defined = {name: each for name, each in section.estimates.items() if each.defined}
    if settings.interval == "agresti_coull":
        yield (
            f"{lead} with Poisson(1) weights (seed {settings.seed}). The spread of the resamples gave each measure an "
            "effective sample size (a design effect), at which the Agresti-Coull interval was taken on the "
            "measure's range."
        )
        if biased := [name for name in defined if section.measure(name).optimistic]:
            yield f"For {_labels(section, biased)}, the lower limit also allows for the bias seen in the resamples."
        for name in defined:
            if note := section.measure(name).interval_note:
                yield f"For {_labels(section, [name])}, {note}."
    else:
        method = "percentile" if settings.interval == "percentile" else "bias-corrected and accelerated (BCa)"
        yield f"{lead} with replacement (seed {settings.seed}), and the {method} bootstrap interval was taken."
    if any(each.undefined_replicates for each in defined.values()):
        yield "Resamples in which a measure was undefined were left out for that measure."


def scoring_sentences(section: ProtocolResult) -> Iterator[str]:
    yield from _cases(section)
    if section.classifies:
        yield from _classes(section)
    for kind in section.kinds:
        yield from kind.methods(section)
    yield from (section.measure(name).definition for name in section.estimates)
    if undefined := [name for name, each in section.estimates.items() if not each.defined]:
        yield f"A zero denominator left {_labels(section, undefined)} undefined; any value shown there is a convention."


def subgroup_sentence(columns: Iterable[str]) -> str:
    return (
        f"Subgroups by {series(columns)} were each evaluated in the same way on their own images, "
        "with no adjustment for multiple comparisons."
    )


def about(who: str, sentence: str) -> str:
    return f"For {who}: {_lowered(sentence)}"


def _sentences(section: ProtocolResult) -> Iterator[str]:
    yield from scoring_sentences(section)
    if section.settings.bootstrap:
        yield from interval_sentences(section)
    if section.subgroups:
        yield subgroup_sentence(section.subgroups)


def methods(section: ProtocolResult) -> str:
    """The paragraph for one set of protocols."""
    return " ".join(filter(None, dict.fromkeys(_sentences(section))))


def _paired_tests(comparison: Comparison) -> Iterator[str]:
    first = next(iter(comparison.models.values()))
    settings, unit = first.settings, layout.resampled_unit(first.pooled)
    yield (
        f"All models were scored on the same {settings.bootstrap:,} resamples of whole {unit}s (seed {settings.seed})."
    )
    if settings.interval == "agresti_coull":
        yield "The variance of the resampled differences gave two-sided t tests and 95% intervals."
        if unbounded := [name for name in first.estimates if inf in map(abs, first.measure(name).bounds)]:
            yield f"For {_labels(first, unbounded)}, their percentiles were used instead."
    else:
        yield f"Each 95% interval and two-sided p-value follows the {layout.INTERVAL_NAMES[settings.interval]} method."
    if len(comparison.models) > 2:
        yield "Holm's method adjusted each measure's p-values for the number of pairs."


def comparison_methods(comparison: Comparison) -> str:
    """The paragraph for a comparison. What differs between the models is said for each."""
    each = {
        name: list(filter(None, dict.fromkeys(scoring_sentences(model)))) for name, model in comparison.models.items()
    }
    shared = [text for text in next(iter(each.values())) if all(text in own for own in each.values())]
    own = [about(name, text) for name, texts in each.items() for text in texts if text not in shared]
    return " ".join([*shared, *own, *_paired_tests(comparison)])


def _reader_sentences(study: ReaderStudy) -> Iterator[str]:
    (first, second), name = study.arms, MEASURE_LABELS[study.measure]
    has_model = len(first.readers) == 1
    cases = f"{len(study.label):,} cases, of which {study.label.sum():,} were positive"
    yield f"Each of {len(second.readers)} readers read the same {cases}{'' if has_model else ', in both modalities'}."
    if has_model:
        yield f"The {name} of the model ({first.name}) on these cases was compared with the readers' mean {name}."
    else:
        yield f"The readers' mean {name} was compared between {first.name!r} and {second.name!r}."
    for arm in study.arms:
        if arm.threshold is None:
            yield "Each AUC was the area under the empirical ROC curve, where tied scores count half."
        else:
            yield about(arm.name, f"A case was called positive at a score of {arm.threshold:g} or more.")
    yield (
        f"The 95% confidence intervals and the two-sided p-value came from the method of Obuchowski and Rockette with "
        f"Hillis's degrees of freedom, which treats both readers and cases as random (monai-mammo {__version__})."
    )
    yield f"For covariances, a jackknife left out each of {study.unit.max() + 1:,} {study.unit_name}s in turn."
    if study.margin is not None:
        yield f"Non-inferiority was tested with a margin of {study.margin:g}, one-sided at the 0.025 level."


def reader_methods(study: ReaderStudy) -> str:
    """The paragraph for a reader study."""
    return " ".join(dict.fromkeys(_reader_sentences(study)))
