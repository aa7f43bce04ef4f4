"""What a survey holds. docs/survey.md describes the fields."""

from __future__ import annotations

from typing import NamedTuple

LEAST_CONFIDENCE = 0.95


class Estimate(NamedTuple):
    median: float
    low: float
    high: float

    def overlaps(self, other: Estimate) -> bool:
        return self.low <= other.high and other.low <= self.high


class Machine(NamedTuple):
    cpu: str
    architecture: str
    cores: int
    isa: str
    l1: int
    l2: int
    l3: int


class Library(NamedTuple):
    version: str
    commit: str
    compiler: str


class Energy(NamedTuple):
    counters: list[str]
    idle_watts: Estimate | None
    note: str


class Peak(NamedTuple):
    precision: str
    threads: int
    gops: Estimate


class Bandwidth(NamedTuple):
    level: str
    bytes: int
    threads: int
    read_gb_s: Estimate
    copy_gb_s: Estimate


class Kernel(NamedTuple):
    name: str
    unit: str
    rate: Estimate


class Gemm(NamedTuple):
    shape: str
    variant: str
    precision: str
    threads: int
    gops: Estimate
    ratio: Estimate | None  # to the planned variant or to float32, taken pass by pass


class Convolution(NamedTuple):
    layer: str
    algorithm: str
    chosen: bool
    precision: str
    threads: int
    flops: float
    bytes: float
    ms: Estimate
    joules: Estimate | None


class Scaling(NamedTuple):
    work: str
    threads: int
    ms: Estimate
    speedup: Estimate


class Layer(NamedTuple):
    name: str
    operator: str
    algorithm: str
    precision: str
    flops: float
    bytes: float
    ms: Estimate


class Model(NamedTuple):
    name: str
    inputs: str  # their shapes
    precision: str
    threads: int
    ms: Estimate
    joules: Estimate | None
    layers: list[Layer]


class FailedModel(NamedTuple):
    name: str
    error: str


class Survey(NamedTuple):
    file: str
    label: str
    date: str
    mode: str
    seconds: float
    passes: int
    confidence: float | None
    library: Library
    machine: Machine
    warnings: list[tuple[str, str]]  # kind and text
    energy: Energy
    peak: list[Peak]
    bandwidth: list[Bandwidth]
    kernels: list[Kernel]
    gemm: list[Gemm]
    convolutions: list[Convolution]
    scaling: list[Scaling]
    models: list[Model]
    failed_models: list[FailedModel]

    @property
    def is_confident(self) -> bool:
        """Whether its intervals can show that one figure is better than another."""
        return (self.confidence or 0) >= LEAST_CONFIDENCE
