"""A `tilefold` program as a contestant, for `--tilefold PROGRAM` and bench/limit.py."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from race import RaceError
from race.case import Case
from race.measures import Array
from race.program import TurnTaker, ask, takes_turns


class Tilefold:
    def __init__(
        self, program: Path, case: Case, threads: int, conv: str | None = None, isa: str | None = None
    ) -> None:
        self.case, self.note = case, ""
        self._program = program
        self._loaded: TurnTaker | None = None
        self._scratch = tempfile.TemporaryDirectory()
        self._arguments = [str(case.model), "--threads", str(threads)]
        self._arguments += [*(["--conv", conv] if conv else []), *(["--isa", isa] if isa else [])]
        for index, (name, array) in enumerate(case.inputs.items()):
            file = Path(self._scratch.name, f"input_{index}.npy")
            np.save(file, array)
            self._arguments += ["--input", f"{name}={file}"]

    def answer(self) -> Sequence[Array]:
        folder = Path(self._scratch.name, "outputs")
        ask(self._program, ["run", *self._arguments, "--output-dir", str(folder)], "outputs")
        try:
            return [np.load(folder / f"output_{i}.npy") for i in range(len(self.case.expected))]
        except (OSError, ValueError, EOFError) as error:
            raise RaceError(f"cannot read its outputs: {error}") from error

    def turn(self, warm_ups: int, runs: int) -> float:
        if not takes_turns(self._program):  # it is loaded for each turn, and warms itself up
            return float(ask(self._program, ["bench", *self._arguments, "--runs", str(runs)], "median_ms"))
        if not self._loaded:
            self._loaded = TurnTaker(self._program, self._arguments)
            warm_ups += 1  # the first run maps its memory
        return self._loaded.turn(warm_ups, runs)

    def profile(self) -> list[dict[str, Any]]:
        return list(ask(self._program, ["bench", *self._arguments, "--runs", "1", "--profile"], "layers"))

    def close(self) -> None:
        if self._loaded:
            self._loaded.close()
        self._scratch.cleanup()
