import sys

import numpy as np
import pytest

from race import RaceError, conversions
from race.case import Case
from race.conversions import converted, run_converter


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.setattr(conversions, "BUILD", tmp_path / "build")
    (tmp_path / "model.onnx").write_text("one")
    return Case("net", tmp_path / "model.onnx", {"x": np.zeros(2)}, {})


def converter(source, calls):
    def convert(case, folder):
        calls.append(case)
        run_converter([sys.executable, "-c", source], folder)

    return convert


def test_a_conversion_is_kept_until_the_model_or_the_converter_changes(case):
    calls = []
    convert = converter("open('made', 'w')", calls)
    folder = converted(case, "tool", convert, "1")
    assert (folder / "made").exists()
    assert (converted(case, "tool", convert, "1"), len(calls)) == (folder, 1)
    assert converted(case, "tool", convert, "2") != folder
    case.model.write_text("another")
    assert converted(case, "tool", convert, "1") != folder


@pytest.mark.parametrize(
    ("source", "reason", "tries"),
    [
        ("raise SystemExit('no LSTM')", "^not converted: .* fails with status 1: no LSTM", 1),
        ("while True: pass", "^not converted: .* takes over 1 seconds", 1),
        ("import os; os.kill(os.getpid(), 9)", "was killed", 2),
    ],
)
def test_a_failure_is_kept_only_if_it_would_come_again(case, monkeypatch, source, reason, tries):
    monkeypatch.setattr(conversions, "LONGEST_CONVERSION_SECONDS", 1)
    calls = []
    for _ in range(2):
        with pytest.raises(RaceError, match=reason):
            converted(case, "tool", converter(source, calls), "1")
    assert len(calls) == tries
