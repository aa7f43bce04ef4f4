"""The results as records, which --json writes, and as Markdown tables of those records."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from generation.timing import Task
from race.ratios import Estimate
from race.report import ratio_fields, rivals_among, title
from race.tables import figure_cell, markdown, ratio_cell, share_cell
from race.turns import OURS

Record = dict[str, Any]
MIB = 1 << 20
LEGEND = "Tokens a second: the median of the rounds, with its 95% interval if there were six or more."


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
        share = task.bandwidth_share(OURS, read)
        record["bandwidth_share"], record["bandwidth_share_interval"] = share.median, share.interval
    return record


def bandwidth_cell(record: Record) -> str:
    if "bandwidth" not in record:
        return ""
    share = Estimate(record["bandwidth_share"], record["bandwidth_share_interval"])
    return f"{share_cell(share)} of {record['bandwidth'] / 1e9:.1f} GB/s"


def race_tables(speeds: Sequence[Record], peaks: Mapping[int, Mapping[str, int]], context: int) -> str:
    runtimes = list(speeds[0]["tokens_per_second"])
    speed_rows = [["Task", "Threads", *map(title, runtimes), "Over the fastest", "Share of the bandwidth"]]
    for record in speeds:
        rates = (figure_cell(record["tokens_per_second"][name]) for name in runtimes)
        lead = ratio_cell(Estimate(record["speedup"], record["speedup_interval"]))
        speed_rows.append(
            [record["task"].capitalize(), str(record["threads"]), *rates, lead, bandwidth_cell(record)]
        )
    peak_rows = [[str(threads), *(f"{of[n] / MIB:,.0f}" for n in runtimes)] for threads, of in peaks.items()]
    parts = [
        LEGEND,
        markdown(speed_rows),
        f"Peak resident memory in MiB, with room for {context:,} tokens:",
        markdown([["Threads", *map(title, runtimes)], *peak_rows]),
    ]
    return "\n\n".join(parts)


def forms_table(forms: Sequence[Record]) -> str:
    """The first form is the one that the others are compared with."""
    tasks = list(forms[0]["tokens_per_second"])
    rows = [["Weights", "MB", *map(str.capitalize, tasks), "Perplexity", f"Over {forms[0]['form']}'s"]]
    for form in forms:
        rates = (figure_cell(form["tokens_per_second"][task]) for task in tasks)
        change = form["perplexity"] / forms[0]["perplexity"] - 1
        size = f"{form['weight_bytes'] / 1e6:.1f}"
        rows.append([form["form"], size, *rates, f"{form['perplexity']:.3f}", f"{change:+.2%}"])
    return f"{LEGEND}\n\n{markdown(rows)}"


def common_length(ours: Sequence[int], theirs: Sequence[int]) -> int:
    return next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a != b), len(ours))


def greedy_table(checks: Sequence[Record]) -> str:
    rows = [["Folder", "Threads", "Prompt", "Tokens that are onnxruntime-genai's"]]
    for check in checks:
        same = f"{common_length(check['tokens'], check['expected'])} of {len(check['expected'])}"
        rows.append([check["folder"], str(check["threads"]), str(check["prompt"]), same])
    return markdown(rows)
