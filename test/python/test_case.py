from pathlib import Path

import numpy as np
import pytest

from race import RaceError
from race.case import Case, check_outputs, relative_error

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
