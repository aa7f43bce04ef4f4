"""Markdown tables of medians with their intervals. Every timing tool prints these; they need no package."""

import math
import platform
import subprocess
from collections.abc import Callable, Iterable, Sequence

from race.ratios import Estimate, median_of


def cpu_name() -> str:
    try:
        lines = subprocess.run(["lscpu"], capture_output=True, text=True, check=False).stdout.splitlines()
    except OSError:
        lines = []
    names = (line.partition(":")[2].strip() for line in lines if line.strip().startswith("Model name:"))
    return next(names, platform.machine())


def markdown(rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    """The first row is the header. The first `labels` columns are set left, and the others right."""
    columns = []
    for index, column in enumerate(zip(*rows, strict=True)):
        cells = [cell.replace("|", r"\|") for cell in column]
        width = max(3, *map(len, cells))
        cells.insert(1, "-" * width if index < labels else "-" * (width - 1) + ":")
        columns.append([cell.ljust(width) if index < labels else cell.rjust(width) for cell in cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def with_interval(middle: str, estimate: Estimate, show: Callable[[float], str]) -> str:
    return f"{middle} [{', '.join(map(show, estimate.interval))}]" if estimate.interval else middle


def figure_cell(samples: Iterable[float]) -> str:
    """The median, to three digits or in whole numbers."""
    estimate = median_of(list(samples))
    size = abs(float(f"{estimate.median:.3g}"))
    show = f"{{:,.{max(0, 2 - math.floor(math.log10(size))) if size else 0}f}}".format
    return with_interval(show(estimate.median), estimate, show)


def share_cell(share: Estimate) -> str:
    return with_interval(f"{share.median:.0%}", share, lambda end: f"{100 * end:.0f}")


def ratio_cell(ratio: Estimate | None, of_times: bool = False) -> str:
    """A loss is in bold: a speed under 1x, or a time over it."""
    if not ratio:
        return ""
    shown = round(ratio.median, 2)
    loses = shown > 1 if of_times else shown < 1
    return with_interval(f"**{shown:.2f}x**" if loses else f"{shown:.2f}x", ratio, "{:.2f}".format)
