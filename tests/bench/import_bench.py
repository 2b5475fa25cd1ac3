"""Reading: a trace with one bad byte, the memory of a 1.6 GB import, and several files at once."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness import Context, Figure, Finished, Ratio, Result, interleave, run, seconds
from large_trace import write_large_trace

ROUNDS = 7
FILES = 8


def put_bare_quote(trace: Path, damaged: Path) -> None:
    """Copy the trace, with a quote in a name near its middle."""
    run("cp", trace, damaged)
    with damaged.open("r+b") as file:
        middle = file.seek(trace.stat().st_size // 2)
        block = file.read(1 << 20)
        after_key = block.index(b'"name":') + len(b'"name":')
        file.seek(middle + block.index(b'"', after_key) + 2)
        file.write(b'"')


def measure(context: Context) -> Iterator[Result]:
    stepscope, output = context.bin / "stepscope", context.scratch / "out.sqlite"
    trace, damaged = context.scratch / "large.json", context.scratch / "damaged.json"
    write_large_trace(trace)
    put_bare_quote(trace, damaged)
    pairs = interleave(
        lambda: run(stepscope, "report", damaged), lambda: run(stepscope, "report", trace), ROUNDS
    )
    yield Ratio("report with one bad byte beside none", seconds(pairs), "s", at_most=1.2)
    damaged.unlink()

    write_large_trace(trace, copies=46)
    peak_bytes = run(stepscope, "import", trace, "--force", "-o", output).peak_bytes
    what = f"import of {trace.stat().st_size / 1e9:.1f} GB, memory"
    yield Figure(what, peak_bytes / 1e6, "MB", at_most=300)

    if len(os.sched_getaffinity(0)) < 2:
        return
    files = [context.scratch / f"{number}.json" for number in range(FILES)]
    for file in files:
        write_large_trace(file, copies=2)

    def convert(*inputs: Path) -> Finished:
        return run(stepscope, "import", *inputs, "--force", "-o", output)

    times = interleave(
        lambda: convert(*files).seconds,
        lambda: sum(convert(file).seconds for file in files),
        ROUNDS,
    )
    yield Ratio(f"import of {FILES} files together beside one by one", times, "s", at_most=0.8)
