"""A model with its input and expected outputs, and the test of an answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from race import RaceError

Array = NDArray[Any]

TOLERANCE = 1e-3
FLOAT16_TOLERANCE = 5e-3  # a few steps of its rounding
# In a quantized model, a last-bit difference before a rounding moves a value by a whole step, and that flips
# more roundings in every later layer. So right answers differ too: nudged in its last bits, ONNX Runtime's
# own answer moves by up to 1e-2 on ResNet-50. On MiniLM it moves by up to 0.15, as a flip there also changes
# the scale of a whole tensor. These bounds catch a broken layer; the unit tests hold the integers exact.
STATIC_TOLERANCE = 2e-2
DYNAMIC_TOLERANCE = 0.2
RMS_FLOOR = 0.01


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    inputs: dict[str, Array]  # both in graph order
    expected: dict[str, Array]
    tolerance: float = TOLERANCE
    lists_weights_as_inputs: bool = False


def tolerance_for(operators: Collection[str]) -> float:
    """The relative error allowed to a model, by how it rounds its activations."""
    if "DynamicQuantizeLinear" in operators:
        return DYNAMIC_TOLERANCE
    if any(name == "QuantizeLinear" or name.startswith("QLinear") for name in operators):
        return STATIC_TOLERANCE
    return TOLERANCE


def relative_error(actual: Array, expected: Array) -> float:
    """Relative L2 error. An output near zero is judged against RMS_FLOOR; NaN and infinity must match."""
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return float("inf")
    actual, expected = actual[finite], expected[finite]
    if not np.isfinite(actual).all():
        return float("inf")
    if expected.size == 0:
        return 0.0
    return float(np.sqrt(np.mean((actual - expected) ** 2) / max(np.mean(expected**2), RMS_FLOOR**2)))


def check_outputs(case: Case, outputs: Sequence[Array]) -> float:
    """Return the largest relative error, or raise if the answer is wrong."""
    if len(outputs) != len(case.expected):
        raise RaceError(f"wrong answer: {len(outputs)} outputs instead of {len(case.expected)}")
    errors = [0.0]
    for actual, (name, expected) in zip(outputs, case.expected.items(), strict=True):
        if actual.shape != expected.shape:
            raise RaceError(f"wrong answer: {name!r} has shape {actual.shape} instead of {expected.shape}")
        errors.append(relative_error(actual, expected))
        if errors[-1] > case.tolerance:
            raise RaceError(f"wrong answer: {name!r} has relative error {errors[-1]:.1e}")
    return max(errors)
