"""`report` on a 315 MB PyTorch trace: beside Python's json.load, a longer trace and more ranks."""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import Context, Finished, Ratio, Result, interleave, run, seconds
from large_trace import COPIES, write_large_trace, write_ranks

ROUNDS = 5
RANKS = 64
# It exits at once, so that tearing down the objects does not count against it.
LOAD = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"


def megabytes(pairs: list[tuple[Finished, Finished]]) -> list[tuple[float, float]]:
    return [(ours.peak_bytes / 1e6, peer.peak_bytes / 1e6) for ours, peer in pairs]


def measure(context: Context) -> Iterator[Result]:
    outputs = ["--json", context.scratch / "report.json", "--html", context.scratch / "report.html"]

    def report(*inputs: Path) -> Finished:
        return run(context.bin / "stepscope", "report", *inputs, *outputs)

    trace = context.scratch / "large.json"
    origin = write_large_trace(trace)
    pairs = interleave(
        lambda: report(trace), lambda: run(sys.executable, "-c", LOAD, trace), ROUNDS
    )
    what = f"report on {origin} of {trace.stat().st_size / 1e6:.0f} MB beside json.load"
    yield Ratio(f"{what}, time", seconds(pairs), "s", at_most=0.3, goal=0.23)
    yield Ratio(f"{what}, memory", megabytes(pairs), "MB", at_most=0.12)

    longer = context.scratch / "longer.json"
    write_large_trace(longer, copies=5 * COPIES)
    pairs = interleave(lambda: report(longer), lambda: report(trace), ROUNDS)
    longer.unlink()
    yield Ratio("report on five times the events, time", seconds(pairs), "s", at_most=6)

    # In another process, since a child's peak memory starts from that of its parent.
    with ProcessPoolExecutor(1) as pool:
        ranks = pool.submit(write_ranks, context.scratch / "ranks", RANKS).result()
    pairs = interleave(lambda: report(*ranks), lambda: report(ranks[0]), 1)
    what = f"report on {RANKS} ranks beside one, memory"
    yield Ratio(what, megabytes(pairs), "MB", at_most=3.5, goal=2)
