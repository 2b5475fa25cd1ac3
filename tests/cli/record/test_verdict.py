"""The headline and the first findings, with which `record` ends."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from recorded import count, wait_for_steps, wait_until

SLOW_START = """
import time
import stepscope

def load_data():
    time.sleep(1)

load_data()
for _ in range(10):
    time.sleep(0.001)
    stepscope.step()
"""
POINTER = "The whole report"


@pytest.fixture
def slow_job(tmp_path):
    def command(last_line=""):
        script = tmp_path / "train.py"
        script.write_text(SLOW_START + last_line)
        return [sys.executable, script]

    return command


def verdict_in(errors):
    """The lines after the one that names the trace."""
    return errors.partition("stepscope: wrote ")[2].splitlines()[2:]


def as_rank(rank, size):
    return os.environ | {"RANK": str(rank), "WORLD_SIZE": str(size)}


def test_it_ends_with_the_words_of_the_report(record, slow_job, stepscope, report, trace):
    done = record(*slow_job("print('done')"))
    assert done.stdout == "done\n"
    lines = verdict_in(done.stderr)
    assert lines[0] == stepscope("report", trace).stdout.splitlines()[0]
    finding = report(trace)["findings"][0]
    assert finding["rule"] == "slow-startup"
    words = " ".join(" ".join(lines).split())
    assert all(finding[part] in words for part in ("title", "location", "fix"))
    assert lines[-1].endswith(f": stepscope report {trace}")
    assert len(lines) <= 12


def test_quiet_leaves_it_out(record, client, trace):
    assert record(client, "fit=3", flags=["--quiet"]).stderr == f"stepscope: wrote {trace}\n"


def test_all_detail_keeps_every_step(record, client, trace):
    record(client, "fit=30", flags=["--all-detail"])
    assert count(trace, "steps WHERE has_detail") == 30


def test_a_job_that_recorded_nothing_gets_none(record):
    assert verdict_in(record("true").stderr) == []


def test_a_status_of_the_jobs_own_choice_stays(record, slow_job):
    lines = verdict_in(record(*slow_job("raise SystemExit(3)"), status=3).stderr)
    assert "10 steps" in lines[0]
    assert "train.py:" in " ".join(lines[1:-1])


def test_advice_on_speed_does_not_bury_a_crash(record, slow_job):
    done = record(*slow_job("raise KeyError"), status=1)
    assert "it raised KeyError" in done.stderr
    headline, pointer = verdict_in(done.stderr)
    assert "10 steps" in headline
    assert pointer.startswith(POINTER)


def test_the_command_for_the_rest_can_be_pasted(stepscope, client, bin_dir, tmp_path):
    name = "-it's a $run.sqlite"
    done = stepscope("record", f"--output={name}", "--", client, "fit=3", cwd=tmp_path)
    command = done.stderr.splitlines()[-1].partition(": stepscope")[2]
    shell = ["sh", "-c", shlex.quote(str(bin_dir / "stepscope")) + command]
    assert "3 steps" in subprocess.check_output(shell, cwd=tmp_path, text=True)


@pytest.mark.parametrize("output", ["job/", "run.%r.sqlite", "run.sqlite"])
def test_one_recorder_speaks_for_all_ranks(start, client, tmp_path, output):
    ranks = [
        start(client, "fit=3", "meet", output=output, env=as_rank(rank, 4), cwd=tmp_path)
        for rank in range(4)
    ]
    said = [each.communicate("\n")[1] for each in reversed(ranks)]
    assert [POINTER in errors for errors in said] == [False, False, False, True]
    assert "4 ranks" in said[-1]
    pattern = said[-1].split()[-1]
    assert len(list(tmp_path.glob(pattern))) == 4


def test_a_failed_rank_ends_at_once(record, client):
    assert verdict_in(record(client, "fit=3", "exit=1", status=1, env=as_rank(0, 2)).stderr) == []


@pytest.fixture
def held_up(start, client, tmp_path):
    """Rank 0's recorder and the process of its verdict, which waits for a rank that runs on."""
    options = {
        "output": tmp_path / "run.%r.sqlite",
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    first, last = (
        start(client, "fit=3", "meet", env=as_rank(rank, 2), **options) for rank in range(2)
    )
    wait_for_steps(tmp_path / "run.1.sqlite", 3)
    first.stdin.close()
    tellers = []

    def has_teller():
        for pid in Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text().split():
            words = subprocess.run(
                ["cat", f"/proc/{pid}/cmdline"], capture_output=True, check=False
            )
            if b"--tell-verdict" in words.stdout:
                tellers.append(int(pid))
        return tellers

    wait_until(has_teller, "the process of the verdict")
    yield first, tellers[0]
    last.communicate("\n")


def test_it_does_not_wait_long_for_other_ranks(held_up):
    recorder, _ = held_up
    assert recorder.wait() == 0
    assert "other ranks are still running; for the verdict, run: " in recorder.stderr.read()


@pytest.mark.parametrize(
    ("mishap", "words"), [(signal.SIGKILL, "could not be made"), (signal.SIGSTOP, "takes longer")]
)
def test_a_reading_that_dies_or_drags_on_changes_no_status(held_up, mishap, words):
    recorder, teller = held_up
    os.kill(teller, mishap)
    assert recorder.wait() == 0
    last_line = recorder.stderr.read().splitlines()[-1]
    assert words in last_line
    assert "stepscope report" in last_line


@pytest.mark.parametrize(
    ("request_to_end", "status"), [(signal.SIGINT, -signal.SIGINT), (signal.SIGTERM, 0)]
)
def test_a_signal_ends_the_reading_without_a_word(held_up, tmp_path, request_to_end, status):
    recorder, teller = held_up
    os.kill(teller, signal.SIGSTOP)
    os.killpg(recorder.pid, request_to_end)
    assert recorder.wait() == status
    # The pipe ends only when the other process has gone too.
    assert recorder.stderr.read() == f"stepscope: wrote {tmp_path / 'run.0.sqlite'}\n"
    assert count(tmp_path / "run.0.sqlite", "steps") == 3
