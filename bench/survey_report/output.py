"""Writes the page whole or not at all, and never over a survey."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from survey_report import ReportError


def write_page(page: str, output: Path, inputs: Sequence[Path]) -> None:
    try:
        check_target(output, inputs)
        target = Path(os.path.realpath(output))  # a symbolic link is followed, not replaced
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".report-") as folder:
            draft = Path(folder, "page")
            draft.write_bytes(page.encode())
            draft.replace(target)
    except OSError as error:
        raise ReportError(f"{output}: cannot write it: {error.strerror}") from None


def check_target(output: Path, inputs: Sequence[Path]) -> None:
    if output.exists():
        if any(output.samefile(survey) for survey in inputs):
            raise ReportError(f"{output}: the output is one of the surveys")
        if not output.is_file():
            raise ReportError(f"{output}: the output must be an ordinary file")
    # `--output *.json` would otherwise lose the first survey.
    if output.suffix.lower() == ".json":
        raise ReportError(f"{output}: the output is an HTML page, so its name may not end in .json")
