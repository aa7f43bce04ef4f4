"""Peak resident memory, and the time from file to first result, against ONNX Runtime's and as the work grows.

Each sample is a new process. Tilefold's figures are those of its whole process. ONNX Runtime's leave out
Python, the imports and the input. Linux counts a parent's memory in its child's peak, so this process imports
nothing large, and calls itself for the work that needs NumPy.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from race.options import BUILD, positive
from race.ratios import paired_ratio
from race.rounds import take_turns
from race.tables import figure_cell, markdown, ratio_cell

Sample = dict[str, float]
CASES = {"As exported": (1, 1), "Ten times the batch": (10, 1), "Ten times the pixels": (1, 10)}
RUNS = 3


def write_cases(model: str, folder: str) -> None:
    """Frees the batch and the picture's size, and writes an input for each case."""
    import numpy as np
    import onnx

    network = onnx.load(model)
    (image,) = network.graph.input
    axes = image.type.tensor_type.shape.dim
    _, channels, height, width = (axis.dim_value for axis in axes)
    for axis in (0, 2, 3):
        axes[axis].dim_param = f"axis{axis}"
    for output in network.graph.output:
        output.type.tensor_type.ClearField("shape")
    del network.graph.value_info[:]
    for node in network.graph.node:  # an exporter may write the batch into the last reshape
        if node.op_type == "Reshape":
            node.op_type = "Flatten"
            del node.input[1:], node.attribute[:]
    onnx.save(network, Path(folder, "model.onnx"))
    for name, (batch, pixels) in CASES.items():
        shape = (batch, channels, round(height * math.sqrt(pixels)), round(width * math.sqrt(pixels)))
        np.save(Path(folder, f"{name}.npy"), np.random.default_rng(0).random(shape, np.float32))


def status_mib(key: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024


def print_peer_sample(model: str, picture: str, threads: str) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    options.log_severity_level = 3
    array = np.load(picture)
    before = status_mib("VmRSS")
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    session.run(None, {session.get_inputs()[0].name: array})
    first_ms = (time.perf_counter() - start) * 1000
    print(json.dumps({"first_ms": first_ms, "peak_mib": status_mib("VmHWM") - before}))


def call_self(*arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, __file__, *map(str, arguments)])


def peer_sample(model: Path, picture: Path, threads: int) -> Sample:
    sample: Sample = json.loads(call_self("_peer", model, picture, threads))
    return sample


def tilefold_sample(program: Path, model: Path, picture: Path, threads: int) -> Sample:
    arguments = [str(model), "--input", str(picture), "--threads", str(threads), "--json"]
    start = time.perf_counter()
    process = subprocess.Popen([program, "run", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    first_ms = (time.perf_counter() - start) * 1000
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{program} failed on {model}")
    report = json.loads(subprocess.check_output([program, "bench", *arguments, "--runs", str(RUNS)]))
    return {"first_ms": first_ms, "peak_mib": usage.ru_maxrss / 1024, "run_ms": report["median_ms"]}


def row(case: str, ours: list[Sample], theirs: list[Sample]) -> list[str]:
    cells = [case]
    for key in ("peak_mib", "first_ms"):
        own, peer = ([sample[key] for sample in side] for side in (ours, theirs))
        cells += [figure_cell(own), ratio_cell(paired_ratio(peer, own))]
    return [*cells, figure_cell(sample["run_ms"] for sample in ours)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a classifier with one NCHW input, such as ResNet-50")
    parser.add_argument("--tilefold", type=Path, default=BUILD / "release/tilefold")
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=6)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        call_self("_cases", options.model, folder)
        turns = {}
        for name, growth in CASES.items():
            model = options.model if growth == (1, 1) else Path(folder, "model.onnx")
            task = (model, Path(folder, f"{name}.npy"), options.threads)
            turns[name, "ours"] = partial(tilefold_sample, options.tilefold.absolute(), *task)
            turns[name, "theirs"] = partial(peer_sample, *task)
        samples = take_turns(turns, options.rounds)
    theirs = "ONNX Runtime's over that"
    header = ["Input", "Peak, MiB", theirs, "File to first result, ms", theirs, "Later runs, ms"]
    print(markdown([header, *(row(name, samples[name, "ours"], samples[name, "theirs"]) for name in CASES)]))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["_cases", *rest]:
            write_cases(*rest)
        case ["_peer", *rest]:
            print_peer_sample(*rest)
        case _:
            main()
