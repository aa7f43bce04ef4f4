"""The command line of bench/report."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import NoReturn

from survey_report import ReportError
from survey_report.comparison import agreement, by_part, compare, overlapping
from survey_report.output import write_page
from survey_report.page import page
from survey_report.reading import read_survey
from survey_report.text import printable


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def parse_options() -> argparse.Namespace:
    parser = Parser(
        prog="bench/report",
        description="Makes one self-contained HTML page from surveys. Given several, it also prints how many "
        "of their figures agree with those of the first, within their intervals.",
    )
    parser.add_argument(
        "surveys", metavar="SURVEY.json", type=Path, nargs="+", help="the first is the baseline"
    )
    parser.add_argument(
        "--output", metavar="FILE", type=Path, default=Path("report.html"), help="report.html by default"
    )
    return parser.parse_intermixed_args()


def say(line: str) -> None:
    encoding = sys.stdout.encoding
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def report(paths: list[Path], output: Path) -> None:
    surveys = [read_survey(path) for path in paths]
    comparison = compare(surveys)
    write_page(page(surveys, comparison), output, paths)
    for index, survey in enumerate(surveys):
        for _, warning in survey.warnings:
            say(f"{paths[index]} warns: {warning}")
    for index, changes in enumerate(comparison.changes, 1):
        say(f"{paths[index]} against {paths[0]}: {agreement(changes)}")
        if changes:
            say("  " + ", ".join(f"{part} {overlapping(each)}" for part, each in by_part(changes).items()))
    say(f"Wrote {output}")


def main() -> None:
    options = parse_options()
    try:
        report(options.surveys, options.output)
    except ReportError as error:
        sys.exit(printable(f"report: {error}"))
    except KeyboardInterrupt:
        sys.exit("report: interrupted")
