"""What sampling Python stacks adds to a step of gpt, and what it takes of a core in a large job.

Two processes of one program differ by more than the sampler adds. So one process runs in turns,
with nothing of stepscope's in it but its announcement, and the recorder is stopped in every other.
"""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import PROGRAMS, BenchmarkError, Context, Figure, Ratio, Result, interleave
from pytorch_bench import PROGRAM

ROUNDS = 250
STEPS_A_TURN = 10
SECONDS = 10
ONLY_SAMPLED = (
    "import os, runpy, sys; from stepscope import _announce;"
    "_announce.start(os.environ['STEPSCOPE_PYTHONS_FOLDER']);"
    "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
)


def record(context: Context, *command: object) -> subprocess.Popen[str]:
    words = context.record_into(context.scratch / "run.sqlite")
    return subprocess.Popen(
        list(map(str, [*words, *command])),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )


def added_to_step(context: Context, python: str, rounds: int = ROUNDS) -> Ratio:
    unhooked = ["env", "-u", "STEPSCOPE_SPOOL_FOLDER", python, "-c", ONLY_SAMPLED]
    program = [PROGRAMS / "in_turns.py", STEPS_A_TURN, *PROGRAM, "--threads", 1, "--steps", 100_000]
    with record(context, "--", *unhooked, *program) as job:

        def turn(signal_number: int) -> float:
            assert job.stdin is not None
            assert job.stdout is not None
            job.send_signal(signal_number)
            print(file=job.stdin, flush=True)
            return 1e3 * float(job.stdout.readline().split()[0]) / STEPS_A_TURN

        try:
            assert job.stdout is not None
            job.stdout.readline()
            # The first turns are those of start-up, in which the memory grows.
            for _ in range(30):
                turn(signal.SIGCONT)
            pairs = interleave(lambda: turn(signal.SIGCONT), lambda: turn(signal.SIGSTOP), rounds)
        finally:
            job.send_signal(signal.SIGCONT)
    return Ratio("a sampled step of gpt, beside a plain one", pairs, "ms", 1.02, goal=1.005)


def share_of_core(context: Context, python: str) -> Figure:
    command = [
        "--overhead",
        "0%",
        "--",
        python,
        "-Wignore",
        PROGRAMS / "many_workers.py",
        SECONDS + 1,
    ]
    with record(context, *command) as job:
        assert job.stdout is not None
        if job.stdout.readline() != "running\n":
            raise BenchmarkError("the ranks did not start")
        threads = Path(f"/proc/{job.pid}/task").iterdir()
        (sampler,) = [each for each in threads if (each / "comm").read_text() == "sampler\n"]
        before_ns = int((sampler / "schedstat").read_text().split()[0])
        time.sleep(SECONDS)
        spent_ns = int((sampler / "schedstat").read_text().split()[0]) - before_ns
    percent = 100 * spent_ns / 1e9 / SECONDS
    what = "the sampler of 8 ranks with 8 workers each"
    return Figure(what, percent, "% of a core", at_most=2.5, goal=2)


def measure(context: Context) -> Iterator[Result]:
    python = os.environ["STEPSCOPE_TORCH_PYTHON"]
    yield added_to_step(context, python)
    yield share_of_core(context, python)
