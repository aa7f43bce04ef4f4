"""Measure clustering against exact runs, by wall clock.

Needs the `release` preset built; numpy, onnx, onnxruntime and opencv-python-headless; and
Debian's opencv-doc and dataset-fashion-mnist.
"""

import argparse
import gzip
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from race.options import ROOT, positive
from race.rounds import take_turns
from race.tables import figure_cell, markdown
from reuse_data import SAMPLES, Floats, layer_operands, luma
from reuse_race import WORK, Race, outputs, settings, speed_cell, turns

DEMO = ROOT / "examples/fashion/model.onnx"
FASHION = Path("/usr/share/datasets/fashion-mnist")
PICTURES = ("pic1.png", "opencv-logo.png", "chessboard.png", "baboon.jpg")
LUMA_SHAPE = "1x1x224x224"


def work_row(work: str, races: list[Race], quality: str) -> list[str]:
    times = figure_cell(race.exact_ms for race in races), figure_cell(race.reuse_ms for race in races)
    return [work, *times, speed_cell(races), f"{races[0].share:.0%}", quality]


def read_fashion(name: str, header_bytes: int) -> Floats:
    data = gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes())
    return np.frombuffer(data, np.uint8, offset=header_bytes).astype(np.float32)


def prepare() -> None:
    for name in PICTURES:
        luma(SAMPLES / name).tofile(WORK / name)
    (read_fashion("images-idx3", 16) / 255).tofile(WORK / "fashion")


def pictures(models: Path, rounds: int) -> Iterator[list[str]]:
    espcn, reuse = models / "espcn_superres_x3/model.onnx", settings(mode="cluster", tolerance=0.001)
    words = {name: ("first", espcn, reuse, WORK / name, LUMA_SHAPE) for name in PICTURES}
    for name, runs in take_turns({name: partial(turns, *words[name]) for name in words}, rounds).items():
        races = [race for (race,) in runs]
        yield work_row(f"ESPCN, `{name}`", races, f"{races[0].psnr:.0f} dB" if races[0].mse else "exact")


def fashion(rounds: int) -> list[str]:
    words = "stream", DEMO, settings(mode="cluster"), WORK / "fashion", "100x1x28x28", WORK / "scores"
    races = [turns(*words)[0] for _ in range(rounds)]
    labels = read_fashion("labels-idx1", 8)
    exact, found = (np.mean(side.argmax(1) == labels) for side in outputs(WORK / "scores", 10))
    return work_row("Demo CNN, batch 100", races, f"{found:.2%}, exactly {exact:.2%}")


def published(rounds: int) -> Iterator[list[str]]:
    """The papers' unverified forms, on the demo CNN's layers at batch 100."""
    batch = np.fromfile(WORK / "fashion", np.float32, 100 * 28 * 28).reshape(100, 1, 28, 28)
    for number, (image, weights) in enumerate(layer_operands(DEMO, batch)[1:], 2):
        image.tofile(WORK / "image")
        weights.tofile(WORK / "weights")
        shape = "x".join(map(str, image.shape))
        for algorithm, channels in (("winograd", 1), ("winograd", 8), ("winograd", 0), ("im2col", 8)):
            reuse = settings(mode="cluster", verified="no", hash_bits=16, granularity=channels)
            words = "layer", WORK / "weights", reuse, WORK / "image", shape, algorithm
            plain, best = zip(*(turns(*words) for _ in range(rounds)), strict=True)
            form = "DREW" if algorithm == "winograd" else "Deep Reuse", str(channels or "all")
            quality = f"{plain[0].share:.0%}", f"{plain[0].error:.0%}"
            yield [f"conv{number}", *form, *quality, speed_cell(plain), speed_cell(best)]


def main() -> None:
    names = ["prepare", "pictures", "fashion", "published"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="holds espcn_superres_x3/model.onnx")
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, help="the first makes what others need"
    )
    parser.add_argument(
        "--rounds", type=positive, default=6, help="races for each row, each in a new process"
    )
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    if "prepare" in arguments.only:
        prepare()
    rows = list(pictures(arguments.models, arguments.rounds)) if "pictures" in arguments.only else []
    if "fashion" in arguments.only:
        rows.append(fashion(arguments.rounds))
    if rows:
        print(
            markdown([["Work", "Exact, ms", "With reuse", "Speed", "Computed", "Quality"], *rows]), end="\n\n"
        )
    if "published" in arguments.only:
        header = ["Layer", "Form", "Channels together", "Computed", "Error"]
        header += ["Over the plain algorithm", "Over the best exact one"]
        print(markdown([header, *published(arguments.rounds)], labels=2))


if __name__ == "__main__":
    main()
