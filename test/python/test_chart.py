import json

import pytest

from chart import read_speedups


def results(*rows):
    return json.dumps([dict(zip(("model", "threads", "runtime", "median_ms"), r, strict=True)) for r in rows])


def test_the_rival_is_the_fastest_peer_at_each_thread_count():
    text = results(
        ("net", 1, "tilefold", 10),
        ("net", 1, "tilefold-direct", 1),
        ("net", 1, "ncnn", 30),
        ("net", 1, "mnn", 20),
        ("net", 2, "tilefold", 8),
        ("net", 2, "ncnn", 4),
        ("unraced", 1, "tilefold", 3),
    )
    assert read_speedups(text) == {1: {"net": 2}, 2: {"net": 0.5}}


def test_the_rounds_ratio_is_preferred_to_that_of_the_medians():
    records = json.loads(results(("net", 1, "tilefold", 10), ("net", 1, "ncnn", 30), ("net", 1, "mnn", 20)))
    records[1]["speedup"], records[2]["speedup"] = 1.5, 1.75
    assert read_speedups(json.dumps(records)) == {1: {"net": 1.5}}


@pytest.mark.parametrize("text", ["", "[]", "[1]", '{"a": 1}', results(("net", 1, "ncnn", 1))])
def test_other_files_are_refused(text):
    with pytest.raises(ValueError, match=r"bench/compare|no model"):
        read_speedups(text)
