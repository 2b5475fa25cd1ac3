"""What `--all-detail` adds to a PyTorch step of gpt on one thread, beside what torch.profiler adds.

Two runs of one program differ by more than either adds. So the plain, the profiled and the recorded
run are alive together and take turns on the machine, and their medians pass over the pauses.
"""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import BenchmarkError, Context, Ratio, run

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ROOT.parent / "shared" / "workloads" / "gpt.py"
TWIN = ROOT / "tests" / "samples" / "twins" / "train.py"
PROGRAM: list[object] = [REFERENCE] if REFERENCE.exists() else [TWIN, "gpt", "--batch", 4]
STEPS = 300
TURN_S = 0.15
ROUNDS = 9


def median_steps_ms(commands: Sequence[Sequence[object]]) -> list[float]:
    jobs = [
        subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        )
        for command in commands
    ]
    try:
        for job in jobs:
            os.killpg(job.pid, signal.SIGSTOP)
        while running := [job for job in jobs if job.poll() is None]:
            for job in running:
                os.killpg(job.pid, signal.SIGCONT)
                time.sleep(TURN_S)
                os.killpg(job.pid, signal.SIGSTOP)
    finally:
        for job in jobs:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
    outputs = [job.communicate()[0] for job in jobs]
    for job, output in zip(jobs, outputs, strict=True):
        # Any other word from stepscope means that something went unrecorded.
        if job.returncode != 0 or output.count("stepscope: ") != output.count("stepscope: wrote"):
            raise BenchmarkError(output)
    return [float(output.partition("median step ")[2].split()[0]) for output in outputs]


def measure(context: Context) -> Iterator[Ratio]:
    plain = [os.environ["STEPSCOPE_TORCH_PYTHON"], *PROGRAM, "--threads", 1, "--steps", STEPS]
    record = [*context.record_into(context.scratch / "run.sqlite"), "--all-detail"]
    run(*record, "--", *plain)  # Builds the bridge.
    commands = [plain, [*record, "--", *plain], [*plain, "--profile"]]
    rounds = [median_steps_ms(commands) for _ in range(ROUNDS)]
    added = [(recorded - bare, profiled - bare) for bare, recorded, profiled in rounds]
    step_ms = sorted(bare for bare, _, _ in rounds)[ROUNDS // 2]
    what = f"added to a step of {step_ms} ms, beside torch.profiler"
    yield Ratio(what, added, "ms", at_most=0.6, goal=0.25)
