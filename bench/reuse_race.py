"""Runs bench/reuse_turns.cpp, which times reuse against exact runs."""

import json
import math
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from race.options import BUILD
from race.ratios import median_of
from race.tables import ratio_cell
from reuse_data import Floats

WORK = BUILD / "reuse"


@dataclass
class Race:
    exact_ms: float
    reuse_ms: float
    speed: float
    mse: float
    error: float
    share: float
    bytes: int
    unchanged: int
    aside: int
    noise: float

    @property
    def psnr(self) -> float:
        return -10 * math.log10(self.mse)


def turns(*words: object) -> list[Race]:
    output = subprocess.check_output([BUILD / "release/bench/reuse_turns", *map(str, words)], text=True)
    return [Race(**json.loads(line)) for line in output.splitlines()]


def speed_cell(rounds: Sequence[Race]) -> str:
    """A round is a race in a process of its own."""
    return ratio_cell(median_of([race.speed for race in rounds]))


def settings(**values: object) -> Path:
    path = WORK / ("-".join(map(str, values.values())) + ".reuse")
    lines = [f"{name.replace('_', ' ')}: {value}" for name, value in values.items()]
    path.write_text("\n".join(["tilefold reuse 2", *lines, "end\n"]))
    return path


def outputs(prefix: Path, *shape: int) -> list[Floats]:
    """Return the exact outputs and those with reuse."""
    return [np.fromfile(f"{prefix}{side}", np.float32).reshape(-1, *shape) for side in (0, 1)]
