"""The results, as Markdown tables and as JSON."""

import json
import math
import platform
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from race.ratios import Ratio
from race.turns import OURS, Heat, printable

SLOW_FACTORS = (1.5, 3)


def cpu_name() -> str:
    try:
        lines = subprocess.run(["lscpu"], capture_output=True, text=True, check=False).stdout.splitlines()
    except OSError:
        lines = []
    names = (line.partition(":")[2].strip() for line in lines if line.strip().startswith("Model name:"))
    return next(names, platform.machine())


def markdown(rows: Sequence[Sequence[str]]) -> str:
    first, *others = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in others)]
    padded = [[row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in (rows[0], rule, *rows[1:])]
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def ratio_cell(ratio: Ratio | None) -> str:
    if not ratio:
        return "-"
    return f"{ratio.median:.2f}x" + (" [{:.2f}, {:.2f}]".format(*ratio.interval) if ratio.interval else "")


def time_cell(heat: Heat, runtime: str) -> str:
    return f"{heat.median_ms(runtime):#.4g}".rstrip(".") if runtime in heat.rounds_ms else "-"


def rival_cell(heat: Heat, rival: str) -> str:
    ratio = heat.speedup([rival])
    return time_cell(heat, rival) + (f" ({ratio_cell(ratio)})" if ratio else "")


def mean_and_worst(heats: Sequence[Heat], rivals: Sequence[str]) -> list[str]:
    ratios = [ratio for heat in heats if (ratio := heat.speedup(rivals))]
    if not ratios:
        return ["-", "-"]
    coverage = f" ({len(ratios)} of {len(heats)})" if len(ratios) < len(heats) else ""
    mean = statistics.geometric_mean(ratio.median for ratio in ratios)
    return [f"{mean:.2f}x{coverage}", ratio_cell(min(ratios, key=lambda ratio: ratio.median))]


def rivals_among(runtimes: Sequence[str]) -> list[str]:
    return [runtime for runtime in runtimes if runtime != OURS]


def model_table(heats: Sequence[Heat], runtimes: Sequence[str]) -> str:
    rivals = rivals_among(runtimes)
    columns = [["model", *(printable(heat.model) for heat in heats), "geometric mean", "worst"]]
    for name in runtimes:
        if name == OURS:
            columns.append([name, *(time_cell(heat, name) for heat in heats), "", ""])
        else:
            columns.append([name, *(rival_cell(h, name) for h in heats), *mean_and_worst(heats, [name])])
    if OURS in runtimes and len(rivals) > 1:
        cells = (ratio_cell(heat.speedup(rivals)) for heat in heats)
        columns.append(["over the fastest", *cells, *mean_and_worst(heats, rivals)])
    rows = list(zip(*columns, strict=True))
    return markdown(rows if OURS in runtimes and rivals else rows[:-2])


def operator_table(heats: Sequence[Heat], runtimes: Sequence[str]) -> str:
    """Worst first, after any case that has no ratio."""
    rivals = rivals_among(runtimes)
    slowdowns = {heat.model: ratio.inverse() for heat in heats if (ratio := heat.speedup(rivals))}
    rows = [["case", *runtimes, "time ratio"]]
    for heat in sorted(
        heats, key=lambda h: -slowdowns[h.model].median if h.model in slowdowns else -math.inf
    ):
        times = (time_cell(heat, name) for name in runtimes)
        rows.append([heat.model, *times, ratio_cell(slowdowns.get(heat.model))])
    if not slowdowns:
        return markdown(rows)
    medians = [ratio.median for ratio in slowdowns.values()]
    counts = (f"{sum(m > factor for m in medians)} take over {factor:g} times" for factor in SLOW_FACTORS)
    rival = rivals[0] if len(rivals) == 1 else "the fastest rival"
    return (
        f"{markdown(rows)}\n\n{len(medians)} of {len(heats)} cases were timed. {' and '.join(counts)} "
        f"{rival}'s time. The geometric mean is {statistics.geometric_mean(medians):.2f} times."
    )


def summary(heats: Sequence[Heat], runtimes: Sequence[str], operators: bool = False) -> str:
    table = operator_table if operators else model_table
    if operators:
        meaning = "time over the fastest rival's: above 1x, Tilefold is slower"
    else:
        meaning = "speed over each: above 1x, Tilefold is faster"
    parts = [
        f"Median milliseconds per run, and Tilefold's {meaning}.\n"
        "A ratio is the median of the rounds' ratios, with its 95% interval if there were six or more."
    ]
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


def ratio_fields(ratio: Ratio | None) -> dict[str, Any]:
    return {"speedup": ratio.median, "speedup_interval": ratio.interval} if ratio else {}


def record(heat: Heat, runtime: str, isa: str | None) -> dict[str, Any]:
    fields = {"model": heat.model, "threads": heat.threads, "runtime": runtime}
    fields["median_ms"] = heat.median_ms(runtime)
    if runtime.startswith(OURS):
        fields["isa"] = isa
    rivals = rivals_among(list(heat.rounds_ms)) if runtime == OURS else [runtime]
    if runtime == OURS and rivals:
        fields["fastest_rival"] = heat.fastest(rivals)
    return fields | ratio_fields(heat.speedup(rivals)) | {"rounds_ms": heat.rounds_ms[runtime]}


def write_json(heats: Sequence[Heat], path: Path, isa: str | None) -> None:
    records = [record(heat, runtime, isa) for heat in heats for runtime in heat.rounds_ms]
    text = json.dumps(records, indent=2) + "\n"
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        path.write_text(text)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        fresh = Path(staging, path.name)
        fresh.write_text(text)
        fresh.replace(path)
