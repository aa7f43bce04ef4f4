"""The results, as Markdown tables and as JSON."""

import json
import math
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from race.conversions import NOT_CONVERTED
from race.options import FLOAT
from race.ratios import Estimate
from race.tables import figure_cell, markdown, ratio_cell
from race.turns import OURS, Heat, printable

SLOW_FACTORS = (1.5, 3)
TITLES = {
    OURS: "Tilefold",
    FLOAT: "Tilefold in float",
    "tilefold-direct": "Direct",
    "tilefold-im2col": "im2col",
    "tilefold-winograd": "Winograd",
    "onnxruntime": "ONNX Runtime",
    "onnxruntime-exact": "ONNX Runtime, exact",
    "openvino": "OpenVINO",
    "mnn": "MNN",
    "xnnpack": "XNNPACK",
}
BRIEF_REASONS = (NOT_CONVERTED, "wrong answer", "not delegated")


def title(runtime: str) -> str:
    return TITLES.get(runtime, runtime)


def time_cell(heat: Heat, runtime: str) -> str:
    return figure_cell(heat.rounds_ms[runtime]) if runtime in heat.rounds_ms else ""


def speed_column(heading: str, heats: Sequence[Heat], rivals: Sequence[str]) -> list[str]:
    """It ends with the geometric mean and the worst."""
    speeds = [heat.speedup(rivals) for heat in heats]
    column = [heading, *map(ratio_cell, speeds)]
    if not (timed := [speed for speed in speeds if speed]):
        return [*column, "", ""]
    mean = ratio_cell(Estimate(statistics.geometric_mean(speed.median for speed in timed), None))
    coverage = f" ({len(timed)} of {len(heats)})" if len(timed) < len(heats) else ""
    return [*column, mean + coverage, ratio_cell(min(timed, key=lambda speed: speed.median))]


def rivals_among(runtimes: Sequence[str]) -> list[str]:
    return [runtime for runtime in runtimes if runtime != OURS]


def model_table(heats: Sequence[Heat], runtimes: Sequence[str]) -> str:
    """Tilefold's time and its speed over each rival's, or only times if it did not race."""
    rivals = rivals_among(runtimes) if OURS in runtimes else []
    columns = [["Model", *(printable(heat.model) for heat in heats), "Geometric mean", "Worst"]]
    for name in runtimes:
        if name not in rivals:
            columns.append([f"{title(name)}, ms", *(time_cell(heat, name) for heat in heats), "", ""])
    columns += [speed_column(title(name), heats, [name]) for name in rivals]
    if len(rivals) > 1:
        columns.append(speed_column("The fastest", heats, rivals))
    rows = list(zip(*columns, strict=True))
    return markdown(rows if rivals else rows[:-2])


def operator_table(heats: Sequence[Heat], runtimes: Sequence[str]) -> str:
    """Worst first, after any case that has no ratio."""
    rivals = rivals_among(runtimes)
    slowdowns = {heat.model: ratio.inverse() for heat in heats if (ratio := heat.speedup(rivals))}
    rows = [["Case", *(f"{title(name)}, ms" for name in runtimes), "Time ratio"]]
    for heat in sorted(
        heats, key=lambda h: -slowdowns[h.model].median if h.model in slowdowns else -math.inf
    ):
        times = (time_cell(heat, name) for name in runtimes)
        rows.append([heat.model, *times, ratio_cell(slowdowns.get(heat.model), of_times=True)])
    if not slowdowns:
        return markdown(rows)
    medians = [ratio.median for ratio in slowdowns.values()]
    counts = (f"{sum(m > factor for m in medians)} take over {factor:g} times" for factor in SLOW_FACTORS)
    rival = title(rivals[0]) if len(rivals) == 1 else "the fastest rival"
    return (
        f"{markdown(rows)}\n\n{len(medians)} of {len(heats)} cases were timed. {' and '.join(counts)} "
        f"{rival}'s time. The geometric mean is {statistics.geometric_mean(medians):.2f} times."
    )


def brief(runtime: str, reason: str) -> str:
    """A peer's own words were printed as it failed."""
    if runtime.startswith(OURS):
        return reason
    return next((start for start in BRIEF_REASONS if reason.startswith(start)), "fails")


def remarks(heats: Sequence[Heat], runtimes: Sequence[str]) -> list[str]:
    """Why cells are empty, and what qualifies the others. Each is said once for all thread counts."""
    failed: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    notes = {}
    for runtime in runtimes:
        for heat in heats:
            if runtime in heat.failures:
                failed[runtime, brief(runtime, heat.failures[runtime])][heat.model] = None
            elif runtime in heat.notes:
                notes[runtime, heat.model] = heat.notes[runtime]
    lists = {
        "Not timed:": [
            f"- {title(who)}, {why}: {', '.join(models)}" for (who, why), models in failed.items()
        ],
        "Notes:": [f"- {title(who)} on {model}: {note}" for (who, model), note in notes.items()],
    }
    return ["\n".join([heading, "", *map(printable, lines)]) for heading, lines in lists.items() if lines]


def summary(heats: Sequence[Heat], runtimes: Sequence[str], operators: bool = False) -> str:
    table = operator_table if operators else model_table
    meaning = "time over the fastest rival's" if operators else "speed over the rival's"
    parts = [
        f"A ratio is Tilefold's {meaning}, and losses are in bold.\n"
        "Each figure is the median of the rounds, with its 95% interval if there were six or more."
    ]
    for threads in dict.fromkeys(heat.threads for heat in heats):
        parts += [f"Threads: {threads}", table([h for h in heats if h.threads == threads], runtimes)]
    return "\n\n".join([*parts, *remarks(heats, runtimes)])


def ratio_fields(ratio: Estimate | None) -> dict[str, Any]:
    return {"speedup": ratio.median, "speedup_interval": ratio.interval} if ratio else {}


def record(heat: Heat, runtime: str, isa: str | None) -> dict[str, Any]:
    fields = {"model": heat.model, "threads": heat.threads, "runtime": runtime}
    fields["median_ms"] = heat.median_ms(runtime)
    if runtime.startswith(OURS):
        fields["isa"] = isa
    if runtime in heat.notes:
        fields["note"] = heat.notes[runtime]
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
