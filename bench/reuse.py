"""Measure the figures of docs/clustering.md by wall clock.

Needs the `release` preset built; numpy, onnx, onnxruntime and opencv-python-headless; and
Debian's opencv-doc and dataset-fashion-mnist.
"""

import argparse
import gzip
from collections.abc import Callable
from pathlib import Path

import numpy as np

from reuse_data import SAMPLES, Floats, layer_operands, luma
from reuse_race import ROOT, WORK, Race, outputs, settings, turns

DEMO = ROOT / "examples/fashion/model.onnx"
FASHION = Path("/usr/share/datasets/fashion-mnist")
PICTURES = ("pic1.png", "opencv-logo.png", "chessboard.png", "baboon.jpg")
LUMA_SHAPE = "1x1x224x224"


def show(work: str, race: Race, quality: str = "") -> None:
    times = f"{race.exact_ms:.2f} | {race.reuse_ms:.2f} | {race.speed:.2f}x"
    print(f"| {work} | {times} | {race.share:.0%} | {quality or f'{race.psnr:.1f} dB'} |", flush=True)


def read_fashion(name: str, header_bytes: int) -> Floats:
    data = gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes())
    return np.frombuffer(data, np.uint8, offset=header_bytes).astype(np.float32)


def espcn(models: Path) -> Path:
    return models / "espcn_superres_x3/model.onnx"


def prepare(_: Path) -> None:
    for name in PICTURES:
        luma(SAMPLES / name).tofile(WORK / name)
    (read_fashion("images-idx3", 16) / 255).tofile(WORK / "fashion")


def pictures(models: Path) -> None:
    reuse = settings(mode="cluster", tolerance=0.001)
    for name in PICTURES:
        show(f"ESPCN, {name}", turns("first", espcn(models), reuse, WORK / name, LUMA_SHAPE)[0])


def fashion(_: Path) -> None:
    reuse = settings(mode="cluster")
    race = turns("stream", DEMO, reuse, WORK / "fashion", "100x1x28x28", WORK / "scores")[0]
    labels = read_fashion("labels-idx1", 8)
    exact, found = (np.mean(side.argmax(1) == labels) for side in outputs(WORK / "scores", 10))
    show("Demo CNN, batch 100", race, f"{found:.2%}, exactly {exact:.2%}")


def published(_: Path) -> None:
    """The papers' unverified forms, on the demo CNN's layers at batch 100."""
    batch = np.fromfile(WORK / "fashion", np.float32, 100 * 28 * 28).reshape(100, 1, 28, 28)
    for number, (image, weights) in enumerate(layer_operands(DEMO, batch)[1:], 2):
        image.tofile(WORK / "image")
        weights.tofile(WORK / "weights")
        shape = "x".join(map(str, image.shape))
        for algorithm, channels in (("winograd", 1), ("winograd", 8), ("winograd", 0), ("im2col", 8)):
            reuse = settings(mode="cluster", verified="no", hash_bits=16, granularity=channels)
            plain, best = turns("layer", WORK / "weights", reuse, WORK / "image", shape, algorithm)
            form = f"{'DREW' if algorithm == 'winograd' else 'Deep Reuse'} | {channels or 'all'}"
            figures = f"{plain.share:.0%} | {plain.error:.0%} | {plain.speed:.2f}x | {best.speed:.2f}x"
            print(f"| conv{number} | {form} | {figures} |", flush=True)


def main() -> None:
    steps: list[Callable[[Path], None]] = [prepare, pictures, fashion, published]
    names = [step.__name__ for step in steps]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="holds espcn_superres_x3/model.onnx")
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, help="the first makes what others need"
    )
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    for step in steps:
        if step.__name__ in arguments.only:
            step(arguments.models)


if __name__ == "__main__":
    main()
