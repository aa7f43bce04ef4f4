"""How a model behaves on a device: beside other work, and in its first run.

Each sample is a new process. Contestants take short turns, each round gives a ratio, and the report has the
median and range of the rounds. Use two cores, as with `taskset -c 0,1`, and let nothing else run.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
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
    # It also ends if this process is killed.
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"
    with subprocess.Popen([sys.executable, "-c", spin]) as process:
        try:
            yield
        finally:
            process.kill()


def summary(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def share_cores(arguments: argparse.Namespace) -> None:
    bench = ["bench", arguments.model, "--runs", str(arguments.runs)]
    one = [arguments.program, *bench, "--threads", "1"]
    several = [arguments.program, *bench, *(["--openmp"] if arguments.openmp else [])]
    ratios: dict[str, list[float]] = defaultdict(list)
    for _ in range(arguments.rounds):
        quiet = median_ms(one)
        ours = median_ms(several)
        ratios["Quiet: median, over one thread's"].append(ours / quiet)
        if arguments.baseline:
            ratios["Quiet: median, over the baseline's"].append(
                ours / median_ms([arguments.baseline, *bench])
            )
        worst = max(report["max_ms"] for report in reports(several, copies=2))
        ratios["Two processes: worst run, over one quiet thread's median"].append(worst / quiet)
        with busy_thread():
            ratios["Beside a busy thread: median, over one thread's"].append(
                median_ms(several) / median_ms(one)
            )
    for case, column in ratios.items():
        print(f"{case}: {summary(column)}")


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
    cores.add_argument("--openmp", action="store_true", help="measure OpenMP instead of the default threads")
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
