"""Reads a survey's file, and checks every field that the report uses."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

from survey_report import ReportError
from survey_report.field import Field
from survey_report.survey import (
    Bandwidth,
    Convolution,
    Energy,
    Estimate,
    FailedModel,
    Gemm,
    Kernel,
    Layer,
    Library,
    Machine,
    Model,
    Peak,
    Scaling,
    Survey,
)

FORMAT = "tilefold survey"
VERSION = 1


def read_survey(path: Path) -> Survey:
    try:
        return survey(Field(json.loads(path.read_bytes(), parse_int=float)), path.name)
    except OSError as error:
        problem = f"cannot read it: {error.strerror}"
    except ValueError as error:
        problem = f"it is not JSON, or is cut short: {error}"
    except RecursionError:
        problem = "it is nested too deeply to be a survey"
    except ReportError as error:
        problem = str(error)
    raise ReportError(f"{path}: {problem}")


def survey(root: Field, file: str) -> Survey:
    if root["format"].value != FORMAT:
        raise root["format"].error(f'"{FORMAT}"')
    if (version := root["version"].integer()) > VERSION:
        raise ReportError(f"version is {version}, and this report reads only {VERSION}: use a newer Tilefold")
    models = root["models"].items()
    return Survey(
        file=file,
        label=root["label"].text(),
        date=root["date"].text(),
        mode=root["mode"].text(),
        seconds=root["seconds"].number(zero=True),
        passes=root["passes"].integer(),
        confidence=confidence(root["confidence"]),
        library=library(root["library"]),
        machine=machine(root["machine"]),
        warnings=[(item["kind"].text(), item["text"].text()) for item in root["warnings"].items()],
        energy=energy(root["energy"]),
        peak=[peak(item) for item in root["peak"].items()],
        bandwidth=[bandwidth(item) for item in root["bandwidth"].items()],
        kernels=[kernel(item) for item in root["kernels"].items()],
        gemm=[gemm(item) for item in root["gemm"].items()],
        convolutions=[convolution(item) for item in root["convolutions"].items()],
        scaling=[scaling(item) for item in root["scaling"].items()],
        models=[model(item) for item in models if item["error"].value is None],
        failed_models=[failed_model(item) for item in models if item["error"].value is not None],
    )


def estimate(field: Field, read: Callable[[Field], float] = Field.number) -> Estimate:
    result = Estimate(*(read(field[name]) for name in Estimate._fields))
    if not result.low <= result.median <= result.high:
        raise field["median"].error(f"between low ({result.low:g}) and high ({result.high:g})")
    return result


def metered(field: Field) -> Estimate | None:
    """Absent without a counter. Idle power is subtracted, so noise can take energy below zero."""
    return None if field.value is None else estimate(field, Field.signed)


def confidence(field: Field) -> float | None:
    if field.value is None:
        return None
    if field.number() > 1:
        raise field.error("at most 1")
    return field.number()


def library(field: Field) -> Library:
    return Library(field["version"].text(), field["commit"].text(""), field["compiler"].text())


def machine(field: Field) -> Machine:
    return Machine(
        field["cpu"].text(),
        field["architecture"].text(),
        field["cores"].integer(),
        field["isa"].text(),
        *(field[cache].integer(zero=True) for cache in ("l1", "l2", "l3")),
    )


def energy(field: Field) -> Energy:
    counters = [item.text() for item in field["counters"].items()]
    return Energy(counters, metered(field["idle_watts"]), field["note"].text(""))


def peak(field: Field) -> Peak:
    return Peak(field["precision"].text(), field["threads"].integer(), estimate(field["gops"]))


def bandwidth(field: Field) -> Bandwidth:
    return Bandwidth(
        field["level"].text(),
        field["bytes"].integer(),
        field["threads"].integer(),
        estimate(field["read_gb_s"]),
        estimate(field["copy_gb_s"]),
    )


def kernel(field: Field) -> Kernel:
    return Kernel(field["name"].text(), field["unit"].text(), estimate(field["rate"]))


def gemm(field: Field) -> Gemm:
    ratios = (field[key] for key in ("over_planned", "over_float32"))
    return Gemm(
        ", ".join(f"{axis} = {field[axis].integer()}" for axis in "mnk"),
        field["variant"].text(),
        field["precision"].text(),
        field["threads"].integer(),
        estimate(field["gops"]),
        next((estimate(ratio) for ratio in ratios if ratio.value is not None), None),
    )


def convolution(field: Field) -> Convolution:
    return Convolution(
        field["layer"].text(),
        field["algorithm"].text(),
        field["chosen"].flag(),
        field["precision"].text(),
        field["threads"].integer(),
        field["flops"].number(),
        field["bytes"].number(),
        estimate(field["ms"]),
        metered(field["joules"]),
    )


def scaling(field: Field) -> Scaling:
    return Scaling(
        field["work"].text(), field["threads"].integer(), estimate(field["ms"]), estimate(field["speedup"])
    )


def layer(field: Field) -> Layer:
    """A layer may do no arithmetic, move no data, and take less than a tick of the clock."""
    return Layer(
        field["name"].text(),
        field["operator"].text(),
        field["algorithm"].text(""),
        field["precision"].text(),
        field["flops"].number(zero=True),
        field["bytes"].number(zero=True),
        estimate(field["ms"], lambda end: end.number(zero=True)),
    )


def model(field: Field) -> Model:
    return Model(
        field["name"].text(),
        field["inputs"].text(""),
        field["precision"].text(),
        field["threads"].integer(),
        estimate(field["ms"]),
        metered(field["joules"]),
        [layer(item) for item in field["layers"].items()],
    )


def failed_model(field: Field) -> FailedModel:
    return FailedModel(field["name"].text(), field["error"].text())
