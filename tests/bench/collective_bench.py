"""What recording adds to the CPU time of a collective of PyTorch, on all of its threads."""

import functools
import os
import statistics
from collections.abc import Iterator

from harness import PROGRAMS, Context, Figure, interleave, run

JOB = PROGRAMS / "collective_job.py"
ROUNDS = 5


def cost_us(*command: object) -> float:
    return float(next(line for line in run(*command).output.splitlines() if line[:1].isdigit()))


def measure(context: Context) -> Iterator[Figure]:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    plain = [os.environ["STEPSCOPE_TORCH_PYTHON"], JOB]
    record = context.record_into(context.scratch / "run.sqlite")
    for steps, flags in (
        ("with detail", ["--all-detail"]),
        ("without detail", ["--overhead", "0%"]),
    ):
        recorded = functools.partial(cost_us, *record, *flags, "--", *plain)
        pairs = interleave(recorded, functools.partial(cost_us, *plain), ROUNDS)
        added_us = statistics.median(ours - bare for ours, bare in pairs)
        bare_us = statistics.median(bare for _, bare in pairs)
        yield Figure(f"added to an all-reduce of {bare_us:.1f} us, {steps}", added_us, "us", 6)
