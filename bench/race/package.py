"""Tilefold's Python package: building it from the checkout, and running a model with it as a peer does."""

import importlib
import shutil
import sys
import tomllib
from pathlib import Path
from types import ModuleType
from typing import Any

from race import RaceError
from race.case import Case
from race.options import BUILD, ROOT
from race.peers import Run
from race.program import run_build_steps
from race.turns import progress

PIP_INSTALL = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]


def build_package(source: Path, folder: Path) -> Path:
    """Return the folder that it is installed in. This is done for every race, so that none is stale.

    The build's tools and objects stay in `folder`, so only what changed is compiled. pip's isolation would
    move the tools each time, and so start the build again.
    """
    folder /= str(sys.implementation.cache_tag)
    tools, site = folder / "tools", folder / "site"
    python = tools / "bin/python"
    requirements = tomllib.loads((source / "pyproject.toml").read_text())["build-system"]["requires"]
    if not (tools / "bin/pip").exists():
        run_build_steps([sys.executable, "-m", "venv", "--clear", tools])
    shutil.rmtree(site, ignore_errors=True)
    options = ["--no-deps", "--no-build-isolation", f"--config-settings=build-dir={folder / 'objects'}"]
    run_build_steps(
        [python, *PIP_INSTALL, *requirements], [python, *PIP_INSTALL, *options, "--target", site, source]
    )
    return site


def built_package() -> Path:
    progress("Building Tilefold's Python package; the first time takes a few minutes")
    run_build_steps([ROOT / "scripts/install-packages", "python"])
    return build_package(ROOT, BUILD / "race-package")


def import_package(site: Path) -> ModuleType:
    """The one in that folder, whatever else is installed. The contestants' processes inherit it."""
    site = site.resolve()
    if not (site / "tilefold/__init__.py").is_file():
        raise RaceError(f"{site} holds no package tilefold")
    sys.path.insert(0, str(site))
    try:
        package = importlib.import_module("tilefold")
    except ImportError as error:
        raise RaceError(f"cannot import tilefold from {site}: {error}") from error
    if not Path(str(package.__file__)).is_relative_to(site):
        raise RaceError(f"{package.__file__} hides the package in {site}: uninstall it")
    return package


def load_tilefold(case: Case, threads: int, **options: Any) -> Run:
    import tilefold

    shapes = {name: array.shape for name, array in case.inputs.items()}
    session = tilefold.InferenceSession(case.model, threads=threads, shapes=shapes, **options)
    return lambda: session.run(None, case.inputs)


if __name__ == "__main__":  # for bench/publish
    print(built_package())
