import json

from race.report import summary, table, write_json
from race.turns import Heat

RUNTIMES = ["tilefold", "ncnn", "mnn"]
HEATS = [
    Heat("a", 1, {"tilefold": 1.0, "ncnn": 2.0, "mnn": 0.5}),
    Heat("b", 1, {"tilefold": 250.0, "ncnn": 2000.0}, {"mnn": "crashed\x1b[2J"}),
]


def test_the_table_gives_speed_over_each_peer():
    header, _, *rows = (
        [c.strip() for c in row.split("|")[1:-1]] for row in table(HEATS, RUNTIMES).split("\n")
    )
    assert header == ["model", *RUNTIMES, "over the fastest"]
    assert rows == [
        ["a", "1.000", "2.000 (2.00x)", "0.5000 (0.50x)", "0.50x"],
        ["b", "250.0", "2000 (8.00x)", "-", "8.00x"],
        ["geometric mean", "", "4.00x", "0.50x (1 of 2)", "2.00x"],
    ]


def test_failures_are_listed_with_control_characters_escaped():
    assert summary(HEATS, RUNTIMES).endswith(r"- mnn on b, threads 1: crashed\x1b[2J")


def test_json_lists_only_what_was_timed(tmp_path):
    write_json(HEATS[1:], tmp_path / "race.json")
    assert json.loads((tmp_path / "race.json").read_text()) == [
        {"model": "b", "threads": 1, "runtime": "tilefold", "median_ms": 250.0},
        {"model": "b", "threads": 1, "runtime": "ncnn", "median_ms": 2000.0},
    ]
