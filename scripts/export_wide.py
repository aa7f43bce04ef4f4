#!/usr/bin/env python3
"""Make the wide set as ONNX test-data folders: models in the forms that people publish and export.

The detectors need Debian's opencv-doc for photographs, and YOLO11n needs bench/requirements-wide.txt.
Expected outputs are ONNX Runtime's, with graph optimisations off. A folder's check.json tells bench/compare
how to judge an answer, where the usual test would not do.
"""

import contextlib
import json
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported

import torch
import wide_detectors
import wide_language
from data_folders import Arrays, read_command_line, write_data_sets, write_folders

# Each writes the model to an absolute path, and returns its inputs.
WRITERS: dict[str, Callable[[Path], Arrays]] = {
    "yolo11n": wide_detectors.write_yolo,
    "yolo11n_int8_qdq": wide_detectors.write_quantized_yolo,
    "ssdlite320": wide_detectors.write_ssdlite,
    "piper_medium": wide_language.write_piper,
    "kokoro": wide_language.write_kokoro,
    "minilm_int8_dynamic": wide_language.write_quantized_minilm,
    "minilm_optimized": wide_language.write_optimized_minilm,
    "whisper_tiny_encoder": wide_language.write_whisper_encoder,
}
CHECKS: dict[str, dict[str, str | float]] = {
    "yolo11n": {"measure": "channels"},
    # The anchors make up most of its output, so a black picture would pass the usual bound.
    "yolo11n_int8_qdq": {"tolerance": 0.012},
    "ssdlite320": {"measure": "detections"},
    "kokoro": {"measure": "spectrogram"},
}


def write_folder(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    # Standard output may be bench/compare's table, and the exporters warn of much that does not apply.
    with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        inputs = WRITERS[name](folder / "model.onnx")
    write_data_sets(folder / "model.onnx", {folder / "test_data_set_0": inputs})
    if name in CHECKS:
        (folder / "check.json").write_text(json.dumps(CHECKS[name]) + "\n")


if __name__ == "__main__":
    out_dir, names = read_command_line(__doc__, WRITERS)
    sys.exit(write_folders(out_dir, names, write_folder))
