"""How a case is described: one node, whose operands say how to draw their data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, DTypeLike

from race.case import TOLERANCE
from race.measures import Array

Shape = tuple[int, ...]

IMAGE = (1, 64, 56, 56)
TOKENS = (1, 256, 768)
MATRIX = (256, 1024)


@dataclass(frozen=True)
class Operand:
    """An input of the model, or with `stored` an initializer. Nothing is drawn until the case is raced."""

    shape: Shape
    dtype: DTypeLike
    values: Callable[[Generator], ArrayLike]
    stored: bool = False

    def draw(self, random: Generator) -> Array:
        return np.asarray(self.values(random)).astype(self.dtype, order="C").reshape(self.shape)


@dataclass(frozen=True)
class Node:
    operator: str
    variant: str
    operands: Sequence[Operand | None]  # None for an optional one that is left out
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    opset: int = 20
    tolerance: float = TOLERANCE

    @property
    def name(self) -> str:
        shape = next(operand.shape for operand in self.operands if operand and not operand.stored)
        return f"{self.operator}_{self.variant}_{'x'.join(map(str, shape))}"


def normal(*shape: int) -> Operand:
    return Operand(shape, np.float32, lambda random: random.standard_normal(shape, np.float32))


def uniform(shape: Shape, low: float = 0.01, high: float = 0.99, dtype: DTypeLike = np.float32) -> Operand:
    return Operand(shape, dtype, lambda random: random.uniform(low, high, shape))


def integers(shape: Shape, span: range, dtype: DTypeLike = np.int64) -> Operand:
    return Operand(shape, dtype, lambda random: random.integers(span.start, span.stop, shape))


def pixels(*shape: int) -> Operand:
    return integers(shape, range(255), np.uint8)


def booleans(*shape: int) -> Operand:
    return integers(shape, range(2), np.bool_)


def distinct_places(count: int, within: Shape) -> Operand:
    """The coordinates of `count` different elements."""

    def values(random: Generator) -> Array:
        chosen = random.choice(math.prod(within), count, replace=False)
        return np.transpose(np.unravel_index(chosen, within))

    return Operand((count, len(within)), np.int64, values)


def boxes(shape: Shape, extent: float, sides: tuple[float, float]) -> Operand:
    """Each is two corners along the last axis. The first lies within `extent` of the origin."""

    def values(random: Generator) -> Array:
        near = random.uniform(0, extent, (*shape[:-1], 2))
        return np.concatenate([near, near + random.uniform(*sides, near.shape)], axis=-1)

    return Operand(shape, np.float32, values)


def weights(*shape: int) -> Operand:
    return Operand(shape, np.float32, lambda random: random.normal(0, 0.05, shape), stored=True)


def constant(values: ArrayLike, dtype: DTypeLike = np.int64) -> Operand:
    return Operand(np.shape(values), dtype, lambda _: values, stored=True)


def real(values: ArrayLike) -> Operand:
    return constant(values, np.float32)


def fed(operand: Operand) -> Operand:
    return replace(operand, stored=False)
