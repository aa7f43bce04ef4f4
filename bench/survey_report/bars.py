"""A card of horizontal bars, each with its interval."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from survey_report.markup import Markup, colour, measured, name, percent, tag
from survey_report.survey import Estimate


class Bar(NamedTuple):
    name: str
    value: Estimate
    precision: str = ""
    detail: str = ""
    rank: str = ""  # "fastest" or "overlaps"
    chosen: bool = False


def card(title: str, subtitle: str, bars: Sequence[Bar]) -> Markup:
    # One wide interval must not shrink all the bars, so it may run off the end.
    longest = min(max(bar.value.high for bar in bars), 1.4 * max(bar.value.median for bar in bars))
    rows = (row(bar, longest if longest > 0 else 1) for bar in bars)
    return tag("article", tag("h3", name(title)), tag("p", subtitle), tag("table", rows), class_="card bars")


def row(bar: Bar, longest: float) -> Markup:
    median, low, high = (percent(min(max(value / longest, 0), 1)) for value in bar.value)
    caps = [percent(end / longest) for end in (bar.value.low, bar.value.high) if 0 <= end <= longest]
    drawing = tag(
        "svg",
        tag("rect", y=2, width=median, height=14, rx=2),
        tag("line", x1=low, x2=high, y1=9, y2=9),
        (tag("line", x1=cap, x2=cap, y1=5, y2=13) for cap in caps),
        class_=colour(bar.precision),
        aria_hidden="true",
    )
    remarks = [
        tag("mark", bar.rank, class_=bar.rank) if bar.rank else None,
        tag("mark", "chosen", class_="chosen") if bar.chosen else None,
        tag("small", bar.detail) if bar.detail else None,
    ]
    heading = tag("th", tag("div", name(bar.name), remarks), scope="row")
    return tag("tr", heading, tag("td", drawing), tag("td", measured(bar.value)))
