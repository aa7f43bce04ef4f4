#!/usr/bin/env python3
"""Draws Tilefold's speed over each model's fastest rival, from the JSON that bench/compare writes."""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path

from race.turns import printable

# By thread count, then by model.
Speedups = dict[int, dict[str, float]]


def read_speedups(text: str) -> Speedups:
    heats: dict[tuple[int, str], dict[str, float]] = defaultdict(dict)
    paired: dict[tuple[int, str, str], float] = {}  # older files have only the times
    try:
        for record in json.loads(text):
            threads, model, runtime = int(record["threads"]), str(record["model"]), str(record["runtime"])
            heats[threads, model][runtime] = float(record["median_ms"])
            if "speedup" in record:
                paired[threads, model, runtime] = float(record["speedup"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError("this is not the JSON of bench/compare") from error
    speedups: Speedups = defaultdict(dict)
    for (threads, model), times in heats.items():
        rivals = [runtime for runtime in times if not runtime.startswith("tilefold")]
        if rivals and times.get("tilefold"):
            speedups[threads][model] = min(
                paired.get((threads, model, rival), times[rival] / times["tilefold"]) for rival in rivals
            )
    if not speedups:
        raise ValueError("no model has times for both Tilefold and a rival")
    return speedups


def draw(speedups: Speedups, title: str, picture: Path) -> None:
    import matplotlib.pyplot as plt

    models = list(dict.fromkeys(model for ratios in speedups.values() for model in ratios))
    figure, axes = plt.subplots(figsize=(7.5, 1.2 + 0.32 * len(models)), layout="constrained")
    height = 0.84 / len(speedups)
    for number, (threads, ratios) in enumerate(speedups.items()):
        places = [models.index(model) + (number + 0.5) * height - 0.42 for model in ratios]
        bars = axes.barh(places, ratios.values(), height, label=f"{threads} thread{'s' * (threads > 1)}")
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(models)), [printable(model) for model in models], parse_math=False)
    axes.set_title(title, parse_math=False, fontsize=10)
    axes.set(xlabel="Tilefold's speed over the fastest rival's", ylim=(len(models) - 0.5, -0.5))
    axes.margins(x=0.08)
    axes.legend()
    figure.savefig(picture, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="from bench/compare --json")
    parser.add_argument("picture", type=Path, help="a .png, .svg or .pdf file")
    parser.add_argument("--title", default="", help="such as the CPU's name")
    options = parser.parse_args()
    try:
        draw(read_speedups(options.results.read_text(encoding="utf-8-sig")), options.title, options.picture)
    except (ImportError, OSError, ValueError) as error:
        sys.exit(printable(f"chart: {error}"))


if __name__ == "__main__":
    main()
