"""Writes block.onnx, a small network of MobileNetV2's operators, and ONNX Runtime's output for it on ones."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

SHAPE = [1, 4, 12, 12]
WEIGHTS = {"expand": (16, 4, 1, 1), "depthwise": (16, 1, 3, 3), "project": (4, 16, 1, 1), "classes": (5, 4)}


def main() -> None:
    random = np.random.default_rng(1)
    nodes = [
        helper.make_node("Constant", [], ["zero"], value_float=0.0),
        helper.make_node("Constant", [], ["six"], value_float=6.0),
        helper.make_node("Conv", ["x", "expand"], ["a"]),
        helper.make_node("Clip", ["a", "zero", "six"], ["b"]),
        helper.make_node("Conv", ["b", "depthwise"], ["c"], group=16, pads=[1, 1, 1, 1]),
        helper.make_node("Clip", ["c", "zero", "six"], ["d"]),
        helper.make_node("Conv", ["d", "project"], ["e"]),
        helper.make_node("Add", ["e", "x"], ["f"]),
        helper.make_node("GlobalAveragePool", ["f"], ["g"]),
        helper.make_node("Flatten", ["g"], ["h"]),
        helper.make_node("Gemm", ["h", "classes"], ["y"], transB=1),
    ]
    graph = helper.make_graph(
        nodes,
        "block",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 5])],
        [numpy_helper.from_array(random.standard_normal(s, np.float32), name) for name, s in WEIGHTS.items()],
    )
    path = Path(__file__).with_name("block.onnx")
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    (scores,) = onnxruntime.InferenceSession(path).run(None, {"x": np.ones(SHAPE, np.float32)})
    np.savetxt(path.with_name("expected.txt"), scores.ravel(), fmt="%g")


if __name__ == "__main__":
    main()
