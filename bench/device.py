"""How a model behaves on a device: beside other work, and in its first run.

Each sample is a new process. Contestants take short turns, each round gives a ratio, and the table has the
median of the rounds. Use two cores, as with `taskset -c 0,1`, and let nothing else run.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def summary(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def share_cores(arguments: argparse.Namespace) -> None:
    bench = ["bench", arguments.model, "--runs", str(arguments.runs)]
    one = [arguments.program, *bench, "--threads", "1"]
    contestants = {"default": [arguments.program, *bench], "--openmp": [arguments.program, *bench, "--openmp"]}
    if arguments.baseline:
        contestants["baseline"] = [arguments.baseline, *bench]
    cases = ("Quiet: median", "Beside a busy thread: median", "Two processes: worst run")
    ratios: dict[str, dict[str, list[float]]] = {name: {case: [] for case in cases} for name in contestants}
    for _ in range(arguments.rounds):
        for name, command in contestants.items():
            quiet = median_ms(one)
            ratios[name][cases[0]].append(median_ms(command) / quiet)
            ratios[name][cases[2]].append(max(report["max_ms"] for report in reports(command, 2)) / quiet)
            with busy_thread():
                ratios[name][cases[1]].append(median_ms(command) / median_ms(one))
    print("Time over one thread's. For two processes, that is its median on quiet cores.\n")
    print("| Threads |", " | ".join(cases), "|\n|---|--:|--:|--:|")
    for name, columns in ratios.items():
        print("|", name, "|", " | ".join(summary(column) for column in columns.values()), "|")


def start(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        packed = str(Path(folder, "model.packed"))
        subprocess.run([arguments.program, "pack", arguments.model, "--output", packed], check=True)
        files = {"ONNX": arguments.model, "packed": packed}
        samples: dict[str, list[tuple[float, float, float]]] = {name: [] for name in files}
        for _ in range(arguments.rounds):
            for name, file in files.items():
                first = reports([arguments.program, "run", file, "--input", arguments.input])[0]
                steady = median_ms([arguments.program, "bench", file, "--runs", "9"])
                samples[name].append((first["load_ms"], first["total_ms"], steady))
    print("| File | Load and plan, ms | First run, ms | Steady run, ms | First result over a steady run |")
    print("|---|--:|--:|--:|--:|")
    for name, rows in samples.items():
        times = " | ".join(f"{statistics.median(column):.1f}" for column in zip(*rows, strict=True))
        print("|", name, "|", times, "|", summary([(load + run) / steady for load, run, steady in rows]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/release/tilefold")
    parser.add_argument("--rounds", type=int, default=9)
    commands = parser.add_subparsers(required=True)
    cores = commands.add_parser("cores", help="share the cores with a busy thread, and with a second process")
    cores.add_argument("model")
    cores.add_argument("--runs", type=int, default=200)
    cores.add_argument("--baseline", help="another build of the program, with its default threads")
    cores.set_defaults(measure=share_cores)
    first = commands.add_parser("start", help="time the first result, from a warm page cache")
    first.add_argument("model")
    first.add_argument("input")
    first.set_defaults(measure=start)
    arguments = parser.parse_args()
    arguments.measure(arguments)


if __name__ == "__main__":
    main()
