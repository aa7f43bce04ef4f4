"""bench/publish, in a tree whose tools only say how they were called."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def publish(tmp_path):
    bench = tmp_path / "bench"
    bench.mkdir()
    shutil.copy(Path(__file__).parents[2] / "bench/publish", bench)
    tools = {
        "cmake": "",
        "git": "echo abc123",
        "compare": 'echo "| $* |"; echo chatter >&2; [ $1 != --quantized ]',
    }
    for name, source in tools.items():
        (bench / name).write_text(f"#!/bin/sh\n{source}\n")
        (bench / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{bench}:{os.environ['PATH']}"}

    def call(*arguments):
        command = [bench / "publish", *arguments]
        return subprocess.run(command, cwd=bench, env=environment, capture_output=True, text=True)

    return call


def test_it_goes_on_after_a_failure_and_fails_at_the_end(publish, tmp_path):
    done = publish("my results", "quantized-models", "matrix-products")
    assert done.returncode == 1
    assert done.stderr.endswith("say why: quantized-models\n")
    results = tmp_path / "bench/my results"
    failed, passed = (
        (results / f"{part}.md").read_text() for part in ("quantized-models", "matrix-products")
    )
    assert failed.index("FAILED") < failed.index("| --against-float")
    assert passed.startswith("Commit abc123, on ") and "| --gemm" in passed and "FAILED" not in passed
    assert (results / "matrix-products.log").read_text() == "chatter\n"
    assert publish("my results", "matrix-products").returncode == 0


@pytest.mark.parametrize(
    "arguments", [[], ["--help"], ["results", "build"], ["results", "python webassembly"]]
)
def test_a_mistake_gets_the_list_of_parts(publish, tmp_path, arguments):
    done = publish(*arguments)
    assert (done.returncode, "float-models" in done.stderr) == (2, True)
    assert not (tmp_path / "bench/results").exists()
