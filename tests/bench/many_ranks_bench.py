"""`report` on 256 to 4,096 small ranks, and the viewer on 1,024, of a job with one slow rank."""

import json
import shutil
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

from harness import BenchmarkError, Context, Figure, Finished, Ratio, Result, run, seconds
from hybrid_job import RANKS_OF_A_NODE, slow_rank_of, write_job

COUNTS = (256, 1024, 4096)
VIEWED = 1024
ROUNDS = 3
# For four times the ranks. A torch.profiler file lists all ranks of the job, and so grows too.
LINEAR = 5
FORMS = {"files": "torch.profiler files", "nodes": "traces of nodes"}


def write_forms(context: Context, count: int) -> None:
    files, nodes = (context.scratch / f"{form}{count}" for form in FORMS)
    write_job(files, count)
    nodes.mkdir()
    for first in range(0, count, RANKS_OF_A_NODE):
        ranks = [files / f"rank{first + at}.json" for at in range(RANKS_OF_A_NODE)]
        run(context.bin / "stepscope", "import", *ranks, "-o", nodes / f"node{first}.sqlite")


def first_finding(report: Path) -> tuple[str, int]:
    finding = json.loads(report.read_text())["findings"][0]
    return finding["rule"], finding["rank"]


def measure_reports(context: Context, form: str, helper: Executor) -> Iterator[Result]:
    outputs = context.scratch / "outputs"
    outputs.mkdir()

    def report(count: int) -> Finished:
        written = ["--json", outputs / f"{count}.json", "--html", outputs / f"{count}.html"]
        return run(
            context.bin / "stepscope", "report", context.scratch / f"{form}{count}", *written
        )

    rounds = [{count: report(count) for count in COUNTS} for _ in range(ROUNDS)]
    for count in COUNTS:
        found = helper.submit(first_finding, outputs / f"{count}.json").result()
        if found != ("straggler", slow_rank_of(count)):
            raise BenchmarkError(f"of {count} ranks {slow_rank_of(count)} is slow, not {found}")
    for few, many in pairwise(COUNTS):
        what = f"{many:,} ranks beside {few:,}, as {FORMS[form]}"
        pairs = [(each[many], each[few]) for each in rounds]
        yield Ratio(f"{what}, time", seconds(pairs), "s", at_most=6.5, goal=LINEAR)
        megabytes = [(a.peak_bytes / 1e6, b.peak_bytes / 1e6) for a, b in pairs]
        yield Ratio(f"{what}, memory", megabytes, "MB", LINEAR)
    most = COUNTS[-1]
    lines = len(rounds[-1][most].output.splitlines())
    yield Figure(f"the text of {most:,} ranks", lines, "lines", at_most=150)
    page_kb = (outputs / f"{most}.html").stat().st_size / 1e3
    yield Figure(f"the page of {most:,} ranks", page_kb, "kB", at_most=500)
    shutil.rmtree(outputs)


def measure(context: Context) -> Iterator[Result]:
    # What takes memory is done in another process, since a child's peak starts from its parent's.
    with ProcessPoolExecutor(1) as helper:
        for count in COUNTS:
            helper.submit(write_forms, context, count).result()
        for form, words in FORMS.items():
            yield from measure_reports(context, form, helper)
            job = context.scratch / f"{form}{VIEWED}"
            viewed = run(context.bin / "bench" / "viewer_frames", job, "--all-tabs")
            what = f"the viewer on {VIEWED:,} ranks as {words}"
            yield Figure(f"{what}, memory", viewed.peak_bytes / 1e6, "MB", at_most=200)
            yield Figure(f"{what}, open", float(viewed.output.split()[0]), "s", at_most=5)
