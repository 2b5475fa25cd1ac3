"""The steps of vae and gpt with everything recorded, beside the same steps with recording off.

Two runs of one program differ by more than the targets, so one process switches recording on and
off, many times. The recorder works on a thread of that process, and so its cost is included.
"""

from collections.abc import Iterator
from typing import NamedTuple

from harness import Context, Ratio, run


class Plan(NamedTuple):
    model: str
    threads: int
    batch: int
    steps_per_block: int
    rounds: int


# The goal and the limit of each.
TARGETS = {
    Plan("vae", threads=2, batch=16, steps_per_block=2, rounds=120): (1.01, 1.04),
    Plan("gpt", threads=1, batch=4, steps_per_block=40, rounds=100): (1.03, 1.09),
}


def measure(context: Context) -> Iterator[Ratio]:
    for plan, (goal, limit) in TARGETS.items():
        done = run(context.bin / "bench" / "recorded_steps", *plan, context.scratch / "run.sqlite")
        pairs = [(float(on), float(off)) for on, off in map(str.split, done.output.splitlines())]
        yield Ratio(f"{plan.model} recorded beside not", pairs, "ms", at_most=limit, goal=goal)
