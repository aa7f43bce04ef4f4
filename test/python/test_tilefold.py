"""Tilefold as a contestant, with shell scripts standing in for the program."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from race import RaceError
from race.case import Case
from race.freezing import thread_states
from race.program import TurnTaker
from race.tilefold import Tilefold

CASE = Case("net", Path("model.onnx"), {}, {"y": np.ones(2)})


def program(folder, body, flags="--turns"):
    path = folder / "tilefold"
    path.write_text(
        f'#!/bin/sh\ncd {folder}\n[ "$2" = --help ] && echo {flags} && exit\necho $* >>calls\n{body}\n'
    )
    path.chmod(0o755)
    return path


def lines(path):
    return path.read_text().splitlines()


def test_one_process_takes_every_turn_and_is_frozen_between_them(tmp_path):
    body = 'echo $$ >id; while read runs; do echo $runs >>runs; echo "{\\"median_ms\\": $runs}"; done'
    with closing(Tilefold(program(tmp_path, body), CASE, 2, isa="avx2")) as tilefold:
        assert [tilefold.turn(0, 7), tilefold.turn(3, 8), tilefold.turn(0, 9)] == [7, 8, 9]
        process = int((tmp_path / "id").read_text())
        assert thread_states(process) == ["T"]
    assert thread_states(process) == []
    assert lines(tmp_path / "runs") == ["1", "7", "3", "8", "9"]
    assert lines(tmp_path / "calls") == ["bench model.onnx --threads 2 --isa avx2 --turns --json"]


def test_an_older_program_is_started_for_each_turn(tmp_path):
    with closing(Tilefold(program(tmp_path, "echo '{\"median_ms\": 4}'", "--runs"), CASE, 1)) as tilefold:
        assert [tilefold.turn(1, 5), tilefold.turn(1, 6)] == [4, 4]
    assert lines(tmp_path / "calls") == [f"bench model.onnx --threads 1 --runs {n} --json" for n in (5, 6)]


@pytest.mark.parametrize(
    ("body", "patience", "reason"),
    [
        ("echo no such operator >&2; exit 1", 60, r"no such operator \(status 1\)"),
        ("read runs; kill -9 $$", 60, "status -9"),
        ("echo hello; sleep 600", 60, "no JSON with median_ms"),
        ("cat /dev/zero", 60, "other than a report"),
        ("sleep 600", 0.2, "no answer"),
    ],
)
def test_a_failing_program_gives_the_reason(tmp_path, body, patience, reason):
    with (
        closing(TurnTaker(program(tmp_path, body), [], patience)) as taker,
        pytest.raises(RaceError, match=reason),
    ):
        taker.turn(0, 1)
