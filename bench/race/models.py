"""Where cases come from: test-data folders, the scripts that make them, and generated MatMuls."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from race import RaceError
from race.case import FLOAT16_TOLERANCE, SPECTROGRAM_TOLERANCE, Case, measure_for, read_check, tolerance_for
from race.measures import Array
from race.options import BUILD, EXPORTED, ORIGINALS, QUANTIZED, ROOT, WIDE

SHARED_DIR = ROOT.parent / "shared" / "models"
SHARED = [
    "mnist_cntk",
    "espcn_superres_x3",
    "ultraface_rfb320",
    "fastestdet",
    "yunet_n_dynamic",
    "selfie_segmentation",
    "ppocrv3_det",
    "ppocr_rec_lstm",
    "squeezenet_fp16",
]
SHARED_QUANTIZED = ["espcn_int8_qdq"]
GEMM_SHAPES = [  # M, N, K
    (1024, 1024, 1024),
    (3136, 64, 576),
    (784, 128, 1152),
    (196, 256, 2304),
    (49, 2048, 512),
    (128, 1536, 384),
    (1, 1000, 2048),
]


def find_folder(model: str, models_dir: Path) -> Path | None:
    folders = (Path(model), models_dir / model, SHARED_DIR / model)
    return next((folder for folder in folders if (folder / "model.onnx").is_file()), None)


def read_tensors(folder: Path, kind: str, names: Sequence[str]) -> dict[str, Array]:
    files = (folder / "test_data_set_0" / f"{kind}_{index}.pb" for index in range(len(names)))
    arrays = (np.array(onnx.numpy_helper.to_array(onnx.load_tensor(file))) for file in files)
    return dict(zip(names, arrays, strict=True))


def all_operators(graph: onnx.GraphProto) -> set[str]:
    bodies = (given.g for node in graph.node for given in node.attribute if given.HasField("g"))
    return {node.op_type for node in graph.node}.union(*map(all_operators, bodies))


def read_case(folder: Path) -> Case:
    try:
        graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
        weights = {weight.name for weight in graph.initializer}
        inputs = read_tensors(folder, "input", [v.name for v in graph.input if v.name not in weights])
        expected = read_tensors(folder, "output", [v.name for v in graph.output])
    except Exception as error:  # protobuf's errors share no narrower base with OSError
        raise RaceError(f"cannot read the test-data folder {folder}: {error}") from error
    if not expected:
        raise RaceError(f"{folder / 'model.onnx'} has no outputs")
    tolerance = tolerance_for({node.op_type for node in graph.node})
    if any(output.dtype == np.float16 for output in expected.values()):
        tolerance = max(tolerance, FLOAT16_TOLERANCE)
    check = read_check(folder / "check.json") if (folder / "check.json").exists() else {}
    measure = check.get("measure", measure_for(all_operators(graph)))
    tolerance = check.get("tolerance", SPECTROGRAM_TOLERANCE if measure == "spectrogram" else tolerance)
    lists_weights = len(inputs) < len(graph.input)
    return Case(folder.name, folder / "model.onnx", inputs, expected, tolerance, measure, lists_weights)


def default_models(quantized: bool, models_dir: Path) -> list[str]:
    made, shared = (list(QUANTIZED), SHARED_QUANTIZED) if quantized else (EXPORTED, SHARED)
    return [*made, *(name for name in shared if find_folder(name, models_dir))]


def make_missing(script: str, models: Sequence[str], models_dir: Path) -> None:
    """The script names any model that it cannot make, and the others still race."""
    if missing := [model for model in dict.fromkeys(models) if not find_folder(model, models_dir)]:
        subprocess.run([sys.executable, ROOT / "scripts" / script, models_dir, *missing], check=False)


def install_yolo_exporter() -> None:
    """Only in the Python that bench/compare set up. If it fails, the script says what is missing."""
    if Path(sys.prefix).resolve() == (BUILD / "python").resolve():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, "-r", ROOT / "bench/requirements-wide.txt"], stdout=sys.stderr, check=False)


def model_cases(models: Sequence[str], models_dir: Path) -> list[Case]:
    """Read the models, exporting and quantizing any that are missing."""
    missing = [model for model in models if not find_folder(model, models_dir)]
    if unknown := [model for model in missing if model not in (*EXPORTED, *QUANTIZED, *WIDE)]:
        raise RaceError(f"neither a known model nor a folder with a model.onnx: {', '.join(unknown)}")
    make_missing("export_models.py", [QUANTIZED.get(m, m) for m in missing if m not in WIDE], models_dir)
    if any(model.startswith("yolo") for model in missing):
        install_yolo_exporter()
    make_missing("export_wide.py", [model for model in missing if model in WIDE], models_dir)
    make_missing("quantize_models.py", [model for model in missing if model in QUANTIZED], models_dir)
    folders = dict.fromkeys(f.resolve() for model in models if (f := find_folder(model, models_dir)))
    if len({folder.name for folder in folders}) < len(folders):
        raise RaceError("results go by folder name, so the models' folders need different names")
    return [read_case(folder) for folder in folders]


def float_original(case: Case, models_dir: Path) -> Case:
    """The model that `case` was quantized from: the folder beside it, or else the one of that name."""
    if case.name not in ORIGINALS:
        raise RaceError(f"{case.name} has no known float form; these have: {', '.join(ORIGINALS)}")
    name = ORIGINALS[case.name]
    beside = case.model.parent.with_name(name)
    found = model_cases([str(beside) if (beside / "model.onnx").is_file() else name], models_dir)
    if not found:
        raise RaceError(f"cannot make {name}, the float form of {case.name}")
    if [x.shape for x in found[0].inputs.values()] != [x.shape for x in case.inputs.values()]:
        raise RaceError(f"{case.name} and its float form, {name}, have inputs of different shapes")
    return found[0]


def gemm_case(m: int, n: int, k: int, folder: Path) -> Case:
    """C = A B with B an initializer, so that each runtime can pack it ahead of time."""
    random = np.random.default_rng(0)
    a = random.standard_normal((m, k), np.float32)
    b = random.standard_normal((k, n), np.float32)
    name = f"{m}x{n}x{k}"
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["a", "b"], ["c"])],
        name,
        [onnx.helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, (m, k))],
        [onnx.helper.make_tensor_value_info("c", onnx.TensorProto.FLOAT, (m, n))],
        [onnx.numpy_helper.from_array(b, "b")],
    )
    path = folder / f"{name}.onnx"
    onnx.save(
        onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), path
    )
    return Case(name, path, {"a": a}, {"c": a.astype(np.float64) @ b})


def gemm_cases(folder: Path) -> list[Case]:
    return [gemm_case(*shape, folder) for shape in GEMM_SHAPES]
