"""The counts, as Markdown tables and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from counts.results import Count
from race.tables import markdown
from race.turns import OURS, printable

CAVEAT = "Millions of instructions for one inference. Counts are not times: they see no cache and no stall."


def millions(instructions: int | None, digits: int = 1) -> str:
    """Small figures get more digits."""
    if instructions is None:
        return "-"
    return f"{instructions / 1e6:.{digits if instructions >= 1e6 else 3}f}"


def count_cell(count: Count | None) -> str:
    if count and count.failure:
        return "failed" if count.instructions is None else f"{millions(count.instructions)} (wrong)"
    return millions(count.instructions if count else None)


def ratio_cell(ours: Count | None, peer: Count | None) -> str:
    if not (ours and peer and ours.instructions and peer.instructions) or ours.failure or peer.failure:
        return "-"
    return f"{ours.instructions / peer.instructions:.2f}x"


def model_table(counts: Sequence[Count]) -> str:
    peers = sorted({count.runtime for count in counts} - {OURS})
    rows = [["model", "precision", OURS, *peers, *(f"over {peer}" for peer in peers), "minimum"]]
    for model, precision in dict.fromkeys((count.model, count.precision) for count in counts):
        found = {c.runtime: c for c in counts if (c.model, c.precision) == (model, precision)}
        ours = found.get(OURS)
        cells = [count_cell(found.get(runtime)) for runtime in (OURS, *peers)]
        cells += [ratio_cell(ours, found.get(peer)) for peer in peers]
        rows.append([printable(model), precision, *cells, millions(ours.minimum if ours else None)])
    return markdown(rows)


def layer_table(count: Count) -> str:
    total = sum(layer.instructions for layer in count.layers)
    rows = [["layer", "operator", "output", "millions", "share", "minimum", "algorithm"]]
    for layer in count.layers:
        names = [layer.name, layer.op, "x".join(map(str, layer.shape))]
        figures = [millions(layer.instructions, 3), f"{layer.instructions / (total or 1):.1%}"]
        rows.append(list(map(printable, [*names, *figures, millions(layer.minimum, 3), layer.algorithm])))
    rows.append(["all layers", "", "", millions(total, 3), "", millions(count.minimum, 3), ""])
    return markdown(rows if count.runtime == OURS else [row[:-2] for row in rows])


def title(count: Count) -> str:
    return printable(f"{count.runtime} on {count.model}, {count.precision}")


def outcome(count: Count | None) -> str:
    if not count:
        return "its plan has no float16"
    return count.failure or f"{millions(count.instructions)} million, error {count.error:.1e}"


def as_text(setup: dict[str, Any], counts: Sequence[Count], layers: bool) -> str:
    parts = [f"{title(c)}:\n\n{layer_table(c)}" for c in counts if layers and c.layers]
    runtimes = [f"{OURS} ({setup['isa']}, float32 lanes: {setup['lanes']})"]
    runtimes += [f"{name} {version}" for name, version in setup["peers"].items()]
    parts += [
        printable(f"CPU: {setup['cpu']}, one thread, under {setup['emulator']}")
        + f"\nRuntimes: {printable(', '.join(runtimes))}",
        f"{CAVEAT}\nBelow 1x, Tilefold runs fewer. The minimum is the multiply-adds over a vector's lanes.",
        model_table(counts),
    ]
    notes = [*setup["notes"], *(f"{title(count)}: {count.failure}" for count in counts if count.failure)]
    if notes:
        parts.append("\n".join(f"- {printable(note)}" for note in notes))
    return "\n\n".join(parts)


def as_json(setup: dict[str, Any], counts: Sequence[Count], layers: bool) -> str:
    records = [{k: v for k, v in asdict(count).items() if layers or k != "layers"} for count in counts]
    return json.dumps(setup | {"counts": records}, indent=2)
