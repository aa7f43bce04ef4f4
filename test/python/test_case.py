from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from race import RaceError
from race.case import Case, check_outputs, measure_for, read_check, tolerance_for
from race.measures import relative_error

CASE = Case("net", Path("model.onnx"), {}, {"y": np.array([[3.0, 4.0]])})


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([3, 4.5], [3, 4], 0.1),
        ([1e-4, -1e-4], [0, 0], 0.01),
        ([np.nan, 4], [3, 4], np.inf),
        ([3, 4], [np.inf, 4], np.inf),
        ([np.nan, -np.inf, 5], [np.nan, -np.inf, 4], 0.25),
        ([], [], 0),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(np.array(actual), np.array(expected)) == pytest.approx(error)


def test_a_close_answer_passes():
    assert check_outputs(CASE, [np.array([[3, 4.001]])]) == pytest.approx(2e-4)


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [
        ([[[3, 4.01]]], "error 2.0e-03"),
        ([[[3, np.nan]]], "error inf"),
        ([[3, 4]], "shape"),
        ([], "0 outputs"),
    ],
)
def test_a_wrong_answer_is_refused(outputs, reason):
    with pytest.raises(RaceError, match=reason):
        check_outputs(CASE, [np.array(output) for output in outputs])


@pytest.mark.parametrize(
    ("operators", "measure"),
    [(["STFT", "Conv"], "values"), (["STFT", "Atan"], "spectrogram"), (["NonMaxSuppression"], "detections")],
)
def test_the_operators_suggest_a_measure(operators, measure):
    assert measure_for(operators) == measure


def test_a_check_file_is_read(tmp_path):
    (tmp_path / "check.json").write_text('{"measure": "channels", "tolerance": 0}')
    assert read_check(tmp_path / "check.json") == {"measure": "channels", "tolerance": 0}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("{", "cannot read"),
        ("[]", "must be an object"),
        ('{"tolerence": 1}', "only a measure and a tolerance"),
        ('{"measure": []}', "one of values"),
        *((f'{{"tolerance": {value}}}', "a number") for value in ("-1", "NaN", "Infinity", "true", '"1"')),
    ],
)
def test_a_faulty_check_file_is_refused(tmp_path, text, reason):
    (tmp_path / "check.json").write_text(text)
    with pytest.raises(RaceError, match=reason):
        read_check(tmp_path / "check.json")


@pytest.mark.parametrize(
    ("operators", "passing", "failing"),
    [
        (["DequantizeLinear", "MatMul", "MatMulNBits"], 4.004, 4.01),  # no activation is rounded
        (["QuantizeLinear", "Conv"], 4.05, 4.2),
        (["QLinearConv"], 4.05, 4.2),
        (["DynamicQuantizeLinear", "MatMulInteger"], 4.7, 5.5),
    ],
)
def test_only_rounded_activations_widen_the_tolerance(operators, passing, failing):
    case = replace(CASE, tolerance=tolerance_for(operators))
    check_outputs(case, [np.array([[3, passing]])])
    with pytest.raises(RaceError, match="relative error"):
        check_outputs(case, [np.array([[3, failing]])])
