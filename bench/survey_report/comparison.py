"""Finds the figures that surveys share, and judges each against the baseline's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from survey_report import text
from survey_report.survey import LEAST_CONFIDENCE, Estimate, Survey


class Figure(NamedTuple):
    """Two surveys share a figure if all of this is equal."""

    part: str
    name: str
    detail: str
    unit: str
    is_rate: bool = False  # or else it is a cost, of which less is better
    flops: float = 0  # keeps apart work that has one name and two sizes
    occurrence: int = 0  # and work that is listed twice
    counters: frozenset[str] = frozenset()  # and joules from sensors that may cover different parts


class Change(NamedTuple):
    value: Estimate
    ratio: float | None  # above 1 is better than the baseline; None unless both medians are positive
    verdict: str  # "overlap", "better", "worse", or "unknown" if the intervals have too little confidence


class Comparison(NamedTuple):
    baseline: dict[Figure, Estimate]
    changes: list[dict[Figure, Change]]  # for each survey after the first


def listed(survey: Survey) -> Iterator[tuple[Figure, Estimate | None]]:
    counters = frozenset(survey.energy.counters)
    for peak in survey.peak:
        yield Figure("Peak", peak.precision, text.threads(peak.threads), "GOP/s", True), peak.gops
    for level in survey.bandwidth:
        for access, rate in (("read", level.read_gb_s), ("copy", level.copy_gb_s)):
            yield (
                Figure("Bandwidth", f"{level.level}, {access}", text.threads(level.threads), "GB/s", True),
                rate,
            )
    for kernel in survey.kernels:
        yield Figure("Kernels", kernel.name, "", kernel.unit, True), kernel.rate
    for gemm in survey.gemm:
        detail = text.joined(gemm.variant, gemm.precision, text.threads(gemm.threads))
        yield Figure("GEMM", gemm.shape, detail, "GOP/s", True), gemm.gops
    for run in survey.convolutions:
        detail = text.joined(run.algorithm, run.precision, text.threads(run.threads))
        yield Figure("Convolutions", run.layer, detail, "ms", flops=run.flops), run.ms
        yield Figure("Energy", run.layer, detail, "J", flops=run.flops, counters=counters), run.joules
    for step in survey.scaling:
        yield Figure("Threads", step.work, text.threads(step.threads), "ms"), step.ms
    for model in survey.models:
        detail = text.joined(model.inputs, model.precision, text.threads(model.threads))
        yield Figure("Models", model.name, detail, "ms"), model.ms
        yield Figure("Energy", model.name, detail, "J", counters=counters), model.joules
        for layer in model.layers:
            where = text.joined(layer.operator, model.name, detail)
            yield Figure("Layers", layer.name, where, "ms", flops=layer.flops), layer.ms


def figures(survey: Survey) -> dict[Figure, Estimate]:
    seen: Counter[Figure] = Counter()
    result = {}
    for figure, value in listed(survey):
        if value:
            result[figure._replace(occurrence=seen[figure])] = value
            seen[figure] += 1
    return result


def change(figure: Figure, baseline: Estimate, value: Estimate, confident: bool) -> Change:
    above, below = (value.median, baseline.median) if figure.is_rate else (baseline.median, value.median)
    difference = "unknown" if not confident else "better" if above > below else "worse"
    ratio = above / below if above > 0 and below > 0 else None
    return Change(value, ratio, "overlap" if value.overlaps(baseline) else difference)


def compare(surveys: Sequence[Survey]) -> Comparison:
    baseline = figures(surveys[0])
    changes = []
    for survey in surveys[1:]:
        confident = surveys[0].is_confident and survey.is_confident
        shared = ((figure, value) for figure, value in figures(survey).items() if figure in baseline)
        changes.append(
            {figure: change(figure, baseline[figure], value, confident) for figure, value in shared}
        )
    return Comparison(baseline, changes)


def agreement(changes: dict[Figure, Change]) -> str:
    """One sentence on how many intervals overlap."""
    if not changes:
        return "no figure is shared"
    count = Counter(change.verdict for change in changes.values())
    overlap = (
        f"{count['overlap']} of {len(changes)} shared figures overlap ({count['overlap'] / len(changes):.1%})"
    )
    if count["unknown"]:
        return f"{overlap}; the rest are not judged, as a survey's confidence is below {LEAST_CONFIDENCE:.0%}"
    return f"{overlap}, {count['better']} better, {count['worse']} worse"


def by_part(changes: dict[Figure, Change]) -> dict[str, list[Change]]:
    parts: dict[str, list[Change]] = {}
    for figure, change in changes.items():
        parts.setdefault(figure.part, []).append(change)
    return parts


def overlapping(changes: Sequence[Change]) -> str:
    return f"{sum(change.verdict == 'overlap' for change in changes)}/{len(changes)}"
