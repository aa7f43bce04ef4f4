"""Times prompts and decoding in alternating turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from generation.contestant import Contestant
from race.ratios import Estimate, median_of
from race.turns import Heat, Pace, progress

PACE = Pace(least_rounds=6, most_rounds=21, seconds=15)


@dataclass
class Task:
    """Reading a prompt, or decoding after it, on some number of threads."""

    heat: Heat
    decodes: bool
    prompt: int
    tokens: int  # that a turn reads or chooses
    bandwidths: list[float] = field(default_factory=list)  # bytes a second, one for each round

    def rates(self, runtime: str) -> list[float]:
        """Tokens a second in each round."""
        return [self.tokens * 1000 / ms for ms in self.heat.rounds_ms[runtime]]

    def bytes_per_token(self, weight_bytes: int, position_bytes: int) -> float:
        """Decoding reads every weight, and a cache that grows from `prompt + 1` to `prompt + tokens`."""
        return weight_bytes + position_bytes * (self.prompt + (self.tokens + 1) / 2)

    def bandwidth_share(self, runtime: str, bytes_per_token: float) -> Estimate:
        rounds = zip(self.rates(runtime), self.bandwidths, strict=True)
        return median_of([rate * bytes_per_token / bandwidth for rate, bandwidth in rounds])


def time_prompt_and_decoding(
    contestants: Mapping[str, Contestant],
    threads: int,
    prompt: Sequence[int],
    tokens: int,
    pace: Pace,
    memory_reader: Contestant | None = None,
) -> list[Task]:
    length = len(prompt)
    tasks = [
        Task(Heat(f"prompt of {length:,}", threads), False, length, length),
        Task(Heat(f"decoding after {length:,}", threads), True, length, tokens),
    ]
    for task in tasks:
        progress(f"{task.heat.model}, threads {threads}")
        request, numbers = ("decode", [tokens]) if task.decodes else ("prompt", prompt)
        for name, contestant in contestants.items():
            contestant.ask(request, numbers)  # warms it up
            task.heat.rounds_ms[name] = []
        for order in pace.rounds(contestants):
            for name in order:
                task.heat.rounds_ms[name].append(contestants[name].ask(request, numbers)["ms"])
            if task.decodes and memory_reader:
                task.bandwidths.append(memory_reader.ask("read")["bytes_per_second"])
    return tasks
