import json

from race.report import model_table, operator_table, summary, write_json
from race.turns import Heat

RUNTIMES = ["tilefold", "ncnn", "mnn"]
HEATS = [
    Heat("a", 1, {"tilefold": [1.0] * 6, "ncnn": [1, 2, 2, 2, 2, 3.0], "mnn": [0.5] * 6}),
    Heat("b", 1, {"tilefold": [250.0], "ncnn": [2000.0]}, {"mnn": "crashed\x1b[2J"}),
]


def cells(table):
    header, _, *rows = ([cell.strip() for cell in row.split("|")[1:-1]] for row in table.split("\n"))
    return [header, *rows]


def test_the_table_gives_speed_over_each_peer():
    loss = "**0.50x** [0.50, 0.50]"
    assert cells(model_table(HEATS, RUNTIMES)) == [
        ["Model", "Tilefold, ms", "ncnn", "MNN", "The fastest"],
        ["a", "1.00 [1.00, 1.00]", "2.00x [1.00, 3.00]", loss, loss],
        ["b", "250", "8.00x", "", "8.00x"],
        ["Geometric mean", "", "4.00x", "**0.50x** (1 of 2)", "2.00x"],
        ["Worst", "", "2.00x [1.00, 3.00]", loss, loss],
    ]


def test_without_tilefold_there_are_only_times():
    assert cells(model_table([Heat("a", 1, {"ncnn": [2.0]})], ["ncnn"])) == [
        ["Model", "ncnn, ms"],
        ["a", "2.00"],
    ]


def test_operators_are_listed_worst_first_and_counted():
    heats = [Heat(f"by{ms}", 1, {"tilefold": [ms], "ncnn": [1]}) for ms in (0.25, 4, 1, 2)]
    heats.append(Heat("refused", 1, {"ncnn": [1]}, {"tilefold": "no such operator"}))
    table, counts = operator_table(heats, RUNTIMES[:2]).split("\n\n")
    assert [(row[0], row[-1]) for row in cells(table)[1:]] == [
        ("refused", ""),
        ("by4", "**4.00x**"),
        ("by2", "**2.00x**"),
        ("by1", "1.00x"),
        ("by0.25", "0.25x"),
    ]
    assert counts.startswith(
        "4 of 5 cases were timed. 2 take over 1.5 times and 1 take over 3 times ncnn's time."
    )


def test_failures_and_notes_are_listed_once_with_control_characters_escaped():
    failures = {"tilefold": "no\x1b[2J", "ncnn": "not converted: pnnx fails", "mnn": "crashed (status -11)"}
    heats = [Heat(model, threads, {}, failures) for model in "ab" for threads in (1, 2)]
    heats += [Heat("c", threads, {"mnn": [1]}, notes={"mnn": "in part"}) for threads in (1, 2)]
    assert summary(heats, RUNTIMES).partition("Not timed:\n\n")[2].splitlines() == [
        r"- Tilefold, no\x1b[2J: a, b",
        "- ncnn, not converted: a, b",
        "- MNN, fails: a, b",
        "",
        "Notes:",
        "",
        "- MNN on c: in part",
    ]


def test_json_lists_only_what_was_timed(tmp_path):
    write_json(HEATS, tmp_path / "race.json", "neon")
    records = json.loads((tmp_path / "race.json").read_text())
    assert [record["speedup_interval"] for record in records[:3]] == [[0.5, 0.5], [1, 3], [0.5, 0.5]]
    both = {"model": "b", "threads": 1, "speedup": 8, "speedup_interval": None}
    assert records[3:] == [
        both
        | {
            "runtime": "tilefold",
            "median_ms": 250,
            "rounds_ms": [250],
            "isa": "neon",
            "fastest_rival": "ncnn",
        },
        both | {"runtime": "ncnn", "median_ms": 2000, "rounds_ms": [2000]},
    ]
