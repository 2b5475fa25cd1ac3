"""Real hangs of three ranks over gloo, and the pauses that look like them."""

import json
import os
import signal
from pathlib import Path

import pytest
from recorded import wait_until
from watched_job import WatchedJob, line_marked

PROGRAM = Path(__file__).parent / "programs" / "hangs.py"
NO_DETAIL = ["--overhead", "0%", "--sample-rate", "0"]


@pytest.fixture(scope="module", autouse=True)
def bridge(record):
    """The first recording builds it, which may take longer than a test waits for a verdict."""
    record("one_product.py")


@pytest.fixture
def start(bin_dir, python, environment, tmp_path, in_full):
    jobs = []

    def run(*arguments, flags=(), output="run.sqlite", **variables):
        record = [bin_dir / "stepscope", "record", "-o", output, "--hang-after", "1.5s"]
        command = [*record, *in_full(flags), "--", python, PROGRAM, *arguments]
        jobs.append(WatchedJob(command, tmp_path, environment | variables))
        return jobs[-1]

    yield run
    for job in jobs:
        job.kill()


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.sqlite"


@pytest.mark.parametrize(
    ("kind", "mark", "flags"),
    [
        ("asleep", "asleep", []),
        ("spinning", "spinning", []),
        ("gil", "gil", NO_DETAIL),
        ("stopped", "stopped", []),
        ("worker", "worker", []),
        ("fewer-batches", "fewer-batches", []),
        ("different", "different", NO_DETAIL),
        ("skipped", "skipped", []),
        ("receive", "receive", []),
        ("order", "order", []),
        ("in-evaluation", "order", []),
        ("at-start", "order", []),
        ("at-end", "order", []),
        ("own-evaluation", "own-evaluation", []),
        ("first-step", "first-step", []),
    ],
)
def test_a_hang_is_named_live_and_after_a_kill(start, report, trace, kind, mark, flags):
    job = start(kind, flags=flags)
    job.wait_for_verdict()
    assert "rank 1" in job.errors.lower()
    assert line_marked(PROGRAM, mark) in job.errors
    live = report(trace)
    assert live["findings"][0]["rule"] == "hang"
    assert live["hang"]["suspect_ranks"] == [1]
    # The wait of a first step that never ends is no communication.
    if kind == "first-step":
        hung = [each for each in live["findings"][1:] if (each["observed_ns"] or 0) > 1.4e9]
        assert "exposed-communication" not in [each["rule"] for each in hung]
    assert line_marked(PROGRAM, mark) in json.dumps(live["hang"])
    job.kill()
    assert report(trace)["hang"] == live["hang"]
    assert job.verdicts() == 1


def test_the_verdict_stands_if_only_the_job_is_killed(start, report, stepscope, sql, trace):
    job = start("asleep")
    job.wait_for_verdict()
    live = report(trace)["hang"]
    for row in sql(trace, "SELECT pid FROM sources ORDER BY pid DESC"):
        os.kill(row["pid"], signal.SIGKILL)
    job.process.wait()
    assert report(trace)["hang"] == live
    assert "hang" in stepscope("check", trace, "--fail-on", "hang", status=1).stdout


def test_the_verdict_stands_after_a_timeout_that_the_job_catches(start, report, trace):
    job = start("timeout", 1.2)
    job.wait_for_verdict()
    assert (job.process.wait(), job.verdicts(), job.retractions()) == (0, 1, 0)
    assert report(trace)["hang"]["suspect_ranks"] == [1]


@pytest.mark.parametrize("is_dead", [False, True], ids=["alive", "dead"])
def test_one_recorder_tells_of_a_rank_that_another_has(start, is_dead):
    first, second = (start("asleep", output="run/", RANK=rank, WORLD_SIZE="2") for rank in "01")
    second.wait_for_output("begun")
    # A node that has died neither writes its trace nor closes its connections.
    children = Path(f"/proc/{second.process.pid}/task/{second.process.pid}/children").read_text()
    stopped = [int(pid) for pid in children.split() if is_dead]
    for pid in stopped:
        os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: first.verdicts() + second.verdicts(), "a verdict")
    finally:
        for pid in stopped:
            os.kill(pid, signal.SIGKILL)
    told = "rank 1, of which there is no record" if is_dead else line_marked(PROGRAM, "asleep")
    assert told in first.errors + second.errors
    assert first.verdicts() + second.verdicts() == 1


def test_a_rank_that_comes_after_all_is_excused(start, report, trace):
    job = start("late", 4)
    assert (job.process.wait(), job.verdicts(), job.retractions()) == (0, 1, 1)
    assert report(trace)["hang"] is None


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("operators", NO_DETAIL),
        ("eval-mode", []),
        ("torch-save", []),
        ("upload", NO_DETAIL),
        ("metrics", []),
        ("after-evaluation", []),
        ("bytes", []),
        ("slow-ends", []),
    ],
)
def test_a_long_pause_of_one_rank_is_no_hang(start, report, trace, kind, flags):
    job = start(kind, 3, flags=flags)
    assert (job.process.wait(), job.verdicts()) == (0, 0), job.errors
    assert report(trace)["hang"] is None
