"""A Python package as a contestant. Its own process is frozen between turns, and may crash or hang."""

import contextlib
import gc
import multiprocessing
import os
import statistics
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from race import RaceError
from race.case import Case
from race.freezing import freeze, kill, thaw
from race.measures import Array
from race.peers import Loader, NotedRun, Run
from race.turns import PATIENCE_SECONDS

# A fork starts in milliseconds, with the case in its memory. It is safe as the race itself has one thread.
FORK = multiprocessing.get_context("fork")


def time_ms(run: Run) -> float:
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) * 1000


def restore_unit_axes(output: Array, expected: Array) -> Array:
    """Some peers drop the batch axis."""
    return output.reshape(expected.shape) if output.squeeze().shape == expected.squeeze().shape else output


def serve(pipe: Connection, race_end: Connection, load: Loader, case: Case, threads: int) -> None:
    """The peer's process: send the outputs and any note, then each requested turn's median time."""
    os.setpgrp()
    race_end.close()
    gc.freeze()  # or a collection during a run would walk through all of the race's objects
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        run = load(case, threads)
        run()  # the first run may take another path than those that are timed
        pipe.send(([np.array(output) for output in run()], run.note if isinstance(run, NotedRun) else ""))
        while True:
            warm_ups, runs = pipe.recv()
            for _ in range(warm_ups):
                run()
            pipe.send(statistics.median(time_ms(run) for _ in range(runs)))
    except Exception as error:  # each peer has error types of its own
        pipe.send(RaceError(" ".join(str(error).split())[:300] or type(error).__name__))


class PackageProcess:
    def __init__(self, load: Loader, case: Case, threads: int, patience: float = PATIENCE_SECONDS) -> None:
        self.case, self.note = case, ""
        self._load, self._threads, self._patience = load, threads, patience
        self._cleanup = contextlib.ExitStack()

    def answer(self) -> Sequence[Array]:
        self._pipe, far_end = FORK.Pipe()
        self._cleanup.enter_context(self._pipe)
        with far_end:
            arguments = (far_end, self._pipe, self._load, self.case, self._threads)
            self._process = FORK.Process(target=serve, args=arguments)
            self._process.start()
        assert self._process.pid
        self._id = self._process.pid
        self._cleanup.callback(self._end)
        outputs, self.note = self._receive()
        return list(outputs)

    def turn(self, warm_ups: int, runs: int) -> float:
        thaw(self._id)
        with contextlib.suppress(OSError):  # _receive reports a dead process
            self._pipe.send((warm_ups, runs))
        return float(self._receive())

    def close(self) -> None:
        self._cleanup.close()

    def _end(self) -> None:
        if self._process.is_alive():
            kill(self._id)
            self._process.kill()  # it may not have made its group yet
            self._process.join()
        self._process.close()

    def _receive(self) -> Any:
        if not self._pipe.poll(self._patience):
            raise RaceError(f"no answer in {self._patience:g} seconds")
        try:
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(self._patience)
            raise RaceError(f"crashed (status {self._process.exitcode})") from None
        if isinstance(reply, RaceError):
            raise reply
        freeze(self._id)
        return reply


class PeerProcess(PackageProcess):
    """Unlike Tilefold, a peer is forgiven its unit axes."""

    def answer(self) -> Sequence[Array]:
        outputs = super().answer()
        if len(outputs) != len(self.case.expected):
            return outputs  # for the check to report
        return list(map(restore_unit_axes, outputs, self.case.expected.values()))
