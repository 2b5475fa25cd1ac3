"""With --step-range, every table is about the named ranges alone."""

import csv
import io
import json

import pytest

ROUNDS = 4
BLOCK = ("--step-range", "block")


def events_of(name, number, start, duration, size):
    """A range with one operator, which launches a kernel and borrows some memory."""

    def event(category, name, offset, duration, pid=100, **arguments):
        times = {"ts": start + offset, "dur": duration}
        return dict(ph="X", cat=category, name=name, pid=pid, tid=pid, args=arguments, **times)

    def memory(offset, change):
        block = {"Device Type": 1, "Device Id": 0, "Addr": start, "Bytes": change}
        return {**event("", "[memory]", offset, 0, **block), "ph": "i"}

    link = {"External id": start, "correlation": start}
    return [
        event("user_annotation", f"{name} {number}", 0, duration),
        event("cpu_op", f"aten::{name}", 10, 50, **{"External id": start}),
        event("cuda_runtime", "cudaLaunchKernel", 20, 5, **link),
        event("kernel", f"{name}_kernel", 30, 40, pid=0, device=0, stream=7, **link),
        memory(15, size),
        memory(55, -size),
    ]


@pytest.fixture
def trace(tmp_path):
    """Each round has a short block, and then far more of other work, which takes more memory."""
    events = []
    for number in range(ROUNDS):
        start = 10_000 * (number + 1)
        events += events_of("block", number, start, 100, 512 * (number + 1))
        for at in range(12):
            events += events_of("other", at, start + 200 + 800 * at, 700, 1 << 20)
    path = tmp_path / "trace.json"
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def counts(rows):
    return {row["name"]: row["count"] for row in rows}


def test_the_tables_leave_out_what_lies_between(report, trace):
    whole = report(trace, *BLOCK)
    (rank,) = whole["ranks"]
    assert [step["duration_ns"] for step in rank["steps"]] == [100_000] * ROUNDS
    assert rank["step_sources"] == [{"name": "range block", "count": ROUNDS}]
    ranges = {f"block {number}": 1 for number in range(ROUNDS)}
    assert counts(rank["ops"]) == {"aten::block": ROUNDS, **ranges}
    assert counts(rank["kernels"]) == {"block_kernel": ROUNDS}
    assert counts(rank["gpu_calls"]) == {"cudaLaunchKernel": ROUNDS}
    assert whole["totals"]["kernels"] == ROUNDS
    assert rank["devices"][0]["busy_ns"] == 40_000 * ROUNDS
    assert rank["memory"][0]["peak_bytes"] == 512 * ROUNDS


def test_steps_choose_among_the_ranges(report, trace):
    (rank,) = report(trace, *BLOCK, "--steps", "1:2")["ranks"]
    assert [step["number"] for step in rank["steps"]] == [1, 2]
    assert counts(rank["ops"]) == {"aten::block": 2, "block 1": 1, "block 2": 1}
    assert rank["memory"][0]["peak_bytes"] == 512 * 3


def test_an_import_changes_nothing(stepscope, report, trace):
    imported = trace.with_suffix(".sqlite")
    stepscope("import", trace, "-o", imported)
    assert report(imported, *BLOCK)["ranks"] == report(trace, *BLOCK)["ranks"]


def test_queries_and_exports_have_the_same_steps(stepscope, trace):
    query = "SELECT name, step FROM kernels WHERE step IS NOT NULL ORDER BY step"
    rows = json.loads(stepscope("sql", trace, query, "--json", *BLOCK).stdout)
    assert rows == [{"name": "block_kernel", "step": number} for number in range(ROUNDS)]
    exported = stepscope("export", trace, "--format", "csv", "-o", "-", *BLOCK).stdout
    kernels = [row for row in csv.DictReader(io.StringIO(exported)) if row["kind"] == "kernel"]
    assert [(row["name"], int(row["step"])) for row in kernels if row["step"]] == [
        (row["name"], row["step"]) for row in rows
    ]


def test_a_name_that_matches_nothing_lists_the_others(stepscope, trace):
    said = stepscope("report", trace, "--step-range", "blok", status=2).stderr
    assert "no range named 'blok'" in said
    assert "'block', 'other'" in said
