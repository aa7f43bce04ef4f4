from pathlib import Path

import numpy as np

from race import RaceError
from race.case import Case
from race.turns import run_heat

CASE = Case("net", Path("model.onnx"), {}, {"y": np.ones(2)})


class Scripted:
    """Answers with `value`, takes the given times, and fails when they run out."""

    def __init__(self, log, times, value=1.0):
        self.log, self.times, self.value, self.closed = log, list(times), value, False

    def answer(self):
        return [np.full(2, self.value)], 1.0

    def turn(self, runs):
        if not self.times:
            raise RaceError("crashed")
        self.log.append(self.times[0])
        return self.times.pop(0)

    def close(self):
        self.closed = True


def test_turns_alternate_and_give_the_median():
    log = []
    heat = run_heat(CASE, 1, {"a": Scripted(log, [1, 9, 2]), "b": Scripted(log, [30, 10, 20])}, rounds=3)
    assert log == [1, 30, 10, 9, 2, 20]
    assert heat.median_ms == {"a": 2, "b": 20}


def test_failures_are_named_and_the_race_goes_on():
    log = []
    contestants = {
        "wrong": Scripted(log, [7, 7], value=2.0),
        "crashes": Scripted(log, [5]),
        "right": Scripted(log, [1, 3]),
    }
    heat = run_heat(CASE, 1, contestants, rounds=2)
    assert 7 not in log
    assert heat.median_ms == {"right": 2}
    assert heat.failures == {"wrong": "wrong answer: 'y' has relative error 1.0e+00", "crashes": "crashed"}
    assert all(contestant.closed for contestant in contestants.values())
