"""Turns a node into a case: a model file, its inputs, and ONNX Runtime's outputs with optimisations off."""

import os
import zlib
from pathlib import Path

import numpy as np
import onnx

from race.case import Case
from race.measures import Array
from race.operators.nodes import Node

IR_VERSION = 10


def build_model(node: Node) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model and its inputs. The name seeds them, so they do not depend on which other cases are raced."""
    random = np.random.default_rng(zlib.crc32(node.name.encode()))
    results = [f"output{index}" for index in range(node.outputs)]
    step = onnx.helper.make_node(node.operator, [], results, **node.attributes)
    graph = onnx.GraphProto(name=node.name, output=[onnx.ValueInfoProto(name=name) for name in results])
    inputs = {}
    for index, operand in enumerate(node.operands):
        name = f"operand{index}" if operand else ""
        step.input.append(name)
        if operand and operand.stored:
            graph.initializer.append(onnx.numpy_helper.from_array(operand.draw(random), name))
        elif operand:
            inputs[name] = operand.draw(random)
            element = onnx.helper.np_dtype_to_tensor_dtype(inputs[name].dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, element, operand.shape))
    graph.node.append(step)
    opsets = [onnx.helper.make_opsetid("", node.opset)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return onnx.shape_inference.infer_shapes(model), inputs


def reference_outputs(model: Path, inputs: dict[str, Array]) -> dict[str, Array]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1  # this process forks the peers
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return dict(
        zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True)
    )


def operator_case(node: Node, folder: Path) -> Case:
    model, inputs = build_model(node)
    path = folder / f"{node.name}.onnx"
    onnx.save(model, path)
    expected = reference_outputs(path, inputs)
    # Indices, counts and truths must be exact. Bytes are rounded from floats, where a tie may go either way.
    exact = any(output.dtype in (np.bool_, np.int32, np.int64) for output in expected.values())
    return Case(node.name, path, inputs, expected, 0 if exact else node.tolerance)
