"""Builds HTML and SVG. Every string is escaped unless `tag` made it, so a name cannot become markup."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import Union

from survey_report import text
from survey_report.survey import Estimate


class Markup(str):
    """Text that needs no more escaping."""


Content = Union[str, None, Iterable["Content"]]


def render(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(html.escape(text.printable(content)))
    return Markup("".join(map(render, content or ())))


def tag(element: str, /, *children: Content, **attributes: object) -> Markup:
    """`class_` and `data_survey` stand for `class` and `data-survey`. An attribute of None is left out."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{render(str(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{element}{written}>{render(children)}</{element}>")


def percent(fraction: float) -> str:
    """Charts are laid out in percentages, so that they fit any screen and their text keeps its size."""
    return f"{100 * fraction:.2f}%"


def colour(precision: str) -> str:
    """The class that gives a precision its colour."""
    return precision if precision in ("float32", "float16", "int8") else "other"


def name(words: str) -> Markup:
    """A name from a file, of any length and in either direction. A path wraps at slashes."""
    return tag("bdi", Markup("/<wbr>".join(map(render, words.split("/")))), class_="name")


def note(*children: Content) -> Markup:
    return tag("p", children, class_="note")


def measured(estimate: Estimate) -> list[Content]:
    return [tag("b", text.figure(estimate.median)), " ", tag("small", text.interval(estimate))]


def table(headings: Sequence[Content], rows: Iterable[Sequence[Content]]) -> Markup:
    """The first cell of a row names it."""
    head = tag("tr", (tag("th", heading, scope="col") for heading in headings))
    body = (tag("tr", tag("th", row[0], scope="row"), (tag("td", cell) for cell in row[1:])) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", body)), class_="scrolls")


def select(label: str, key: str, options: Iterable[tuple[object, str]], chosen: object) -> Markup:
    """page.js shows only the elements whose `data-KEY` is the chosen value, within the enclosing `.scope`."""
    choices = (
        tag("option", words, value=value, selected="" if value == chosen else None)
        for value, words in options
    )
    return tag("label", tag("span", label), tag("select", choices, name=key, autocomplete="off"))
