"""When the recorder tells of a hang, and when it takes that back. The jobs are plain Python."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from recorded import wait_until
from watched_job import WatchedJob, line_marked

PROGRAMS = Path(__file__).parent / "programs"
STALLS = PROGRAMS / "stalls.py"
PYTHONS = [Path(each) for each in os.environ.get("STEPSCOPE_PYTHONS", sys.executable).split(":")]


@pytest.fixture
def start(bin_dir, tmp_path, in_full):
    """Record stalls.py. With a rank, each of `kinds` is for the recorder of one rank."""
    jobs = []

    def run(*kinds, rank=None, flags=(), hang_after="500ms", program=(sys.executable, STALLS)):
        ranks = {} if rank is None else {"RANK": str(rank), "WORLD_SIZE": str(len(kinds))}
        record = [bin_dir / "stepscope", "record", "-o", "run.%r.sqlite", *in_full(flags)]
        command = [*record, "--hang-after", hang_after, "--", *program, *kinds]
        jobs.append(WatchedJob(command, tmp_path, os.environ | ranks))
        return jobs[-1]

    yield run
    for job in jobs:
        job.kill()


@pytest.fixture
def hang(report, tmp_path):
    return lambda: report(*sorted(tmp_path.glob("run.*.sqlite")))["hang"]


@pytest.mark.parametrize(
    ("kinds", "flags"), [("hang", []), ("hang", ["--sample-rate", "0"]), ("thread,hang", [])]
)
def test_one_process_is_named_with_its_line_live_and_after_a_kill(start, hang, kinds, flags):
    job = start(kinds, flags=flags)
    assert line_marked(STALLS, "hang") in job.wait_for_verdict()
    live = hang()
    assert live["suspect_ranks"] == [0]
    job.kill()
    assert hang() == live
    assert job.verdicts() == 1


def test_a_job_that_goes_on_is_excused_once_and_a_later_hang_is_told(start, hang, tmp_path):
    job = start("wait,prompt,hang")
    job.wait_for_verdict()
    (tmp_path / "go-on").touch()
    wait_until(lambda: job.retractions() == 1, "the verdict to be taken back")
    wait_until(lambda: hang() is None, "the trace to say so")
    job.process.stdin.close()
    job.process.wait()
    assert (job.verdicts(), job.retractions()) == (1, 1)


def test_a_second_hang_is_told_again(start, hang, tmp_path):
    job = start("wait,hang")
    job.wait_for_verdict()
    (tmp_path / "go-on").touch()
    wait_until(lambda: job.verdicts() == 2, "a second verdict")
    assert job.retractions() == 1
    assert line_marked(STALLS, "hang") in json.dumps(hang())


def test_a_stall_after_the_last_step_is_taken_back_by_a_clean_end(start, hang, tmp_path):
    job = start("wait")
    job.wait_for_verdict()
    (tmp_path / "go-on").touch()
    assert job.process.wait() == 0
    assert job.retractions() == 1
    assert hang() is None


@pytest.mark.parametrize("rank", [None, 0], ids=["attached", "detached"])
def test_the_verdict_stands_after_a_ctrl_c_that_the_job_catches(start, hang, rank):
    job = start("hang", "absent", rank=rank)
    job.wait_for_verdict()
    os.killpg(job.process.pid, signal.SIGINT)
    assert job.process.wait() == 0
    assert job.retractions() == 0
    assert hang()["suspect_ranks"] == [0]


def test_a_loop_that_only_logs_is_a_hang(start):
    assert "stalls.py" in start("logging").wait_for_verdict()


@pytest.mark.parametrize("kind", ["slow-ends", "evaluate", "helper", "prompt", "debugger"])
def test_these_are_no_hangs(start, hang, kind):
    job = start(kind, hang_after="800ms")
    job.wait_for_output(kind)
    time.sleep(1.5)
    job.process.communicate("continue\n")
    assert (job.process.returncode, job.verdicts()) == (0, 0)
    assert hang() is None


def test_a_program_without_stacks_hangs_in_an_operator_but_not_at_its_end(start, hang, bin_dir):
    client = [bin_dir / "tests" / "c_client", "fit=5"]
    ending = start("rest=1200", program=client)
    assert (ending.process.wait(), ending.verdicts()) == (0, 0)
    start("get-stuck=1000", program=client, flags=["--force"]).wait_for_verdict()
    assert hang()["suspect_ranks"] == [0]


def test_never_turns_it_off(start):
    job = start("stall", hang_after="never")
    assert (job.process.wait(), job.verdicts()) == (0, 0)


@pytest.mark.parametrize("rank", [None, 0], ids=["attached", "detached"])
def test_a_job_that_is_stopped_with_its_recorder_does_not_hang(start, tmp_path, rank):
    job = start("prompt,last", "absent", rank=rank, hang_after="1s")
    job.wait_for_output("prompt")
    os.killpg(job.process.pid, signal.SIGSTOP)
    time.sleep(2.5)
    os.killpg(job.process.pid, signal.SIGCONT)
    job.process.communicate("\n")
    assert (job.process.returncode, job.verdicts()) == (0, 0)


def test_one_of_several_recorders_tells_and_takes_back(start, hang, tmp_path):
    kinds = ["prompt,wait,last"] * 3
    jobs = [start(*kinds, rank=rank) for rank in range(3)]
    for job in jobs:
        job.wait_for_output("prompt")
    for job in jobs:
        print(file=job.process.stdin, flush=True)
    wait_until(lambda: sum(job.verdicts() for job in jobs), "a verdict")
    assert hang()["suspect_ranks"] == [0, 1, 2]
    (tmp_path / "go-on").touch()
    assert [job.process.wait() for job in jobs] == [0, 0, 0]
    assert sorted((job.verdicts(), job.retractions()) for job in jobs) == [(0, 0), (0, 0), (1, 1)]
    assert hang() is None
    assert not list(tmp_path.glob(".*"))


def test_a_pause_under_one_recorder_excuses_the_waiting_under_another(start, tmp_path):
    kinds = ["prompt", "wait"]
    pausing = start(*kinds, rank=0, hang_after="1s")
    pausing.wait_for_output("prompt")
    waiting = start(*kinds, rank=1, hang_after="1s")
    waiting.wait_for_output("wait")
    time.sleep(3.5)
    (tmp_path / "go-on").touch()
    pausing.process.communicate("\n")
    assert (waiting.process.wait(), pausing.verdicts(), waiting.verdicts()) == (0, 0, 0)


@pytest.mark.parametrize("duration", ["10", "0s", "-1s", "soon"])
def test_a_bad_duration_is_refused(stepscope, tmp_path, duration):
    done = stepscope("record", f"--hang-after={duration}", "--", "true", status=2, cwd=tmp_path)
    assert "--hang-after" in done.stderr


@pytest.mark.parametrize("python", PYTHONS, ids=lambda python: python.parent.parent.name)
def test_each_python_finds_the_lines_of_the_outermost_loop(python, bin_dir):
    package = bin_dir.parent / "lib" / "stepscope" / "python"
    command = [python, PROGRAMS / "loop_lines.py"]
    for found, marked in json.loads(subprocess.check_output(command, env={"PYTHONPATH": package})):
        assert found == marked
