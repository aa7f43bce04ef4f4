#!/usr/bin/env python3
"""Quantize folders of export_models.py with ONNX Runtime's own tools, as new test-data folders beside them.

The static forms have per-channel int8 weights and uint8 activations, calibrated on the float folder's data
sets and their mirror images. Expected outputs are ONNX Runtime's, with graph optimisations off and exact
integer arithmetic.
"""

import json
import logging
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported

import numpy as np
import onnx
from data_folders import read_command_line, write_data_sets, write_folders
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

Inputs = dict[str, NDArray[Any]]
Quantizer = Callable[[Path, Path, Sequence[Inputs]], None]


class MirroredPictures:
    """What ONNX Runtime's calibration reads: each data set, as it is and mirrored in three ways."""

    def __init__(self, data_sets: Sequence[Inputs]) -> None:
        self._batches = (
            {name: np.flip(pixels, axes).copy() for name, pixels in inputs.items()}
            for inputs in data_sets
            for axes in ((), (2,), (3,), (2, 3))
        )

    def get_next(self) -> Inputs | None:
        return next(self._batches, None)


def quantize_static(form: QuantFormat, source: Path, target: Path, data_sets: Sequence[Inputs]) -> None:
    quantization.quantize_static(
        source,
        target,
        MirroredPictures(data_sets),
        quant_format=form,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )


def quantize_dynamic(source: Path, target: Path, _data_sets: Sequence[Inputs]) -> None:
    quantization.quantize_dynamic(source, target, weight_type=QuantType.QInt8)


def quantize_weights(source: Path, target: Path, _data_sets: Sequence[Inputs]) -> None:
    """Symmetric 4-bit weights in blocks of 32. The tool takes only MatMul, so each Gemm is spelled out."""
    model = onnx.load(source)
    nodes = [part for node in model.graph.node for part in spelled_out(node)]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def spelled_out(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """A Gemm that is only a product and a sum, as those two nodes; any other node as it is."""
    plain = {"alpha": 1, "beta": 1, "transA": 0, "transB": 0}
    if node.op_type != "Gemm" or len(node.input) != 3:
        return [node]
    if any(onnx.helper.get_attribute_value(given) != plain[given.name] for given in node.attribute):
        return [node]
    product = f"{node.output[0]}_product"
    return [
        onnx.helper.make_node("MatMul", node.input[:2], [product], node.name),
        onnx.helper.make_node("Add", [product, node.input[2]], node.output, f"{node.name}_bias"),
    ]


# Each folder's float original, and its quantizer.
RECIPES: dict[str, tuple[str, Quantizer]] = {
    "resnet50-qdq": ("resnet50", partial(quantize_static, QuantFormat.QDQ)),
    "resnet50-qoperator": ("resnet50", partial(quantize_static, QuantFormat.QOperator)),
    "mobilenet_v2-qdq": ("mobilenet_v2", partial(quantize_static, QuantFormat.QDQ)),
    "minilm-dynamic": ("all-MiniLM-L6-v2", quantize_dynamic),
    "distilgpt2-int4": ("distilgpt2", quantize_weights),
}


# Seeded weights spread each rounding through the layers: ONNX Runtime's own integer kernels differ from its
# unoptimised run by 0.024.
CHECKS = {"mobilenet_v2-qdq": {"tolerance": 0.05}}


def read_inputs(data_set: Path) -> Inputs:
    tensors = (onnx.load_tensor(file) for file in data_set.glob("input_*.pb"))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def write_folder(models_dir: Path, name: str, folder: Path) -> None:
    float_name, quantize = RECIPES[name]
    source = models_dir / float_name
    if not (source / "model.onnx").is_file():
        raise FileNotFoundError(f"first run: scripts/export_models.py {models_dir} {float_name}")
    shutil.copytree(
        source, folder, ignore=shutil.ignore_patterns("model.onnx", "output_*.pb"), dirs_exist_ok=True
    )
    data_sets = {data_set: read_inputs(data_set) for data_set in sorted(folder.glob("test_data_set_*"))}
    # A link, as the tools write temporary files beside their input.
    original = folder.with_name("original.onnx")
    original.symlink_to((source / "model.onnx").resolve())
    quantize(original, folder / "model.onnx", list(data_sets.values()))
    write_data_sets(folder / "model.onnx", data_sets)
    if name in CHECKS:
        (folder / "check.json").write_text(json.dumps(CHECKS[name]) + "\n")


def main() -> int:
    models_dir, names = read_command_line(__doc__, RECIPES)
    logging.disable(logging.WARNING)  # the tools report on every tensor
    return write_folders(models_dir, names, partial(write_folder, models_dir))


if __name__ == "__main__":
    sys.exit(main())
