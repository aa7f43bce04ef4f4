"""A model with its input and expected outputs, and the test of an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from race import RaceError

Array = NDArray[Any]

TOLERANCE = 1e-3
RMS_FLOOR = 0.01


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    inputs: dict[str, Array]  # both in graph order
    expected: dict[str, Array]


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
        if errors[-1] > TOLERANCE:
            raise RaceError(f"wrong answer: {name!r} has relative error {errors[-1]:.1e}")
    return max(errors)
