"""The command line. It needs only the standard library, so --help works before anything is installed."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from race.options import positive

WINDOW = 512  # tokens that are read together for perplexity


def parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/generate",
        description="Measures the generation of text. The peers are in bench/requirements-generate.txt.",
    )
    parts = parser.add_subparsers(dest="part", required=True)

    def add_part(name: str, purpose: str, threads: list[int], prompts: list[int]) -> argparse.ArgumentParser:
        part = parts.add_parser(name, help=purpose, description=purpose)
        part.add_argument("--text", type=Path, required=True, help="a UTF-8 file, whose start is the prompt")
        for flag, default in (("--threads", threads), ("--prompts", prompts)):
            part.add_argument(
                flag, type=positive, nargs="+", default=default, metavar="N", help="default: %(default)s"
            )
        part.add_argument("--tokens", type=positive, default=64, help="to decode; default: %(default)s")
        part.add_argument(
            "--programs", type=Path, help="a built bench folder; default: build the release one"
        )
        part.add_argument("--json", type=Path, help="also write the results to this file")
        return part

    race = add_part("race", "speed and memory, against onnxruntime-genai and llama.cpp", [1, 2], [128, 2048])
    race.add_argument("folder", type=Path, help="a 4-bit model from onnxruntime-genai's builder")

    forms = add_part("forms", "bytes, speed and perplexity of each form of weights", [1], [128])
    forms.add_argument("folder", type=Path, help="a float32 model")
    forms.add_argument("--int4", type=Path, help="the same model in 4 bits, from onnxruntime-genai's builder")
    forms.add_argument(
        "--windows",
        type=positive,
        default=8,
        help=f"of {WINDOW} tokens, for perplexity; default: %(default)s",
    )

    for part in (race, forms):
        part.add_argument(
            "--gguf", type=Path, help="the same model for llama.cpp, which is left out without it"
        )
        part.add_argument(
            "--rounds", type=positive, help="default: as many as fit in 15 seconds, from 6 to 21"
        )

    greedy = add_part("greedy", "whether the greedy tokens are onnxruntime-genai's", [2], [16, 128, 512])
    greedy.add_argument("folder", type=Path, help="a float32 model from onnxruntime-genai's builder")
    greedy.add_argument("others", type=Path, nargs="*", help="other exports of it, such as optimum's")
    return parser.parse_args(arguments)
