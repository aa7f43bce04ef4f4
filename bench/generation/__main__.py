"""Builds the programs, runs one part and writes its results."""

import json
import os
import signal
import sys

from generation import parts
from generation.options import parse_options
from race import RaceError
from race.options import BUILD
from race.program import build_targets
from race.tables import cpu_name
from race.turns import printable

PARTS = {"race": parts.race, "forms": parts.forms, "greedy": parts.greedy}


def main() -> None:
    options = parse_options(sys.argv[1:])
    if options.programs is None:
        build_targets("generate_turns", "bandwidth_turns")
        options.programs = BUILD / "release" / "bench"
    options.programs = options.programs.absolute()
    print(f"CPU: {cpu_name()}, {os.cpu_count()} logical cores", flush=True)
    results = {"cpu": cpu_name(), "folder": str(options.folder), **PARTS[options.part](options)}
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")
    if not results.get("equal", True):
        raise RaceError("the greedy tokens differ")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the contestants are ended too
    try:
        main()
    except (RaceError, OSError, UnicodeError) as error:
        sys.exit(printable(f"generate: {error}"))
    except KeyboardInterrupt:
        sys.exit("generate: interrupted")
