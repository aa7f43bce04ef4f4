"""A card for each survey: where and how it ran, and what it warns of."""

from __future__ import annotations

from collections.abc import Sequence

from survey_report import text
from survey_report.markup import Markup, name, tag
from survey_report.survey import Survey


def machines(surveys: Sequence[Survey]) -> Markup:
    return tag("div", (card(index, survey) for index, survey in enumerate(surveys)), class_="grid filled")


def card(index: int, survey: Survey) -> Markup:
    machine, library = survey.machine, survey.library
    caches = {"L1": machine.l1, "L2": machine.l2, "L3": machine.l3}
    passes = "1 pass" if survey.passes == 1 else f"{survey.passes} passes"
    confidence = f"{survey.confidence:.1%} intervals" if survey.confidence else "no stated confidence"
    facts = {
        "CPU": text.joined(
            machine.cpu, machine.architecture, machine.isa, text.counted(machine.cores, "core")
        ),
        "Caches": text.joined(*(f"{level} {text.size(size)}" for level, size in caches.items() if size)),
        "Tilefold": text.joined(library.version, library.commit, library.compiler),
        "Run": text.joined(survey.mode, f"{passes} in {survey.seconds:.0f} s", confidence),
        "File": text.joined(survey.file, survey.date),
    }
    warnings = survey.warnings + [
        ("failed", f"{model.name}: {model.error}") for model in survey.failed_models
    ]
    return tag(
        "article",
        tag("h3", name(text.title(index, survey))),
        tag("dl", ([tag("dt", term), tag("dd", name(fact or "unknown"))] for term, fact in facts.items())),
        (tag("p", tag("b", name(kind)), " ", name(words), class_="warning") for kind, words in warnings),
        class_="card",
    )
