#!/usr/bin/env python3
"""Make the language models of bench/generate and of the chat example, with onnxruntime-genai's builder.

It needs the onnxruntime-genai of bench/requirements-generate.txt.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from data_folders import read_command_line, write_folders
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


def write_folder(name: str, folder: Path) -> None:
    repository, precision = MODELS[name]
    arguments = ["-m", repository, "-p", precision, "-e", "cpu", "-o", str(folder), "-c", HF_HUB_CACHE]
    subprocess.run(
        [sys.executable, "-c", BUILDER, *arguments, "--extra_options", *EXTRA_OPTIONS],
        env=os.environ | {"ORTGENAI_DISABLE_TELEMETRY": "1"},
        stdout=sys.stderr,
        check=True,
    )
    # The builder's copy has lost the step that splits digits.
    shutil.copyfile(hf_hub_download(repository, "tokenizer.json"), folder / "tokenizer.json")


if __name__ == "__main__":
    out_dir, names = read_command_line(__doc__, MODELS)
    sys.exit(write_folders(out_dir, names, write_folder, (OSError, subprocess.CalledProcessError)))
