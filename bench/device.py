"""How a model behaves on a device: beside other work, and in its first run.

Each sample is a new process. Contestants take short turns, each round gives a ratio, and the report has the
median of the rounds with its 95% interval. Use two cores, as with `taskset -c 0,1`, and let nothing else run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from race.options import positive
from race.ratios import paired_ratio
from race.rounds import take_turns
from race.tables import figure_cell, markdown, ratio_cell

Command = list[str]
Report = dict[str, float]


def reports(command: Command, copies: int = 1) -> list[Report]:
    """Runs the copies at once."""
    processes = [subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) for _ in range(copies)]
    outputs = [process.communicate()[0] for process in processes]
    if any(process.returncode != 0 for process in processes):
        sys.exit(f"failed: {' '.join(command)}")
    return [json.loads(output) for output in outputs]


def median_ms(command: Command) -> float:
    return reports(command)[0]["median_ms"]


@contextmanager
def busy_thread() -> Iterator[None]:
    # It also ends if this process is killed.
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"
    with subprocess.Popen([sys.executable, "-c", spin]) as process:
        try:
            yield
        finally:
            process.kill()


def busy_median_ms(command: Command) -> float:
    with busy_thread():
        return median_ms(command)


def crowded_worst_ms(command: Command) -> float:
    return max(report["max_ms"] for report in reports(command, copies=2))


def share_cores(arguments: argparse.Namespace) -> None:
    bench = ["bench", arguments.model, "--runs", str(arguments.runs)]
    several = {"The pool": [arguments.program, *bench]}
    if arguments.openmp:
        several["OpenMP"] = [arguments.program, *bench, "--openmp"]
    # Each case has what it measures of several threads, and the turn that it sets that against.
    one = [arguments.program, *bench, "--threads", "1"]
    turns: dict[object, Callable[[], float]] = {
        "quiet": partial(median_ms, one),
        "busy": partial(busy_median_ms, one),
    }
    cases = {
        "Quiet: median, over one thread's": (median_ms, "quiet"),
        "Beside a busy thread: median, over one thread's": (busy_median_ms, "busy"),
        "Two processes at once: worst run, over one quiet thread's median": (crowded_worst_ms, "quiet"),
    }
    if arguments.baseline:
        turns["baseline"] = partial(median_ms, [arguments.baseline, *bench])
        cases["Quiet: median, over the baseline's"] = (median_ms, "baseline")
    for measure, _ in cases.values():
        turns |= {(measure, name): partial(measure, command) for name, command in several.items()}
    times = take_turns(turns, arguments.rounds)
    rows = [["Time", *several]]
    for case, (measure, base) in cases.items():
        ratios = (paired_ratio(times[measure, name], times[base]) for name in several)
        rows.append([case, *(ratio_cell(ratio, of_times=True) for ratio in ratios)])
    print(markdown(rows))


def start(arguments: argparse.Namespace) -> None:
    def sample(file: str) -> tuple[float, ...]:
        first = reports([arguments.program, "run", file, "--input", arguments.input])[0]
        steady = median_ms([arguments.program, "bench", file, "--runs", "9"])
        return first["load_ms"], first["total_ms"], steady, (first["load_ms"] + first["total_ms"]) / steady

    rows = [
        [
            "File",
            "MiB",
            "Load and plan, ms",
            "First run, ms",
            "Steady run, ms",
            "First result over a steady run",
        ]
    ]
    with tempfile.TemporaryDirectory() as folder:
        files = {"ONNX": arguments.model, "Packed": str(Path(folder, "model.packed"))}
        pack = [arguments.program, "pack", arguments.model, "--output", files["Packed"]]
        subprocess.run(pack, stdout=sys.stderr, check=True)
        turns = {name: partial(sample, file) for name, file in files.items()}
        for name, samples in take_turns(turns, arguments.rounds).items():
            size = f"{Path(files[name]).stat().st_size / 2**20:.0f}"
            rows.append([name, size, *map(figure_cell, zip(*samples, strict=True))])
    print(markdown(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/release/tilefold")
    parser.add_argument("--rounds", type=positive, default=9)
    commands = parser.add_subparsers(required=True)
    cores = commands.add_parser("cores", help="share the cores with a busy thread, and with a second process")
    cores.add_argument("model")
    cores.add_argument("--runs", type=positive, default=200)
    cores.add_argument("--openmp", action="store_true", help="measure OpenMP too, in the same rounds")
    cores.add_argument("--baseline", help="another build of the program, to compare with on quiet cores")
    cores.set_defaults(measure=share_cores)
    first = commands.add_parser("start", help="time the first result, from a warm page cache")
    first.add_argument("model")
    first.add_argument("input")
    first.set_defaults(measure=start)
    arguments = parser.parse_args()
    arguments.measure(arguments)


if __name__ == "__main__":
    main()
