"""A runtime in a process of its own, which is frozen between its turns.

Each request is a line, and its answer is a line of JSON. Tokens are chosen greedily, and none ends the text.

    (at the start)      Loads the model. `host_bytes` is the memory that is not the runtime's own.
    prompt TOKEN...     Starts afresh, reads the tokens and chooses one. Gives `ms` and `tokens`.
    decode COUNT        Goes back to where the prompt ended, and chooses that many more. Gives the same.
    score TOKEN...      Starts afresh. `loss` is the negative log-likelihood of the second half.
"""

import contextlib
import json
import select
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from race import RaceError
from race.freezing import freeze, kill, thaw
from race.turns import PATIENCE_SECONDS

Command = Sequence[str | int | Path]
Answer = dict[str, Any]


def memory_bytes(process: int | str, field: str) -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))


class Contestant:
    def __init__(self, name: str, command: Command, cleanup: contextlib.ExitStack) -> None:
        self._name = name
        self._errors = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            process_group=0,
        )
        cleanup.callback(self._end)
        self._host_bytes = int(self._receive()["host_bytes"])

    def ask(self, request: str, numbers: Sequence[int] = ()) -> Answer:
        assert self._process.stdin
        thaw(self._process.pid)
        with contextlib.suppress(OSError):  # _receive reports a dead process
            self._process.stdin.write(" ".join([request, *map(str, numbers)]).encode() + b"\n")
            self._process.stdin.flush()
        return self._receive()

    def peak_bytes(self) -> int:
        return memory_bytes(self._process.pid, "VmHWM") - self._host_bytes

    def _end(self) -> None:
        if self._process.returncode is None:
            kill(self._process.pid)
        self._process.communicate()

    def _receive(self) -> Answer:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], PATIENCE_SECONDS)[0]:
            raise RaceError(f"{self._name}: no answer in {PATIENCE_SECONDS} seconds")
        line = self._process.stdout.readline()
        if not line:
            status = self._process.wait()
            self._errors.seek(0)
            last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise RaceError(f"{self._name}: {last_words or 'failed'} (status {status})")
        freeze(self._process.pid)
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError):
            raise RaceError(f"{self._name} answered {line[:100]!r}") from None


@contextlib.contextmanager
def started(commands: Mapping[str, Command]) -> Iterator[dict[str, Contestant]]:
    with contextlib.ExitStack() as cleanup:
        yield {name: Contestant(name, command, cleanup) for name, command in commands.items()}
