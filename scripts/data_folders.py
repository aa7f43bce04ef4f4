"""Writes ONNX test-data folders, for the scripts that export and quantize the benchmark models."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported

import onnx
import onnxruntime
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a folder aside, which then moves into place, so that a failure leaves no half of one."""
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as staging:
        fresh = Path(staging, "fresh")
        fresh.mkdir()
        yield fresh
        if (target / "model.onnx").exists():
            target.rename(Path(staging, "replaced"))
        fresh.rename(target)


def write_folders(
    out_dir: Path,
    names: Iterable[str],
    write_folder: Callable[[str, Path], None],
    failures: tuple[type[Exception], ...] = (Exception,),
) -> int:
    """Write each model's folder, and return the exit status. One of the failures stops only its own model."""
    status = 0
    for name in names:
        print(f"writing {out_dir / name}", file=sys.stderr)
        try:
            out_dir.mkdir(parents=True, exist_ok=True)
            with replacing(out_dir.resolve() / name) as folder:
                write_folder(name, folder)
        except failures as error:
            print(f"{Path(sys.argv[0]).stem}: {name}: {error}", file=sys.stderr)
            status = 1
    return status


def read_command_line(description: str, known: Collection[str]) -> tuple[Path, Collection[str]]:
    """The folder of models, and the names of those to write."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("out_dir", type=Path, help="gets one folder per model, replacing an earlier one")
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(known)}")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"unknown model {', '.join(unknown)}; choose from {', '.join(known)}")
    return args.out_dir, args.names or known


def write_data_sets(model: Path, data_sets: Mapping[Path, Arrays]) -> None:
    """Fill each folder with its inputs and ONNX Runtime's outputs: unoptimised, with exact integer sums."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    for folder, given in data_sets.items():
        folder.mkdir(exist_ok=True)
        inputs = {port.name: given[port.name] for port in session.get_inputs()}
        outputs = dict(zip((p.name for p in session.get_outputs()), session.run(None, inputs), strict=True))
        for kind, arrays in (("input", inputs), ("output", outputs)):
            for number, (name, array) in enumerate(arrays.items()):
                onnx.save_tensor(onnx.numpy_helper.from_array(array, name), folder / f"{kind}_{number}.pb")
