"""Cases that combine, rank or normalize the elements along axes."""

from collections.abc import Iterator

from race.operators.nodes import (
    IMAGE,
    MATRIX,
    TOKENS,
    Node,
    Shape,
    boxes,
    constant,
    integers,
    normal,
    real,
    uniform,
    weights,
)

LOGITS = (8, 32000)
CLASS_SCORES = (1, 8400, 80)
SEGMENTATION = (1, 21, 128, 128)

COMMON = ("Max", "Mean", "Sum")
RARE = ("L1", "L2", "LogSumExp", "Min", "Prod", "SumSquare")
REDUCTIONS: list[tuple[str, Shape, list[int], tuple[str, ...]]] = [  # variant, input, axes, operators
    ("axis0", MATRIX, [0], COMMON),
    ("axes02", (8, 32, 32, 32), [0, 2], COMMON),
    ("channels", IMAGE, [1], COMMON + RARE),
    ("last", CLASS_SCORES, [2], COMMON),
    ("last", TOKENS, [2], RARE),
    ("short", (65536, 4), [1], COMMON),
]
TOP_K: dict[Shape, list[int]] = {
    (1, 20000): [20000],
    (1, 50257): [50],
    (1, 200000): [1000],
    (512, 1000): [1, 5],
    (4096, 8): [2],
    IMAGE: [3],
}


def sums() -> Iterator[Node]:
    for variant, shape, axes, kinds in REDUCTIONS:
        yield from (Node(f"Reduce{kind}", variant, [normal(*shape), constant(axes)]) for kind in kinds)
    yield Node("ReduceMax", "int64", [integers(MATRIX, range(999)), constant([1])])
    yield Node("ReduceSum", "int64", [integers(MATRIX, range(9)), constant([1])])
    yield from (Node("CumSum", f"axis{axis}", [normal(*MATRIX), constant(axis)]) for axis in (0, 1))
    yield Node("CumSum", "axis1", [normal(*IMAGE), constant(1)])
    yield Node("CumSum", "int64", [integers(MATRIX, range(2)), constant(1)])


def suppression(count: int, classes: int, most: int, least_score: float) -> Node:
    candidates = [boxes((1, count, 4), 600, (20, 100)), uniform((1, classes, count))]
    limits = [constant([most]), real([0.5]), real([least_score])]
    return Node("NonMaxSuppression", f"classes{classes}_most{most}", candidates + limits)


def rankings() -> Iterator[Node]:
    yield Node("ArgMax", "channels", [normal(*SEGMENTATION)], {"axis": 1})
    yield Node("ArgMax", "classes", [normal(*CLASS_SCORES)], {"axis": 2})
    yield Node("ArgMax", "last", [normal(*LOGITS)], {"axis": 1})
    for shape, counts in TOP_K.items():
        yield from (
            Node("TopK", f"k{k}", [normal(*shape), constant([k])], {"axis": 1}, outputs=2) for k in counts
        )
    yield Node("Unique", "int64", [integers((50000,), range(1000))], outputs=4)
    yield suppression(3000, classes=1, most=1000, least_score=0)
    yield suppression(8400, classes=80, most=100, least_score=0.99)
    yield suppression(25200, classes=1, most=300, least_score=0.25)


def normalizations() -> Iterator[Node]:
    for name in ("LogSoftmax", "Softmax"):
        yield Node(name, "channels", [normal(*SEGMENTATION)], {"axis": 1})
        yield Node(name, "last", [normal(*LOGITS)], {"axis": 1})
        yield Node(name, "short", [normal(1, 17640, 2)], {"axis": 2})
    image, per_channel = normal(*IMAGE), weights(IMAGE[1])
    affine = [image, per_channel, per_channel]
    yield Node("BatchNormalization", "image", [*affine, per_channel, real([1] * IMAGE[1])])
    yield Node("GroupNormalization", "image", affine, {"num_groups": 32}, opset=21)
    yield Node("InstanceNormalization", "image", affine)
    yield Node("InstanceNormalization", "audio", [normal(1, 256, 1000), *[weights(256)] * 2])
    yield Node("LayerNormalization", "short", [normal(16384, 16), *[weights(16)] * 2])
    yield Node("LpNormalization", "channels", [image], {"axis": 1})
    yield Node("LpNormalization", "last", [normal(*MATRIX)])
    yield Node("LRN", "size5", [image], {"size": 5})


NODES = [*sums(), *rankings(), *normalizations()]
