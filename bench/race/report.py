"""The results, as Markdown tables and as JSON."""

import json
import platform
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from race.turns import Heat, printable

OURS = "tilefold"


def cpu_name() -> str:
    try:
        lines = subprocess.run(["lscpu"], capture_output=True, text=True, check=False).stdout.splitlines()
    except OSError:
        lines = []
    names = (line.partition(":")[2].strip() for line in lines if line.strip().startswith("Model name:"))
    return next(names, platform.machine())


def speedup(heat: Heat, rivals: Sequence[str]) -> float | None:
    """Tilefold's speed over that of the fastest of `rivals`."""
    times = [heat.median_ms[rival] for rival in rivals if rival in heat.median_ms]
    return min(times) / heat.median_ms[OURS] if times and OURS in heat.median_ms else None


def mean_speedup(heats: Sequence[Heat], rivals: Sequence[str]) -> str:
    ratios = [ratio for heat in heats if (ratio := speedup(heat, rivals))]
    if not ratios:
        return "-"
    coverage = f" ({len(ratios)} of {len(heats)})" if len(ratios) < len(heats) else ""
    return f"{statistics.geometric_mean(ratios):.2f}x{coverage}"


def time_cell(heat: Heat, runtime: str) -> str:
    if runtime not in heat.median_ms:
        return "-"
    ratio = speedup(heat, [runtime]) if runtime != OURS else None
    return f"{heat.median_ms[runtime]:#.4g}".rstrip(".") + (f" ({ratio:.2f}x)" if ratio else "")


def markdown(rows: Sequence[Sequence[str]]) -> str:
    first, *others = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in others)]
    padded = [[row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in (rows[0], rule, *rows[1:])]
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def table(heats: Sequence[Heat], runtimes: Sequence[str]) -> str:
    rivals = [runtime for runtime in runtimes if runtime != OURS]
    rows = [["model", *runtimes]]
    rows += [[printable(heat.model), *(time_cell(heat, name) for name in runtimes)] for heat in heats]
    if OURS in runtimes and rivals:
        rows.append(["geometric mean", *("" if n == OURS else mean_speedup(heats, [n]) for n in runtimes)])
    if OURS in runtimes and len(rivals) > 1:
        column = ["over the fastest", *(mean_speedup(group, rivals) for group in (*zip(heats), heats))]
        rows = [[*row, cell] for row, cell in zip(rows, column, strict=True)]
    return markdown(rows)


def summary(heats: Sequence[Heat], runtimes: Sequence[str]) -> str:
    parts = ["Median milliseconds per run, and Tilefold's speed over each: above 1x, Tilefold is faster."]
    for threads in dict.fromkeys(heat.threads for heat in heats):
        parts += [f"Threads: {threads}", table([h for h in heats if h.threads == threads], runtimes)]
    failures = [
        printable(f"- {runtime} on {heat.model}, threads {heat.threads}: {reason}")
        for heat in heats
        for runtime, reason in heat.failures.items()
    ]
    if failures:
        parts += ["Not timed:", "\n".join(failures)]
    return "\n\n".join(parts)


def write_json(heats: Sequence[Heat], path: Path) -> None:
    records = [
        {"model": heat.model, "threads": heat.threads, "runtime": runtime, "median_ms": median_ms}
        for heat in heats
        for runtime, median_ms in heat.median_ms.items()
    ]
    text = json.dumps(records, indent=2) + "\n"
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        path.write_text(text)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        fresh = Path(staging, path.name)
        fresh.write_text(text)
        fresh.replace(path)
