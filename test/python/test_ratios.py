import random

import pytest

from race.ratios import Estimate, median_interval, paired_ratio


@pytest.mark.parametrize(
    ("count", "ranks"),
    [(1, None), (5, None), (6, (1, 6)), (8, (1, 8)), (9, (2, 8)), (20, (6, 15)), (100, (40, 61))],
)
def test_the_interval_has_the_sign_tests_ranks(count, ranks):
    assert median_interval(range(count, 0, -1)) == ranks


def test_the_interval_covers_the_median_of_skewed_noise():
    noise = random.Random(0)
    intervals = [median_interval([noise.lognormvariate(0, 2) for _ in range(17)]) for _ in range(2000)]
    assert 0.93 < sum(low <= 1 <= high for low, high in intervals) / len(intervals) < 0.97


def test_a_slow_spell_cancels_out():
    # It starts in the middle of a round, so the medians of the times are 6 to 1.
    rival, ours = [2, 2, 2, 2, 6, 6, 6, 6, 6], [1, 1, 1, 1, 1, 3, 3, 3, 3]
    assert paired_ratio(rival, ours) == Estimate(2, (2, 2))


def test_swapping_the_sides_inverts_the_ratio():
    first, second = [1, 2, 2, 8, 8, 16], [1] * 6
    assert paired_ratio(first, second) == Estimate(4, (1, 16)) == paired_ratio(second, first).inverse()
