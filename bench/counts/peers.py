"""Counts a peer by running guest.py under the emulator, and keeps the result for later runs."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from counts.emulator import SOURCES, Emulator
from counts.machine import CACHES, Cpu
from counts.results import Count, Layer, check_answer, save_inputs
from counts.wheels import HOME, arm64_system, pinned, staged, wheel
from race.case import Case
from race.conversions import converted
from race.peers import convert_for_ncnn, convert_for_onnxruntime

METHOD = 1  # raise it when a change to this package alters the peers' counts


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """For tools that chatter, and print the names in a model as they are. It affects all threads."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with Path(os.devnull).open("wb") as sink:
            for stream in saved:
                os.dup2(sink.fileno(), stream)
        yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)


def precisions(peer: str, quantized: bool, cpu: Cpu) -> list[str]:
    if peer == "onnxruntime":
        return ["int8" if quantized else "float32"]
    if quantized:  # ncnn quantizes with tools of its own
        return []
    return ["float32", "float16"] if cpu.has_neon_float16 else ["float32"]


def fingerprint(case: Case, *settings: object) -> str:
    """The expected outputs stand for any weights in other files."""
    with case.model.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    for array in (*case.inputs.values(), *case.expected.values()):
        digest.update(repr(array.shape).encode() + array.tobytes())
    digest.update(repr(settings).encode())
    return digest.hexdigest()[:24]


class Peer:
    def __init__(self, name: str, emulator: Emulator) -> None:
        """Installs it if need be."""
        self.name, self.version = name, pinned(name).partition("==")[2]
        self._emulator = emulator
        self._system = arm64_system()
        self._path = [wheel(name, self._system), wheel("numpy", self._system), SOURCES.parent]

    def convert(self, case: Case) -> Path:
        """The model as this peer takes it. No other thread may be printing."""
        if self.name == "ncnn":
            with silence():
                return converted(case, "pnnx", convert_for_ncnn) / "model.ncnn"
        if case.lists_weights_as_inputs:
            tidied = converted(case, "onnx", convert_for_onnxruntime) / "model.onnx"
            return tidied if tidied.exists() else case.model
        return case.model

    def count(self, case: Case, precision: str, model: Path) -> Count:
        emulator = self._emulator
        versions = (METHOD, self.version, pinned("pnnx"), str(emulator))
        key = fingerprint(case, precision, versions, emulator.cpu.name, CACHES)
        folder = HOME / "peers" / f"{self.name}-{key}"
        if not folder.exists():
            with staged(folder) as fresh:
                self._run_guest(case, precision, model, fresh)
        found = json.loads((folder / "counts.json").read_text())
        layers = [Layer(**fields) for fields in found["layers"]]
        count = Count(case.name, precision, self.name, found["instructions"], layers=layers)
        check_answer(count, case, folder)
        return count

    def _run_guest(self, case: Case, precision: str, model: Path, folder: Path) -> None:
        job = {
            "peer": self.name,
            "model": str(model),
            "precision": precision,
            "inputs": list(case.inputs),
            "outputs": len(case.expected),
        }
        (folder / "job.json").write_text(json.dumps(job))
        inputs = save_inputs(case, folder)
        environment = {
            "PYTHONPATH": os.pathsep.join(map(str, self._path)),
            "PYTHONHASHSEED": "0",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "ORT_DISABLE_TELEMETRY": "1",
        }
        python = self._system / "usr/bin/python3"
        self._emulator.run([python, "-S", "-P", "-m", "counts.guest", folder], self._system, environment)
        for file in inputs:
            file.unlink()
