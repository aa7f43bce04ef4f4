"""How much longer a run takes from Python than from C++.

The installed package's `tilefold bench` stands for C++, so both sides run the same machine code. They take
short turns on one core, and each times single runs with its own clock.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

import tilefold
from race.options import positive
from race.tables import figure_cell, markdown


def python_turn(model: str) -> Callable[[int], float]:
    session = tilefold.InferenceSession(model, threads=1)
    random = np.random.default_rng(0)
    feed = {
        arg.name: random.random([size if isinstance(size, int) else 1 for size in arg.shape]).astype(
            arg.dtype
        )
        for arg in session.get_inputs()
    }

    def median_microseconds(runs: int) -> float:
        times = []
        for _ in range(runs):
            start = time.perf_counter_ns()
            session.run(None, feed)
            times.append(time.perf_counter_ns() - start)
        return statistics.median(times) / 1e3

    return median_microseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=positive, default=100)
    parser.add_argument("--runs", type=positive, default=1000, help="in each turn")
    options = parser.parse_args()

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    try:
        from_python = python_turn(options.model)
    except tilefold.Error as error:
        sys.exit(str(error))
    command = [sys.executable, "-m", "tilefold", "bench", options.model, "--threads=1", "--turns", "--json"]
    rounds = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bench:
        assert bench.stdin and bench.stdout
        for _ in range(options.rounds + 1):
            print(options.runs, file=bench.stdin, flush=True)
            rounds.append((json.loads(bench.stdout.readline())["median_ms"] * 1e3, from_python(options.runs)))
    del rounds[0]  # it has warmed both sides up

    columns = *zip(*rounds, strict=True), (python - native for native, python in rounds)
    print(f"CPU: {tilefold.cpu_info().name}\n")
    print(
        markdown(
            [["From C++, µs", "From Python, µs", "Python adds, µs"], [*map(figure_cell, columns)]], labels=0
        )
    )


if __name__ == "__main__":
    main()
