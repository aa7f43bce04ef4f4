"""bench/report as a command: what it reads, prints and writes."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from made_up_survey import around, made_up, metered, saved

from survey_report import ReportError
from survey_report.command import report
from survey_report.text import figure

COMMAND = Path(__file__).parents[2] / "bench/report"
CLEAN = json.dumps(made_up(), indent=1, ensure_ascii=False)


def run(*arguments, **options):
    """-S leaves only the standard library."""
    return subprocess.run(
        [sys.executable, "-S", COMMAND, *arguments], capture_output=True, text=True, **options
    )


def changed(survey, path, value):
    parent = survey
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return survey


def test_the_command_counts_the_intervals_that_overlap(tmp_path):
    other = made_up(kernels=[], warnings=[])
    other["peak"][0]["gops"] = {"median": 110, "low": 102, "high": 120}  # just touches
    other["peak"][1]["gops"] = around(800)
    other["gemm"][0]["gops"] = around(40)
    other["convolutions"][0]["ms"] = around(1)
    other["convolutions"][1]["flops"] = 1e3  # other work of the same name
    saved(tmp_path, made_up(), other, made_up(warnings=[]))
    result = run("0.json", "1.json", "--output", "page.html", "2.json", cwd=tmp_path)
    assert result.stdout.splitlines() == [
        "0.json warns: Other programs took 20% of the CPU.",
        "1.json against 0.json: 19 of 22 shared figures overlap (86.4%), 2 better, 1 worse",
        "  Peak 2/3, Bandwidth 6/6, GEMM 2/3, Convolutions 1/2, Threads 2/2, Models 2/2, Layers 4/4",
        "2.json against 0.json: 24 of 24 shared figures overlap (100.0%), 0 better, 0 worse",
        "  Peak 3/3, Bandwidth 6/6, Kernels 1/1, GEMM 3/3, Convolutions 3/3, Threads 2/2, "
        "Models 2/2, Layers 4/4",
        "Wrote page.html",
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.json", "1.json", "2.json", "page.html"]


@pytest.mark.parametrize("confidence", [None, 0.9375])
def test_intervals_with_little_confidence_show_no_difference(tmp_path, capsys, confidence):
    short = changed(made_up(confidence=confidence), ["peak", 0, "gops"], around(5))
    report(saved(tmp_path, made_up(), short), tmp_path / "page.html")
    assert "23 of 24 shared figures overlap (95.8%); the rest are not judged" in capsys.readouterr().out
    assert "ratio worse" not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("confidence", "marked"), [(None, False), (0.9375, False), (0.95, True)])
def test_the_fastest_is_marked_only_with_confidence(tmp_path, confidence, marked):
    report(saved(tmp_path, made_up(confidence=confidence)), tmp_path / "page.html")
    assert (">fastest</mark>" in (tmp_path / "page.html").read_text()) == marked


@pytest.mark.parametrize(("counter", "compared"), [("package-0", True), ("ina3221/VDD_IN", False)])
def test_joules_are_compared_only_from_the_same_counters(tmp_path, capsys, counter, compared):
    other = changed(metered(), ["energy", "counters"], [counter])
    other["models"][0]["joules"] = around(1)
    other["convolutions"][0]["joules"] = around(1)
    report(saved(tmp_path, metered(), other), tmp_path / "page.html")
    assert f"0 better, {2 if compared else 0} worse" in capsys.readouterr().out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    pages = []
    for contents in (CLEAN.encode(), CLEAN.replace("\n", "\r\n").encode(encoding)):
        (tmp_path / "survey.json").write_bytes(contents)
        report([tmp_path / "survey.json"], tmp_path / "page.html")
        pages.append((tmp_path / "page.html").read_bytes())
    assert pages[0] == pages[1]
    assert "Board ü".encode() in pages[1]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "not JSON"),
        (b"\x89PNG\xff", "not JSON"),
        (CLEAN.encode()[:900], "cut short"),
        (b"[" * 200_000, "nested too deeply"),
        (b"[1]", "the top level must be an object, but is a list"),
        (b'{"benchmarks": []}', 'format must be "tilefold survey", but is missing'),
        (b'{"format": "tilefold survey", "version": 2}', "version is 2, .* newer Tilefold"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named(tmp_path, contents, words):
    (tmp_path / "bad.json").write_bytes(contents)
    with pytest.raises(ReportError, match=f"bad.json: .*{words}"):
        report([*saved(tmp_path, made_up()), tmp_path / "bad.json"], tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["label"], 7, "label must be text, but is 7"),
        (["peak"], {}, "peak must be a list, but is an object"),
        (["peak", 1, "threads"], True, "peak[1].threads must be a positive number, but is true"),
        (["peak", 1, "threads"], 1.5, "peak[1].threads must be a whole number, but is 1.5"),
        (["peak", 0, "gops", "low"], 0, "peak[0].gops.low must be a positive number, but is 0"),
        (
            ["gemm", 2, "gops", "high"],
            float("nan"),
            "gemm[2].gops.high must be a positive number, but is NaN",
        ),
        (["gemm", 2, "m"], 10**400, "gemm[2].m must be a number of a size from 1e-30 to 1e+30"),
        (["gemm", 0, "gops", "low"], 81, "gemm[0].gops.median must be between low (81) and high (81.6)"),
        (["models", 0, "layers", 1, "flops"], -1, "models[0].layers[1].flops must be zero or a positive"),
        (["confidence"], 95, "confidence must be at most 1, but is 95"),
    ],
    ids=range(10),
)
def test_a_bad_field_is_named(tmp_path, path, value, message):
    with pytest.raises(ReportError) as error:
        report(saved(tmp_path, changed(made_up(), path, value)), tmp_path / "page.html")
    assert f"0.json: {message}" in str(error.value)


def test_a_folder_or_a_missing_file_is_named(tmp_path):
    for path, words in ((tmp_path, "Is a directory"), (tmp_path / "none.json", "No such file")):
        with pytest.raises(ReportError, match=f"{path.name}: cannot read it: {words}"):
            report([path], tmp_path / "page.html")


def test_the_terminal_gets_no_control_character(tmp_path):
    words, spelled = "\x1b[2J\n\u202e\ud800ü", r"\x1b[2J\n\u202e\ud800\xfc"
    good, bad = saved(
        tmp_path, made_up(warnings=[{"kind": "busy", "text": words}]), made_up(format="\x9b\u202e")
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONIOENCODING": "ascii"}}
    assert f"warns: {spelled}\n" in run(good, **options).stdout
    failure = run(bad.rename(tmp_path / "\x1b.json").name, **options)
    assert (
        failure.stderr == r'report: \x1b.json: format must be "tilefold survey", but is "\x9b\u202e"' + "\n"
    )
    assert failure.returncode == 1


def test_only_a_page_is_overwritten(tmp_path):
    survey, other = saved(tmp_path, metered(), made_up())
    (tmp_path / "symbolic.html").symlink_to(survey)
    (tmp_path / "hard.html").hardlink_to(survey)
    os.mkfifo(tmp_path / "pipe")
    refusals = dict.fromkeys(["0.json", "symbolic.html", "hard.html"], "one of the surveys")
    refusals |= {"1.json": "may not end in .json", "pipe": "ordinary file", "no/page.html": "cannot write it"}
    for output, words in refusals.items():
        with pytest.raises(ReportError, match=f"{output}: .*{words}"):
            report([survey], tmp_path / output)
    assert [json.loads(path.read_text()) for path in (survey, other)] == [metered(), made_up()]


def test_a_failed_write_leaves_the_old_page(tmp_path):
    (tmp_path / "report.html").write_text("old")
    result = run(
        *saved(tmp_path, made_up()),
        cwd=tmp_path,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert result.stderr == "report: report.html: cannot write it: File too large\n"
    assert (tmp_path / "report.html").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_figures_have_three_digits():
    values = [0, 0.012345, 0.9996, 1.5, 99.96, 12345.6, 1e-9]
    assert list(map(figure, values)) == ["0", "0.0123", "1.00", "1.50", "100", "12,346", "1.00e-09"]
