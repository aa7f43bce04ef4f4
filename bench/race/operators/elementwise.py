"""Cases that compute each element by itself."""

from collections.abc import Iterator

import numpy as np

from race.operators.nodes import (
    IMAGE,
    MATRIX,
    TOKENS,
    Node,
    booleans,
    constant,
    fed,
    integers,
    normal,
    pixels,
    real,
    uniform,
    weights,
)

FUNCTIONS = [
    "Atan Cos Sin Sinh Tan",
    "Erf Exp Reciprocal",
    "Ceil Floor IsInf IsNaN Round Sign",
    "Celu Elu Gelu Mish Selu Softplus Softsign",
]
ONNX_TYPES = {"FLOAT": 1, "UINT8": 2, "INT32": 6, "INT64": 7, "BOOL": 9, "FLOAT16": 10, "DOUBLE": 11}
CASTS = {  # from NumPy's types to ONNX's
    "float32": ["BOOL", "DOUBLE", "FLOAT16", "INT32", "INT64", "UINT8"],
    "float16": ["FLOAT"],
    "int64": ["FLOAT", "INT32"],
    "uint8": ["FLOAT"],
    "bool": ["FLOAT"],
}


def floats() -> Iterator[Node]:
    signed, positive = normal(*MATRIX), uniform(MATRIX)
    yield from (Node(name, "float", [signed]) for group in FUNCTIONS for name in group.split())
    yield from (Node(name, "float", [positive]) for name in ("Asin", "Log", "Sqrt"))
    yield from (Node("Pow", f"by{power:g}", [positive, real(power)]) for power in (-0.5, 0.5, 1.5, 2, 3))
    yield Node("Pow", "tensor", [positive, positive])
    yield Node("Mod", "float", [signed, positive], {"fmod": 1})
    yield Node("Mul", "float64", [uniform(MATRIX, 0, 1, np.float64)] * 2)
    yield Node("Mul", "short_rows", [normal(1, 25200, 4), normal(1, 25200, 1)])
    yield Node("Sub", "nhwc3", [normal(1, 320, 320, 3), weights(3)])


def whole_numbers() -> Iterator[Node]:
    large, divisors = integers(MATRIX, range(1000)), integers(MATRIX, range(1, 100))
    for name in ("Add", "BitwiseAnd", "Div", "Equal", "Max", "Mod", "Mul"):
        yield Node(name, "int64", [large, divisors])
    yield Node("Add", "int32", [integers(MATRIX, range(end), np.int32) for end in (1000, 100)])
    yield Node("Clip", "int64", [large, constant(5), constant(500)])
    yield Node("Div", "int64_scalar", [integers(MATRIX, range(100_000)), constant(80)])


def logic() -> Iterator[Node]:
    values, truths = normal(*MATRIX), booleans(*MATRIX)
    for variant, other in (("float", values), ("float_scalar", real(0))):
        yield from (Node(name, variant, [values, other]) for name in ("Equal", "Greater"))
    yield Node("Not", "bool", [truths])
    yield Node("And", "bool", [truths, truths])
    yield Node("Where", "same", [truths, values, values])
    causal = fed(constant(np.tri(128)[None, None], np.bool_))
    yield Node("Where", "mask", [causal, normal(1, 12, 128, 128), real(-1e9)])


def conversions() -> Iterator[Node]:
    for source, targets in CASTS.items():
        for target in targets:
            operands = [integers(MATRIX, range(100), source)]
            yield Node("Cast", f"{source}_to_{target.lower()}", operands, {"to": ONNX_TYPES[target]})
    per_tensor = [real(0.05), constant(128, np.uint8)]
    per_channel = [real([0.05] * IMAGE[1]), constant([0] * IMAGE[1], np.int8)]
    yield Node("QuantizeLinear", "uint8", [normal(*IMAGE), *per_tensor])
    yield Node("QuantizeLinear", "per_axis", [normal(*IMAGE), *per_channel])
    yield Node("DequantizeLinear", "uint8", [pixels(*IMAGE), *per_tensor])
    yield Node("DynamicQuantizeLinear", "float", [normal(*TOKENS)], outputs=3)


NODES = [*floats(), *whole_numbers(), *logic(), *conversions()]
