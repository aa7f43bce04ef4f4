"""The race on one model: check every answer, then time the contestants in short turns.

A round is one turn of each contestant, and a heat is all the rounds on one model at one thread count.
"""

import random
import statistics
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from race import RaceError
from race.case import Case, check_outputs
from race.measures import MEASURES, Array
from race.ratios import Ratio, paired_ratio

OURS = "tilefold"
PATIENCE_SECONDS = 300
SHORTEST_MS = 1e-4  # a coarse clock may time a run at zero
LONG_RUN_MS = 200  # refilling the caches takes too small a part of such a run to need a warm-up


class Contestant(Protocol):
    """One runtime on one model. It uses no CPU between calls, and raises RaceError when it fails."""

    case: Case

    def answer(self) -> Sequence[Array]:
        """Load the model, run it, and return its outputs."""

    def turn(self, warm_ups: int, runs: int) -> float:
        """Run `warm_ups` times, then return the median of `runs` more runs in milliseconds."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Pace:
    """How long the turns are, and how many. Rounds beyond the least are run only while `seconds` last."""

    warm_up_ms: float = 10
    turn_ms: float = 30
    least_rounds: int = 9
    most_rounds: int = 41
    seconds: float = 6

    def wants_round(self, done: int, seconds: float) -> bool:
        return done < self.least_rounds or (done < self.most_rounds and seconds < self.seconds)


@dataclass
class Heat:
    """The results by runtime. Each has one time for every round."""

    model: str
    threads: int
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def median_ms(self, runtime: str) -> float:
        return statistics.median(self.rounds_ms[runtime])

    def fastest(self, rivals: Iterable[str]) -> str | None:
        """By the median ratio: the best of each round would be whichever rival the noise favoured."""
        if OURS not in self.rounds_ms:
            return None
        timed = (rival for rival in rivals if rival in self.rounds_ms)
        return min(timed, key=lambda rival: self.speedup_over(rival).median, default=None)

    def speedup_over(self, rival: str) -> Ratio:
        return paired_ratio(self.rounds_ms[rival], self.rounds_ms[OURS])

    def speedup(self, rivals: Iterable[str]) -> Ratio | None:
        """Tilefold's speed over that of the fastest of `rivals`."""
        rival = self.fastest(rivals)
        return None if rival is None else self.speedup_over(rival)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def progress(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def runs_in(total_ms: float, run_ms: float) -> int:
    return max(1, round(total_ms / max(run_ms, SHORTEST_MS)))


def next_order(previous: Sequence[str], shuffler: random.Random) -> list[str]:
    """Nobody keeps the same neighbours, and nobody goes twice running and finds the caches still warm."""
    order = shuffler.sample(previous, len(previous))
    return order[::-1] if order[:1] == list(previous[-1:]) else order


def run_heat(model: str, threads: int, contestants: Mapping[str, Contestant], pace: Pace) -> Heat:
    heat = Heat(model, threads)
    best_ms: dict[str, float] = {}  # of those still racing; it sizes their turns

    def retire(name: str, error: RaceError) -> None:
        heat.failures[name] = str(error)
        heat.rounds_ms.pop(name, None)
        best_ms.pop(name, None)
        contestants[name].close()
        progress(f"  {name}: {error}")

    def qualify(name: str) -> None:
        contestant = contestants[name]
        error = check_outputs(contestant.case, contestant.answer())
        progress(f"  {name}: right answer, {MEASURES[contestant.case.measure].quantity} {error:.1e}")
        best_ms[name] = contestant.turn(0, 1)
        if (
            best_ms[name] < LONG_RUN_MS
        ):  # a lone run finds the caches cold, and would make the turns too short
            best_ms[name] = contestant.turn(1, runs_in(pace.warm_up_ms, best_ms[name]))
        heat.rounds_ms[name] = []

    def take_turn(name: str, warm_up: bool) -> None:
        warm_ups = runs_in(pace.warm_up_ms, best_ms[name]) if warm_up else 0
        run_ms = max(contestants[name].turn(warm_ups, runs_in(pace.turn_ms, best_ms[name])), SHORTEST_MS)
        heat.rounds_ms[name].append(run_ms)
        best_ms[name] = min(best_ms[name], run_ms)

    try:
        for name in contestants:
            try:
                qualify(name)
            except RaceError as error:
                retire(name, error)
        warm_up = any(run_ms < LONG_RUN_MS for run_ms in best_ms.values())  # for all or for none
        order, shuffler = list(best_ms), random.Random(0)
        rounds, start = 0, time.monotonic()
        while best_ms and pace.wants_round(rounds, time.monotonic() - start):
            order = next_order([name for name in order if name in best_ms], shuffler)
            for name in order:
                try:
                    take_turn(name, warm_up)
                except RaceError as error:
                    retire(name, error)
            rounds += 1
    finally:
        for contestant in contestants.values():
            contestant.close()
    if best_ms:
        progress(f"  {rounds} rounds: " + ", ".join(f"{n} {heat.median_ms(n):.4g} ms" for n in best_ms))
    return heat
