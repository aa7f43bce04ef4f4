#!/usr/bin/env python3
"""Runs the backend tests of the installed `onnx` package that are within Tilefold's scope.

The count in docs/operators.md comes from onnx 1.22. Build the target `backend_test` first.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import onnx

EXPECTED = Path(__file__).resolve().parent.parent / "test/backend/expected.txt"
GROUPS = ("node", "pytorch-converted", "pytorch-operator", "simple")
INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
TYPES = {onnx.TensorProto.DataType.Value(name) for name in ("FLOAT", "DOUBLE", "FLOAT16", "BOOL", *INTEGERS)}
# Parts of the names of operators on strings, sequences and optionals, and of random ones.
LEFT_OUT = ("String", "Regex", "Sequence", "Optional", "Random", "Bernoulli", "Multinomial")


def nodes_in(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def is_left_out(node: onnx.NodeProto) -> bool:
    if node.op_type == "ReverseSequence":
        return False
    return node.domain.endswith("training") or any(part in node.op_type for part in LEFT_OUT)


def is_in_scope(folder: Path) -> bool:
    graph = onnx.load(folder / "model.onnx").graph
    return (
        "training" not in folder.name
        and all(port.type.tensor_type.elem_type in TYPES for port in (*graph.input, *graph.output))
        and not any(is_left_out(node) for node in nodes_in(graph))
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=Path("build/release"), help="the build folder")
    runner = parser.parse_args().build / "test/backend/backend_test"
    if not runner.is_file():
        parser.error(f"{runner} has not been built")

    data = Path(onnx.__file__).parent / "backend/test/data"
    folders = [model.parent for group in GROUPS for model in sorted((data / group).glob("*/model.onnx"))]
    chosen = [folder for folder in folders if is_in_scope(folder)]
    print(f"onnx {onnx.__version__}: {len(chosen)} of {len(folders)} tests are in scope", flush=True)
    return subprocess.run([runner, EXPECTED, *chosen], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
