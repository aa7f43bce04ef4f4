"""The detectors of export_wide.py. Their weights are seeded, and their input is a photograph."""

import contextlib
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
import torchvision
from data_folders import Arrays
from onnxruntime import quantization
from PIL import Image
from torch import nn
from torchvision.transforms.functional import to_tensor

SAMPLES = Path("/usr/share/doc/opencv-doc/examples/data")
PHOTOGRAPHS = [SAMPLES / "messi5.jpg", SAMPLES / "fruits.jpg"]
YOLO_SIDE = 640
SSD_SIDE = 320
OPSET = 17


def photographs(height: int, width: int) -> torch.Tensor:
    """A batch from 0 to 1. All of it calibrates a network, and the first picture is its input."""
    batch = []
    for path in PHOTOGRAPHS:
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing: install Debian's or Ubuntu's opencv-doc")
        with Image.open(path) as picture:
            batch.append(to_tensor(picture.convert("RGB").resize((width, height))))
    return torch.stack(batch)


def open_statistics(network: nn.Module, shift: float) -> None:
    """Have each batch normalization adopt the next batch's statistics, as the activations otherwise vanish.

    A gain under 1 keeps a random network from amplifying rounding errors.
    """
    network.requires_grad_(False).train()
    for norm in (layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)):
        norm.momentum = 1.0
        nn.init.constant_(norm.weight, 0.5)
        nn.init.constant_(norm.bias, shift)


def write_yolo(model: Path) -> Arrays:
    """Ultralytics builds and exports it, and is kept from the network and from the user's settings."""
    pictures = photographs(YOLO_SIDE, YOLO_SIDE)
    with tempfile.TemporaryDirectory(dir=model.parent) as scratch, contextlib.chdir(scratch):
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=scratch)
        try:
            import ultralytics
        except ImportError as error:
            raise ImportError(f"{error}: pip install --no-deps -r bench/requirements-wide.txt") from error

        detector = ultralytics.YOLO("yolo11n.yaml")
        open_statistics(detector.model, shift=0)
        detector.model(pictures)
        detector.model.eval()
        Path(detector.export(format="onnx", imgsz=YOLO_SIDE, device="cpu", simplify=False)).rename(model)
    return {"images": pictures[:1].numpy()}


def write_quantized_yolo(model: Path) -> Arrays:
    """QDQ, with the 7-bit weights that ONNX Runtime advises for x86 without VNNI."""
    original = model.with_name("float.onnx")
    inputs = write_yolo(original)
    batches = [None, inputs]
    quantization.quantize_static(
        original,
        model,
        SimpleNamespace(get_next=batches.pop),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    original.unlink()
    return inputs


def write_ssdlite(model: Path) -> Arrays:
    """The whole of torchvision's detector: resizing, the network, and suppression."""
    detector = torchvision.models.get_model(
        "ssdlite320_mobilenet_v3_large", weights=None, weights_backbone=None
    )
    open_statistics(detector, shift=0.5)
    features = detector.backbone(2 * photographs(SSD_SIDE, SSD_SIDE) - 1)
    detector.head([*features.values()])
    frame = photographs(480, 640)[:1]
    torch.onnx.export(
        detector.eval(),
        (frame,),
        str(model),
        input_names=["picture"],
        output_names=["boxes", "scores", "labels"],
        opset_version=OPSET,
        dynamo=False,
    )
    return {"picture": frame.numpy()}
