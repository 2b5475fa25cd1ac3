"""How long after a hang has begun `record` names its rank and line, with no option."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BenchmarkError, Context, Figure

PROGRAM = Path(__file__).parent.parent / "collector" / "pytorch" / "programs" / "hangs.py"
KINDS = ("asleep", "gil", "worker", "different", "fewer-batches")


def seconds_until_named(context: Context, kind: str) -> float:
    folder = context.scratch / kind
    folder.mkdir()
    record = [str(context.bin / "stepscope"), "record", "--quiet", "-o", "run.sqlite", "--"]
    with subprocess.Popen(
        ["timeout", "100", *record, os.environ["STEPSCOPE_TORCH_PYTHON"], PROGRAM, kind],
        cwd=folder,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as job:
        begun = float("nan")
        for line in job.stdout or ():
            if line.startswith("begun"):
                begun = float(line.split()[1])
            if "The job hangs" in line and PROGRAM.name in line:
                os.killpg(job.pid, signal.SIGTERM)
                return time.monotonic() - begun
    raise BenchmarkError(f"the hang of the kind {kind} was not named")


def measure(context: Context) -> Iterator[Figure]:
    for kind in KINDS:
        yield Figure(f"until a hang is named, {kind}", seconds_until_named(context, kind), "s", 15)
