"""How each peer is set up: fp32 arithmetic and storage, tuned for the latency of one run.

Each function loads the model and returns one whole run, from the caller's arrays to arrays in the model's
own layout. A peer's library is imported only here, inside the process that hosts it.
"""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np

from race import RaceError
from race.case import Case
from race.conversions import NOT_CONVERTED, ConversionError, converted, run_converter
from race.measures import Array
from race.onnx2tf import tflite_file

Run = Callable[[], Sequence[Array]]
Loader = Callable[[Case, int], Run]


@dataclass(frozen=True)
class NotedRun:
    """A run whose time the report must qualify."""

    run: Run
    note: str

    def __call__(self) -> Sequence[Array]:
        return self.run()


def convert_for_onnxruntime(case: Case, folder: Path) -> None:
    """Old exporters list weights as inputs, which stops ONNX Runtime from folding and packing them."""
    import onnx

    model = onnx.load(case.model)
    if model.ir_version >= 4:  # before 4 they are constant anyway
        inputs = [value for value in model.graph.input if value.name in case.inputs]
        del model.graph.input[:]
        model.graph.input.extend(inputs)
        onnx.save(model, folder / "model.onnx")


def load_onnxruntime(case: Case, threads: int, exact: bool = False) -> Run:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    if exact:  # on x86 without VNNI, its default lets sums of uint8 by int8 products saturate
        options.add_session_config_entry("session.x64quantprecision", "1")
    model = case.model
    if case.lists_weights_as_inputs:
        tidied = converted(case, "onnx", convert_for_onnxruntime) / "model.onnx"
        model = tidied if tidied.exists() else model
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    # Bound buffers spare each run most of Python's overhead.
    outputs = [np.zeros_like(output) for output in session.run(None, case.inputs)]
    binding = session.io_binding()
    for name, array in case.inputs.items():
        binding.bind_cpu_input(name, array)
    for name, array in zip(case.expected, outputs, strict=True):
        binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def run() -> Sequence[Array]:
        session.run_with_iobinding(binding)
        return outputs

    return run


def pnnx_shape(array: Array) -> str:
    """Such as [1,128]i64."""
    return f"[{','.join(map(str, array.shape))}]{array.dtype.kind}{8 * array.itemsize}"


def convert_for_ncnn(case: Case, folder: Path) -> None:
    # The program itself, as its Python wrapper imports PyTorch. It writes beside its input, hence the link.
    pnnx = str(metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    (folder / "model.onnx").symlink_to(case.model)
    shapes = ",".join(map(pnnx_shape, case.inputs.values()))
    run_converter([pnnx, "model.onnx", f"inputshape={shapes}", "fp16=0"], folder)
    for file in list(folder.iterdir()):
        if not file.name.startswith("model.ncnn."):
            file.unlink()


def load_ncnn(case: Case, threads: int) -> Run:
    import ncnn

    folder = converted(case, "pnnx", convert_for_ncnn)
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = False
    if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
        raise RaceError(f"{NOT_CONVERTED}: ncnn cannot load what pnnx makes")
    # ncnn's tensors have no batch axis.
    inputs = [array[0] if array.ndim > 1 and len(array) == 1 else array for array in case.inputs.values()]
    inputs = [array.astype(np.float32 if array.dtype.kind == "f" else np.int32) for array in inputs]

    def run() -> Sequence[Array]:
        outputs = []
        with net.create_extractor() as extractor:
            for index, array in enumerate(inputs):
                # The copy gives channels the alignment that ncnn's kernels expect.
                extractor.input(f"in{index}", ncnn.Mat(array).clone())
            for index in range(len(case.expected)):
                status, output = extractor.extract(f"out{index}")
                if status:
                    raise RaceError(f"the run failed (status {status})")
                outputs.append(np.asarray(output))
        return outputs

    return run


def load_openvino(case: Case, threads: int) -> Run:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it then reports no usage
    import openvino

    core = openvino.Core()
    model = core.read_model(case.model)
    model.reshape({name: list(array.shape) for name, array in case.inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "CPU_DENORMALS_OPTIMIZATION": True,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for name, array in case.inputs.items():
        request.set_tensor(name, openvino.Tensor(array, shared_memory=True))

    def run() -> Sequence[Array]:
        return request.infer(share_outputs=True).to_tuple()  # type: ignore[no-any-return]

    return run


def convert_for_mnn(case: Case, folder: Path) -> None:
    # The extension itself, as the mnnconvert wrapper uploads usage logs.
    import _tools

    model = folder / "model.mnn"
    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", str(case.model), "--MNNModel", str(model)])
    if not model.exists():
        raise ConversionError("mnnconvert fails")


def load_mnn_session(model: Path, case: Case, threads: int) -> Run:
    import MNN

    interpreter = MNN.Interpreter(str(model))
    session = interpreter.createSession({"backend": "CPU", "numThread": threads, "precision": "high"})
    for name, array in case.inputs.items():
        interpreter.resizeTensor(interpreter.getSessionInput(session, name), array.shape)
    interpreter.resizeSession(session)

    def with_host_copy(tensor: MNN.Tensor, array: Array) -> tuple[MNN.Tensor, MNN.Tensor]:
        values = array.astype(np.float32)
        return tensor, MNN.Tensor(array.shape, MNN.Halide_Type_Float, values, MNN.Tensor_DimensionType_Caffe)

    inputs = [with_host_copy(interpreter.getSessionInput(session, n), a) for n, a in case.inputs.items()]
    results = [interpreter.getSessionOutput(session, name) for name in case.expected]
    if any(0 in result.getShape() for result in results):
        raise RaceError("its session API cannot work out the outputs' shapes")
    outputs = [with_host_copy(result, np.zeros(result.getShape())) for result in results]

    def run() -> Sequence[Array]:
        for tensor, host in inputs:
            tensor.copyFrom(host)
        interpreter.runSession(session)
        for tensor, host in outputs:
            tensor.copyToHostTensor(host)
        return [host.getNumpyData() for _, host in outputs]

    return run


def load_mnn_module(model: Path, case: Case, threads: int) -> Run:
    import MNN
    from MNN import expr

    runtime = MNN.nn.create_runtime_manager(({"backend": 0, "numThread": threads, "precision": "high"},))
    names = list(case.inputs), list(case.expected)
    module = MNN.nn.load_module_from_file(str(model), *names, runtime_manager=runtime, shape_mutable=True)

    def variable(array: Array) -> expr.Var:
        kind, values = (expr.float, np.float32) if array.dtype.kind == "f" else (expr.int, np.int32)
        return expr.const(array.astype(values), list(array.shape), expr.NCHW, kind)

    inputs = [variable(array) for array in case.inputs.values()]
    results: list[expr.Var] = []  # they own the memory of the arrays that a run returns

    def run() -> Sequence[Array]:
        results[:] = (expr.convert(result, expr.NCHW) for result in module.forward(inputs))
        if not results:
            raise RaceError("the run failed")
        return [result.read() for result in results]

    return run


def load_mnn(case: Case, threads: int) -> Run:
    """A session has less overhead, but only a module has control flow and shapes that depend on data."""
    model = converted(case, "MNN", convert_for_mnn) / "model.mnn"
    if all(array.dtype.kind == "f" for array in case.inputs.values()):
        with contextlib.suppress(Exception):  # MNN raises no narrower type
            return load_mnn_session(model, case, threads)
    return load_mnn_module(model, case, threads)


def load_xnnpack(case: Case, threads: int) -> Run:
    from race.xnnpack import load_tflite

    return load_tflite(tflite_file(case), case, threads)


# The Python package of each peer that does not go by that name.
PACKAGES = {"onnxruntime-exact": "onnxruntime", "xnnpack": "ai-edge-litert"}
PEERS: dict[str, Loader] = {
    "onnxruntime": load_onnxruntime,
    "onnxruntime-exact": partial(load_onnxruntime, exact=True),
    "ncnn": load_ncnn,
    "openvino": load_openvino,
    "mnn": load_mnn,
    "xnnpack": load_xnnpack,
}
