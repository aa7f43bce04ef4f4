import os
import signal
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from race import RaceError
from race.case import Case
from race.freezing import thread_states
from race.peer_process import PeerProcess

CASE = Case("net", Path("model.onnx"), {}, {"y": np.zeros((1, 2))})


def tells_its_process(case, threads):
    return lambda: [np.array([os.getpid(), threads])]


def starts_slowly(case, threads):
    delays = [0, 0, 0.3, 0.3, 0]

    def run():
        time.sleep(delays.pop(0))
        return [np.zeros(2)]

    return run


def refuses(case, threads):
    raise ValueError("no such\noperator")


def crashes(case, threads):
    os.kill(os.getpid(), signal.SIGKILL)


def hangs(case, threads):
    time.sleep(600)


def test_a_peer_is_frozen_between_turns_and_ended_after():
    with closing(PeerProcess(tells_its_process, CASE, threads=3)) as peer:
        (output,) = peer.answer()
        ((process, threads),) = output.tolist()
        assert threads == 3
        for _ in range(2):
            assert thread_states(process) == ["T"]
            assert peer.turn(warm_ups=1, runs=3) > 0
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


def test_warm_ups_are_not_timed():
    with closing(PeerProcess(starts_slowly, CASE, 1)) as peer:
        peer.answer()
        assert peer.turn(warm_ups=2, runs=1) < 150


@pytest.mark.parametrize(
    ("load", "patience", "reason"),
    [(refuses, 60, "no such operator"), (crashes, 60, r"crashed \(status -9\)"), (hangs, 0.5, "no answer")],
)
def test_a_failing_peer_gives_the_reason(load, patience, reason):
    with closing(PeerProcess(load, CASE, 1, patience)) as peer, pytest.raises(RaceError, match=reason):
        peer.answer()
