"""The command line. It needs only the standard library, so --help works before anything is installed."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
RUNTIMES = ["tilefold", "onnxruntime", "ncnn", "openvino", "mnn", "xnnpack"]
QUANTIZED_RUNTIMES = ["tilefold", "onnxruntime-exact", "onnxruntime"]
FORCED = {f"tilefold-{algorithm}": algorithm for algorithm in ("direct", "im2col", "winograd")}
FLOAT = "tilefold-float"  # Tilefold on the model that the raced one was quantized from
EXPORTED = [
    "resnet18",
    "resnet50",
    "vgg16",
    "squeezenet1_1",
    "mobilenet_v2",
    "efficientnet_b0",
    "shufflenet_v2_x1_0",
    "all-MiniLM-L6-v2",
    "vit-base-patch16-224",
    "distilgpt2-prompt",
    "distilgpt2",
]
QUANTIZED = {  # with their float originals
    "resnet50-qdq": "resnet50",
    "resnet50-qoperator": "resnet50",
    "mobilenet_v2-qdq": "mobilenet_v2",
    "minilm-dynamic": "all-MiniLM-L6-v2",
    "distilgpt2-int4": "distilgpt2",
}
WIDE = [
    "yolo11n",
    "yolo11n_int8_qdq",
    "ssdlite320",
    "piper_medium",
    "kokoro",
    "minilm_int8_dynamic",
    "minilm_optimized",
    "whisper_tiny_encoder",
]
ORIGINALS = QUANTIZED | {
    "yolo11n_int8_qdq": "yolo11n",
    "minilm_int8_dynamic": "all-MiniLM-L6-v2",
    "espcn_int8_qdq": "espcn_superres_x3",
}
NETWORKS = ORIGINALS | {
    "minilm_optimized": "all-MiniLM-L6-v2"
}  # neighbours of one network share their rounds
AGAINST_FLOAT = ["yolo11n_int8_qdq", "resnet50-qdq", "mobilenet_v2-qdq"]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench/compare",
        description="Race Tilefold against other runtimes, in turns, on the same models and inputs.",
        epilog="Set TILEFOLD_PYTHON to a Python that has the packages of bench/requirements*.txt, "
        "and none is set up in build/python. The exit status is 1 if Tilefold fails or answers wrongly, "
        "or if nothing could be timed.",
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--models",
        nargs="+",
        metavar="MODEL",
        help=f"names, or paths of ONNX test-data folders (default: {' '.join(EXPORTED)}, "
        "and the float CNNs in ../shared/models if that exists)",
    )
    what.add_argument(
        "--gemm", action="store_true", help="race single MatMuls with constant B, by default on one thread"
    )
    what.add_argument(
        "--quantized",
        action="store_true",
        help=f"race {' '.join(QUANTIZED)}, and espcn_int8_qdq if ../shared/models exists, against ONNX "
        "Runtime with exact integer sums (onnxruntime-exact) and with its default, which may saturate them",
    )
    what.add_argument(
        "--wide", action="store_true", help=f"race models as people publish and export them: {' '.join(WIDE)}"
    )
    what.add_argument(
        "--operators",
        nargs="*",
        type=pattern,
        metavar="PATTERN",
        help="race one-operator models, by default on one thread: all, or those whose names hold one of "
        "these regular expressions, such as ^Conv_ or int64",
    )
    who = parser.add_mutually_exclusive_group()
    who.add_argument(
        "--runtimes",
        nargs="+",
        choices=[*RUNTIMES, "onnxruntime-exact", FLOAT, *FORCED],
        metavar="NAME",
        help=f"default: {' '.join(RUNTIMES)}; with --gemm or --operators, the first two. "
        f"Also: onnxruntime-exact {FLOAT} {' '.join(FORCED)}",
    )
    who.add_argument(
        "--forced", action="store_true", help="race Tilefold's choice of convolution against each forced one"
    )
    who.add_argument(
        "--against-float",
        action="store_true",
        help=f"race quantized models against Tilefold on their float forms ({FLOAT}); "
        f"by default {' '.join(AGAINST_FLOAT)}",
    )
    parser.add_argument("--threads", nargs="+", type=positive, metavar="N", help="default: 1 2")
    parser.add_argument(
        "--rounds",
        type=positive,
        metavar="N",
        help="turns each (default: as many as fit in 6 seconds, from 9 to 41; with --operators, 11)",
    )
    parser.add_argument("--isa", metavar="NAME", help="Tilefold's instruction set; the peers keep their best")
    parser.add_argument(
        "--models-dir",
        type=Path,
        default=BUILD / "models",
        metavar="DIR",
        help="where named models are found or exported (default: build/models)",
    )
    parser.add_argument(
        "--tilefold",
        type=Path,
        metavar="PATH",
        help="build nothing, and race this program, or the Python package that is installed in this folder "
        "(default: the package, built from this checkout)",
    )
    parser.add_argument(
        "--json",
        type=Path,
        metavar="FILE",
        help="write a list of {model, threads, runtime, median_ms, ...}; see docs/benchmarks.md",
    )
    return parser


def parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json: {options.json} is not a file in an existing folder")
    if options.forced:
        options.runtimes = ["tilefold", *FORCED]
    single_nodes = options.gemm or options.operators is not None
    if options.against_float:
        options.runtimes = ["tilefold", FLOAT]
    if FLOAT in (options.runtimes or []) and (single_nodes or options.wide):
        parser.error("only quantized models have a float form: use --models, --quantized or neither")
    if options.wide:
        options.models = WIDE
    elif FLOAT in (options.runtimes or []) and not options.quantized:
        options.models = options.models or AGAINST_FLOAT
    usual = QUANTIZED_RUNTIMES if options.quantized else RUNTIMES[:2] if single_nodes else RUNTIMES
    options.runtimes = list(dict.fromkeys(options.runtimes or usual))
    options.threads = list(dict.fromkeys(options.threads or ([1] if single_nodes else [1, 2])))
    return options
