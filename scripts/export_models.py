#!/usr/bin/env python3
"""Export the benchmark networks as ONNX test-data folders, at batch 1.

The ResNets have timm's trained weights and come with labels.txt; the other CNNs have seeded weights.
The transformers are trained; distilgpt2 is a decoding step, and distilgpt2-prompt the step before it.
test_data_set_0 holds a fixed input. Expected outputs are ONNX Runtime's, with graph optimisations off.
"""

import argparse
import os
import sys
import warnings
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported

import timm
import torch
import torchvision
from data_folders import write_data_sets, write_folders
from export_transformers import WRITERS, Inputs
from PIL import Image
from torch import nn
from torchvision import transforms

TRAINED = {"resnet18": "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k"}
SEEDED = ["vgg16", "squeezenet1_1", "mobilenet_v2", "efficientnet_b0", "shufflenet_v2_x1_0"]
NAMES = [*TRAINED, *SEEDED, *WRITERS]
SIDE = 224
OPSET = 17


def seeded_pictures(count: int) -> torch.Tensor:
    """Noise over coarse blotches: plain noise would look the same everywhere after a few layers."""
    blotches = nn.functional.interpolate(torch.randn(count, 3, 7, 7), size=SIDE, mode="bilinear")
    return blotches + 0.5 * torch.randn(count, 3, SIDE, SIDE)


def read_picture(path: Path) -> torch.Tensor:
    """Prepare a photograph as ImageNet networks expect it."""
    prepare = transforms.Compose(
        [
            transforms.Resize(256),
            transforms.CenterCrop(SIDE),
            transforms.ToTensor(),
            transforms.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
        ]
    )
    with Image.open(path) as picture:
        pixels: torch.Tensor = prepare(picture.convert("RGB"))
    return pixels.unsqueeze(0)


def rescale(layer: nn.Module, _inputs: object, output: torch.Tensor) -> torch.Tensor:
    """A forward hook that scales the layer's parameters so that its output has unit deviation."""
    deviation = output.std()
    for parameter in layer.parameters():
        parameter.div_(deviation)
    return output / deviation


def calibrate(network: nn.Module) -> None:
    """Keep a seeded network's activations near 1. Left alone they vanish, and any answer looks right."""
    network.eval().requires_grad_(False)
    hooks = []
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
            # Mostly positive, as zero-mean activations make a deep random network amplify rounding errors.
            layer.bias.normal_(mean=0.5, std=0.2)
        elif isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                layer.bias.normal_(std=0.1)
            hooks.append(layer.register_forward_hook(rescale))
    network(seeded_pictures(4))
    for hook in hooks:
        hook.remove()


def build(name: str) -> nn.Module:
    network: nn.Module
    if name in TRAINED:
        network = timm.create_model(TRAINED[name], pretrained=True)
    else:
        network = torchvision.models.get_model(name, weights=None)
        calibrate(network)
    return network.eval()


def write_cnn(name: str, folder: Path, pictures: list[torch.Tensor]) -> list[Inputs]:
    inputs = [seeded_pictures(1)]
    torch.onnx.export(
        build(name),
        (inputs[0],),
        str(folder / "model.onnx"),
        input_names=["input"],
        output_names=["output"],
        opset_version=OPSET,
        dynamo=False,
    )
    if name in TRAINED:
        inputs += pictures
        labels = timm.data.ImageNetInfo().label_descriptions()
        (folder / "labels.txt").write_text("".join(f"{label}\n" for label in labels), encoding="utf-8")
    return [{"input": pixels} for pixels in inputs]


def write_folder(name: str, folder: Path, pictures: list[torch.Tensor]) -> None:
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # every peer's converter reads this exporter
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        data_sets = [WRITERS[name](folder)] if name in WRITERS else write_cnn(name, folder, pictures)
    arrays = ({name: tensor.numpy() for name, tensor in tensors.items()} for tensors in data_sets)
    write_data_sets(folder / "model.onnx", {folder / f"test_data_set_{i}": a for i, a in enumerate(arrays)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path, help="gets one folder per network, replacing an earlier export")
    parser.add_argument(
        "names", nargs="*", help=f"or any classifier of torchvision's; default: {' '.join(NAMES)}"
    )
    parser.add_argument(
        "--pictures",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="photographs, which become the trained networks' data sets 1, 2, ...",
    )
    args = parser.parse_args()
    known = [*NAMES, *torchvision.models.list_models(torchvision.models)]
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"unknown network {', '.join(unknown)}; choose from {', '.join(dict.fromkeys(known))}")
    try:
        pictures = [read_picture(path) for path in args.pictures]
    except OSError as error:
        sys.exit(f"export_models: {error}")
    return write_folders(args.out_dir, args.names or NAMES, partial(write_folder, pictures=pictures))


if __name__ == "__main__":
    sys.exit(main())
