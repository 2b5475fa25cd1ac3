"""Each memory option's predicted peak beside its cure's, and whether the largest batch fits."""

import functools
import json
import math
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from harness import BenchmarkError, Context, Figure, Result, run

PROGRAM = Path(__file__).parents[1] / "collector" / "pytorch" / "programs" / "memory_cures.py"
TWO_RANKS = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TWO_RANKS += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
MIB = 1 << 20
# What the largest batch has beyond the memory of the recorded one.
ROOM_BYTES = 600 * MIB

# The model, the batch, the ranks and the fault, and then the options that are tried on that job.
JOBS = [
    (("transformer", 8, 1, ""), ["fused-loss", "fused-attention", "activation-checkpoints"]),
    (("transformer", 8, 1, ""), ["16-bit", "micro-batch", "8-bit-optimizer"]),
    (("transformer", 2, 1, "late-zero-grad"), ["early-zero-grad"]),
    (("transformer", 8, 1, "graph"), ["no-grad"]),
    (("transformer", 2, 2, ""), ["sharded-optimizer"]),
    (("resnet", 32, 1, ""), ["activation-checkpoints", "16-bit", "micro-batch", "8-bit-optimizer"]),
    (("resnet", 32, 1, "graph"), ["no-grad"]),
    (("resnet", 2, 1, ""), ["fused-optimizer"]),
    (("resnet", 2, 2, ""), ["sharded-optimizer", "bucket-views"]),
]


@functools.cache
def record(context: Context, model: str, batch: int, ranks: int, cure: str) -> tuple[Path, int]:
    """Return the trace, and the most that its process had resident."""
    trace = context.scratch / f"{model}-{batch}-{ranks}-{cure}.sqlite"
    recorder = [context.bin / "stepscope", "record", "--all-detail", "--quiet", "-o", trace, "--"]
    python = [os.environ["STEPSCOPE_TORCH_PYTHON"], *(TWO_RANKS if ranks > 1 else [])]
    settings = ["env", "OMP_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo"]
    output = run(*settings, *recorder, *python, PROGRAM, model, batch, cure).output
    return trace, int(output.split()[-1])


def memory_of(context: Context, trace: Path) -> dict[str, Any]:
    report = json.loads(run(context.bin / "stepscope", "report", trace, "--json", "-").output)
    return max((rank["memory"][0] for rank in report["ranks"]), key=lambda use: use["peak_bytes"])


def try_option(context: Context, job: tuple[str, int, int, str], name: str) -> Figure:
    before = memory_of(context, record(context, *job)[0])
    predicted = {option["name"]: option["peak_bytes"] for option in before["options"]}.get(name)
    if predicted is None:
        raise BenchmarkError(f"{name} is not offered for {job}")
    measured = memory_of(context, record(context, *job[:3], name)[0])["peak_bytes"]
    what = (
        f"{job[0]}, {name}: from {before['peak_bytes'] / MIB:.1f} MiB, "
        f"predicted {predicted / MIB:.1f}, measured {measured / MIB:.1f}; off by"
    )
    return Figure(what, 100 * abs(predicted / measured - 1), "%", at_most=10)


def try_largest_batch(context: Context, model: str, batch: int) -> Iterator[Figure]:
    """A real limit takes privileges, so the trace is given that of a smaller machine."""
    trace, resident = record(context, model, batch, 1, "")
    limit = resident + ROOM_BYTES
    with closing(sqlite3.connect(trace)) as database, database:
        database.execute(
            """UPDATE counter_sample SET value = ?
            WHERE name = (SELECT id FROM text WHERE value = 'memory_limit')""",
            [limit],
        )
    largest = memory_of(context, trace)["largest_batch"]
    _, fitting = record(context, model, largest, 1, "")
    what = f"{model}, largest batch {largest}: takes"
    yield Figure(what, 100 * fitting / limit, "%", at_most=120, goal=100)
    more = math.ceil(1.2 * largest)
    _, too_much = record(context, model, more, 1, "")
    what = f"{model}, batch {more}: the limit covers"
    yield Figure(what, 100 * limit / too_much, "%", at_most=110, goal=99.9)


def measure(context: Context) -> Iterator[Result]:
    for job, names in JOBS:
        for name in names:
            yield try_option(context, job, name)
    yield from try_largest_batch(context, "transformer", 8)
    yield from try_largest_batch(context, "resnet", 32)
