"""Prepares the program and the models, runs every heat and reports."""

import argparse
import itertools
import os
import signal
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from importlib import metadata
from pathlib import Path

from race import RaceError, report
from race.case import Case
from race.models import default_models, float_original, gemm_cases, model_cases
from race.onnx2tf import install_onnx2tf
from race.operators.cases import operator_case
from race.operators.catalogue import matching_nodes
from race.options import FLOAT, FORCED, NETWORKS, parse_options
from race.package import built_package, import_package, load_tilefold
from race.peer_process import PackageProcess, PeerProcess
from race.peers import PACKAGES, PEERS
from race.program import ask, takes_turns
from race.tables import cpu_name
from race.tilefold import Tilefold
from race.turns import Contestant, Heat, Pace, printable, progress, run_heats

NOT_INSTALLED = "(not installed)"
OPERATOR_PACE = Pace(warm_up_ms=5, turn_ms=15, least_rounds=11, most_rounds=11)


def peer_version(name: str) -> str:
    package = PACKAGES.get(name, name)
    try:
        version = metadata.version(package)
    except metadata.PackageNotFoundError:
        return NOT_INSTALLED
    return version if package == name else f"({package} {version})"


def chosen_isa(tilefold: Path, wanted: str | None) -> str:
    if tilefold.is_dir():
        cpu = import_package(tilefold).cpu_info()
        best, available = cpu.isa, cpu.available
    else:
        best, available = (ask(tilefold, ["cpu"], key) for key in ("isa", "available"))
    if wanted is not None and wanted not in available:
        raise RaceError(f"--isa: {wanted!r} is not one of this CPU's: {', '.join(available)}")
    return wanted or str(best)


def chosen_cases(options: argparse.Namespace, scratch: Path) -> tuple[Iterable[Case], int]:
    """The cases and their number. An operator's is made only when it is reached."""
    if options.operators is not None:
        nodes = matching_nodes(options.operators)
        return (operator_case(node, scratch) for node in nodes), len(nodes)
    if options.gemm:
        cases = gemm_cases(scratch)
    else:
        models = options.models or default_models(options.quantized, options.models_dir)
        cases = model_cases(models, options.models_dir)
    return cases, len(cases)


def contestant(runtime: str, case: Case, threads: int, options: argparse.Namespace) -> Contestant:
    if runtime in PEERS:
        return PeerProcess(PEERS[runtime], case, threads)
    if options.tilefold.is_dir():
        load = partial(load_tilefold, isa=options.isa, conv=FORCED.get(runtime, "auto"))
        return PackageProcess(load, case, threads)
    return Tilefold(options.tilefold, case, threads, FORCED.get(runtime), options.isa)


def race(options: argparse.Namespace, scratch: Path) -> list[Heat]:
    """Settles `options.tilefold` and `options.isa` on the way."""
    cases, count = chosen_cases(options, scratch)
    originals = {}
    if FLOAT in options.runtimes:
        originals = {case.name: float_original(case, options.models_dir) for case in cases}
    if "xnnpack" in options.runtimes and peer_version("xnnpack") != NOT_INSTALLED:
        install_onnx2tf()
    entrants = [f"{name} {peer_version(name)}" for name in options.runtimes if name in PEERS]
    if any(name not in PEERS for name in options.runtimes):
        options.tilefold = options.tilefold or built_package()
        options.isa = chosen_isa(options.tilefold, options.isa)
        entrants.insert(0, f"tilefold ({options.isa})")
        if not options.tilefold.is_dir() and not takes_turns(options.tilefold):
            progress(f"{options.tilefold} has no bench --turns, so each of its turns loads the model again")
    print(f"CPU: {cpu_name()}, {os.cpu_count()} logical cores.")
    print(f"Runtimes: {', '.join(entrants)}", flush=True)

    def contestants(case: Case, threads: int) -> dict[str, Contestant]:
        return {
            name: contestant(name, originals[case.name] if name == FLOAT else case, threads, options)
            for name in options.runtimes
        }

    pace = (Pace() if options.operators is None else OPERATOR_PACE).with_rounds(options.rounds)
    heats: list[Heat] = []
    for _, group in itertools.groupby(cases, lambda case: NETWORKS.get(case.name, case.name)):
        forms = {case.name: case for case in group}
        for threads in options.threads:
            progress(
                f"[{len(heats) + 1}/{count * len(options.threads)}] {', '.join(forms)}, threads {threads}"
            )
            heats += run_heats(
                {name: contestants(case, threads) for name, case in forms.items()}, threads, pace
            )
    return heats


def main() -> None:
    options = parse_options(sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        heats = race(options, Path(scratch))
    print(f"\n{report.summary(heats, options.runtimes, options.operators is not None)}", flush=True)
    if not any(heat.rounds_ms for heat in heats):
        raise RaceError("nothing could be timed")
    if options.json:
        report.write_json(heats, options.json, options.isa)
    if failed := {heat.model for heat in heats if heat.failures.keys() - PEERS.keys()}:
        raise RaceError(f"Tilefold failed on {', '.join(sorted(failed))}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the peers are ended too
    try:
        main()
    except (RaceError, OSError) as error:
        sys.exit(printable(f"compare: {error}"))
    except KeyboardInterrupt:
        sys.exit("compare: interrupted")
