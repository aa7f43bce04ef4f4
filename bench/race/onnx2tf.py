"""From ONNX to LiteRT's format, by onnx2tf's direct backend, which runs in an environment of its own."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from race.case import Case
from race.conversions import ConversionError, converted, run_converter
from race.options import BUILD, ROOT
from race.turns import progress

ENVIRONMENT = BUILD / "onnx2tf"
PINS = ROOT / "bench/requirements-onnx2tf.txt"
LEAST_OPSET = 13  # Softmax and Resize had other rules before


def install_onnx2tf() -> None:
    """If this fails, the race goes on, and XNNPACK is left with the models that are already converted."""
    stamp = ENVIRONMENT / "pins.txt"
    if stamp.exists() and stamp.read_bytes() == PINS.read_bytes():
        return
    progress(f"Setting up XNNPACK's converter in {ENVIRONMENT}; this takes a minute, once")
    shutil.rmtree(ENVIRONMENT, ignore_errors=True)
    if sys.version_info >= (3, 12):
        create = [sys.executable, "-m", "venv", str(ENVIRONMENT)]
    else:
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(ENVIRONMENT)]
        create += ["--override-channels", "--channel", "conda-forge", "python=3.12", "pip"]
    install: list[str | Path] = [
        ENVIRONMENT / "bin/pip",
        "install",
        "--quiet",
        "--root-user-action=ignore",
        "-r",
        PINS,
    ]
    try:
        subprocess.run(create, stdout=sys.stderr, check=True)
        subprocess.run(install, stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        progress(f"Going on without onnx2tf, which needs Python 3.12 or micromamba: {error}")
    else:
        shutil.copyfile(PINS, stamp)


def is_channels_first(name: str, nodes: Sequence[Any]) -> bool:
    """Whether that input reaches a convolution with its axes as they are."""
    reached = {name}
    for node in nodes:
        if reached.intersection(node.input):
            if node.op_type == "Conv":
                return True
            if node.op_type not in ("Transpose", "Reshape", "Shape"):
                reached.update(node.output)
    return False


def prepared(case: Case) -> Any:
    """The model, with the case's shapes, and none of the old forms that onnx2tf misreads."""
    import onnx

    model = onnx.load(case.model)
    graph = model.graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.input}
    del graph.input[:]  # old exporters list weights there too
    for index, (name, array) in enumerate(case.inputs.items()):
        plain = f"race_input_{index}"  # onnx2tf changes a name such as "x:0", and then cannot find it
        graph.input.append(onnx.helper.make_tensor_value_info(plain, types[name], array.shape))
        graph.node.insert(0, onnx.helper.make_node("Identity", [plain], [name]))
    model.ir_version = max(model.ir_version, 4)  # before 4, weights had to be inputs
    if any(opset.domain == "" and opset.version < LEAST_OPSET for opset in model.opset_import):
        with contextlib.suppress(RuntimeError):  # onnx2tf may still manage
            return onnx.version_converter.convert_version(model, LEAST_OPSET)
    return model


def write_simplified(model: Any, path: Path) -> None:
    """Fold the constants. onnx2tf would have onnxsim do that, which takes minutes on a large model."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def convert(case: Case, folder: Path) -> None:
    model = prepared(case)
    if any(word in node.op_type for node in model.graph.node for word in ("Quantize", "QLinear", "NBits")):
        raise ConversionError("only float models are converted for XNNPACK")
    command: list[str | Path] = [
        ENVIRONMENT / "bin/onnx2tf",
        "-i",
        "model.onnx",
        "-o",
        ".",
        "--not_use_onnxsim",
    ]
    # It takes every input of three axes or more for channels first, and would transpose the others back.
    if others := [x.name for x in model.graph.input if not is_channels_first(x.name, model.graph.node)]:
        command += ["--keep_shape_absolutely_input_names", *others]
    with tempfile.TemporaryDirectory(dir=folder) as work:
        write_simplified(model, Path(work, "model.onnx"))
        run_converter(command, Path(work))
        if not (made := Path(work, "model_float32.tflite")).exists():
            raise ConversionError("onnx2tf writes no float32 model")
        made.rename(folder / "model.tflite")


def tflite_file(case: Case) -> Path:
    pin = PINS.read_text(encoding="utf-8").split()[-1]
    return converted(case, "onnx2tf", convert, version=pin) / "model.tflite"
