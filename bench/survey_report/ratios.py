"""Shows a comparison: an overview for each survey, and a table of ratios for each part."""

from __future__ import annotations

import math
from collections.abc import Sequence

from survey_report import text
from survey_report.comparison import Change, Comparison, Figure, agreement, by_part, overlapping
from survey_report.markup import Content, Markup, measured, name, percent, table, tag
from survey_report.survey import Survey

SIGNS = {"better": "\N{BLACK UP-POINTING TRIANGLE} ", "worse": "\N{BLACK DOWN-POINTING TRIANGLE} "}


def ratios(surveys: Sequence[Survey], comparison: Comparison) -> Content:
    titles = [name(text.title(index, survey)) for index, survey in enumerate(surveys)]
    found = [change.ratio for other in comparison.changes for change in other.values() if change.ratio]
    octaves = math.ceil(max([1, *(abs(math.log2(ratio)) for ratio in found)]))
    cards = (overview(titles[index], other, octaves) for index, other in enumerate(comparison.changes, 1))
    shared = [
        figure for figure in comparison.baseline if any(figure in other for other in comparison.changes)
    ]
    tables = (
        part_table(part, [figure for figure in shared if figure.part == part], titles, comparison)
        for part in dict.fromkeys(figure.part for figure in shared)
    )
    return [tag("div", cards, class_="grid filled"), tables]


def overview(title: Markup, changes: dict[Figure, Change], octaves: int) -> Markup:
    """A dot for each ratio, on a logarithmic scale that reaches `octaves` to either side of 1."""

    def strip(part: list[Change]) -> Markup:
        dots = (
            tag("circle", cx=percent((1 + math.log2(ratio) / octaves) / 2), cy=9, r=4, class_=verdict)
            for _, ratio, verdict in part
            if ratio
        )
        axes = [tag("line", x2="100%", y1=9, y2=9, class_="rule"), tag("line", x1="50%", x2="50%", y2=18)]
        return tag("svg", axes, dots, aria_hidden="true")

    scale = tag("div", (tag("span", words) for words in (f"1/{2**octaves:g}", "1", f"{2**octaves:g}")))
    rows = [[part, strip(each), overlapping(each)] for part, each in by_part(changes).items()]
    return tag(
        "article",
        tag("h3", title),
        tag("p", agreement(changes)),
        table(["Part", scale, "Overlap"], rows) if rows else None,
        class_="card overview",
    )


def part_table(part: str, figures: list[Figure], titles: list[Markup], comparison: Comparison) -> Markup:
    rows = []
    differing = 0
    for figure in figures:
        changes = [other.get(figure) for other in comparison.changes]
        differing += any(change.verdict in SIGNS for change in changes if change)
        heading = [name(figure.name), tag("small", name(text.joined(figure.detail, figure.unit)))]
        rows.append([heading, measured(comparison.baseline[figure]), *map(cell, changes)])
    return tag(
        "details",
        tag("summary", tag("b", part), f": {text.counted(len(figures), 'figure')}, {differing} different"),
        table(["Figure", *titles], rows),
    )


def cell(change: Change | None) -> Content:
    if not change:
        return tag("small", "not measured")
    ratio = text.times(change.ratio) if change.ratio else "no ratio"
    return [
        tag("span", SIGNS.get(change.verdict), ratio, class_=f"ratio {change.verdict}"),
        " ",
        tag("small", f"{text.figure(change.value.median)} ({text.interval(change.value)})"),
    ]
