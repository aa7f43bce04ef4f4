"""The race on one network: check every answer, then time the contestants in short turns.

A round is one turn of each contestant, and a heat is all the rounds on one model at one thread count.
"""

import contextlib
import math
import statistics
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from race import RaceError
from race.case import Case, check_outputs
from race.measures import MEASURES, Array
from race.ratios import Estimate, paired_ratio
from race.rounds import Name, orders

OURS = "tilefold"
PATIENCE_SECONDS = 300
SHORTEST_MS = 1e-4  # a coarse clock may time a run at zero
LONG_RUN_MS = 200  # refilling the caches takes too small a part of such a run to need a warm-up


class Contestant(Protocol):
    """One runtime on one model. It uses no CPU between calls, and raises RaceError when it fails."""

    case: Case
    note: str  # what qualifies its times, once it has answered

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

    def with_rounds(self, count: int | None) -> "Pace":
        return replace(self, least_rounds=count, most_rounds=count) if count else self

    def rounds(self, names: Iterable[Name]) -> Iterator[list[Name]]:
        """The order of the turns in each round."""
        end = time.monotonic() + self.seconds
        for done, order in enumerate(orders(names)):
            if done >= self.least_rounds and (done >= self.most_rounds or time.monotonic() >= end):
                return
            yield order


@dataclass
class Heat:
    """The results by runtime. Each has one time for every round."""

    model: str
    threads: int
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def median_ms(self, runtime: str) -> float:
        return statistics.median(self.rounds_ms[runtime])

    def fastest(self, rivals: Iterable[str]) -> str | None:
        """By the median ratio: the best of each round would be whichever rival the noise favoured."""
        if OURS not in self.rounds_ms:
            return None
        timed = (rival for rival in rivals if rival in self.rounds_ms)
        return min(timed, key=lambda rival: self.speedup_over(rival).median, default=None)

    def speedup_over(self, rival: str) -> Estimate:
        return paired_ratio(self.rounds_ms[rival], self.rounds_ms[OURS])

    def speedup(self, rivals: Iterable[str]) -> Estimate | None:
        """Tilefold's speed over that of the fastest of `rivals`."""
        rival = self.fastest(rivals)
        return None if rival is None else self.speedup_over(rival)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def progress(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def runs_in(total_ms: float, run_ms: float) -> int:
    return max(1, round(total_ms / max(run_ms, SHORTEST_MS)))


class Entrant:
    """A contestant in a heat. If it fails, it is closed and its times are struck out."""

    def __init__(self, heat: Heat, name: str, contestant: Contestant, pace: Pace) -> None:
        self._heat, self._name, self._contestant, self._pace = heat, name, contestant, pace
        self.best_ms = math.inf  # it sizes the turns

    @property
    def is_racing(self) -> bool:
        return self._name in self._heat.rounds_ms

    def qualify(self) -> None:
        contestant = self._contestant
        with self._retiring_on_failure():
            error = check_outputs(contestant.case, contestant.answer())
            progress(
                f"  {self._name}: right answer, {MEASURES[contestant.case.measure].quantity} {error:.1e}"
            )
            self.best_ms = contestant.turn(0, 1)
            # A lone run finds the caches cold, and would make the turns too short.
            if self.best_ms < LONG_RUN_MS:
                self.best_ms = contestant.turn(1, runs_in(self._pace.warm_up_ms, self.best_ms))
            self._heat.rounds_ms[self._name] = []
            if contestant.note:
                self._heat.notes[self._name] = contestant.note

    def take_turn(self, warm_up: bool) -> None:
        warm_ups = runs_in(self._pace.warm_up_ms, self.best_ms) if warm_up else 0
        with self._retiring_on_failure():
            run_ms = max(
                self._contestant.turn(warm_ups, runs_in(self._pace.turn_ms, self.best_ms)), SHORTEST_MS
            )
            self._heat.rounds_ms[self._name].append(run_ms)
            self.best_ms = min(self.best_ms, run_ms)

    @contextlib.contextmanager
    def _retiring_on_failure(self) -> Iterator[None]:
        try:
            yield
        except RaceError as error:
            self._heat.failures[self._name] = str(error)
            self._heat.rounds_ms.pop(self._name, None)
            self._contestant.close()
            progress(f"  {self._name}: {error}")


def run_heats(models: Mapping[str, Mapping[str, Contestant]], threads: int, pace: Pace) -> list[Heat]:
    """Takes the contestants by model and runtime. All share the rounds, so any two times can be compared."""
    heats, entrants = [Heat(model, threads) for model in models], []
    with contextlib.ExitStack() as cleanup:
        for heat in heats:
            for name, contestant in models[heat.model].items():
                cleanup.callback(contestant.close)
                entrants.append(Entrant(heat, name, contestant, pace))
        for entrant in entrants:
            entrant.qualify()
        entrants = [entrant for entrant in entrants if entrant.is_racing]
        warm_up = any(entrant.best_ms < LONG_RUN_MS for entrant in entrants)  # for all or for none
        for order in pace.rounds(entrants):
            for entrant in order:
                if entrant.is_racing:
                    entrant.take_turn(warm_up)
    for heat in heats:
        for name, times in heat.rounds_ms.items():
            progress(f"  {name} on {heat.model}: {heat.median_ms(name):.4g} ms in {len(times)} rounds")
    return heats
