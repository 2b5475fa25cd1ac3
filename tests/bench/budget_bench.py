"""PyTorch jobs under `record` with no options, beside the same jobs unrecorded.

The two runs are alive together and take short turns. A round gives the mean of all steps
but the first, since a median would pass over those with detail. So the steps with detail that open
a run count too, and weigh more in these short runs than in a real one.
"""

import json
import os
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness import PROGRAMS, BenchmarkError, Context, Ratio, interleave, run
from pytorch_bench import PROGRAM

ROUNDS = 2
# Two processes of one program differ by this much, however they take turns.
NOISE = 0.025


class Job(NamedTuple):
    what: str
    program: Sequence[object]
    steps_per_turn: int
    turns: int
    goal: float
    today: float


JOBS = [
    Job("gpt", PROGRAM, 10, 100, 1.01, 1.015),
    Job("gpt with a long step", [*PROGRAM, "--batch", 48], 4, 60, 1.005, 1.005),
    Job("an RL loop", [PROGRAMS / "busy_job.py", "rl"], 32, 80, 1.01, 1.04),
    Job("FSDP2 on two ranks", [PROGRAMS / "busy_job.py", "fsdp"], 4, 80, 1.01, 1.01),
]


class Side:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.step_seconds: list[float] = []  # As a report counts them, so with the waits for turns.

    def read_turn(self) -> list[float]:
        assert self.process.stdout is not None
        if line := self.process.stdout.readline():
            return [float(word) for word in line.split()]
        raise BenchmarkError(self.process.communicate()[1])

    def take_turn(self) -> float:
        print(file=self.process.stdin, flush=True)
        seconds, *steps = self.read_turn()
        self.step_seconds += steps
        return seconds


def start(command: Sequence[object]) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    words = list(map(str, command))
    return subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def run_in_turns(job: Job, record: Sequence[object]) -> tuple[tuple[float, float], float]:
    """Return the mean step of each side and the median of the unrecorded one, in milliseconds."""
    steps = job.steps_per_turn * job.turns
    python = [os.environ["STEPSCOPE_TORCH_PYTHON"], PROGRAMS / "in_turns.py", job.steps_per_turn]
    plain = [*python, *job.program, "--threads", 1, "--steps", steps + 1]
    with start([*record, "--", *plain]) as recorded, start(plain) as unrecorded:
        ours, peer = Side(recorded), Side(unrecorded)
        ours.read_turn()
        peer.read_turn()
        turns = interleave(ours.take_turn, peer.take_turn, job.turns)
        unrecorded.communicate("\n")
        # Any other word from stepscope means that something went unrecorded.
        messages = recorded.communicate("\n")[1]
        if messages.count("stepscope: ") != 1 + messages.count("stepscope: building the bridge"):
            raise BenchmarkError(messages)
    with_ms, without_ms = (1e3 * sum(side) / steps for side in zip(*turns, strict=True))
    return (with_ms, without_ms), 1e3 * statistics.median(peer.step_seconds)


def measure(context: Context) -> Iterator[Ratio]:
    trace = context.scratch / "run.sqlite"
    for job in JOBS:
        means, medians = [], []
        for _ in range(ROUNDS):
            pair, own_ms = run_in_turns(job, context.record_into(trace))
            report = json.loads(run(context.bin / "stepscope", "report", trace, "--json=-").output)
            rank = report["ranks"][0]
            means.append(pair)
            medians.append((rank["median_step_ns"] / 1e6, own_ms))
        detailed = statistics.mean(step["has_detail"] for step in rank["steps"])
        what = f"the mean step of {job.what}, {detailed:.1%} with detail, beside unrecorded"
        yield Ratio(what, means, "ms", at_most=job.today + NOISE, goal=job.goal)
        if job is JOBS[0]:
            what = f"the headline step of {job.what}, beside its own"
            yield Ratio(what, medians, "ms", at_most=1.02 + NOISE, goal=1.02)
