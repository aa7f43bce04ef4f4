"""A peer as a contestant. It has its own process, which is frozen between turns and may crash or hang."""

import contextlib
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from race import RaceError
from race.case import Array, Case
from race.peers import Loader, Run
from race.turns import PATIENCE_SECONDS


def time_ms(run: Run) -> float:
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) * 1000


def restore_unit_axes(output: Array, expected: Array) -> Array:
    """Some peers drop the batch axis."""
    return output.reshape(expected.shape) if output.squeeze().shape == expected.squeeze().shape else output


def serve(pipe: Connection, load: Loader, case: Case, threads: int) -> None:
    """The peer's process: send the outputs, then answer each number of runs with their median time."""
    # As a group of its own it can be ended with its converter, and the system ends it if left frozen.
    os.setpgrp()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        run = load(case, threads)
        pairs = zip(run(), case.expected.values(), strict=True)
        outputs = [restore_unit_axes(np.array(output), expected) for output, expected in pairs]
        pipe.send((outputs, time_ms(run)))
        while True:
            runs = pipe.recv()
            for _ in range(1 + runs // 5):
                run()
            pipe.send(statistics.median(time_ms(run) for _ in range(runs)))
    except Exception as error:  # each peer has error types of its own
        pipe.send(RaceError(" ".join(str(error).split())[:300] or type(error).__name__))


class PeerProcess:
    def __init__(self, load: Loader, case: Case, threads: int, patience: float = PATIENCE_SECONDS) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, self._far_end = context.Pipe()
        self._process = context.Process(target=serve, args=(self._far_end, load, case, threads))
        self._patience = patience

    def answer(self) -> tuple[Sequence[Array], float]:
        self._process.start()
        self._far_end.close()
        outputs, run_ms = self._receive()
        return outputs, run_ms

    def turn(self, runs: int) -> float:
        self._signal(signal.SIGCONT)
        with contextlib.suppress(OSError):  # _receive reports a dead process
            self._pipe.send(runs)
        return float(self._receive())

    def close(self) -> None:
        if self._process.is_alive():
            self._signal(signal.SIGKILL)
            self._process.kill()  # it may not have made its group yet
            self._process.join()
        self._pipe.close()

    def _signal(self, number: int) -> None:
        if self._process.pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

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
        self._signal(signal.SIGSTOP)
        return reply
