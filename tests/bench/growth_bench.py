"""The memory of job and recorder in a run ten times as long, and the size of its trace.

Both runs reach the size limit. Memory is what a process has to itself: the spool is left out, since
its size is fixed, and would hide growth.
"""

import contextlib
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import BenchmarkError, Context, Figure, Ratio, Result

STEPS = 2000
RATE = 300_000
BLOCKS = 100
LIMIT_MB = 20


class Peaks(NamedTuple):
    job_mb: float
    recorder_mb: float
    trace_mb: float


def private_mb(pid: int) -> float:
    with contextlib.suppress(OSError, IndexError):  # It has ended.
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0]) * 1024 / 1e6
    return 0


def peaks_of_run(context: Context, steps: int) -> Peaks:
    trace = context.scratch / f"{steps}.sqlite"
    record = [*context.record_into(trace), "--all-detail", "--max-size", f"{LIMIT_MB}MB"]
    job = [context.bin / "bench" / "event_stream", steps, RATE, BLOCKS]
    words = [*record, "--", "sh", "-c", 'echo $$; exec "$@"', "sh", *job]
    peaks = Peaks(0, 0, 0)
    with subprocess.Popen(
        list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as recorder:
        assert recorder.stdout is not None
        job_pid = int(recorder.stdout.readline())
        while recorder.poll() is None:
            time.sleep(0.02)
            now = private_mb(job_pid), private_mb(recorder.pid), trace.stat().st_size / 1e6
            peaks = Peaks(*map(max, peaks, now))
        messages = recorder.stdout.read()
    if recorder.returncode != 0 or messages.count("stepscope: ") != 1:
        raise BenchmarkError(messages)
    with contextlib.closing(sqlite3.connect(trace)) as database:
        kept, detailed = database.execute("SELECT count(*), sum(has_detail) FROM steps").fetchone()
    if kept != steps or detailed == steps:
        raise BenchmarkError(f"of {steps} steps, {kept} were kept and {detailed} have detail")
    return peaks


def measure(context: Context) -> Iterator[Result]:
    short, long = peaks_of_run(context, STEPS), peaks_of_run(context, 10 * STEPS)
    lengths = f"{10 * STEPS:,} steps beside {STEPS:,}"
    yield Ratio(f"the job, {lengths}", [(long.job_mb, short.job_mb)], "MB", at_most=1.1)
    yield Ratio(f"the recorder, {lengths}", [(long.recorder_mb, short.recorder_mb)], "MB", 1.1)
    yield Figure("the trace at its largest", long.trace_mb, "MB", at_most=LIMIT_MB)
