import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from race import RaceError
from race.case import Case
from race.turns import Heat, Pace, run_heats

CASE = Case("net", Path("model.onnx"), {}, {"y": np.ones(2)})


class Scripted:
    """Answers with `value`, takes `run_ms` for each run, and fails after `turns` turns."""

    def __init__(self, log, run_ms, value=1.0, turns=1000):
        self.case, self.note, self.closed = CASE, "", False
        self.log, self.run_ms, self.value, self.turns = log, run_ms, value, turns

    def answer(self):
        return [np.full(2, self.value)]

    def turn(self, warm_ups, runs):
        self.turns -= 1
        if self.turns < 0:
            raise RaceError("crashed")
        self.log.append((self.run_ms, warm_ups, runs))
        return self.run_ms

    def close(self):
        self.closed = True


def run_heat(model, threads, contestants, pace):
    (heat,) = run_heats({model: contestants}, threads, pace)
    return heat


def timed_turns(times, rounds):
    log = []
    contestants = {str(run_ms): Scripted(log, run_ms) for run_ms in times}
    heat = run_heat("net", 1, contestants, Pace(least_rounds=rounds, most_rounds=rounds))
    assert heat.rounds_ms == {str(run_ms): [run_ms] * rounds for run_ms in times}
    return log[-rounds * len(times) :]


def test_turns_last_alike_and_have_at_least_one_run():
    assert set(timed_turns([0.5, 10, 500], rounds=2)) == {(0.5, 20, 60), (10, 1, 3), (500, 1, 1)}


def test_nobody_warms_up_if_every_run_is_long():
    assert set(timed_turns([300, 500], rounds=2)) == {(300, 0, 1), (500, 0, 1)}


@pytest.mark.parametrize("times", [[1, 2], [1, 2, 3, 4]])
def test_each_follows_every_other_and_never_itself(times):
    order = [run_ms for run_ms, _, _ in timed_turns(times, rounds=40)]
    assert set(Counter(itertools.pairwise(order))) == set(itertools.permutations(times, 2))


@pytest.mark.parametrize(("seconds", "rounds"), [(0, 3), (600, 8)])
def test_rounds_beyond_the_least_need_time(seconds, rounds):
    heat = run_heat("net", 1, {"a": Scripted([], 1)}, Pace(least_rounds=3, most_rounds=8, seconds=seconds))
    assert len(heat.rounds_ms["a"]) == rounds


def test_failures_are_named_and_the_race_goes_on():
    log = []
    contestants = {
        "wrong": Scripted(log, 7, value=2.0),
        "crashes": Scripted(log, 5, turns=3),
        "right": Scripted(log, 1),
    }
    heat = run_heat("net", 1, contestants, Pace(least_rounds=3, most_rounds=3))
    assert {run_ms for run_ms, _, _ in log} == {5, 1}
    assert heat.rounds_ms == {"right": [1, 1, 1]}
    assert heat.failures == {"wrong": "wrong answer: 'y' has relative error 1.0e+00", "crashes": "crashed"}
    assert all(contestant.closed for contestant in contestants.values())


def test_one_rival_is_the_fastest_for_the_whole_heat():
    heat = Heat("net", 1, {"tilefold": [1, 1, 1], "a": [2, 3, 4], "b": [5, 1, 5], "c": [1, 5, 5]})
    assert heat.fastest(["a", "b", "c", "absent"]) == "a"
    assert heat.speedup(["a", "b", "c"]).median == 3
    assert heat.speedup(["absent"]) is None


def test_the_fastest_rival_is_the_one_with_the_least_ratio():
    # The median time of "b" is the lesser.
    heat = Heat("net", 1, {"tilefold": [4, 2, 1], "a": [5, 5, 1.25], "b": [8, 4, 2]})
    assert heat.speedup(["a", "b"]).median == 1.25


def test_the_forms_of_a_network_share_their_rounds():
    log = []
    models = {"qdq": {"tilefold": Scripted(log, 1)}, "qoperator": {"tilefold": Scripted(log, 2)}}
    models["qdq"]["tilefold"].note = "a remark"
    first, second = run_heats(models, 1, Pace().with_rounds(4))
    assert (first.model, first.rounds_ms, first.notes) == (
        "qdq",
        {"tilefold": [1] * 4},
        {"tilefold": "a remark"},
    )
    assert (second.model, second.rounds_ms, second.notes) == ("qoperator", {"tilefold": [2] * 4}, {})
    assert all(before[0] != after[0] for before, after in itertools.pairwise(log[-8:]))
