#!/usr/bin/env python3
"""Writes the backend tests of the installed `onnx` package as the folders that `backend_test` runs.

The package holds them as generators, which seed themselves. A test is written if all its inputs and outputs
are tensors of Tilefold's types, unless it trains a model or draws at random.
"""

import argparse
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
FLOATS = ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16"]
TYPES = {onnx.TensorProto.DataType.Value(name) for name in ("BOOL", *FLOATS, *INTEGERS)}
GROUPS = ("node", "simple")


def all_cases() -> list[Any]:
    with warnings.catch_warnings(action="ignore"):  # some generators overflow on purpose
        from onnx.backend.test.case import model, node

        return [*node.collect_testcases(), *model.collect_testcases()]


def nodes_in(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def is_in_scope(case: Any) -> bool:
    if case.kind not in GROUPS:
        return False
    graph = case.model.graph
    drops_at_random = "training_dropout" in case.name and "zero_ratio" not in case.name
    return (
        all(port.type.tensor_type.elem_type in TYPES for port in (*graph.input, *graph.output))
        and not drops_at_random
        and not any(
            node.op_type.startswith(("Random", "Bernoulli", "Multinomial")) for node in nodes_in(graph)
        )
        and not any(node.domain.endswith("training") for node in nodes_in(graph))
    )


def write(case: Any, folder: Path) -> None:
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "tolerance.txt").write_text(f"{case.rtol} {case.atol}\n")
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for kind, values in (("input", inputs), ("output", outputs)):
            for index, value in enumerate(values):
                is_proto = isinstance(value, onnx.TensorProto)
                tensor = value if is_proto else onnx.numpy_helper.from_array(np.asarray(value))
                onnx.save_tensor(tensor, data / f"{kind}_{index}.pb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the groups 'node' and 'simple' are written afresh")
    folder = parser.parse_args().folder

    cases = all_cases()
    chosen = [case for case in cases if is_in_scope(case)]
    for group in GROUPS:
        shutil.rmtree(folder / group, ignore_errors=True)
    for case in chosen:
        write(case, folder / case.kind / case.name)
    print(f"onnx {onnx.__version__}: wrote {len(chosen)} of {len(cases)} tests to {folder}")


if __name__ == "__main__":
    main()
