"""One reading of `stepscope watch`, on a running job whose trace has 10 million spans."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BenchmarkError, Context, Figure, Result

ROUNDS = 5
STEPS = 3400


def first_frame(context: Context, trace: Path) -> tuple[float, float]:
    """Return the seconds until it shows the last step, and its peak megabytes."""
    start = time.perf_counter()
    command = [str(context.bin / "stepscope"), "watch", str(trace)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        if not any(f"at step {STEPS - 1:,}" in line for line in watch.stdout or []):
            raise BenchmarkError("watch never showed the last step")
        seconds = time.perf_counter() - start
        status = Path(f"/proc/{watch.pid}/status").read_text()
        watch.terminate()
    return seconds, int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def measure(context: Context) -> Iterator[Result]:
    trace = context.scratch / "run.sqlite"
    job = [context.bin / "tests" / "c_client", "operators=3000", "pause=3000", f"fit={STEPS}"]
    command = [*context.record_into(trace), "--all-detail", "--", *job, "meet"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        list(map(str, command)), stdin=pipe, stdout=pipe, stderr=pipe
    ) as recorder:
        assert recorder.stdout is not None
        recorder.stdout.readline()
        first_frame(context, trace)  # The recorder may still be catching up.
        readings = [first_frame(context, trace) for _ in range(ROUNDS)]
        recorder.communicate(b"\n")
    what = "watch on 10 million spans"
    yield Figure(f"{what}, a reading", statistics.median(s for s, _ in readings), "s", at_most=0.5)
    yield Figure(f"{what}, memory", max(mb for _, mb in readings), "MB", at_most=100)
