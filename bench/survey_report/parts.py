"""The parts of one survey that are shown as bars. Each function gives nothing if its part is empty."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from survey_report import text
from survey_report.bars import Bar, card
from survey_report.markup import Content, Markup, name, note, select, tag
from survey_report.survey import Convolution, Estimate, Gemm, Survey

# Two variants of GEMM that are not in the race of loop orders.
PREPACKED = "packed"
OF_EACH_PRECISION = "constant weights"

Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> list[tuple[Key, list[Item]]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.items())


def grid(cards: Sequence[Markup]) -> Markup | None:
    return tag("div", cards, class_="grid") if cards else None


def by_threads(cards: Sequence[tuple[int, Markup]]) -> Markup | None:
    """Shows the cards of one number of threads at a time."""
    groups = grouped(cards, lambda each: each[0])
    if not groups:
        return None
    control = select("Threads", "threads", [(count, str(count)) for count, _ in groups], groups[0][0])
    grids = (
        tag("div", (card for _, card in group), class_="grid", data_threads=count) for count, group in groups
    )
    return tag("div", tag("div", control, class_="controls"), grids, class_="scope")


def ranked(survey: Survey, bars: Sequence[Bar], best_of: Callable[[list[Estimate]], Estimate]) -> list[Bar]:
    """Marks the fastest bar of each precision, and those whose intervals overlap with it."""
    if not survey.is_confident:
        return list(bars)
    result = []
    for _, rivals in grouped(bars, lambda bar: bar.precision):
        best = best_of([bar.value for bar in rivals])
        for bar in rivals:
            rank = "fastest" if bar.value is best else "overlaps" if bar.value.overlaps(best) else ""
            result.append(bar._replace(rank=rank if len(rivals) > 1 else ""))
    return result


def algorithm_bar(run: Convolution, value: Estimate) -> Bar:
    return Bar(run.algorithm, value, run.precision, run.precision, chosen=run.chosen)


def convolutions(survey: Survey) -> Content:
    cards = []
    for (layer, threads), runs in grouped(survey.convolutions, lambda run: (run.layer, run.threads)):
        bars = [algorithm_bar(run, run.ms) for run in sorted(runs, key=lambda run: run.algorithm)]
        bars.sort(key=lambda bar: bar.precision != "float32")
        cards.append((threads, card(layer, "ms", ranked(survey, bars, min))))
    return by_threads(cards)


def product_bar(label: str, run: Gemm) -> Bar:
    ratio = run.ratio
    if not ratio or ratio == (1, 1, 1):  # the reference itself
        return Bar(label, run.gops, run.precision)
    return Bar(label, run.gops, run.precision, f"{text.times(ratio.median)} ({text.interval(ratio)})")


def gemm(survey: Survey) -> Content:
    cards = []
    race = (run for run in survey.gemm if run.variant != OF_EACH_PRECISION)
    for (shape, precision, threads), runs in grouped(
        race, lambda run: (run.shape, run.precision, run.threads)
    ):
        bars = [product_bar(run.variant, run) for run in runs]
        rivals = ranked(survey, [bar for bar in bars if bar.name != PREPACKED], max)
        bars = rivals + [bar._replace(precision="") for bar in bars if bar.name == PREPACKED]
        cards.append((threads, card(shape, text.joined("GOP/s", precision), bars)))
    return by_threads(cards)


def precisions(survey: Survey) -> Content:
    cards = []
    for threads, peaks in grouped(survey.peak, lambda peak: peak.threads):
        bars = [Bar(peak.precision, peak.gops, peak.precision) for peak in peaks]
        cards.append((threads, card("Peak", "GOP/s", bars)))
    products = (run for run in survey.gemm if run.variant == OF_EACH_PRECISION)
    for (shape, threads), runs in grouped(products, lambda run: (run.shape, run.threads)):
        cards.append((threads, card(shape, "GOP/s", [product_bar(run.precision, run) for run in runs])))
    return by_threads(cards)


def models(survey: Survey) -> Content:
    cards = []
    for (model, inputs), runs in grouped(survey.models, lambda run: (run.name, run.inputs)):
        bars = [Bar(run.precision, run.ms, run.precision, text.threads(run.threads)) for run in runs]
        cards.append(card(model, text.joined("ms", inputs), bars))
    return grid(cards)


def bandwidth(survey: Survey) -> Content:
    cards = []
    for threads, levels in grouped(survey.bandwidth, lambda level: level.threads):
        reads = [Bar(at.level, at.read_gb_s, detail=text.size(at.bytes)) for at in levels]
        copies = [Bar(at.level, at.copy_gb_s, detail=text.size(at.bytes)) for at in levels]
        cards += [(threads, card("Read", "GB/s", reads)), (threads, card("Copy", "GB/s", copies))]
    return by_threads(cards)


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
        bars = [algorithm_bar(run, millijoules(run.joules)) for run in algorithms if run.joules]
        cards += [card(layer, text.joined("mJ", text.threads(threads)), bars)] if bars else []
    return [
        note(name(f"Counters: {', '.join(counters)}.")),
        note(f"Idle power: {text.figure(idle.median)} W ({text.interval(idle)}).") if idle else None,
        note(name(remark)) if remark else None,
        grid(cards),
    ]
