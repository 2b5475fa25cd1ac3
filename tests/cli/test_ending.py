"""What the report says of a job that has failed or is still running."""

import signal
import subprocess
import time

import pytest


@pytest.fixture
def record(stepscope, bin_dir, tmp_path):
    def run(*actions, status):
        trace = tmp_path / "run.sqlite"
        client = bin_dir / "tests" / "failing_job"
        stepscope("record", "-o", trace, "--", client, *actions, status=status, cwd=tmp_path)
        return trace

    return run


def open_spans(process):
    return [[span["name"] for span in thread["open_spans"]] for thread in process["threads"]]


def words(done):
    return " ".join(done.stdout.split())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_death_is_told_with_each_threads_spans_and_the_memory(record, report, stepscope, number):
    trace = record(int(number), status=-number)
    (rank,) = report(trace)["ranks"]
    (process,) = rank["processes"]
    assert (process["state"], process["exit_status"]) == ("died", 128 + number)
    assert open_spans(process) == [["epoch", "forward"], ["prefetch"]]
    held = rank["memory"][0]["at_end"]
    assert held["bytes"] == 5 << 20
    assert held["by_category"]["activation"] == 4 << 20
    text = words(stepscope("report", trace))
    assert f"was killed by signal {number:d}" in text
    assert "had been in epoch > forward" in text
    assert "Held by: activation 4.00 MiB, parameter 1.00 MiB" in text


def test_running_out_of_memory_tells_what_held_it(record, report, stepscope):
    trace = record("out-of-memory", status=1)
    (rank,) = report(trace)["ranks"]
    assert rank["memory"][0]["out_of_memory"]["held"]["by_category"]["activation"] == 4 << 20
    text = words(stepscope("report", trace))
    assert "exited with status 1" in text
    assert "failed with 5.00 MiB in use. Held by: activation 4.00 MiB" in text


def test_a_job_that_ends_well_gets_no_warning(record, report, stepscope):
    trace = record("finish", status=0)
    assert "!" not in stepscope("report", trace).stdout
    (rank,) = report(trace)["ranks"]
    assert rank["memory"][0]["at_end"] is None
    assert [step["counters"] for step in rank["steps"]] == [{"loss": n} for n in (0, 1, 2)]


def test_a_job_that_hangs_shows_where_while_it_runs(bin_dir, tmp_path, report, stepscope):
    trace = tmp_path / "run.sqlite"
    job = [bin_dir / "tests" / "failing_job", "hang"]
    command = [bin_dir / "stepscope", "record", "--all-detail", "-o", trace, "--", *job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == b"ready\n"
        deadline = time.monotonic() + 60
        while True:
            ranks = report(trace)["ranks"]
            seen = [open_spans(process) for rank in ranks for process in rank["processes"]]
            if seen == [[["epoch", "forward"], ["prefetch"]]] and ranks[0]["memory"]:
                break
            assert time.monotonic() < deadline, seen
        assert ranks[0]["processes"][0]["state"] == "recording"
        assert len(ranks[0]["steps"]) == 3
        assert "has been in epoch > forward" in words(stepscope("report", trace))
