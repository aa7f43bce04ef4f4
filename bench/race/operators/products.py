"""Cases of linear algebra: matrix products, recurrent layers and Fourier transforms."""

from collections.abc import Iterator

import numpy as np

from race.operators.nodes import Node, constant, integers, normal, real, weights

GATES = {"GRU": 3, "LSTM": 4}
SEQUENCES = [(32, 16, 128), (100, 1, 128), (500, 1, 16)]  # steps, batch, and the size of input and state


def matrices() -> Iterator[Node]:
    yield Node("MatMul", "int32", [integers((128, 128), range(9), np.int32)] * 2)
    yield Node("MatMul", "points", [normal(100_000, 3), weights(3, 3)])
    yield Node("MatMul", "tiny_stack", [normal(10000, 3, 3)] * 2)
    yield Node("MatMul", "vector", [normal(2048, 256), normal(256, 1)])
    yield Node("Einsum", "dots", [normal(4096, 64)] * 2, {"equation": "ij,ij->i"})
    yield Node("Einsum", "outer", [normal(2048), normal(64)], {"equation": "i,j->ij"})
    yield Node("Det", "float", [normal(5000, 3, 3)])


def recurrences() -> Iterator[Node]:
    for shape in SEQUENCES:
        size = shape[-1]
        for name, gates in GATES.items():
            matrix = weights(1, gates * size, size)
            yield Node(name, f"hidden{size}", [normal(*shape), matrix, matrix], {"hidden_size": size})


def spectra() -> Iterator[Node]:
    yield Node("DFT", "real", [normal(64, 1024, 1)], {"onesided": 1})
    second, hop = normal(1, 16000, 1), constant(160)
    yield from (
        Node("STFT", f"frame{n}", [second, hop, real(np.hanning(n)), constant(n)]) for n in (400, 512)
    )


NODES = [*matrices(), *recurrences(), *spectra()]
