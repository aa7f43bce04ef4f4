"""The three things that bench/generate measures. Each prints its tables and returns its records."""

import json
import math
import os
import sys
from argparse import Namespace
from pathlib import Path

from generation import report
from generation.contestant import Command, started
from generation.options import WINDOW
from generation.peers import GENAI, LLAMA, LLAMA_FLASH
from generation.report import Record
from generation.timing import PACE, Task, time_prompt_and_decoding
from race import RaceError
from race.turns import OURS, printable, progress

CONTEXT_STEP = 256  # llama.cpp rounds its context up to this
FLOAT16_BYTES = 2
# Each has a value of --weights and one of --activations.
COMPRESSED_FORMS = {
    "float32": ("stored", "float32"),
    "float16": ("float16", "float32"),
    "int8": ("int8", "float32"),
    "fp6": ("fp6", "float32"),
    "int4": ("int4", "float32"),
    "int8, int8 activations": ("int8", "int8"),
    "int4, int8 activations": ("int4", "int8"),
}
STORED_FORMS = {"genai's int4": "float32", "genai's int4, int8 activations": "int8"}


def read_tokens(options: Namespace, count: int) -> list[int]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str((options.folder / "tokenizer.json").read_text(encoding="utf-8"))
    tokens = tokenizer.encode(options.text.read_text(encoding="utf-8-sig"), add_special_tokens=False).ids
    if len(tokens) < count:
        raise RaceError(f"{options.text} has {len(tokens):,} tokens, and {count:,} are needed")
    return list(tokens[:count])


def context_for(options: Namespace, least: int = 0) -> int:
    """Room for the longest prompt, its token, the decoded ones, and one more, as genai stops when full."""
    needed: int = max(options.prompts) + options.tokens + 2
    return math.ceil(max(needed, least) / CONTEXT_STEP) * CONTEXT_STEP


def position_bytes(folder: Path) -> int:
    """Of the keys and values of one position, in float16."""
    decoder = json.loads((folder / "genai_config.json").read_text(encoding="utf-8"))["model"]["decoder"]
    numbers: int = 2 * decoder["num_hidden_layers"] * decoder["num_key_value_heads"] * decoder["head_size"]
    return numbers * FLOAT16_BYTES


def tilefold(
    options: Namespace,
    folder: Path,
    threads: int,
    context: int,
    weights: str = "stored",
    activations: str = "automatic",
    cache: str = "automatic",
) -> Command:
    return [options.programs / "generate_turns", folder, threads, context, weights, activations, cache]


def peer(name: str, model: Path, threads: int, context: int) -> Command:
    return [sys.executable, "-m", "generation.peers", name, model, threads, context]


def race(options: Namespace) -> Record:
    text, context = read_tokens(options, max(options.prompts)), context_for(options)
    cached, pace = position_bytes(options.folder), PACE.with_rounds(options.rounds)
    speeds: list[Record] = []
    peaks = {}
    for threads in options.threads:
        commands = {
            OURS: tilefold(options, options.folder, threads, context, cache="float16"),
            GENAI: peer(GENAI, options.folder, threads, context),
        }
        if options.gguf:
            commands |= {name: peer(name, options.gguf, threads, context) for name in (LLAMA, LLAMA_FLASH)}
        with started(commands | {"memory": [options.programs / "bandwidth_turns", threads]}) as contestants:
            reader = contestants.pop("memory")
            for length in options.prompts:
                prompt = text[:length]
                tasks = time_prompt_and_decoding(contestants, threads, prompt, options.tokens, pace, reader)
                plan = contestants[OURS].ask("decode", [1])
                speeds += [report.speed_record(task, plan["weight_bytes"], cached) for task in tasks]
            peaks[threads] = {name: contestant.peak_bytes() for name, contestant in contestants.items()}
    print(f"Tilefold's instruction set: {plan['isa']}\n\n{report.race_tables(speeds, peaks, context)}")
    return {"isa": plan["isa"], "context": context, "speeds": speeds, "peak_bytes": peaks}


def form_commands(options: Namespace, threads: int) -> dict[str, Command]:
    context = context_for(options, WINDOW)
    commands = {
        name: tilefold(options, options.folder, threads, context, *settings)
        for name, settings in COMPRESSED_FORMS.items()
    }
    if options.int4:
        for name, activations in STORED_FORMS.items():
            commands[name] = tilefold(options, options.int4, threads, context, "stored", activations)
    if options.gguf:
        commands[LLAMA] = peer(LLAMA_FLASH, options.gguf, threads, context)
    return commands


def perplexity(losses: list[float]) -> float:
    """From the loss of each window, whose second half is scored."""
    return math.exp(sum(losses) / (len(losses) * WINDOW / 2))


def forms(options: Namespace) -> Record:
    text = read_tokens(options, max(*options.prompts, options.windows * WINDOW))
    windows = [text[i * WINDOW : (i + 1) * WINDOW] for i in range(options.windows)]
    pace = PACE.with_rounds(options.rounds)
    tasks: list[Task] = []
    for threads in options.threads:
        with started(form_commands(options, threads)) as contestants:
            for length in options.prompts:
                tasks += time_prompt_and_decoding(contestants, threads, text[:length], options.tokens, pace)

    records = []
    for name, command in form_commands(options, len(os.sched_getaffinity(0))).items():
        progress(f"perplexity of {name}")
        with started({name: command}) as contestants:
            losses = [contestants[name].ask("score", window)["loss"] for window in windows]
            step = contestants[name].ask("prompt", text[:1])
        records.append(
            {
                "form": name,
                "weight_bytes": options.gguf.stat().st_size if name == LLAMA else step["weight_bytes"],
                "tokens_per_second": {
                    f"{t.heat.model}, threads {t.heat.threads}": t.rates(name) for t in tasks
                },
                "perplexity": perplexity(losses),
            }
        )
    print(report.forms_table(records))
    return {"forms": records}


def greedy(options: Namespace) -> Record:
    text, context = read_tokens(options, max(options.prompts)), context_for(options)
    checks = []
    for threads in options.threads:
        folders = [options.folder, *options.others]
        ours = {printable(str(folder)): tilefold(options, folder, threads, context) for folder in folders}
        with started(ours | {GENAI: peer(GENAI, options.folder, threads, context)}) as contestants:
            for length in options.prompts:
                tokens = {
                    name: c.ask("prompt", text[:length])["tokens"]
                    + c.ask("decode", [options.tokens])["tokens"]
                    for name, c in contestants.items()
                }
                case = {"threads": threads, "prompt": length, "expected": tokens[GENAI]}
                checks += [{"folder": name, "tokens": tokens[name], **case} for name in ours]
    print(report.greedy_table(checks))
    return {"checks": checks, "equal": all(check["tokens"] == check["expected"] for check in checks)}
