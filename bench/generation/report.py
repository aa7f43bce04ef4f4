"""The results as records, which --json writes, and as Markdown tables of those records."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from generation.timing import Task
from race.ratios import Ratio
from race.report import markdown, ratio_cell, ratio_fields, rivals_among
from race.turns import OURS

Record = dict[str, Any]
MIB = 1 << 20


def speed_record(task: Task, weight_bytes: int, position_bytes: int) -> Record:
    heat = task.heat
    rivals = rivals_among(list(heat.rounds_ms))
    record = {
        "task": heat.model,
        "threads": heat.threads,
        "tokens_per_second": {name: task.rates(name) for name in heat.rounds_ms},
        "fastest_rival": heat.fastest(rivals),
        **ratio_fields(heat.speedup(rivals)),
    }
    if task.bandwidths:
        record["bytes_per_token"] = read = task.bytes_per_token(weight_bytes, position_bytes)
        record["bandwidth"] = statistics.median(task.bandwidths)
        record["bandwidth_share"] = task.bandwidth_share(OURS, read)
    return record


def rates_cell(rates: Sequence[float]) -> str:
    median = statistics.median(rates)
    digits = 0 if median >= 100 else 1
    return f"{median:,.{digits}f} ({min(rates):,.{digits}f} to {max(rates):,.{digits}f})"


def race_tables(speeds: Sequence[Record], peaks: Mapping[int, Mapping[str, int]], context: int) -> str:
    runtimes = list(speeds[0]["tokens_per_second"])
    speed_rows = [["task", "threads", "rounds", *runtimes, "over the fastest"]]
    share_rows = [["task", "threads", "MB for a token", "memory, GB/s", "Tilefold's share"]]
    for record in speeds:
        rates, label = record["tokens_per_second"], [record["task"], str(record["threads"])]
        lead = ratio_cell(Ratio(record["speedup"], record["speedup_interval"]))
        speed_rows.append([*label, str(len(rates[OURS])), *(rates_cell(rates[n]) for n in runtimes), lead])
        if "bandwidth" in record:
            read, bandwidth = f"{record['bytes_per_token'] / 1e6:.1f}", f"{record['bandwidth'] / 1e9:.1f}"
            share_rows.append([*label, read, bandwidth, f"{record['bandwidth_share']:.0%}"])
    peak_rows = [[str(threads), *(f"{of[n] / MIB:,.0f}" for n in runtimes)] for threads, of in peaks.items()]
    parts = [
        "Tokens a second: the median and the range. A ratio is the median of the rounds' ratios, with its\n"
        "95% interval if there were six or more.",
        markdown(speed_rows),
        "Decoding's share of the memory bandwidth:",
        markdown(share_rows),
        f"Peak resident memory in MiB, with room for {context:,} tokens:",
        markdown([["threads", *runtimes], *peak_rows]),
    ]
    return "\n\n".join(parts)


def forms_table(forms: Sequence[Record]) -> str:
    """The first form is the one that the others are compared with."""
    tasks = list(forms[0]["tokens_per_second"])
    rows = [["weights", "MB", *tasks, "perplexity", f"over {forms[0]['form']}'s"]]
    for form in forms:
        rates = (rates_cell(form["tokens_per_second"][task]) for task in tasks)
        change = form["perplexity"] / forms[0]["perplexity"] - 1
        size = f"{form['weight_bytes'] / 1e6:.1f}"
        rows.append([form["form"], size, *rates, f"{form['perplexity']:.3f}", f"{change:+.2%}"])
    return f"Speeds are in tokens a second: the median and the range.\n\n{markdown(rows)}"


def common_length(ours: Sequence[int], theirs: Sequence[int]) -> int:
    return next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a != b), len(ours))


def greedy_table(checks: Sequence[Record]) -> str:
    rows = [["folder", "threads", "prompt", "tokens that are onnxruntime-genai's"]]
    for check in checks:
        same = f"{common_length(check['tokens'], check['expected'])} of {len(check['expected'])}"
        rows.append([check["folder"], str(check["threads"]), str(check["prompt"]), same])
    return markdown(rows)
