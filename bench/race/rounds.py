"""Alternating turns, so that a slow spell of the machine falls on all that are compared."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

Name = TypeVar("Name")
Sample = TypeVar("Sample")


def orders(names: Iterable[Name]) -> Iterator[list[Name]]:
    """One a round. Nobody keeps the same neighbours, or goes twice running and finds the caches warm."""
    order, shuffler = list(names), random.Random(0)
    while True:
        last, order = order[-1:], shuffler.sample(order, len(order))
        if order[:1] == last:
            order.reverse()
        yield order


def take_turns(turns: Mapping[Name, Callable[[], Sample]], rounds: int) -> dict[Name, list[Sample]]:
    samples: dict[Name, list[Sample]] = {name: [] for name in turns}
    for _, order in zip(range(rounds), orders(turns), strict=False):
        for name in order:
            samples[name].append(turns[name]())
    return samples
