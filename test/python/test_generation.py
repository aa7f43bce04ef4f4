"""The arithmetic, the turns and the reports of bench/generate."""

import math
import sys
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pytest

from generation import parts, report
from generation.contestant import started
from generation.options import parse_options
from generation.peers import Server, negative_log_likelihood
from generation.timing import PACE, Task, time_prompt_and_decoding
from race import RaceError
from race.turns import Heat, Pace


def decoding():
    rounds = {"tilefold": [100, 200, 50], "slow": [400, 800, 200], "quick": [150, 500, 100]}
    return Task(Heat("decoding after 100", 2, rounds), True, 100, 9, bandwidths=[1e9, 0.25e9, 4e9])


def test_a_record_has_rates_the_lead_and_the_share_of_bandwidth():
    record = report.speed_record(decoding(), weight_bytes=4_895_000, position_bytes=1000)
    assert record["tokens_per_second"]["tilefold"] == [90, 45, 180]
    assert (record["fastest_rival"], record["speedup"]) == ("quick", 2)
    assert record["bytes_per_token"] == 5e6  # the cache holds 101 to 109 positions
    assert record["bandwidth_share"] == pytest.approx(0.45)  # of 0.45, 0.9 and 0.225


def test_the_race_tables_give_each_figure():
    speeds = [report.speed_record(decoding(), 4_895_000, 1000)]
    text = report.race_tables(speeds, {2: {"tilefold": 3 << 20, "slow": 5 << 20, "quick": 4 << 20}}, 2304)
    text = " ".join(text.split())
    assert "| Decoding after 100 | 2 | 90.0 | 22.5 | 60.0 | 2.00x | 45% of 1.0 GB/s |" in text
    assert "| 2 | 3 | 5 | 4 |" in text


def test_forms_are_compared_with_the_first():
    forms = [
        {
            "form": name,
            "weight_bytes": size,
            "tokens_per_second": {"task": [rate + step for step in range(7)]},
            "perplexity": perplexity,
        }
        for name, size, rate, perplexity in [("float32", 8e6, 50, 20), ("fp6", 1.5e6, 1200, 20.3)]
    ]
    last = " ".join(report.forms_table(forms).splitlines()[-1].split())
    assert last == "| fp6 | 1.5 | 1,203 [1,200, 1,206] | 20.300 | +1.50% |"


def test_greedy_tokens_count_until_the_first_difference():
    assert report.common_length([1, 2, 3], [1, 2, 3]) == 3
    assert report.common_length([1, 9, 3], [1, 2, 3]) == 1


def test_a_uniform_model_has_the_perplexity_of_its_vocabulary():
    loss = negative_log_likelihood(np.full(50, 1000, np.float32), 7)
    assert parts.perplexity([loss * 256, loss * 256]) == pytest.approx(50)


class Counting:
    """A model that expects, with odds of 3 to 1, the parity of its context's length."""

    def __init__(self):
        self.context = []

    def rewind(self, length):
        del self.context[length:]

    def generate(self, given, count):
        self.context += given
        chosen = list(range(len(self.context), len(self.context) + count))
        self.context += chosen[:-1]
        return chosen

    def scores_after(self, given):
        self.context += given
        return np.roll(np.log([3.0, 1.0]), len(self.context))


def test_every_decoding_turn_starts_where_the_prompt_ended():
    server = Server(Counting())
    assert server.prompt(7, 7, 7)["tokens"] == [3]
    assert server.decode(2)["tokens"] == server.decode(2)["tokens"] == [4, 5]
    assert server.prompt(7)["tokens"] == [1]


def test_only_the_second_half_of_a_window_is_scored():
    assert Server(Counting()).score(1, 1, 0, 0)["loss"] == pytest.approx(-math.log(0.75 * 0.25))


def test_the_context_has_room_and_is_one_that_llama_cpp_keeps():
    assert parts.context_for(Namespace(prompts=[128, 2048], tokens=64)) == 2304
    assert parts.context_for(Namespace(prompts=[191], tokens=64)) == 512


def program(source):
    return [sys.executable, "-u", "-c", source]


# Its time is the number of requests so far.
CLOCK = """import sys
print('{"host_bytes": 0}')
for count, line in enumerate(sys.stdin, 1):
    print('{"ms": %d, "bytes_per_second": %d}' % (count, count))"""


def test_even_slow_tasks_get_the_six_rounds_of_an_interval():
    assert len(list(replace(PACE, seconds=0).rounds("ab"))) == 6


def test_the_first_turn_only_warms_up():
    with started({name: program(CLOCK) for name in ("a", "b", "memory")}) as contestants:
        reader = contestants.pop("memory")
        prompt, decode = time_prompt_and_decoding(contestants, 1, [5, 6], 8, Pace(0, 0, 2, 2), reader)
        assert reader.peak_bytes() > 1 << 20
    assert prompt.heat.rounds_ms == {"a": [2, 3], "b": [2, 3]}
    assert (prompt.rates("a")[0], prompt.bandwidths) == (1000, [])
    assert (decode.rates("b")[0], decode.bandwidths) == (1600, [1, 2])


@pytest.mark.parametrize(
    ("source", "message"),
    [("raise SystemExit('no such model')", r"a: no such model \(status 1\)"), ("print(3)", "a answered")],
)
def test_a_contestant_that_fails_is_named(source, message):
    with pytest.raises(RaceError, match=message), started({"a": program(source)}):
        pass


def test_counts_must_be_positive(capsys):
    with pytest.raises(SystemExit):
        parse_options(["race", "folder", "--text", "file", "--threads", "0"])
    assert "'0' is not a whole number of at least 1" in capsys.readouterr().err
