"""The race on one model: check every answer, then time the contestants in turns."""

import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from race import RaceError
from race.case import Array, Case, check_outputs

TURN_MS = 250
MIN_RUNS = 3
PATIENCE_SECONDS = 300


class Contestant(Protocol):
    """One runtime on one model. It uses no CPU between calls, and raises RaceError when it fails."""

    def answer(self) -> tuple[Sequence[Array], float]:
        """Load and run the model. Return its outputs, and a run's rough time in milliseconds."""

    def turn(self, runs: int) -> float:
        """Warm up, then return the median of `runs` runs in milliseconds."""

    def close(self) -> None: ...


@dataclass
class Heat:
    """The results on one model at one thread count, by runtime."""

    model: str
    threads: int
    median_ms: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def progress(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def runs_per_turn(run_ms: float) -> int:
    return max(MIN_RUNS, round(TURN_MS / max(run_ms, 0.001)))


def run_heat(case: Case, threads: int, contestants: Mapping[str, Contestant], rounds: int) -> Heat:
    heat = Heat(case.name, threads)
    latest_ms: dict[str, float] = {}
    turns: dict[str, list[float]] = {}

    def retire(name: str, error: RaceError) -> None:
        heat.failures[name] = str(error)
        turns.pop(name, None)
        contestants[name].close()
        progress(f"  {name}: {error}")

    try:
        for name, contestant in contestants.items():
            try:
                outputs, latest_ms[name] = contestant.answer()
                progress(f"  {name}: right answer, relative error {check_outputs(case, outputs):.1e}")
                turns[name] = []
            except RaceError as error:
                retire(name, error)
        for index in range(rounds):
            # Every other round goes backwards, so that a drift in the machine's speed favours nobody.
            for name in list(turns)[:: -1 if index % 2 else 1]:
                try:
                    latest_ms[name] = contestants[name].turn(runs_per_turn(latest_ms[name]))
                    turns[name].append(latest_ms[name])
                except RaceError as error:
                    retire(name, error)
            if turns:
                progress(f"  round {index + 1}: " + ", ".join(f"{n} {latest_ms[n]:.4g} ms" for n in turns))
    finally:
        for contestant in contestants.values():
            contestant.close()
    heat.median_ms = {name: statistics.median(times) for name, times in turns.items()}
    return heat
