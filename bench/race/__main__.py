"""Prepares the program and the models, runs every heat and reports."""

import argparse
import itertools
import os
import signal
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from race import RaceError, report
from race.case import Case
from race.models import default_models, gemm_cases, model_cases
from race.options import FORCED, parse_options
from race.peer_process import PeerProcess
from race.peers import PEERS
from race.tilefold import Tilefold, ask, build_program
from race.turns import Contestant, Heat, printable, progress, run_heat


def peer_version(name: str) -> str:
    try:
        return metadata.version(name.removesuffix("-exact"))
    except metadata.PackageNotFoundError:
        return "(not installed)"


def contestant(runtime: str, case: Case, threads: int, program: Path) -> Contestant:
    if runtime in PEERS:
        return PeerProcess(PEERS[runtime], case, threads)
    return Tilefold(program, case, threads, FORCED.get(runtime))


def race(options: argparse.Namespace, scratch: Path) -> list[Heat]:
    models = options.models or default_models(options.quantized, options.models_dir)
    cases = gemm_cases(scratch) if options.gemm else model_cases(models, options.models_dir)
    entrants = [f"{name} {peer_version(name)}" for name in options.runtimes if name in PEERS]
    program = options.tilefold
    if any(name not in PEERS for name in options.runtimes):
        program = program or build_program()
        entrants.insert(0, f"tilefold ({ask(program, ['cpu'], 'isa')})")
    print(f"CPU: {report.cpu_name()}, {os.cpu_count()} logical cores")
    print(f"Runtimes: {', '.join(entrants)}", flush=True)

    schedule = list(itertools.product(cases, options.threads))
    heats = []
    for number, (case, threads) in enumerate(schedule, start=1):
        progress(f"[{number}/{len(schedule)}] {case.name}, threads {threads}")
        contestants = {name: contestant(name, case, threads, program) for name in options.runtimes}
        heats.append(run_heat(case, threads, contestants, options.rounds))
    return heats


def main() -> None:
    options = parse_options(sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        heats = race(options, Path(scratch))
    print(f"\n{report.summary(heats, options.runtimes)}", flush=True)
    if not any(heat.median_ms for heat in heats):
        raise RaceError("nothing could be timed")
    if options.json:
        report.write_json(heats, options.json)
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
