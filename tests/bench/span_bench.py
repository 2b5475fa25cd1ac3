"""The cost of one span, recording beside a Tracy zone, and with recording off."""

import contextlib
import sqlite3
import statistics
from collections.abc import Iterator

from harness import BenchmarkError, Context, Figure, Ratio, Result, interleave, run

SPANS = 1_000_000
ROUNDS = 21


def measure(context: Context) -> Iterator[Result]:
    ours = context.bin / "bench" / "span_cost"
    trace = context.scratch / "spans.sqlite"

    def recorded_ns() -> float:
        done = run(*context.record_into(trace), "--all-detail", "--", ours, SPANS)
        # A dropped span is cheaper than a kept one, and would flatter the result.
        with contextlib.closing(sqlite3.connect(trace)) as database:
            (kept,) = database.execute("SELECT count(*) FROM spans").fetchone()
        if kept < SPANS:
            raise BenchmarkError(f"only {kept} of {SPANS} spans were kept")
        return float(done.output)

    def tracy_ns() -> float:
        # Its sampling of the whole system would slow it, and is no part of a zone.
        settings = ["TRACY_NO_SYS_TRACE=1", "TRACY_ONLY_LOCALHOST=1"]
        return float(run("env", *settings, context.bin / "bench" / "tracy_zone_cost", SPANS).output)

    off_ns = statistics.median(float(run(ours, 50 * SPANS).output) for _ in range(ROUNDS))
    yield Figure("a span with recording off", off_ns, "ns", at_most=2)
    pairs = interleave(recorded_ns, tracy_ns, ROUNDS)
    yield Ratio("a recorded span beside a Tracy zone", pairs, "ns", at_most=0.7)
