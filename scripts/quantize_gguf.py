#!/usr/bin/env python3
"""Quantize a GGUF file to Q4_0 for bench/generate, with the llama.cpp of bench/requirements-generate.txt.

Every matrix gets 4 bits. By default llama.cpp keeps a tied embedding wider, and so reads more for each token.
"""

import argparse
import os
import sys
from pathlib import Path

import llama_cpp


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a GGUF file in float16")
    parser.add_argument("target", type=Path)
    args = parser.parse_args()
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
    settings.pure = True
    return int(llama_cpp.llama_model_quantize(os.fsencode(args.source), os.fsencode(args.target), settings))


if __name__ == "__main__":
    sys.exit(main())
