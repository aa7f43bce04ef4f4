"""The parts of one survey that are shown as bars. Each function gives nothing if its part is empty."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from survey_report import text
from survey_report.bars import Bar, card
from survey_report.markup import Content, Markup, name, note, tag
from survey_report.survey import Estimate, Survey

Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> list[tuple[Key, list[Item]]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.items())


def grid(cards: Sequence[Markup]) -> Markup | None:
    return tag("div", cards, class_="grid") if cards else None


def ranked(bars: Sequence[Bar], best_of: Callable[[list[Estimate]], Estimate]) -> list[Bar]:
    """Marks the fastest bar of each precision, and those whose intervals overlap with it."""
    result = []
    for precision, rivals in grouped(bars, lambda bar: bar.precision):
        best = best_of([bar.value for bar in rivals])
        for bar in rivals:
            rank = "fastest" if bar.value is best else "tied" if bar.value.overlaps(best) else ""
            detail = precision if len(rivals) < len(bars) else ""
            result.append(bar._replace(rank=rank if len(rivals) > 1 else "", detail=detail))
    return result


def race(title: str, threads: int, unit: str, bars: Sequence[Bar]) -> Markup:
    precisions = ", ".join(dict.fromkeys(bar.precision for bar in bars))
    return card(title, text.joined(unit, precisions, text.threads(threads)), bars)


def convolutions(survey: Survey) -> Content:
    cards = []
    for (layer, threads), runs in grouped(survey.convolutions, lambda run: (run.layer, run.threads)):
        bars = [Bar(run.algorithm, run.ms, run.precision, chosen=run.chosen) for run in runs]
        cards.append(race(layer, threads, "ms", ranked(bars, min)))
    return grid(cards)


def gemm(survey: Survey) -> Content:
    cards = []
    for (shape, threads), runs in grouped(survey.gemm, lambda run: (run.shape, run.threads)):
        bars = [Bar(run.variant, run.gops, run.precision) for run in runs]
        cards.append(race(shape, threads, "GOP/s", ranked(bars, max)))
    return grid(cards)


def models(survey: Survey) -> Content:
    cards = []
    for model, runs in grouped(survey.models, lambda run: run.name):
        bars = [Bar(run.precision, run.ms, run.precision, text.threads(run.threads)) for run in runs]
        cards.append(card(model, "ms for an inference", bars))
    return grid(cards)


def limits(survey: Survey) -> Content:
    cards = []
    for threads, peaks in grouped(survey.peak, lambda peak: peak.threads):
        bars = [Bar(peak.precision, peak.gops, peak.precision) for peak in peaks]
        cards.append(card("Peak", text.joined("GOP/s", text.threads(threads)), bars))
    for threads, levels in grouped(survey.bandwidth, lambda level: level.threads):
        reads = [Bar(f"{at.level}, read", at.read_gb_s, detail=text.size(at.bytes)) for at in levels]
        copies = [Bar(f"{at.level}, copy", at.copy_gb_s, detail=text.size(at.bytes)) for at in levels]
        cards.append(card("Bandwidth", text.joined("GB/s", text.threads(threads)), reads + copies))
    return grid(cards)


def kernels(survey: Survey) -> Content:
    units = grouped(survey.kernels, lambda kernel: kernel.unit)
    return grid(
        [card("Micro-kernels", unit, [Bar(run.name, run.rate) for run in runs]) for unit, runs in units]
    )


def scaling(survey: Survey) -> Content:
    cards = []
    for work, runs in grouped(survey.scaling, lambda run: run.work):
        bars = [
            Bar(text.threads(run.threads), run.speedup, "", f"{text.figure(run.ms.median)} ms")
            for run in runs
        ]
        cards.append(card(work, "speed-up over one thread", bars))
    return grid(cards)


def millijoules(joules: Estimate) -> Estimate:
    return Estimate(*(1000 * value for value in joules))


def energy(survey: Survey) -> Content:
    counters, idle, remark = survey.energy
    if not counters:
        return tag("p", name(remark or "The survey found no energy counter."), class_="card")
    cards = []
    for model, runs in grouped(survey.models, lambda run: run.name):
        bars = [
            Bar(run.precision, millijoules(run.joules), run.precision, text.threads(run.threads))
            for run in runs
            if run.joules
        ]
        cards += [card(model, "mJ for an inference", bars)] if bars else []
    for (layer, threads), algorithms in grouped(survey.convolutions, lambda run: (run.layer, run.threads)):
        bars = [
            Bar(run.algorithm, millijoules(run.joules), run.precision, run.precision, chosen=run.chosen)
            for run in algorithms
            if run.joules
        ]
        cards += [race(layer, threads, "mJ", bars)] if bars else []
    return [
        note(name(f"Counters: {', '.join(counters)}.")),
        note(f"Idle power: {text.figure(idle.median)} W ({text.interval(idle)}).") if idle else None,
        note(name(remark)) if remark else None,
        grid(cards),
    ]
