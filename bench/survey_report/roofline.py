"""The rooflines of one survey, one for each number of threads, with their controls and tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from survey_report import text
from survey_report.chart import Chart, Point, symbol
from survey_report.markup import Content, Markup, colour, measured, name, note, select, table, tag
from survey_report.survey import Layer, Model, Survey

KINDS = {
    "layer": "a model's layer; larger if it takes more of the time",
    "algorithm": "a convolution, by one algorithm",
    "chosen": "the planner's choice of algorithm",
}


class Work(NamedTuple):
    """A model in one precision, or all the single convolutions."""

    title: str
    threads: int
    points: list[Point]
    unplaced: list[Layer]


def model_work(model: Model) -> Work:
    work = Work(text.joined(model.name, model.precision), model.threads, [], [])
    total = sum(layer.ms.median for layer in model.layers)
    for layer in model.layers:
        if layer.flops and layer.bytes and layer.ms.median:
            work.points.append(Point(layer, model.name, "layer", layer.ms.median / total))
        else:
            work.unplaced.append(layer)
    return work


def convolution_work(survey: Survey, threads: int) -> Work:
    points = [
        Point(
            Layer(run.layer, "Conv", run.algorithm, run.precision, run.flops, run.bytes, run.ms),
            "",
            "chosen" if run.chosen else "algorithm",
        )
        for run in survey.convolutions
        if run.threads == threads
    ]
    return Work("Single convolutions", threads, points, [])


def roofline(survey: Survey) -> Content:
    works = [convolution_work(survey, threads) for threads in {run.threads for run in survey.convolutions}]
    works += map(model_work, survey.models)
    counts = sorted({peak.threads for peak in survey.peak} | {work.threads for work in works})
    if not counts:
        return None
    fullest = max(counts, key=lambda count: sum(len(work.points) for work in works if work.threads == count))
    titles = list(dict.fromkeys(work.title for work in works))
    controls = [
        select("Show", "work", [("all", "Everything"), *enumerate(titles)], "all"),
        select("Threads", "threads", [(count, str(count)) for count in counts], fullest),
    ]
    views = (
        view(survey, count, [work for work in works if work.threads == count], titles) for count in counts
    )
    return tag("div", tag("div", controls, class_="controls"), views, class_="scope")


def view(survey: Survey, threads: int, works: Sequence[Work], titles: Sequence[str]) -> Markup:
    peaks = [peak for peak in survey.peak if peak.threads == threads]
    levels = [level for level in survey.bandwidth if level.threads == threads]
    points = [point for work in works for point in work.points]
    numbered = [(titles.index(work.title), work) for work in works]
    lacking = [what for what, found in (("Peak", peaks), ("Bandwidth", levels)) if not found]
    absent = [(index, title) for index, title in enumerate(titles) if all(title != w.title for w in works)]
    was_not_measured = f" was not measured with {text.threads(threads)}."
    side = [
        legend(points),
        (note(what, was_not_measured) for what in lacking),
        (tag("p", name(title), was_not_measured, class_="note", data_work=index) for index, title in absent),
    ]
    drawing = None
    if peaks or levels or points:
        drawing = Chart(peaks, levels, points).draw([(index, work.points) for index, work in numbered])
    hint = "Point at a mark or tap it, or give the chart the focus and use the arrow keys."
    readout = tag("div", hint, class_="readout", role="status") if points else None
    return tag(
        "div",
        tag("div", drawing, tag("aside", readout, side), class_="card roofline"),
        (tag("div", tables(work), data_work=index) for index, work in numbered),
        data_threads=threads,
    )


def legend(points: Sequence[Point]) -> Markup:
    def entry(shape: Markup, precision: str, words: Content) -> Markup:
        return tag("li", tag("svg", shape, viewBox="-8 -8 16 16", class_=colour(precision)), words)

    kinds = {point.kind for point in points}
    swatch = tag("rect", x=-7, y=-3, width=14, height=6)
    return tag(
        "ul",
        (entry(symbol(kind, 0.04), "", words) for kind, words in KINDS.items() if kind in kinds),
        (
            entry(swatch, each, name(each))
            for each in dict.fromkeys(point.layer.precision for point in points)
        ),
        class_="legend",
    )


def tables(work: Work) -> Markup:
    def cells(layer: Layer) -> list[Content]:
        how = text.joined(layer.operator, layer.algorithm, layer.precision)
        return [[name(layer.name), tag("small", name(how))], measured(layer.ms)]

    placed = [[*cells(at.layer), text.figure(at.gops), text.figure(at.intensity)] for at in work.points]
    unplaced = [[*cells(layer), why_unplaced(layer)] for layer in work.unplaced]
    summary = f": {len(placed)} on the chart"
    if unplaced:
        ms = sum(layer.ms.median for layer in work.unplaced)
        summary += f"; {len(unplaced)} not on it, taking {text.figure(ms)} ms"
    return tag(
        "details",
        tag("summary", tag("b", name(work.title)), summary),
        table(["Layer", "ms", "GOP/s", "Operations per byte"], placed) if placed else None,
        table(["Layer not on the chart", "ms", "Reason"], unplaced) if unplaced else None,
    )


def why_unplaced(layer: Layer) -> str:
    return (
        "no operations counted"
        if not layer.flops
        else "no bytes counted"
        if not layer.bytes
        else "too quick to time"
    )
