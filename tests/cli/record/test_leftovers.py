"""What a killed recorder leaves behind: how it is read, and when it is cleared away."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from recorded import (
    column,
    count,
    health,
    is_intact,
    rows,
    step_numbers,
    wait_for_steps,
    wait_until,
)

SMALL = ["--spool-mb", "4"]


def link_of(trace):
    return Path(f"{trace}-spool")


def make_older(folder, hours):
    then = time.time() - 3600 * hours
    os.utime(folder / "control", (then, then))


@pytest.fixture
def abandon(start, client, trace, faulty_disk, spool_parent):
    """Kill the recorder after four steps, let the job do the rest, and return the folder."""

    def run(*rest):
        # Without its recorder, a job makes no new spools on a disk that is half full.
        empty_disk = faulty_disk(spool_parent, free_bytes=1 << 30)
        recorder = start(client, "fit=4", "meet", *rest, flags=SMALL, env=empty_disk)
        wait_for_steps(trace, 4)
        recorder.kill()
        recorder.wait()
        recorder.communicate("\n")
        return link_of(trace).resolve()

    return run


def test_the_job_ends_normally_and_the_trace_says_that_it_is_unfinished(abandon, trace, imported):
    abandon("fit=3", "flood=500000")
    assert is_intact(trace)
    assert health(trace) == {"unfinished": 1}
    whole = imported(trace)
    assert step_numbers(whole) == list(range(7))
    assert rows(whole, "SELECT finished FROM sources") == [(1,)]
    written = count(whole, "spans WHERE name IN ('flood', 'after main')")
    assert written + health(whole)["dropped"] == 500001


def test_a_report_reads_on_in_the_spool_and_says_where_the_job_was(abandon, trace, stepscope):
    abandon("fit=3", "die=9")
    done = stepscope("report", trace)
    assert "a killed recorder has left" in done.stderr
    assert "7 steps" in done.stdout
    assert "doomed" in done.stdout


def test_the_spool_alone_stands_for_its_trace_and_can_be_read_twice(abandon, trace, imported):
    abandon("fit=3", "children=2")
    for _ in range(2):
        whole = imported(link_of(trace))
        assert column(whole, "SELECT value FROM counters ORDER BY 1") == list(range(7))
        assert count(whole, "spans WHERE name = 'child'") == 2
        assert health(whole) == {}


def test_a_spool_is_read_though_its_trace_was_deleted(abandon, trace, imported):
    abandon("fit=3")
    trace.unlink()
    assert step_numbers(imported(trace)) == list(range(7))


def test_a_spool_is_read_though_the_first_commit_was_cut_short(abandon, trace, imported):
    abandon("fit=3")
    trace.write_bytes(b"")
    half_a_commit = f"""
import os, sqlite3
database = sqlite3.connect({str(trace)!r})
database.executescript("PRAGMA auto_vacuum = 2; PRAGMA cache_size = 1")
database.executescript("BEGIN; CREATE TABLE t AS SELECT zeroblob(1000000)")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", half_a_commit], check=True)
    assert trace.stat().st_size > 0
    assert step_numbers(imported(trace)) == list(range(7))


def test_damaged_and_failed_spools_are_counted_and_the_trace_still_read(abandon, trace, imported):
    (spool,) = abandon("fit=3").glob("*.spool")
    spool.write_bytes(b"rubbish")
    spool.with_name("child.failed").touch()
    whole = imported(trace)
    assert step_numbers(whole) == list(range(4))
    assert health(whole) == {"unfinished": 1, "dropped": 2}


def test_an_import_over_a_killed_recording_has_nothing_of_it(abandon, trace, stepscope, client):
    abandon("fit=3")
    other = trace.with_name("other.sqlite")
    stepscope("record", "-o", other, "--", client, "fit=2")
    stepscope("import", other, "-o", trace, "--force")
    assert is_intact(trace)
    assert step_numbers(trace) == [0, 1]
    assert "2 steps" in stepscope("report", trace).stdout


def test_the_spools_of_a_running_recorder_are_no_input(start, client, trace, stepscope):
    start(client, "meet", flags=SMALL)
    assert "its recorder is running" in stepscope("report", link_of(trace), status=2).stderr


def test_a_rank_whose_sheltered_recorder_is_killed_keeps_its_spool(start, client, trace, imported):
    ranks = {**os.environ, "RANK": "0", "WORLD_SIZE": "2"}
    parent = start(client, "fit=4", "meet", "fit=3", "exit=5", flags=SMALL, env=ranks)
    wait_for_steps(trace, 4)

    def is_shelter(process):
        try:
            _, parent_pid, _, session = (
                (process / "stat").read_text().rpartition(")")[2].split()[:4]
            )
        except OSError:
            return False
        return (parent_pid, session) == (str(parent.pid), process.name)

    (shelter,) = filter(is_shelter, Path("/proc").glob("[0-9]*"))
    os.kill(int(shelter.name), signal.SIGKILL)
    assert "its recorder was killed" in parent.communicate("\n")[1]
    assert parent.returncode == 5
    assert step_numbers(imported(trace)) == list(range(7))


def test_a_later_recording_shrinks_a_leftover_and_removes_it_after_a_day(
    abandon, trace, stepscope, imported
):
    folder = abandon("fit=3")
    (spool,) = folder.glob("*.spool")
    later = ["record", "-o", trace.with_name("%t.sqlite"), "--", "true"]
    make_older(folder, hours=23)
    stepscope(*later)
    assert spool.stat().st_blocks * 512 < spool.stat().st_size / 4
    assert step_numbers(imported(trace)) == list(range(7))
    make_older(folder, hours=25)
    stepscope(*later)
    assert not folder.exists()
    assert not link_of(trace).is_symlink()


def test_a_leftover_goes_with_the_trace_that_is_replaced(abandon, record, trace, client):
    folder = abandon("fit=3")
    record(client, "fit=2", flags=["--force"])
    assert step_numbers(trace) == [0, 1]
    assert not folder.exists()
    assert list(trace.parent.iterdir()) == [trace]


def test_clearing_spares_running_jobs_and_folders_of_others(
    start, client, trace, stepscope, spool_parent
):
    foreign = spool_parent / "stepscope-abcdef"
    foreign.mkdir()
    (foreign / "control").write_text("precious")
    recorder = start(client, "meet", flags=SMALL)
    wait_until(lambda: count(trace, "sources"), "the trace")
    folder = link_of(trace).resolve()
    recorder.kill()
    recorder.wait()
    for each in (folder, foreign):
        make_older(each, hours=100)
    stepscope("record", "-o", trace.with_name("later.sqlite"), "--", "true")
    assert set(spool_parent.iterdir()) == {folder, foreign}
    recorder.communicate("\n")
