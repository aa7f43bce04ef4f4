"""Runs the README's commands and its Python, section by section. CTest runs its C++, as Examples.Readme."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
SECTIONS = {
    section.partition("\n")[0]: blocks
    for section in re.split(r"^##? ", (ROOT / "README.md").read_text(), flags=re.MULTILINE)
    if (blocks := re.findall(r"^```(\w*)\n(.*?)^```", section, re.MULTILINE | re.DOTALL))
}
# These take minutes, so they are not run a second time.
ALREADY_RUN = {
    line.removeprefix("stage ")
    for script in (".ci/run", "scripts/test-python")
    for line in (ROOT / script).read_text().splitlines()
}
PRINTS = {
    "Tilefold": [],
    "Run a model": [r"9 +0\.99\d+ +Ankle boot", r"Conv\+Relu", "10 scores"],
    "Ship to a board": ["model.packed"],
    "Watch a camera": [r"\b[1-9]\d* unchanged"],
    "Generate text": ["Paris"],
    "Measure a machine": ["report.html"],
}


def output_of(*command):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """What stands in for the files that the reader brings: a small model, and a still scene with noise."""
    clip = tmp_path_factory.mktemp("readme") / "clip.y4m"
    random = np.random.default_rng(0)
    scene = np.add.outer(np.arange(28), np.arange(28)) * 3 + 40
    frames = (scene + random.normal(0, 2, scene.shape).round() for _ in range(12))
    clip.write_bytes(
        b"YUV4MPEG2 W28 H28 F25:1 Cmono\n"
        + b"".join(b"FRAME\n" + f.astype(np.uint8).tobytes() for f in frames)
    )
    return {"detector.onnx": "examples/fashion/model.onnx", "clip.y4m": shlex.quote(str(clip))}


def run_block(language, text, users_files):
    if language == "python":
        return output_of(sys.executable, "-c", text)
    assert language == "sh", f"nothing runs a block of {language!r}"
    for name, stand_in in users_files.items():
        text = text.replace(name, stand_in)
    return output_of("bash", "-euc", "\n".join(line for line in text.splitlines() if line not in ALREADY_RUN))


@pytest.mark.parametrize("title", SECTIONS)
def test_a_section_does_what_it_says(title, users_files):
    output = "".join(run_block(*block, users_files) for block in SECTIONS[title] if block[0] != "cpp")
    for pattern in PRINTS[title]:
        assert re.search(pattern, output), output


def test_ctest_has_the_only_cpp():
    assert [language for blocks in SECTIONS.values() for language, _ in blocks].count("cpp") == 1


def test_the_board_runs_what_was_shipped():
    picture = ["--input", "examples/fashion/sample.png", "--labels", "examples/fashion/labels.txt"]
    board = ["qemu-aarch64", "-cpu", "cortex-a53", "build/board/tilefold"]
    assert re.search(
        r"9 +0\.99\d+ +Ankle boot", output_of(*board, "run", "build/board/model.packed", *picture)
    )


def anchors(page):
    headings = re.findall(
        r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE
    )
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for name in output_of("git", "ls-files", "*.md").splitlines():
        page = ROOT / name
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name}: {path}#{anchor}")
    assert not broken
