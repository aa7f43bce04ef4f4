"""Shows a comparison: a table of ratios for each part of the survey."""

from __future__ import annotations

from collections.abc import Sequence

from survey_report import text
from survey_report.comparison import Change, Comparison, Figure, agreement
from survey_report.markup import Content, Markup, measured, name, table, tag
from survey_report.survey import Survey

SIGNS = {"better": "\N{BLACK UP-POINTING TRIANGLE} ", "worse": "\N{BLACK DOWN-POINTING TRIANGLE} "}
LONGEST_OPEN_TABLE = 12


def ratios(surveys: Sequence[Survey], comparison: Comparison) -> Content:
    titles = [name(text.title(index, survey)) for index, survey in enumerate(surveys)]
    summary = (
        tag("li", tag("b", titles[index]), tag("span", agreement(changes)))
        for index, changes in enumerate(comparison.changes, 1)
    )
    shared = [
        figure for figure in comparison.baseline if any(figure in other for other in comparison.changes)
    ]
    tables = (
        part_table(part, [figure for figure in shared if figure.part == part], titles, comparison)
        for part in dict.fromkeys(figure.part for figure in shared)
    )
    return [tag("ul", summary, class_="card agreement"), tables]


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
        open="" if len(figures) <= LONGEST_OPEN_TABLE else None,
    )


def cell(change: Change | None) -> Content:
    if not change:
        return tag("small", "not measured")
    ratio = f"{text.figure(change.ratio)}\N{MULTIPLICATION SIGN}" if change.ratio else "no ratio"
    return [
        tag("span", SIGNS.get(change.verdict), ratio, class_=f"ratio {change.verdict}"),
        " ",
        tag("small", f"{text.figure(change.value.median)} ({text.interval(change.value)})"),
    ]
