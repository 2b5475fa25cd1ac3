"""What an event costs the recorder, a million a second for a minute, and the count of the lost."""

import contextlib
import resource
import sqlite3
import statistics
from collections.abc import Iterator

from harness import BenchmarkError, Context, Figure, run

EVENTS_PER_STEP = 1000
RATE = 1_000_000
SECONDS = 60
BLOCKS = 150  # So three events in ten are of memory, about as in a PyTorch job.
BURST_STEPS = 10_000  # Within the size limit.
BURST_RATE = 1_500_000
ROUNDS = 3
LATEST = 10_000
FLOOD_STEPS = 20_000
DROPPED = "SELECT total(count) FROM health WHERE code = 'dropped'"


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_figure(what: str, ns: float, at_most: float) -> Figure:
    what = f"the recorder's CPU time for an event {what} ({1000 / ns:.1f} million a second)"
    return Figure(what, ns, "ns", at_most=at_most, goal=250)


def measure(context: Context) -> Iterator[Figure]:
    trace = context.scratch / "run.sqlite"
    record = [*context.record_into(trace), "--all-detail"]
    job = ["--", context.bin / "bench" / "event_stream"]

    def number(query: str) -> float:
        with contextlib.closing(sqlite3.connect(trace)) as database:
            return float(database.execute(query).fetchone()[0])

    def recorders_ns_per_event(steps: int, rate: int, *options: str) -> float:
        before = children_cpu_seconds()
        jobs_seconds = float(run(*record, *options, *job, steps, rate, BLOCKS).output)
        seconds = children_cpu_seconds() - before - jobs_seconds
        return seconds * 1e9 / (steps * EVENTS_PER_STEP - number(DROPPED))

    costs_ns = []
    for _ in range(ROUNDS):
        # The larger spool outlasts a stall of the machine or its disk.
        costs_ns.append(recorders_ns_per_event(BURST_STEPS, BURST_RATE, "--spool-mb", "256"))
        if number("SELECT count(*) FROM steps WHERE NOT has_detail") > 0:
            raise BenchmarkError(f"steps lost their detail at {BURST_RATE:,} events a second")
    yield cost_figure("below the size limit", statistics.median(costs_ns), at_most=400)

    steps = RATE * SECONDS // EVENTS_PER_STEP
    yield cost_figure("of a run that passes it", recorders_ns_per_event(steps, RATE), at_most=750)
    kept, seconds = (
        number("SELECT count(*) FROM steps"),
        number("SELECT sum(duration_ns) FROM steps") / 1e9,
    )
    if kept != steps or seconds > 1.01 * SECONDS:
        raise BenchmarkError(f"the trace has {kept:g} of {steps} steps, in {seconds:g} s")
    yield Figure(f"dropped of {RATE:,} a second for {SECONDS} s", number(DROPPED), "events", 0)
    # A recorder that falls behind sheds detail before it drops. The size limit spares the latest.
    shed = number(f"SELECT count(*) FROM steps WHERE NOT has_detail AND number >= {steps - LATEST}")
    what = f"without detail, of its last {LATEST:,} steps"
    yield Figure(what, shed, "steps", at_most=LATEST / 10, goal=0)  # A busy disk costs a few.
    yield Figure("its trace, with the default limit", trace.stat().st_size / 1e6, "MB", 1000)

    # No blocks: a free whose allocation was dropped is neither written nor dropped. No steps: those
    # that begin with a full spool would go without detail, and emit nothing.
    run(*record, "--max-size", "10GB", *job, FLOOD_STEPS, 0, 0, "--unmarked")
    emitted = FLOOD_STEPS * EVENTS_PER_STEP
    written, dropped = number("SELECT count(*) FROM span"), number(DROPPED)
    if dropped == 0:
        raise BenchmarkError("the job was no faster than the recorder")
    what = f"unaccounted for of {emitted:,}, with {written:,.0f} written and {dropped:,.0f} dropped"
    yield Figure(what, abs(emitted - written - dropped), "events", at_most=0)
