#!/usr/bin/env python3
"""Each model's share of the arithmetic limit on one thread: the peak, with F(4,3) wherever it applies.

Needs the `release` preset built, and the packages of bench/requirements.txt.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from race import RaceError
from race.case import Case
from race.models import default_models, model_cases
from race.options import BUILD, positive
from race.ratios import median_of
from race.tables import markdown, share_cell
from race.tilefold import Tilefold
from race.turns import printable, runs_in

PROGRAM = BUILD / "release/tilefold"
MICROBENCH = BUILD / "release/bench/microbench"
F43_SAVING = 4
TURN_MS = 100


def least_flops(layers: list[dict[str, Any]]) -> float:
    """Takes a profile with F(4,3) forced, which therefore names it wherever it applies."""
    return sum(
        float(layer["gflops"] or 0) * float(layer["median_ms"]) * 1e6 / saving(layer["algorithm"])
        for layer in layers
    )


def saving(algorithm: str) -> int:
    return F43_SAVING if algorithm == "winograd F(4,3)" else 1


def peak_gflops() -> float:
    options = ["--benchmark_filter=^machine/peak", "--benchmark_min_time=0.1", "--benchmark_format=json"]
    output = subprocess.check_output([MICROBENCH, *options], stderr=subprocess.DEVNULL)
    return float(json.loads(output)["benchmarks"][0]["gflops"])


def row(case: Case, rounds: int) -> list[str]:
    forced, usual = Tilefold(PROGRAM, case, 1, "winograd-f4"), Tilefold(PROGRAM, case, 1)
    try:
        flops = least_flops(forced.profile())
        runs = runs_in(TURN_MS, usual.turn(1, 1))
        share = median_of([flops / 1e6 / peak_gflops() / usual.turn(1, runs) for _ in range(rounds)])
    finally:
        forced.close()
        usual.close()
    return [printable(case.name), f"{flops / 1e9:.3g}", share_cell(share)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", metavar="MODEL", help="as for bench/compare")
    parser.add_argument("--models-dir", type=Path, default=BUILD / "models", metavar="DIR")
    parser.add_argument("--rounds", type=positive, default=6, metavar="N")
    options = parser.parse_args()
    cases = model_cases(options.models or default_models(False, options.models_dir), options.models_dir)
    rows = [row(case, options.rounds) for case in cases]
    print(markdown([["Model", "Least GFLOP", "Share of the limit"], *rows]))


if __name__ == "__main__":
    try:
        main()
    except (RaceError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(printable(f"limit: {error}"))
