"""A model with its input and expected outputs, and the test of an answer."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from race import RaceError
from race.measures import MEASURES, Array, matched_rows

TOLERANCE = 1e-3
FLOAT16_TOLERANCE = 5e-3  # a few steps of its rounding
# In a quantized model, a last-bit difference before a rounding moves a value by a whole step, and that flips
# more roundings in every later layer. So right answers differ too: nudged in its last bits, ONNX Runtime's
# own answer moves by up to 1e-2 on ResNet-50. On MiniLM it moves by up to 0.15, as a flip there also changes
# the scale of a whole tensor. These bounds catch a broken layer; the unit tests hold the integers exact.
STATIC_TOLERANCE = 2e-2
DYNAMIC_TOLERANCE = 0.2
# Decibels. Kokoro's right answers differ by about 6; other words, another voice or 50 ms of delay by over 15.
SPECTROGRAM_TOLERANCE = 10.0


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    inputs: dict[str, Array]  # both in graph order
    expected: dict[str, Array]
    tolerance: float = TOLERANCE
    measure: str = "values"
    lists_weights_as_inputs: bool = False


def tolerance_for(operators: Collection[str]) -> float:
    """The relative error allowed to a model, by how it rounds its activations."""
    if "DynamicQuantizeLinear" in operators:
        return DYNAMIC_TOLERANCE
    if any(name == "QuantizeLinear" or name.startswith("QLinear") for name in operators):
        return STATIC_TOLERANCE
    return TOLERANCE


def measure_for(operators: Collection[str]) -> str:
    """For a folder without a check.json: what right answers share, by the operators of all its graphs."""
    if "STFT" in operators and "Atan" in operators:  # the phase of a near-silent bin is rounding noise
        return "spectrogram"
    return "detections" if "NonMaxSuppression" in operators else "values"  # nearly tied scores may swap


def read_check(file: Path) -> dict[str, Any]:
    """A check.json names a `measure`, a `tolerance` or both."""
    try:
        check = json.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RaceError(f"cannot read {file}: {error}") from error
    if not isinstance(check, dict) or check.keys() - {"measure", "tolerance"}:
        raise RaceError(f"{file} must be an object with only a measure and a tolerance")
    if check.get("measure", "values") not in list(MEASURES):
        raise RaceError(f"{file}: the measure must be one of {', '.join(MEASURES)}")
    tolerance = check.get("tolerance", 0)
    if type(tolerance) not in (int, float) or not 0 <= tolerance < math.inf:
        raise RaceError(f"{file}: the tolerance must be a number, and not negative")
    return check


def check_outputs(case: Case, outputs: Sequence[Array]) -> float:
    """Return the largest error, or raise if the answer is wrong."""
    if len(outputs) != len(case.expected):
        raise RaceError(f"wrong answer: {len(outputs)} outputs instead of {len(case.expected)}")
    for actual, (name, expected) in zip(outputs, case.expected.items(), strict=True):
        if actual.shape != expected.shape:
            raise RaceError(f"wrong answer: {name!r} has shape {actual.shape} instead of {expected.shape}")
    measure, wanted = MEASURES[case.measure], list(case.expected.values())
    errors = list(map(measure.error, outputs, wanted))
    if measure.any_order and max(errors) > case.tolerance:
        errors = list(map(measure.error, matched_rows(outputs, wanted), wanted))
    for name, error in zip(case.expected, errors, strict=True):
        if error > case.tolerance:
            raise RaceError(f"wrong answer: {name!r} has {measure.quantity} {error:.1e}")
    return max(errors, default=0.0)
