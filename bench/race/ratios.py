"""Medians with their intervals. Ratios are taken round by round, so that a slow spell cancels out."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

TAIL = Fraction(1, 40)  # on each side of a 95% interval


@dataclass(frozen=True)
class Estimate:
    median: float
    interval: tuple[float, float] | None

    def inverse(self) -> "Estimate":
        return Estimate(1 / self.median, self.interval and (1 / self.interval[1], 1 / self.interval[0]))


def median_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """An interval of at least 95% for the median of any distribution. It needs six samples.

    The number of samples below the true median is binomial, which tells how far in from each end to go.
    """
    ordered, count = sorted(samples), len(samples)
    rank, outcomes = 0, 1  # the ways for `rank` samples or fewer to lie below the median
    while outcomes <= TAIL * 2**count:
        rank += 1
        outcomes += math.comb(count, rank)
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def median_of(samples: Sequence[float]) -> Estimate:
    return Estimate(statistics.median(samples), median_interval(samples))


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Estimate:
    ratios = [above / below for above, below in zip(numerators, denominators, strict=True)]
    # The middle two are averaged geometrically, so that swapping the sides gives the exact inverse.
    middle = math.sqrt(statistics.median_low(ratios) * statistics.median_high(ratios))
    return Estimate(middle, median_interval(ratios))
