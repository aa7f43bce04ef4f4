"""A LiteRT model's main graph, with what it takes to rewrite it. Tensors go by their index."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from race.measures import Array

Node = Any  # schema.OperatorT
TYPES = {
    schema.TensorType.FLOAT32: "float32",
    schema.TensorType.INT32: "int32",
    schema.TensorType.INT64: "int64",
}


class Graph:
    def __init__(self, model: Any) -> None:
        self.model, self.main = model, model.subgraphs[0]

    def kind(self, node: Node) -> str:
        return str(flatbuffer_utils.opcode_to_name(self.model, node.opcodeIndex))

    def shape(self, tensor: int) -> tuple[int, ...]:
        shape = self.main.tensors[tensor].shape
        return () if shape is None else tuple(map(int, shape))

    def is_picture(self, tensor: int) -> bool:
        return self.main.tensors[tensor].type == schema.TensorType.FLOAT32 and len(self.shape(tensor)) == 4

    def constant(self, tensor: int) -> Array | None:
        details = self.main.tensors[tensor]
        data = self.model.buffers[details.buffer].data
        if data is None or len(data) == 0 or details.type not in TYPES:
            return None
        return np.frombuffer(data, TYPES[details.type]).reshape(self.shape(tensor))

    def new_tensor(self, shape: Sequence[int]) -> int:
        name = f"tensor_{len(self.main.tensors)}"
        self.main.tensors.append(schema.TensorT(shape=list(shape), type=schema.TensorType.FLOAT32, name=name))
        return len(self.main.tensors) - 1

    def new_constant(self, values: Array | Sequence[int]) -> int:
        array = np.array(values, np.float32 if np.asarray(values).dtype.kind == "f" else np.int32, order="C")
        tensor = self.new_tensor(array.shape)
        self.main.tensors[tensor].type = getattr(schema.TensorType, array.dtype.name.upper())
        self.main.tensors[tensor].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=array.reshape(-1).view(np.uint8)))
        return tensor

    def new_node(self, kind: str, inputs: Sequence[int], output: int) -> Node:
        code = getattr(schema.BuiltinOperator, kind)
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        return schema.OperatorT(len(self.model.operatorCodes) - 1, list(inputs), [output])

    def keep_needed(self, nodes: Sequence[Node]) -> None:
        """The graph becomes those of the nodes that its outputs depend on."""
        needed, self.main.operators = set(self.main.outputs), []
        for node in reversed(nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                self.main.operators.insert(0, node)

    def serialized(self) -> bytes:
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.model))
