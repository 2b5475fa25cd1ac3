"""`capture`, `--overhead` and readers, where only the trace's folder reaches its recorder."""

import shutil
import signal
import sqlite3

import pytest
from recorded import check_detail, column, detailed_steps, wait_for_steps, wait_until

ONLY_ON_DEMAND = ["--overhead", "0%"]


@pytest.fixture
def start_far_away(start, client, tmp_path):
    """Start a rank whose spools cannot be reached, as if they were on another host."""

    def run(rank, *actions, flags=ONLY_ON_DEMAND, output=tmp_path, **options):
        before = set(tmp_path.glob("*-spool"))
        command = ["env", f"RANK={rank}", "WORLD_SIZE=2", client, *actions]
        recorder = start(*command, flags=flags, output=output, **options)
        wait_until(lambda: set(tmp_path.glob("*-spool")) - before, "the link")
        (link,) = set(tmp_path.glob("*-spool")) - before
        trace = link.with_name(link.name.removesuffix("-spool"))
        wait_until(lambda: column(trace, "SELECT pid FROM sources"), "its process")
        link.unlink()
        link.symlink_to(tmp_path / "on another host")
        return recorder, trace

    return run


@pytest.mark.parametrize("name", ["", "run.sqlite"])
def test_capture_gives_every_host_the_same_steps(start_far_away, stepscope, tmp_path, name):
    job = ["pause=20000", "fit-until-told"]
    ranks = [start_far_away(rank, *job, output=tmp_path / name) for rank in range(2)]
    done = stepscope("capture", tmp_path / name, "--steps", 5, "--wait")
    first, last = map(int, done.stdout.split(":"))
    for recorder, trace in ranks:
        assert detailed_steps(trace) == list(range(first, last + 1))
        recorder.communicate("\n")
        check_detail(trace)
    assert not list(tmp_path.glob(".*"))


def test_capture_from_afar_says_when_it_is_too_late(start_far_away, stepscope, tmp_path):
    recorder, trace = start_far_away(0, "fit=9", "meet")
    wait_for_steps(trace, 9)
    refused = stepscope("capture", tmp_path, "--steps=2", "--from=4", status=2)
    assert "step 4 has begun; the job is at step 9" in refused.stderr
    recorder.communicate("\n")
    assert "no recorder of yours" in stepscope("capture", tmp_path, "--steps=2", status=2).stderr


def test_capture_goes_on_without_a_recorder_that_does_not_answer(
    start_far_away, stepscope, tmp_path
):
    (first, trace), (second, silent) = (start_far_away(rank, "meet", "fit=9") for rank in range(2))
    second.send_signal(signal.SIGSTOP)
    done = stepscope("capture", tmp_path, "--steps=2", "--from=4")
    assert f"going on without {silent}" in done.stderr
    first.communicate("\n")
    assert detailed_steps(trace) == [4, 5]


@pytest.mark.parametrize("letter", ["", "ask 1 -5 2 0", "ask 1 3 99999999999 0", "\0" * 500])
def test_a_letter_that_makes_no_sense_is_left_lying(start_far_away, letter):
    recorder, trace = start_far_away(0, "meet", "fit=3", "meet", "fit=6")
    path = trace.with_name(f".{trace.name}.capture")
    path.write_text(letter)
    print(file=recorder.stdin, flush=True)
    wait_for_steps(trace, 3)
    recorder.communicate("\n")
    assert path.read_text() == letter
    assert detailed_steps(trace) == []


def test_a_budget_gives_detail_to_the_same_steps_on_every_host(start_far_away, tmp_path):
    """Detail costs the first rank a lot, and the second nothing, so that it would take far more."""
    rounds = ["fit=200", "meet"] * 6
    ranks = [
        start_far_away(
            rank, f"operators={operators}", "pause=3000", "meet", *rounds, flags=["--overhead=2%"]
        )
        for rank, operators in enumerate([30000, 1])
    ]
    (claim,) = tmp_path.glob(".*.job")
    for done in range(200, 1201, 200):
        for recorder, _ in ranks:
            print(file=recorder.stdin, flush=True)
        for _, trace in ranks:
            wait_for_steps(trace, done)
    assert len(claim.read_text().splitlines()) == 2
    for recorder, _ in ranks:
        recorder.communicate("\n")
    first, second = (set(detailed_steps(trace)) for _, trace in ranks)
    assert len(first & second) > 8
    # A busy machine may hold a recorder up just when the share changes.
    assert len(first ^ second) <= 8


def test_a_reader_never_undoes_the_commit_of_a_recorder_on_another_host(
    record, stepscope, client, trace, faulty_disk, sign_elsewhere
):
    record(client, "flood=20000")
    writing = sqlite3.connect(trace)
    writing.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM span WHERE true")
    # The copies are what that host's files look like where its locks cannot be seen.
    copy = trace.with_name("copy.sqlite")
    journal = trace.with_name("copy.sqlite-journal")
    shutil.copy(trace, copy)
    shutil.copy(f"{trace}-journal", journal)
    writing.close()
    claim = trace.with_name(".copy.sqlite.writer")
    claim.touch()
    sign_elsewhere(claim)
    disk = faulty_disk(trace.parent, shared=1)
    assert "in the middle of a commit" in stepscope("report", copy, env=disk, status=2).stderr
    assert journal.exists()
    claim.unlink()
    stepscope("report", copy, env=disk)
    assert not journal.exists()
