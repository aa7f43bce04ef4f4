import pytest

from race.ratios import Estimate
from race.rounds import take_turns
from race.tables import figure_cell, markdown, ratio_cell, share_cell


@pytest.mark.parametrize(
    ("samples", "cell"),
    [
        ([0.015649], "0.0156"),
        ([99.97], "100"),
        ([2628.4], "2,628"),
        ([0], "0"),
        ([-2.2], "-2.20"),
        ([9, 48, 47, 46, 45, 44, 43, 42, 500], "45.0 [42.0, 48.0]"),
    ],
)
def test_a_figure_has_three_digits_and_its_interval(samples, cell):
    assert figure_cell(samples) == cell


def test_only_losses_are_bold():
    ratios = [Estimate(median, None) for median in (0.99, 0.998, 1.01)]
    assert [ratio_cell(ratio) for ratio in ratios] == ["**0.99x**", "1.00x", "1.01x"]
    assert [ratio_cell(ratio, of_times=True) for ratio in ratios] == ["0.99x", "1.00x", "**1.01x**"]


def test_a_share_is_in_percent():
    assert share_cell(Estimate(0.456, (0.4, 0.5))) == "46% [40, 50]"


def test_a_bar_in_a_name_does_not_start_a_column():
    assert markdown([["Model", "ms"], ["a|b", "1"]]).splitlines() == [
        "| Model |  ms |",
        "| ----- | --: |",
        r"| a\|b  |   1 |",
    ]


def test_each_round_has_one_turn_of_each():
    clock = iter(range(100))
    samples = take_turns(dict.fromkeys("abc", lambda: next(clock)), 5)
    assert all([tick // 3 for tick in ticks] == [0, 1, 2, 3, 4] for ticks in samples.values())
    assert len({tick % 3 for tick in samples["a"]}) > 1
