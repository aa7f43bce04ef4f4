"""A survey of no real machine, for the report's tests."""

import json


def around(median, spread=0.02):
    return {"median": median, "low": median * (1 - spread), "high": median * (1 + spread)}


def layer(name, flops, size, ms, precision="float32"):
    how = {"operator": "Conv", "algorithm": "direct", "precision": precision}
    return {"name": name, **how, "flops": flops, "bytes": size, "ms": around(ms)}


def convolution(algorithm, ms, chosen=False, precision="float32"):
    work = {"layer": "3x3, 64 to 64", "threads": 1, "flops": 2.3e8, "bytes": 1.7e6, "precision": precision}
    return {**work, "algorithm": algorithm, "chosen": chosen, "ms": around(ms), "joules": None}


def gemm(variant, gops):
    shape = {"m": 512, "n": 256, "k": 128, "precision": "float32", "threads": 1}
    return {**shape, "variant": variant, "gops": around(gops)}


def model(name, threads, ms, layers):
    how = {"precision": "float32", "threads": threads}
    return {"name": name, **how, "ms": around(ms), "joules": None, "layers": layers}


def bandwidth(level, size, threads, rate):
    rates = {"read_gb_s": around(rate), "copy_gb_s": around(rate * 0.7)}
    return {"level": level, "bytes": size, "threads": threads, **rates}


def made_up(**changes):
    caches = {"l1": 2**15, "l2": 2**20, "l3": 0}
    layers = [layer("stem", 2e7, 2e6, 0.5), layer("head", 2e6, 4e6, 0.4), layer("reshape", 0, 4e3, 0.01)]
    return {
        "format": "tilefold survey",
        "version": 1,
        "label": "Board ü",
        "date": "2027-01-01T10:00:00Z",
        "mode": "full",
        "seconds": 290,
        "passes": 9,
        "confidence": 0.96,
        "library": {"version": "1.0.0", "commit": "abc1234", "compiler": "GCC 12"},
        "machine": {"cpu": "Some CPU", "architecture": "aarch64", "cores": 4, "isa": "neon", **caches},
        "warnings": [{"kind": "busy", "text": "Other programs took 20% of the CPU."}],
        "energy": {"counters": [], "idle_watts": None, "note": "There is no powercap or hwmon counter."},
        "peak": [
            {"precision": "float32", "threads": 1, "gops": around(100)},
            {"precision": "int8", "threads": 1, "gops": around(400)},
            {"precision": "float32", "threads": 4, "gops": around(380)},
        ],
        "bandwidth": [
            bandwidth("L1", 2**14, 1, 200),
            bandwidth("memory", 2**28, 1, 20),
            bandwidth("memory", 2**28, 4, 30),
        ],
        "kernels": [{"name": "gemm tile", "unit": "GOP/s", "rate": around(95)}],
        "gemm": [gemm("B3A2C0", 80), gemm("A3B2C0", 90), gemm("blis", 89)],
        "convolutions": [
            convolution("direct", 2.6, chosen=True),
            convolution("winograd-f4", 1.2),
            convolution("direct", 0.8, chosen=True, precision="int8"),
        ],
        "scaling": [
            {"work": "GEMM", "threads": 1, "ms": around(8), "speedup": around(1, 0)},
            {"work": "GEMM", "threads": 4, "ms": around(2.5), "speedup": around(3.2)},
        ],
        "models": [
            model("net.onnx", 1, 0.91, layers),
            model("wide.onnx", 4, 3, [layer("only", 9e8, 3e6, 3)]),
            {"name": "broken.onnx", "error": "not an ONNX file"},
        ],
    } | changes


def metered():
    """As from a machine that has an energy counter."""
    survey = made_up(energy={"counters": ["package-0"], "idle_watts": around(1.5), "note": ""})
    survey["models"][0]["joules"] = around(0.0045)
    survey["convolutions"][0]["joules"] = around(0.012)
    survey["convolutions"][1]["joules"] = {"median": -0.001, "low": -0.002, "high": 0.003}
    return survey


def saved(folder, *surveys):
    paths = [folder / f"{index}.json" for index in range(len(surveys))]
    for path, survey in zip(paths, surveys, strict=True):
        path.write_text(json.dumps(survey))
    return paths
