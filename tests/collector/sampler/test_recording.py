"""How samples reach the trace, whichever the Python."""

import os
import signal
import subprocess
import sys
import time

import pytest

SLEEPER = "import time\ndef stuck():\n    time.sleep(600)\nprint(flush=True)\nstuck()"


@pytest.mark.parametrize("seconds", [0.3, 2], ids=["soon", "late"])
def test_samples_from_before_the_probe_are_on_the_threads_of_its_spans(sample, sql, seconds):
    run = sample("stepping.py", seconds, launcher=["sh", "-c", '"$@"; true', "sh"])
    assert len(sql(run.trace, "SELECT * FROM sources")) == 1
    unshared = "SELECT thread FROM stack_sample EXCEPT SELECT thread FROM span"
    assert sql(run.trace, unshared) == []
    (main,) = sql(run.trace, "SELECT * FROM spans WHERE name = 'main'")
    prepare = run.inside("prepare")
    assert sum(row["weight_ns"] for row in prepare) > seconds * 0.5e9
    assert prepare[-1]["start_ns"] < main["start_ns"] < run.inside("loop")[0]["start_ns"]
    assert len({row["step"] for row in run.inside("loop")}) > 5


def test_a_launcher_is_no_source_and_each_rank_keeps_its_start(sample, sql, programs):
    run = sample("launcher.py", programs / "stepping.py", 1.5)
    sources = sql(run.trace, "SELECT rank, pid FROM sources ORDER BY rank")
    assert [source["rank"] for source in sources] == [0, 1]
    assert {(row["rank"], row["pid"]) for row in run.inside("prepare")} == {
        (source["rank"], source["pid"]) for source in sources
    }
    launcher = {row["pid"] for row in run.samples if "launcher.py" in row["stack"]}
    assert len(launcher) == 1
    assert launcher.isdisjoint(source["pid"] for source in sources)


def test_a_rank_is_sampled_by_its_detached_recorder(sample):
    run = sample("stepping.py", 0.3, env=os.environ | {"RANK": "1", "WORLD_SIZE": "2"})
    assert {row["rank"] for row in run.inside("prepare")} == {1}


def test_a_child_survives_a_fork_while_a_library_is_being_opened(sample):
    assert sample("forks.py").told == [0]


def test_a_few_workers_are_read_as_often_as_their_parent(sample, in_a_quiet_run):
    def count():
        return sum(row["count"] for row in sample("brief_workers.py").inside("work"))

    assert in_a_quiet_run(count, lambda found: found > 100) > 100  # Of 400 on an idle machine.


def test_a_live_trace_shows_where_a_job_is_stuck(bin_dir, sql, tmp_path):
    trace = tmp_path / "run.sqlite"
    command = [
        bin_dir / "stepscope",
        "record",
        "--all-detail",
        "-o",
        trace,
        "--",
        sys.executable,
        "-c",
        SLEEPER,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
        try:
            job.stdout.readline()
            deadline = time.monotonic() + 30
            stuck = "SELECT DISTINCT stack, state FROM stack_samples WHERE count > 1"
            expected = {"stack": "<string>(3): stuck\n<string>(5): <module>", "state": "sleeping"}
            time.sleep(1)
            while expected not in sql(trace, stuck):
                assert time.monotonic() < deadline
                time.sleep(0.2)
        finally:
            job.send_signal(signal.SIGTERM)


@pytest.mark.parametrize("kind", ["objects", "bytes"])
def test_growth_is_on_the_line_that_leaks_and_not_on_the_one_that_churns(
    sample, in_a_quiet_run, kind
):
    def measure():
        run = sample("leaks.py", kind, flags=["--sample-rate", 300])
        return [sum(row["growth_bytes"] for row in run.inside(each)) for each in ("leak", "churn")]

    def is_right(sizes):
        leaked, churned = sizes
        return leaked > max(2 * churned, 20e6)

    assert is_right(in_a_quiet_run(measure, is_right))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(["--sample-rate", 0], [0]), (["--sample-rate", 10], range(1, 26)), ([], range(26, 251))],
)
def test_the_rate_is_the_one_asked_for(sample, in_a_quiet_run, flags, expected):
    def count():
        return sum(row["count"] for row in sample("stepping.py", 1, flags=flags).inside("prepare"))

    assert in_a_quiet_run(count, lambda found: found in expected) in expected


@pytest.mark.parametrize("rate", ["-1", "1001", "fast", "0.5"])
def test_a_bad_rate_is_an_error(stepscope, tmp_path, rate):
    done = stepscope("record", f"--sample-rate={rate}", "--", "true", status=2, cwd=tmp_path)
    assert "--sample-rate" in done.stderr
    assert not list(tmp_path.iterdir())


def assert_said_once_and_went_on(errors, trace, sql, reason):
    (line,) = [line for line in errors.splitlines() if "Python stacks are not recorded" in line]
    assert reason in line
    assert [row["cause"] for row in sql(trace, "SELECT * FROM health")] == ["stacks-not-recorded"]
    assert len(sql(trace, "SELECT * FROM steps")) >= 60
    assert sql(trace, "SELECT * FROM stack_samples") == []


def test_a_refusal_is_said_once(bin_dir, sql, tmp_path, programs):
    trace = tmp_path / "run.sqlite"
    record = [bin_dir / "stepscope", "record", "--all-detail", "-o", trace, "--"]
    job = [sys.executable, programs / "launcher.py", programs / "stepping.py", "0"]
    command = [bin_dir / "tests" / "without_reading", *record, *job]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert_said_once_and_went_on(done.stderr, trace, sql, "process_vm_readv")


def test_an_unknown_python_is_said_once(stepscope, sql, tmp_path, programs):
    trace = tmp_path / "run.sqlite"
    # Without its site module a Python starts unannounced, and can first change its version.
    disguised = (
        "import runpy, sys; sys.hexversion = 0x036300F0; del sys.argv[0];"
        "runpy.run_path(sys.argv[0])"
    )
    job = [sys.executable, "-S", programs / "launcher.py", "-S", "-c", disguised]
    done = stepscope("record", "-o", trace, "--", *job, programs / "stepping.py", 0)
    assert_said_once_and_went_on(done.stderr, trace, sql, "Python 3.99")
