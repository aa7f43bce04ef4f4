#!/usr/bin/env python3
"""Train the demo's small CNN on Fashion-MNIST, and write model.onnx, labels.txt and sample.png."""

import argparse
import gzip
import math
import os
import sys
import tempfile
import warnings
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported

import numpy as np
import onnxruntime
import torch
from PIL import Image
from torch import nn

LABELS = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
SIDE = 28
BATCH = 128


def read_idx(path: Path, header_bytes: int) -> torch.Tensor:
    return torch.tensor(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes))


def read_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Return Nx1x28x28 pictures scaled to 0..1, and their classes."""
    pictures = read_idx(folder / f"{split}-images-idx3-ubyte.gz", header_bytes=16)
    classes = read_idx(folder / f"{split}-labels-idx1-ubyte.gz", header_bytes=8)
    return pictures.reshape(-1, 1, SIDE, SIDE) / 255, classes.long()


def convolution(channels_in: int, channels_out: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, 3, bias=False), nn.BatchNorm2d(channels_out), nn.ReLU()
    )


def build() -> nn.Module:
    return nn.Sequential(
        convolution(1, 32),
        convolution(32, 32),
        nn.MaxPool2d(2),
        convolution(32, 64),
        convolution(64, 64),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(64 * 4 * 4, 48),
        nn.ReLU(),
        nn.Linear(48, len(LABELS)),
    )


def train(network: nn.Module, pictures: torch.Tensor, classes: torch.Tensor, epochs: int) -> None:
    network.to(memory_format=torch.channels_last)
    steps = math.ceil(len(pictures) / BATCH)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=5e-3, total_steps=epochs * steps)
    for epoch in range(epochs):
        total_loss = 0.0
        for batch in torch.randperm(len(pictures)).split(BATCH):
            loss = nn.functional.cross_entropy(network(pictures[batch]), classes[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total_loss += loss.item()
        print(f"epoch {epoch + 1} of {epochs}: loss {total_loss / steps:.3f}", flush=True)


def export(network: nn.Module, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter embeds source paths
        torch.onnx.export(
            nn.Sequential(network, nn.Softmax(dim=1)).eval(),
            (torch.zeros(1, 1, SIDE, SIDE),),
            str(path),
            input_names=["picture"],
            output_names=["probabilities"],
            dynamic_axes={"picture": {0: "batch"}, "probabilities": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )


def accuracy(model: Path, pictures: torch.Tensor, classes: torch.Tensor) -> float:
    """Score the exported file, as that is what ships."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    scores = [session.run(None, {"picture": batch.numpy()})[0] for batch in pictures.split(BATCH)]
    return float(np.mean(np.concatenate(scores).argmax(axis=1) == classes.numpy()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    try:
        training_set = read_split(args.data, "train")
        pictures, classes = read_split(args.data, "t10k")
    except (OSError, EOFError) as error:
        sys.exit(f"train_demo: {error}\nDebian's dataset-fashion-mnist package has the data.")
    args.out_dir.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(0)
    network = build()
    train(network, *training_set, args.epochs)

    with tempfile.TemporaryDirectory(dir=args.out_dir) as name:
        staging = Path(name)
        export(network, staging / "model.onnx")
        (staging / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS), encoding="utf-8")
        Image.fromarray((pictures[0, 0] * 255).round().byte().numpy()).save(staging / "sample.png")
        print(f"test accuracy: {accuracy(staging / 'model.onnx', pictures, classes):.2%}")
        for file in list(staging.iterdir()):
            file.replace(args.out_dir / file.name)
    print(f"sample.png is the first test picture: {LABELS[classes[0]]}")


if __name__ == "__main__":
    main()
