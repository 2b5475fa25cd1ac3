"""A million events a second for a minute, and the count of those dropped at a higher rate."""

import contextlib
import sqlite3
from collections.abc import Iterator

from harness import BenchmarkError, Context, Figure, run

EVENTS_PER_STEP = 1000
RATE = 1_000_000
SECONDS = 60
BLOCKS = 100  # So a fifth of the events are of memory.
FLOOD_STEPS = 20_000
DROPPED = "SELECT total(count) FROM health WHERE code = 'dropped'"


def measure(context: Context) -> Iterator[Figure]:
    trace = context.scratch / "run.sqlite"
    record = context.record_into(trace)
    job = ["--", context.bin / "bench" / "event_stream"]

    def number(query: str) -> float:
        with contextlib.closing(sqlite3.connect(trace)) as database:
            return float(database.execute(query).fetchone()[0])

    steps = RATE * SECONDS // EVENTS_PER_STEP
    run(*record, *job, steps, RATE, BLOCKS)
    kept, seconds = (
        number("SELECT count(*) FROM steps"),
        number("SELECT sum(duration_ns) FROM steps") / 1e9,
    )
    if kept != steps or seconds > 1.01 * SECONDS:
        raise BenchmarkError(f"the trace has {kept:g} of {steps} steps, in {seconds:g} s")
    yield Figure(f"dropped of {RATE:,} a second for {SECONDS} s", number(DROPPED), "events", 0)
    yield Figure("its trace, with the default limit", trace.stat().st_size / 1e6, "MB", 1000)

    # No blocks: a free whose allocation was dropped is neither written nor dropped.
    run(*record, "--max-size", "10GB", *job, FLOOD_STEPS, 0, 0)
    emitted = FLOOD_STEPS * EVENTS_PER_STEP
    written, dropped = number("SELECT count(*) FROM span"), number(DROPPED)
    if dropped == 0:
        raise BenchmarkError("the job was no faster than the recorder")
    what = f"unaccounted for of {emitted:,}, with {written:,.0f} written and {dropped:,.0f} dropped"
    yield Figure(what, abs(emitted - written - dropped), "events", at_most=0)
