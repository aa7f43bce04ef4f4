"""Measure every figure of docs/reuse.md by wall clock, and draw its pictures.

Needs the `release` preset built; numpy, onnx, onnxruntime, matplotlib and opencv-python-headless; and
Debian's opencv-doc and dataset-fashion-mnist.
"""

import argparse
import gzip
import json
import math
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reuse_data import SAMPLES, Floats, detections, f1_score, layer_operands, luma, planar, video_frames

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"
WORK = ROOT / "build/reuse"
DEMO = ROOT / "examples/fashion/model.onnx"
FASHION = Path("/usr/share/datasets/fashion-mnist")
PICTURES = ("pic1.png", "opencv-logo.png", "chessboard.png", "baboon.jpg")
LUMA_SHAPE = "1x1x224x224"
DETECTOR_ERROR = 0.1


@dataclass
class Race:
    exact_ms: float
    reuse_ms: float
    speed: float
    mse: float
    error: float
    share: float

    @property
    def psnr(self) -> float:
        return -10 * math.log10(self.mse) if self.mse > 0 else math.inf


def turns(*words: object) -> list[Race]:
    output = subprocess.check_output([BUILD / "bench/reuse_turns", *map(str, words)], text=True)
    return [Race(**json.loads(line)) for line in output.splitlines()]


def settings(**values: object) -> Path:
    path = WORK / ("-".join(map(str, values.values())) + ".reuse")
    lines = [f"{name.replace('_', ' ')}: {value}" for name, value in values.items()]
    path.write_text("\n".join(["tilefold reuse 1", *lines, "end\n"]))
    return path


def show(work: str, race: Race, quality: str = "") -> None:
    times = f"{race.exact_ms:.2f} | {race.reuse_ms:.2f} | {race.speed:.2f}x"
    print(f"| {work} | {times} | {race.share:.0%} | {quality or f'{race.psnr:.1f} dB'} |", flush=True)


def outputs(prefix: Path, *shape: int) -> list[Floats]:
    """Return the exact outputs and those with reuse."""
    return [np.fromfile(f"{prefix}{side}", np.float32).reshape(-1, *shape) for side in (0, 1)]


def read_fashion(name: str, header_bytes: int) -> Floats:
    data = gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes())
    return np.frombuffer(data, np.uint8, offset=header_bytes).astype(np.float32)


def espcn(models: Path) -> Path:
    return models / "espcn_superres_x3/model.onnx"


def prepare(_: Path) -> None:
    frames = video_frames(501)
    still = np.stack([luma(frame) for frame in frames[100:]])
    for count in (60, 100, 401):
        still[:count].tofile(WORK / f"still{count}")
    np.stack([luma(frames[100 + i][100:500, 3 * i : 3 * i + 400]) for i in range(100)]).tofile(WORK / "pan")
    np.stack([planar(frame) for frame in frames[100:]]).tofile(WORK / "detector")
    np.save(WORK / "calibration.npy", np.stack([planar(frame) for frame in frames[:100]]))
    for name in PICTURES:
        luma(SAMPLES / name).tofile(WORK / name)
    (read_fashion("images-idx3", 16) / 255).tofile(WORK / "fashion")


def calibrate(models: Path) -> None:
    """On the frames before those that are measured."""
    inputs = ["--input", WORK / "calibration.npy", "--output", WORK / "detector.reuse"]
    options = ["--max-error", DETECTOR_ERROR, "--threads", 1]
    command = [BUILD / "tilefold", "calibrate", models / "fastestdet/model.onnx", *inputs, *options]
    subprocess.run(list(map(str, command)), check=True)


def still(models: Path) -> None:
    reuse = settings(mode="frames", tolerance=0.02)
    show("ESPCN, still camera", turns("stream", espcn(models), reuse, WORK / "still401", LUMA_SHAPE)[0])


def detector(models: Path) -> None:
    model, prefix = models / "fastestdet/model.onnx", WORK / "boxes"
    race = turns("stream", model, WORK / "detector.reuse", WORK / "detector", "1x3x352x352", prefix)[0]
    exact, found = ([detections(frame) for frame in side] for side in outputs(prefix, 85, 22, 22))
    show("FastestDet, calibrated", race, f"F1 {f1_score(exact, found):.3f}")
    reuse = settings(mode="frames", tolerance=0)
    show("FastestDet, tolerance 0", turns("stream", model, reuse, WORK / "detector", "1x3x352x352")[0])


def worst_cases(models: Path) -> None:
    for work, tolerance, frames in (("panning", 0.02, "pan"), ("tolerance 0", 0, "still100")):
        reuse = settings(mode="frames", tolerance=tolerance)
        show(f"ESPCN, {work}", turns("stream", espcn(models), reuse, WORK / frames, LUMA_SHAPE)[0])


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


def plot(models: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(5.6, 3.4), layout="constrained")
    points = []
    for tolerance in (0.005, 0.01, 0.02, 0.05, 0.1):
        reuse = settings(mode="frames", tolerance=tolerance)
        race = turns("stream", espcn(models), reuse, WORK / "still100", LUMA_SHAPE)[0]
        show(f"ESPCN, 100 frames, tolerance {tolerance}", race)
        points.append((100 * race.error, race.speed))
        axes.annotate(f"{tolerance} ({race.psnr:.0f} dB)", points[-1], (5, -11), textcoords="offset points")
    axes.plot(*zip(*points, strict=True), "o-")
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set(
        xlabel="Relative L2 error, %",
        ylabel="Speed over reuse off",
        title="ESPCN on a still camera, by tolerance",
    )
    axes.set(ylim=(0, None), xlim=(0, 1.35 * points[-1][0]))
    figure.savefig(ROOT / "docs/reuse-speed.png", dpi=90)


def tiles(models: Path) -> None:
    """The output pixels that one frame changes are those of the last layer's recomputed tiles."""
    import matplotlib.pyplot as plt

    turns("stream", espcn(models), settings(mode="frames"), WORK / "still60", LUMA_SHAPE, WORK / "large")
    frames = outputs(WORK / "large", 224, 3, 224, 3)[1]
    moved = (frames[1:] != frames[:-1]).any(axis=(2, 4))
    figure, (left, right) = plt.subplots(1, 2, figsize=(6.6, 3.1), layout="constrained")
    left.imshow(moved[-1], cmap="Reds", interpolation="nearest")
    left.set(title="Recomputed in one frame", xticks=[], yticks=[])
    shares = right.imshow(100 * moved.mean(axis=0), cmap="Reds", vmin=0, vmax=100, interpolation="nearest")
    right.set(title=f"Over {len(moved)} frames", xticks=[], yticks=[])
    figure.colorbar(shares, label="% of frames")
    figure.savefig(ROOT / "docs/reuse-tiles.png", dpi=90)


def main() -> None:
    steps: list[Callable[[Path], None]] = [
        prepare,
        calibrate,
        still,
        detector,
        worst_cases,
        pictures,
        fashion,
        published,
        plot,
        tiles,
    ]
    names = [step.__name__ for step in steps]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", type=Path, help="holds espcn_superres_x3/model.onnx and fastestdet/model.onnx"
    )
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, help="the first two make what others need"
    )
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    for step in steps:
        if step.__name__ in arguments.only:
            step(arguments.models)


if __name__ == "__main__":
    main()
