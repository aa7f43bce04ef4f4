"""XNNPACK, as LiteRT's default delegate.

It is spared the changes of layout that the other runtimes make in each run. A picture is handed to it once,
in NHWC, and its outputs are transposed views of its own buffers.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

from race import RaceError
from race.case import Case
from race.channels_last import tidy
from race.conversions import NOT_CONVERTED
from race.measures import Array
from race.peers import NotedRun
from race.tflite_graph import Graph

PRODUCTS = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D", "FULLY_CONNECTED", "BATCH_MATMUL"}


def delegation(nodes: Sequence[dict[str, Any]]) -> tuple[Counter[str], Counter[str]]:
    """The kinds of the nodes that XNNPACK runs, and of those that LiteRT runs itself.

    LiteRT lists the model's nodes, and a DELEGATE for each part that XNNPACK took. That part lies between
    the DELEGATE's inputs and its outputs.
    """
    own = [node for node in nodes if node["op_name"] != "DELEGATE"]
    taken = set()
    for part in (node for node in nodes if node["op_name"] == "DELEGATE"):
        inside = set(part["outputs"])
        for node in reversed(own):
            if inside.intersection(node["outputs"]):
                taken.add(node["index"])
                inside |= set(node["inputs"]) - set(part["inputs"])
    delegated = Counter(node["op_name"] for node in own if node["index"] in taken)
    return delegated, Counter(node["op_name"] for node in own) - delegated


def fallback_note(delegated: Counter[str], left: Counter[str]) -> str:
    """Raises unless XNNPACK has most of the nodes, and nine tenths of the convolutions and products."""
    if not left:
        return ""
    kinds = ", ".join(f"{count} {kind}" for kind, count in left.most_common())
    note = f"LiteRT itself runs {left.total()} of {(delegated + left).total()} nodes ({kinds})"
    products, products_left = (sum(side[kind] for kind in PRODUCTS) for side in (delegated, left))
    if delegated.total() <= left.total() or products < 9 * products_left:
        raise RaceError(f"not delegated: {note}")
    return note


def load_tflite(file: Path, case: Case, threads: int) -> NotedRun:
    graph = Graph(flatbuffer_utils.read_model(file))
    if unknown := {code.customCode.decode() for code in graph.model.operatorCodes if code.customCode}:
        raise RaceError(f"{NOT_CONVERTED}: LiteRT has no {', '.join(sorted(unknown))}")
    model = {"model_content": graph.serialized()} if tidy(graph) else {"model_path": str(file)}
    interpreter = Interpreter(**model, num_threads=threads)
    interpreter.allocate_tensors()
    note = fallback_note(*delegation(interpreter._get_ops_details()))

    for details, array in zip(interpreter.get_input_details(), case.inputs.values(), strict=True):
        laid_out = (
            array if array.shape == tuple(details["shape"]) or array.ndim < 3 else np.moveaxis(array, 1, -1)
        )
        interpreter.set_tensor(details["index"], laid_out.astype(details["dtype"]).reshape(details["shape"]))
    buffers = [interpreter.tensor(details["index"]) for details in interpreter.get_output_details()]
    shapes = [expected.shape for expected in case.expected.values()]

    def restored(output: Array, shape: tuple[int, ...]) -> Array:
        return (
            output
            if output.shape == shape or output.ndim < 3
            else output.transpose(0, -1, *range(1, output.ndim - 1))
        )

    def run() -> Sequence[Array]:
        interpreter.reset_all_variables()  # or an LSTM would go on from its last state
        interpreter.invoke()
        return [restored(buffer(), shape) for buffer, shape in zip(buffers, shapes, strict=True)]

    return NotedRun(run, note)
