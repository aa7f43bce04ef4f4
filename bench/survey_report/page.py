"""Puts the sections together as one page that loads nothing."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from survey_report import parts, text
from survey_report.comparison import Comparison
from survey_report.machines import machines
from survey_report.markup import Content, Markup, name, note, select, tag
from survey_report.ratios import ratios
from survey_report.roofline import roofline
from survey_report.survey import LEAST_CONFIDENCE, Survey


class Section(NamedTuple):
    heading: str
    explanation: str
    content: Content


INTRODUCTION = "Each figure is a median, with its interval in small type. A multiply-add is two operations."
COMPARISON = (
    "Each figure that a survey shares with the first, as a ratio: above 1 is faster, or takes less energy. "
    "It is marked as better (blue) or worse (orange) only where the two intervals do not overlap. "
    "Joules are compared only if they come from counters of the same names."
)
RANKS = (
    "Marks show the fastest of a precision, and each whose interval overlaps with it, "
    f"if the intervals have {LEAST_CONFIDENCE:.0%} confidence."
)
OF_EACH_SURVEY: list[tuple[str, str, Callable[[Survey], Content]]] = [
    (
        "Roofline",
        "The flat roofs are each precision's peak, and the slopes are the rate of reading from each level of "
        "memory. Bytes count inputs, weights and outputs once. Operations count as in the definition of "
        "the layer; Winograd does fewer, so it can lie above the roof.",
        roofline,
    ),
    ("Models", "The time of a whole inference. Shorter is faster.", parts.models),
    (
        "Convolutions",
        f"Shorter is faster. “Chosen” is the planner's choice. {RANKS}",
        parts.convolutions,
    ),
    (
        "GEMM",
        "Matrix products by each loop order. Longer is faster. Under each name is its ratio to the planned "
        f"one. {RANKS} “Packed” has B packed beforehand, so it is not ranked.",
        parts.gemm,
    ),
    (
        "Precisions",
        "The peak of each precision, and products with constant weights, each with its ratio to float32.",
        parts.precisions,
    ),
    ("Bandwidth", "Each level of memory, with the size of the data that was streamed.", parts.bandwidth),
    ("Kernels", "The innermost loops, each on its own. Longer is faster.", parts.kernels),
    ("Threads", "How much faster the same work runs on more threads.", parts.scaling),
    ("Energy", "Energy above idle, read from the machine's counters and never estimated.", parts.energy),
]


def sections(surveys: Sequence[Survey], comparison: Comparison) -> list[Section]:
    result = [Section("Machines", INTRODUCTION, machines(surveys))]
    for heading, explanation, show in OF_EACH_SURVEY:
        panels = [
            tag(
                "div",
                tag("p", name(text.title(index, survey)), class_="whose") if len(surveys) > 1 else None,
                show(survey) or note("This survey has no such figures."),
                data_survey=index,
            )
            for index, survey in enumerate(surveys)
        ]
        result.append(Section(heading, explanation, panels))
    if len(surveys) > 1:
        result.insert(2, Section("Comparison", COMPARISON, ratios(surveys, comparison)))
    return result


def embedded(file: str) -> tuple[Markup, str]:
    """A file of this package, and the source by which the Content-Security-Policy allows it."""
    source = Path(__file__).with_name(file).read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
    return Markup(source), f"'sha256-{digest}'"


def page(surveys: Sequence[Survey], comparison: Comparison) -> str:
    style, style_hash = embedded("page.css")
    script, script_hash = embedded("page.js")
    allowed = f"style-src {style_hash}; script-src {script_hash}"
    policy = f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'none'"
    shown = sections(surveys, comparison)
    choices = [(index, text.title(index, survey)) for index, survey in enumerate(surveys)]
    header = tag(
        "header",
        tag("h1", "Tilefold survey"),
        select("Survey", "survey", choices, 0) if len(surveys) > 1 else None,
        tag("nav", (tag("a", section.heading, href=f"#{section.heading.lower()}") for section in shown)),
    )
    main = (
        tag("section", tag("h2", heading), note(explanation), content, id=heading.lower())
        for heading, explanation, content in shown
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tilefold survey</title>
{tag("style", style)}
</head>
{tag("body", header, tag("main", main), tag("script", script), class_="scope")}
</html>
"""
