"""The speed of an Mx4096x4096 product with low-bit weights over that with float32 ones, both cold.

Needs the `release` preset built. Its microbench times the two in turns, and a repetition of that is a round.
"""

import argparse
import json
import subprocess
from collections import defaultdict

from race.options import BUILD, positive
from race.ratios import median_of
from race.tables import markdown, ratio_cell

ROWS_OF_A = ("1", "4", "16", "128")
SUITES = {"low_bit": "float32", "low_bit_dots": "int8"}  # with the type of their activations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=6)
    command = [
        str(BUILD / "release/bench/microbench"),
        f"--benchmark_filter=^low_bit(_dots)?/({'|'.join(ROWS_OF_A)})x4096x4096/int[48](/|$)",
        f"--benchmark_repetitions={parser.parse_args().rounds}",
        "--benchmark_enable_random_interleaving",
        "--benchmark_min_time=0.1",
        "--benchmark_format=json",
    ]
    speeds = defaultdict(list)
    for run in json.loads(subprocess.check_output(command))["benchmarks"]:
        if run["run_type"] == "iteration":
            suite, shape, weights = run["name"].split("/")[:3]
            speeds[suite, weights, shape.partition("x")[0]].append(run["over_float32"])
    rows = [["Rows of A", *ROWS_OF_A]]
    for suite, activations in SUITES.items():
        for bits in (4, 8):
            cells = (ratio_cell(median_of(speeds[suite, f"int{bits}", m])) for m in ROWS_OF_A)
            rows.append([f"{bits} bits, {activations} activations", *cells])
    print(markdown(rows))


if __name__ == "__main__":
    main()
