"""Tilefold as a contestant, through its command line. Each turn is a new process."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from race import RaceError
from race.case import Array, Case
from race.options import BUILD, ROOT
from race.turns import PATIENCE_SECONDS


def build_program() -> Path:
    commands = [
        ["cmake", "--preset", "release"],
        # To Ninja this target is the program's file, whatever CMake calls it.
        ["cmake", "--build", str(BUILD / "release"), "--target", "tilefold_cli"],
    ]
    if (installer := ROOT / "scripts/install-packages").exists():
        commands.insert(0, [str(installer), "release"])
    for command in commands:
        if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode:
            raise RaceError(f"cannot build Tilefold: {' '.join(command)} failed")
    return BUILD / "release" / "tilefold"


def ask(program: Path, arguments: Sequence[str], key: str) -> Any:
    """Run one of the program's commands and return one field of its JSON."""
    command = [str(program.absolute()), *arguments, "--json"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=PATIENCE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise RaceError(f"no answer in {PATIENCE_SECONDS} seconds") from None
    except OSError as error:
        raise RaceError(f"cannot start {program}: {error.strerror}") from error
    if done.returncode:
        message = " ".join(done.stderr.decode(errors="replace").split())
        raise RaceError(f"{message or 'failed'} (status {done.returncode})")
    try:
        return json.loads(done.stdout)[key]
    except (ValueError, KeyError, TypeError):
        raise RaceError(f"{program} {arguments[0]} printed no JSON with {key}") from None


class Tilefold:
    def __init__(self, program: Path, case: Case, threads: int, conv: str | None) -> None:
        self._program = program
        self._output_count = len(case.expected)
        self._scratch = tempfile.TemporaryDirectory()
        self._arguments = [str(case.model), "--threads", str(threads), *(["--conv", conv] if conv else [])]
        for index, (name, array) in enumerate(case.inputs.items()):
            file = Path(self._scratch.name, f"input_{index}.npy")
            np.save(file, array)
            self._arguments += ["--input", f"{name}={file}"]

    def answer(self) -> tuple[Sequence[Array], float]:
        folder = Path(self._scratch.name, "outputs")
        run_ms = ask(self._program, ["run", *self._arguments, "--output-dir", str(folder)], "total_ms")
        try:
            return [np.load(folder / f"output_{i}.npy") for i in range(self._output_count)], float(run_ms)
        except (OSError, ValueError, EOFError) as error:
            raise RaceError(f"cannot read its outputs: {error}") from error

    def turn(self, runs: int) -> float:
        return float(ask(self._program, ["bench", *self._arguments, "--runs", str(runs)], "median_ms"))

    def profile(self) -> list[dict[str, Any]]:
        return list(ask(self._program, ["bench", *self._arguments, "--runs", "1", "--profile"], "layers"))

    def close(self) -> None:
        self._scratch.cleanup()
