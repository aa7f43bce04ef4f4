#!/usr/bin/env python3
"""Make the language models of bench/generate and of the chat example, with onnxruntime-genai's builder.

It needs the onnxruntime-genai of bench/requirements-generate.txt.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from data_folders import replacing
from huggingface_hub import hf_hub_download
from huggingface_hub.constants import HF_HUB_CACHE

MODELS = {
    "smollm2-135m-fp32": ("HuggingFaceTB/SmolLM2-135M-Instruct", "fp32"),
    "smollm2-135m-int4": ("HuggingFaceTB/SmolLM2-135M-Instruct", "int4"),
    "smollm2-360m-int4": ("HuggingFaceTB/SmolLM2-360M-Instruct", "int4"),
}
# PyTorch comes first, as conda-forge's needs a newer C++ library than the one that genai would load.
BUILDER = "import torch, runpy; runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"
# Without pruning, genai scores every position of a prompt, which would slow it in a race.
EXTRA_OPTIONS = ["hf_token=false", "prune_lm_head=true"]


def write_folder(repository: str, precision: str, folder: Path) -> None:
    arguments = ["-m", repository, "-p", precision, "-e", "cpu", "-o", str(folder), "-c", HF_HUB_CACHE]
    subprocess.run(
        [sys.executable, "-c", BUILDER, *arguments, "--extra_options", *EXTRA_OPTIONS],
        env=os.environ | {"ORTGENAI_DISABLE_TELEMETRY": "1"},
        stdout=sys.stderr,
        check=True,
    )
    # The builder's copy has lost the step that splits digits.
    shutil.copyfile(hf_hub_download(repository, "tokenizer.json"), folder / "tokenizer.json")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path, help="gets one folder per model, replacing an earlier one")
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(MODELS)}")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in MODELS]:
        parser.error(f"unknown model {', '.join(unknown)}; choose from {', '.join(MODELS)}")

    status = 0
    for name in args.names or MODELS:
        print(f"exporting {args.out_dir / name}", file=sys.stderr)
        try:
            args.out_dir.mkdir(parents=True, exist_ok=True)
            with replacing(args.out_dir.resolve() / name) as folder:
                write_folder(*MODELS[name], folder)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"export_language: {name}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
