"""How names and figures are written, on the page and in the terminal."""

from __future__ import annotations

import unicodedata

from survey_report.survey import Estimate, Survey

UNSEEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}  # controls, bidi controls, lone surrogates and line separators
JOINERS = "\u200c\u200d"  # ordinary in Persian, in Indic scripts and in emoji


def printable(text: str) -> str:
    """Spells out, as Python would, each character that could hide or reorder its neighbours."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in UNSEEN and c not in JOINERS else c for c in text
    )


def figure(value: float) -> str:
    """Three significant digits, or all that stand before the point."""
    if value == 0:
        return "0"
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(0, 2 - exponent)}f}" if -6 < exponent < 9 else f"{value:.2e}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}\N{MULTIPLICATION SIGN}"


def interval(estimate: Estimate) -> str:
    dash = " to " if estimate.low < 0 else "\N{EN DASH}"
    return f"{figure(estimate.low)}{dash}{figure(estimate.high)}"


def size(count: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= scale:
            return f"{count / scale:.4g} {unit}"
    return f"{count:g} B"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def threads(count: int) -> str:
    return counted(count, "thread")


def joined(*parts: str) -> str:
    return " \N{MIDDLE DOT} ".join(part for part in parts if part)


def title(index: int, survey: Survey) -> str:
    """With a number, as two surveys of one board have the same label."""
    return f"{index + 1}. {survey.label or survey.file}"


def clipped(name: str) -> str:
    """For a label in a chart, where text cannot wrap."""
    return name if len(name) <= 16 else name[:15] + "\N{HORIZONTAL ELLIPSIS}"
