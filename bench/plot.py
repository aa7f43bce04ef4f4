#!/usr/bin/env python3
"""Plots the JSON that microbench writes with --benchmark_out."""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A series keeps its colour in every panel.
COLOURS = {
    "auto": "#222222",
    "direct": "#0072b2",
    "im2col": "#56b4e9",
    "winograd_f2": "#e6c200",
    "winograd_f4": "#e69f00",
    "winograd_f6": "#d55e00",
    "unpacked": "#56b4e9",
    "cold": "#009e73",
    "BLIS": "#999999",
    "input": "#e69f00",
}


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str


@dataclass(frozen=True)
class Bar:
    chart: Chart
    group: str
    series: str
    value: float


@dataclass
class Results:
    caption: str
    peak: float | None = None
    # Repetitions give one bar several values.
    charts: dict[Chart, dict[tuple[str, str], list[float]]] = field(default_factory=dict)


def bars_of(run: dict[str, Any]) -> list[Bar]:
    """The bars that one benchmark gives."""
    parts = [p for p in run["name"].split("/") if p != "manual_time" and ":" not in p]
    match parts:
        case ["machine", kind, level]:
            return [Bar(Chart("Bandwidth", "GB/s"), f"{kind} {level}", "", run["gb_per_s"])]
        case ["kernel", *name] if "gflops" in run:
            return [
                Bar(Chart("Arithmetic kernels", "% of peak"), " ".join(name), "", 100 * run["peak_share"])
            ]
        case ["kernel", *name]:
            return [Bar(Chart("Streaming kernels", "GB/s"), " ".join(name), "", run["gb_per_s"])]
        case ["gemm", shape, form]:
            speeds = {form: run["gflops"], "BLIS": run.get("blis_gflops")}
            return [Bar(Chart("GEMM, MxNxK", "GFLOP/s"), shape, s, v) for s, v in speeds.items() if v]
        case ["conv", network, layer, algorithm, weights]:
            return [Bar(Chart(f"{network}, {weights} weights", "GFLOP/s"), layer, algorithm, run["gflops"])]
        case ["denormals", layer, algorithm]:
            chart = Chart("Denormal operands", "time over that for normal ones")
            return [
                Bar(chart, f"{layer}\n{algorithm}", s, run[f"{s}_slowdown"]) for s in ("weights", "input")
            ]
        case ["error", layer, algorithm]:
            chart = Chart("Error against double precision", "relative L2 error, millionths")
            return [Bar(chart, layer, algorithm, 1e6 * run["relative_error"])]
    return []


def read_results(text: str) -> Results:
    """Raises ValueError unless the text is microbench's and has something to plot."""
    try:
        report = json.loads(text)
        results = Results(f"{report['context']['isa']}, threads: {report['context']['threads']}")
        for run in report["benchmarks"]:
            if run["run_type"] == "aggregate" and run["aggregate_name"] != "median":
                continue
            if run["run_name"].startswith("machine/peak"):
                results.peak = run["gflops"]
            for bar in bars_of(run | {"name": run["run_name"]}):
                chart = results.charts.setdefault(bar.chart, defaultdict(list))
                chart[bar.group, bar.series].append(float(bar.value))
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"not the JSON of microbench ({error})") from error
    if not results.charts:
        raise ValueError("no results to plot")
    return results


def draw(axes: "Axes", chart: Chart, values: dict[tuple[str, str], list[float]], peak: float | None) -> None:
    groups = list(dict.fromkeys(group for group, _ in values))
    members = {group: [series for g, series in values if g == group] for group in groups}
    width = 0.8 / max(map(len, members.values()))
    for series in dict.fromkeys(series for _, series in values):
        shown = [group for group in groups if series in members[group]]
        places = [
            groups.index(g) + width * (members[g].index(series) - (len(members[g]) - 1) / 2) for g in shown
        ]
        heights = [statistics.median(values[group, series]) for group in shown]
        axes.bar(places, heights, width, label=series, color=COLOURS.get(series, COLOURS["direct"]))
    if peak and chart.unit == "GFLOP/s":
        axes.axhline(peak, color="#666666", linestyle="--", linewidth=1, label="FMA peak")
    axes.set_xticks(range(len(groups)), groups, rotation=30, ha="right", rotation_mode="anchor", fontsize=8)
    axes.set_title(chart.title, loc="left", fontweight="bold")
    axes.set_ylabel(chart.unit)
    axes.margins(x=0.01)
    axes.set_axisbelow(True)
    axes.grid(axis="y", color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def plot(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(14, 0.4 + 3.6 * len(results.charts)), layout="constrained")
    figure.suptitle(f"Tilefold microbenchmarks ({results.caption})")
    for row, (chart, values) in enumerate(results.charts.items(), 1):
        draw(figure.add_subplot(len(results.charts), 1, row), chart, values, results.peak)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a JSON file")
    parser.add_argument("picture", type=Path, help="a .png, .svg or .pdf file to write")
    arguments = parser.parse_args()
    try:
        results = read_results(arguments.results.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        sys.exit(f"plot.py: {arguments.results}: {error}")
    try:
        plot(results, arguments.picture)
    except ImportError:
        sys.exit("plot.py: this needs matplotlib (python3-matplotlib on Debian and Ubuntu)")
    except (OSError, ValueError) as error:
        sys.exit(f"plot.py: {arguments.picture}: {error}")


if __name__ == "__main__":
    main()
