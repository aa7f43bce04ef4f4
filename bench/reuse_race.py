"""Runs bench/reuse_turns.cpp, which times reuse against exact runs."""

import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reuse_data import Floats

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"
WORK = ROOT / "build/reuse"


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
        return -10 * math.log10(self.mse) if self.mse > 0 else math.inf


def turns(*words: object) -> list[Race]:
    output = subprocess.check_output([BUILD / "bench/reuse_turns", *map(str, words)], text=True)
    return [Race(**json.loads(line)) for line in output.splitlines()]


def settings(**values: object) -> Path:
    path = WORK / ("-".join(map(str, values.values())) + ".reuse")
    lines = [f"{name.replace('_', ' ')}: {value}" for name, value in values.items()]
    path.write_text("\n".join(["tilefold reuse 2", *lines, "end\n"]))
    return path


def outputs(prefix: Path, *shape: int) -> list[Floats]:
    """Return the exact outputs and those with reuse."""
    return [np.fromfile(f"{prefix}{side}", np.float32).reshape(-1, *shape) for side in (0, 1)]
