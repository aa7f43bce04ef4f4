"""Cases that move elements without computing any."""

from collections.abc import Iterator

import numpy as np

from race.operators.nodes import (
    IMAGE,
    MATRIX,
    Node,
    Operand,
    Shape,
    booleans,
    constant,
    distinct_places,
    integers,
    normal,
    pixels,
    real,
    weights,
)

TRANSPOSES: dict[str, list[Shape]] = {  # by permutation
    "10": [(512, 512)],
    "0231": [IMAGE, (1, 3, 320, 320), (1, 256, 12, 64)],
    "0312": [(1, 320, 320, 3)],
    "01342": [(1, 3, 85, 40, 40)],
    "014253": [(1, 8, 2, 2, 80, 80)],
}


def gather(operator: str, variant: str, data: Operand, indices: Shape, axis: int | None = None) -> Node:
    operands = [data, integers(indices, range(data.shape[axis or 0]))]
    return Node(operator, variant, operands, {} if axis is None else {"axis": axis})


def gathers() -> Iterator[Node]:
    yield gather("Gather", "boxes", normal(25200, 4), (20000,))
    yield gather("Gather", "embedding", weights(5000, 384), (1, 512))
    yield gather("Gather", "flat", normal(100_000), (100_000,))
    yield gather("Gather", "last", normal(*MATRIX), (512,), axis=1)
    yield gather("GatherElements", "first", normal(*MATRIX), (128, 1024), axis=0)
    yield gather("GatherElements", "last", normal(*MATRIX), (256, 512), axis=1)
    yield gather("GatherND", "points", normal(256, 256, 4), (30000, 2))
    yield Node("Compress", "rows", [normal(25200, 16), booleans(25200)], {"axis": 0})
    yield Node("NonZero", "bool", [booleans(*MATRIX)])


def scatters() -> Iterator[Node]:
    """Indices repeat only where the updates are added, as the result is otherwise undefined."""
    columns = Operand(
        (256, 256), np.int64, lambda random: [random.permutation(1024)[:256] for _ in range(256)]
    )
    yield Node("ScatterElements", "last", [normal(*MATRIX), columns, normal(256, 256)], {"axis": 1})
    yield Node("ScatterND", "points", [normal(512, 512), distinct_places(50000, (512, 512)), normal(50000)])
    yield Node("ScatterND", "rows", [normal(4096, 64), distinct_places(2048, (4096,)), normal(2048, 64)])
    totals, terms, adding = normal(2048, 64), normal(4096, 64), {"reduction": "add"}
    rows = integers((4096, 1), range(2048))
    whole_rows = Operand(
        terms.shape, np.int64, lambda random: np.broadcast_to(rows.draw(random), terms.shape)
    )
    yield Node("ScatterElements", "add", [totals, whole_rows, terms], adding)
    yield Node("ScatterND", "rows_add", [totals, rows, terms], adding)
    yield Node("OneHot", "int64", [integers((1024,), range(256)), constant(256), real([0, 1])])


def transpose(order: str, data: Operand, prefix: str = "") -> Node:
    return Node("Transpose", prefix + order, [data], {"perm": [int(axis) for axis in order]})


def reorderings() -> Iterator[Node]:
    yield from (transpose(order, normal(*shape)) for order, shapes in TRANSPOSES.items() for shape in shapes)
    yield transpose("10", integers(MATRIX, range(255)), "int64_")
    yield transpose("0312", pixels(1, 480, 640, 3), "uint8_")
    yield Node("DepthToSpace", "crd", [normal(*IMAGE)], {"blocksize": 2, "mode": "CRD"})
    yield Node("SpaceToDepth", "float", [normal(*IMAGE)], {"blocksize": 2})
    yield Node("ReverseSequence", "float", [normal(100, 16, 128), integers((16,), range(50, 100))])


def sliced(variant: str, data: Operand, axes: list[int], start: int, end: int, step: int) -> Node:
    starts, ends, steps = (constant([value] * len(axes)) for value in (start, end, step))
    return Node("Slice", variant, [data, starts, ends, constant(axes), steps])


def copies() -> Iterator[Node]:
    border = constant([0, 0, 1, 1] * 2)
    yield from (
        Node("Pad", m, [normal(*IMAGE), border], {"mode": m}) for m in ("constant", "edge", "reflect")
    )
    yield Node("Pad", "reflect", [normal(1, 1, 160_000), constant([0, 0, 200] * 2)], {"mode": "reflect"})
    yield sliced("reverse", normal(*MATRIX), [1], start=-1, end=-9999, step=-1)
    yield sliced("step2", normal(1, 3, 320, 320), [2, 3], start=0, end=320, step=2)
    yield Node("Concat", "short", [normal(50000, 2)] * 2, {"axis": 1})
    yield Node("Expand", "rows", [normal(256, 1), constant(MATRIX)])
    yield Node("Tile", "last", [normal(50000, 1), constant([1, 4])])
    yield Node("Trilu", "float", [normal(512, 512)])


NODES = [*gathers(), *scatters(), *reorderings(), *copies()]
