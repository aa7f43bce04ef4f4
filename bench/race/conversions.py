"""Models in the peers' own formats, which are kept in build/converted."""

import hashlib
import resource
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path

from race import RaceError
from race.case import Case
from race.options import BUILD

NOT_CONVERTED = "not converted"
REFUSAL = "refusal.txt"
# CPU time, so that a busy machine does not turn a model away.
LONGEST_CONVERSION_SECONDS = 120


class ConversionError(RaceError):
    """The converter cannot make this model, and would fail in the same way again."""


def converted(
    case: Case, package: str, convert: Callable[[Case, Path], None], version: str | None = None
) -> Path:
    """Return the folder that `convert` filled, or raise with its refusal.

    Either is kept until the model or the version changes, which by default is the installed package's.
    """
    file = case.model.stat()
    shapes = [array.shape for array in case.inputs.values()]
    key = repr((case.model, file.st_size, file.st_mtime_ns, shapes, version or metadata.version(package)))
    folder = BUILD / "converted" / f"{package}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            fresh = Path(staging, "fresh")
            fresh.mkdir()
            try:
                convert(case, fresh)
            except ConversionError as error:
                fresh = Path(staging, "refused")
                fresh.mkdir()
                (fresh / REFUSAL).write_text(str(error), encoding="utf-8")
            fresh.rename(folder)
    if (folder / REFUSAL).exists():
        raise RaceError(f"{NOT_CONVERTED}: {(folder / REFUSAL).read_text(encoding='utf-8')}")
    return folder


def limit_cpu_time() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (LONGEST_CONVERSION_SECONDS, LONGEST_CONVERSION_SECONDS + 5))


def run_converter(command: Sequence[str | Path], folder: Path) -> None:
    name = Path(command[0]).name
    done = subprocess.run(command, cwd=folder, capture_output=True, preexec_fn=limit_cpu_time, check=False)
    if done.returncode == -signal.SIGXCPU:
        raise ConversionError(f"{name} takes over {LONGEST_CONVERSION_SECONDS} seconds")
    if done.returncode in (
        -signal.SIGKILL,
        -signal.SIGTERM,
    ):  # as when memory runs out; it may do better later
        raise RaceError(f"{name} was killed")
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise ConversionError(": ".join([f"{name} fails with status {done.returncode}", *last_words]))
