"""--max-size and the recorder's memory, for jobs in which something never repeats."""

import re
import signal
import statistics
from pathlib import Path

import pytest
from recorded import column, count, detailed_steps, health, rows, wait_until

PARTS_PER_STEP = 100


@pytest.fixture
def growing(bin_dir):
    return bin_dir / "tests" / "growing_client"


def memory_kb(pid, kind="RssAnon"):
    """By default, leave out the spool, of which a job on a busy machine touches more."""
    (amount,) = re.findall(rf"{kind}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(amount)


def wait_for_step(trace, number):
    wait_until(lambda: count(trace, f"steps WHERE number = {number}"), f"step {number}")


def run_rounds(start, growing, trace, what, steps, rounds, size):
    """Return what the recorder and the job have in memory after each round but the last."""
    recorder = start(growing, what, steps, rounds, flags=["--max-size", size])
    memory = []
    for done in range(1, rounds):
        wait_for_step(trace, done * steps - 1)
        (job,) = column(trace, "SELECT pid FROM sources")
        memory.append((memory_kb(recorder.pid), memory_kb(job)))
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
    assert recorder.wait() == 0
    return memory


def test_shapes_go_with_their_steps(record, growing, trace):
    record(growing, "shapes", 2000, flags=["--max-size", "2MB"])
    assert trace.stat().st_size <= 2_000_000
    detailed = detailed_steps(trace)
    assert {0, *range(1970, 2000)} <= set(detailed)
    query = f"SELECT step, shapes, flops FROM spans WHERE step IN {tuple(detailed)} ORDER BY id"
    assert rows(trace, query) == [
        (step, f"[[{number},2]]", 2 * number)
        for step in detailed
        for number in range(step * PARTS_PER_STEP, (step + 1) * PARTS_PER_STEP)
    ]
    assert health(trace) == {}


def test_steps_that_lost_their_detail_do_not_pass_for_the_jobs_own(record, growing, trace, report):
    record(growing, "shapes", 2000, flags=["--max-size", "2MB"])
    (rank,) = report(trace)["ranks"]
    stripped = [step for step in rank["steps"] if not step["has_detail"]]
    assert len(stripped) > 1000
    assert all(step["had_detail"] for step in stripped)
    assert not rank["overhead"]["measured"]


def test_names_go_with_their_steps_but_stay_with_what_is_open_or_live(start, growing, trace):
    run_rounds(start, growing, trace, "names", 400, 6, "2MB")
    assert trace.stat().st_size <= 2_000_000
    names = column(trace, "SELECT name FROM spans WHERE step >= 2380 ORDER BY start_ns, id")
    assert names == [f"sample {number}" for number in range(238_000, 240_000)]
    assert column(trace, "SELECT name FROM spans ORDER BY duration_ns DESC")[0] == "sample 5000"
    assert column(trace, "SELECT operator FROM memory_events") == ["sample 5000"] * 2
    assert health(trace) == {}


# The recorder holds the new names of its last two readings of the spool. How many those are depends
# on when it gets the processor, so its memory then goes up and down by half.
@pytest.mark.parametrize(("what", "recorder_growth"), [("shapes", 1.1), ("names", 1.75)])
def test_ten_times_the_run_takes_hardly_more_memory(start, growing, trace, what, recorder_growth):
    # Each round fills the catalog once, and by the fourth every table has its full size.
    recorder_kb, job_kb = zip(*run_rounds(start, growing, trace, what, 700, 41, "2MB"), strict=True)
    assert statistics.median(recorder_kb[-10:]) <= recorder_growth * max(recorder_kb[:4])
    assert max(job_kb) <= 1.1 * max(job_kb[:4])


def test_the_recorder_does_not_keep_the_spool_resident(start, client, trace):
    recorder = start(client, "fit=1", "meet", "flood=600000", "fit=2", "meet")
    wait_for_step(trace, 0)
    before_kb = memory_kb(recorder.pid, "VmRSS") - memory_kb(recorder.pid)
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    wait_for_step(trace, 2)
    assert memory_kb(recorder.pid, "VmRSS") - memory_kb(recorder.pid) < before_kb + 8000


def test_a_report_counts_the_steps_that_are_in_groups(
    record, growing, trace, stepscope, report, imported
):
    record(growing, "nothing", 100_000, flags=["--max-size", "1MB"])
    assert trace.stat().st_size <= 1_000_000
    (grouped,) = column(trace, "SELECT sum(count) FROM step_groups")
    assert grouped + count(trace, "steps") == 100_000

    text = " ".join(stepscope("report", trace).stdout.split())
    assert "100,000 steps" in text
    assert f"has {grouped:,} old steps" in text
    assert "counters keep fewer values" in text
    found = report(trace)
    (rank,) = found["ranks"]
    assert [step["number"] for step in rank["steps"]] == list(range(100_000))
    assert sum(step["inferred"] for step in rank["steps"]) == grouped

    named = [
        int(number)
        for finding in found["findings"]
        if finding["rule"] == "slow-step"
        for number in re.findall(r"\d+", finding["evidence"]["steps"])
    ]
    known = "SELECT number FROM steps UNION SELECT slowest_number FROM step_groups"
    assert set(named) <= set(column(trace, known))

    copy = imported(trace)
    assert rows(copy, "SELECT * FROM step_groups") == rows(trace, "SELECT * FROM step_groups")
