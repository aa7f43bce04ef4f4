"""Measure the frame cache on a noisy camera, and draw what it recomputes.

Needs the `release` preset built; numpy, matplotlib and opencv-python-headless; and Debian's opencv-doc.
"""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from race.options import ROOT, positive
from race.tables import figure_cell, markdown
from race.turns import progress
from reuse_data import Floats, Frame, area_scaled, detections, f1_score, grey, video_frames
from reuse_race import WORK, Race, outputs, settings, speed_cell, turns

FIRST_FRAME = 100
FRAMES = 100


@dataclass
class Network:
    name: str
    side: int
    colours: Callable[[Frame], Frame]  # from BGR
    output_shape: tuple[int, ...]

    def scaled(self, frames: list[Frame]) -> Floats:
        return np.stack([area_scaled(self.colours(frame), self.side) for frame in frames])


NETWORKS = [
    Network("espcn_superres_x3", 224, grey, (672, 672)),
    Network("yolo11n", 640, lambda frame: frame[..., ::-1], (84, 8400)),
    Network("yolo11n_int8_qdq", 640, lambda frame: frame[..., ::-1], (84, 8400)),
    Network("fastestdet", 352, lambda frame: frame, (85, 22, 22)),
]
ESPCN = NETWORKS[0]


class Bench:
    def __init__(self, folders: list[Path], sigma: float, rounds: int) -> None:
        self.folders = folders
        self.sigma = sigma
        self.rounds = rounds
        self.walking = video_frames(FIRST_FRAME + FRAMES)[FIRST_FRAME:]

    def model(self, network: Network) -> Path:
        for folder in self.folders:
            if (path := folder / network.name / "model.onnx").is_file():
                return path
        raise SystemExit(f"none of the folders has {network.name}/model.onnx")

    def film(self, network: Network, levels: Floats, sigma: float) -> list[object]:
        """Add the camera's noise, and return the words that make reuse_turns play the result."""
        random = np.random.default_rng(0)
        with (WORK / "frames").open("wb") as file:
            for frame in levels:
                noisy = frame + sigma * random.standard_normal(frame.shape, np.float32)
                (np.clip(np.rint(noisy), 0, 255) / 255).astype(np.float32).tofile(file)
        shape = "x".join(map(str, (1, *levels.shape[1:])))
        return ["stream", self.model(network), settings(mode="frames"), WORK / "frames", shape]

    def results(self, network: Network, levels: Floats, sigma: float) -> list[Floats]:
        """Return the exact outputs and those with reuse."""
        turns(*self.film(network, levels, sigma), WORK / "outputs")
        return outputs(WORK / "outputs", *network.output_shape)

    def race(self, network: Network, levels: Floats, sigma: float) -> list[Race]:
        words = self.film(network, levels, sigma)
        os.sync()  # or the writing of those frames would run beside the race
        return [turns(*words)[0] for _ in range(self.rounds)]

    def row(self, network: Network, scene: str, levels: Floats, sigma: float) -> list[str]:
        clean, reused = self.results(network, levels, 0)
        noisy, reused = self.results(network, levels, sigma) if sigma else (clean, reused)
        own, errors = frame_errors(noisy, clean), frame_errors(reused, clean)
        if sigma > 0:
            quality = f"{rms(errors) / rms(own):.2f}, at worst {(errors / own).max():.2f}"
        else:
            quality = f"{rms(errors) / rms(clean):.1%} of the output"
        if network.name == "fastestdet":
            truth, found = ([detections(frame) for frame in side] for side in (clean, reused))
            quality += f"; F1 {f1_score(truth, found):.2f}"

        races = self.race(network, levels, sigma)
        return [
            network.name,
            scene,
            figure_cell(race.exact_ms for race in races),
            speed_cell(races),
            f"{races[0].share:.0%}",
            quality,
            f"{races[0].bytes / 2**20:.1f}",
        ]

    def table(self) -> None:
        panning = [frame[100:500, 3 * i : 3 * i + 400] for i, frame in enumerate(self.walking)]
        scenes = {
            "idle": (self.walking[:1] * FRAMES, self.sigma),
            "walking": (self.walking, self.sigma),
            "panning": (panning, self.sigma),
            "walking, no noise": (self.walking, 0),
        }
        rows = [["Model", "Scene", "Exact, ms", "Speed", "Computed", "Error", "Cache, MiB"]]
        for network in NETWORKS:
            for scene, (frames, sigma) in scenes.items():
                progress(f"{network.name}, {scene}")
                rows.append(self.row(network, scene, network.scaled(frames), sigma))
        print(markdown(rows, labels=2), end="\n\n", flush=True)

    def faint_objects(self) -> None:
        """Squares of 12 pixels and 15 grey levels appear, each for five frames."""
        random = np.random.default_rng(1)
        for scene, frames in (("idle", self.walking[:1] * FRAMES), ("walking", self.walking)):
            empty = ESPCN.scaled(frames)
            levels = empty.copy()
            starts = range(10, FRAMES, 10)
            for start in starts:
                y, x = random.integers(0, ESPCN.side - 12, 2)
                levels[start : start + 5, :, y : y + 12, x : x + 12] += random.choice([-15, 15])
            with_them = self.results(ESPCN, levels, self.sigma)
            without = self.results(ESPCN, empty, self.sigma)
            exact, reused = (a - b for a, b in zip(with_them, without, strict=True))
            shown = [np.vdot(reused[i], exact[i]) / np.vdot(exact[i], exact[i]) for i in starts]
            print(
                f"- Faint objects, {scene}: their first frame shows at least {min(shown):.0%} of their effect"
            )

    def fade(self) -> None:
        light = 1 - 0.3 * np.minimum(np.arange(330, dtype=np.float32), 300) / 300
        levels = np.asarray(ESPCN.scaled(self.walking[:1]) * light[:, None, None, None], np.float32)
        clean = self.results(ESPCN, levels, 0)[0]
        own, errors = (frame_errors(side, clean) for side in self.results(ESPCN, levels, self.sigma))
        ratios = errors / own
        print(f"- A fade: error over the noise's own, {ratios.max():.2f} at worst, {ratios[-1]:.2f} at last")

    def picture(self) -> None:
        """The output pixels that a frame changes are those of the last layer's recomputed tiles."""
        import matplotlib.pyplot as plt

        frames = self.results(ESPCN, ESPCN.scaled(self.walking), self.sigma)[1]
        moved = frames[1:] != frames[:-1]
        figure, (left, right) = plt.subplots(1, 2, figsize=(7.4, 3.5), layout="constrained")
        left.imshow(moved[30], cmap="Reds", interpolation="nearest")
        left.set(title="Recomputed in one frame", xticks=[], yticks=[])
        shares = right.imshow(
            100 * moved.mean(axis=0), cmap="Reds", vmin=0, vmax=100, interpolation="nearest"
        )
        right.set(title=f"Over {len(moved)} frames", xticks=[], yticks=[])
        figure.colorbar(shares, label="% of frames")
        figure.savefig(ROOT / "docs/reuse-tiles.png", dpi=90)


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values), dtype=np.float64)))


def frame_errors(found: Floats, truth: Floats) -> Floats:
    return np.array([rms(a - b) for a, b in zip(found, truth, strict=True)], np.float32)


def main() -> None:
    steps = ["table", "faint_objects", "fade", "picture"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="+", help="together they hold " + ", ".join(n.name for n in NETWORKS)
    )
    parser.add_argument("--noise", type=float, default=3, help="its standard deviation, in grey levels")
    parser.add_argument(
        "--rounds", type=positive, default=6, help="races for each row, each in a new process"
    )
    parser.add_argument("--isa", help="an instruction set other than the best")
    parser.add_argument("--only", nargs="+", choices=steps, default=steps)
    arguments = parser.parse_args()
    if arguments.isa:
        os.environ["REUSE_TURNS_ISA"] = arguments.isa
    WORK.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.folders, arguments.noise, arguments.rounds)
    for step in arguments.only:
        getattr(bench, step)()


if __name__ == "__main__":
    main()
