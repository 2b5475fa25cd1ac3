"""The time to decode a CUPTI record: 500 ns is 2 million records a second."""

import statistics
from collections.abc import Iterator

from harness import BenchmarkError, Context, Figure, run

ROUNDS = 9


def measure(context: Context) -> Iterator[Figure]:
    program = context.bin / "bench" / "cupti_decoding"
    if not program.exists():
        raise BenchmarkError("it needs the CUDA 13 toolkit")
    record_ns = statistics.median(float(run(program).output) for _ in range(ROUNDS))
    what = "a CUPTI record, from its buffer to an event"
    yield Figure(what, record_ns, "ns", at_most=700, goal=500)
