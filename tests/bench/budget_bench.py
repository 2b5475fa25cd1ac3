"""PyTorch's gpt on one thread under `--overhead 2%`, beside the same run unrecorded.

The two runs are alive together and take short turns. Their times are means, since a median
would pass over the steps with detail.
"""

import contextlib
import os
import sqlite3
import subprocess
from collections.abc import Iterator, Sequence

from harness import PROGRAMS, BenchmarkError, Context, Ratio, interleave, run
from pytorch_bench import PROGRAM

STEPS_PER_TURN = 20
TURNS = 30
ROUNDS = 9


def take_turn(job: subprocess.Popen[str]) -> float:
    assert job.stdin is not None
    print(file=job.stdin, flush=True)
    return end_of_turn(job)


def end_of_turn(job: subprocess.Popen[str]) -> float:
    assert job.stdout is not None
    if line := job.stdout.readline():
        return float(line)
    raise BenchmarkError(job.communicate()[1])


def mean_steps_ms(recorded: Sequence[object], plain: Sequence[object]) -> tuple[float, float]:
    def start(command: Sequence[object]) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        words = list(map(str, command))
        return subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, text=True)

    with start(recorded) as ours, start(plain) as peer:
        for job in (ours, peer):
            end_of_turn(job)  # That of the start and the first step.
        turns = interleave(lambda: take_turn(ours), lambda: take_turn(peer), TURNS)
        # Any other word from stepscope means that something went unrecorded.
        if (messages := ours.communicate()[1]).count("stepscope: ") != 1:
            raise BenchmarkError(messages)
    with_ms, without_ms = (
        1e3 * sum(side) / TURNS / STEPS_PER_TURN for side in zip(*turns, strict=True)
    )
    return with_ms, without_ms


def measure(context: Context) -> Iterator[Ratio]:
    trace = context.scratch / "run.sqlite"
    python = [os.environ["STEPSCOPE_TORCH_PYTHON"], PROGRAMS / "in_turns.py"]
    plain = [
        *python,
        STEPS_PER_TURN,
        *PROGRAM,
        "--threads",
        1,
        "--steps",
        2 * STEPS_PER_TURN * TURNS,
    ]
    record = [*context.record_into(trace), "--overhead", "2%"]
    run(*record, "--", *plain)  # Builds the bridge.
    pairs, shares = [], []
    for _ in range(ROUNDS):
        pairs.append(mean_steps_ms([*record, "--", *plain], plain))
        with contextlib.closing(sqlite3.connect(trace)) as database:
            shares.append(database.execute("SELECT avg(has_detail) FROM steps").fetchone()[0])
    what = f"a step, with detail for {sum(shares) / ROUNDS:.0%} of them, beside unrecorded"
    yield Ratio(what, pairs, "ms", at_most=1.03)
