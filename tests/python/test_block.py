"""`with stepscope.record()` without PyTorch: its options, its ends, and bad input."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

PRELUDE = """\
import os, signal, subprocess, sys, time
import stepscope

def steps(count):
    for _ in range(count):
        with stepscope.scope("work"):
            time.sleep(0.01)
        stepscope.step()
"""


@pytest.fixture
def run(run_script):
    def run_text(text, **options):
        return run_script(PRELUDE + textwrap.dedent(text), python=sys.executable, **options)

    return run_text


@pytest.fixture
def count(sql, tmp_path):
    return lambda table, trace="run.sqlite": len(sql(tmp_path / trace, f"SELECT 1 FROM {table}"))


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_importing_the_package_loads_nothing_else(run):
    done = run("print([name for name in sys.modules if name.startswith('stepscope.')])")
    assert done.stdout == "['stepscope._files']\n"


def test_stacks_and_time_are_those_of_the_block(run, sql, report, count, tmp_path):
    done = run("""
        def outside(): time.sleep(0.5)
        outside()
        start = time.monotonic_ns()
        with stepscope.record("run.sqlite", all_detail=True) as recording:
            steps(50)
        print(time.monotonic_ns() - start, recording.path)
        outside()
    """)
    duration_ns, path = done.stdout.split()
    assert path == str(tmp_path / "run.sqlite")
    assert done.stderr == "stepscope: wrote run.sqlite\n"
    assert (count("steps"), count("health")) == (50, 0)
    assert count("machine_counters") > 0
    stacks = "".join(row["stack"] for row in sql(path, "SELECT stack FROM stack_samples"))
    assert "): steps" in stacks
    assert "outside" not in stacks
    assert sum(report(path)["ranks"][0]["wall_time"].values()) < int(duration_ns)


def test_no_file_is_lost_and_a_recording_follows_its_trace(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = run("""
        recordings = []
        for number, path in enumerate(["run.sqlite", "run.sqlite", None, None, "new/"], 1):
            with stepscope.record(path) as recording:
                steps(number)
            recordings.append(recording)
        print([len(each.report().sql("SELECT * FROM steps")) for each in recordings])
        try:
            stepscope.record("notes.txt").start()
        except OSError as error:
            print(error)
    """)
    assert done.stdout.splitlines() == [
        "[1, 2, 3, 4, 5]",
        "notes.txt: already exists, and is no trace; give force=True to replace it",
    ]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_bad_options_are_refused_before_the_block(run, tmp_path):
    done = run("""
        for options in [
            {"overhead": 2}, {"sample_rate": -1}, {"schedule": lambda step: 2},
            {"schedule": stepscope.schedule(active=0)}, {"on_window": print},
            {"all_detail": True, "overhead": "1%"}, {"hang_after": 0.1}, {"max_size": 10},
        ]:
            try:
                with stepscope.record("run.sqlite", **options):
                    sys.exit("it ran")
            except (TypeError, ValueError) as error:
                print(error)
        with stepscope.record("good.sqlite", overhead=0.02, max_size=2**30, hang_after=60):
            pass
    """)
    words = ["100%", "sample_rate", "schedule takes", "active", "only a schedule has windows"]
    words += ["all_detail", "hang_after", "1 MB"]
    for word, line in zip(words, done.stdout.splitlines(), strict=True):
        assert word in line
    assert [each.name for each in tmp_path.glob("*.sqlite*")] == ["good.sqlite"]


def test_an_exception_finishes_the_trace_and_goes_on(run, count, tmp_path):
    done = run(
        """
        with stepscope.record("run.sqlite"):
            steps(3)
            raise ZeroDivisionError("a secret")
        """,
        status=1,
    )
    assert done.stderr.endswith("ZeroDivisionError: a secret\n")
    assert "ZeroDivisionError" in done.stderr.partition("stepscope: wrote")[0]
    assert count("steps") == 3
    assert b"a secret" not in (tmp_path / "run.sqlite").read_bytes()


def test_a_ctrl_c_does_not_reach_the_recorder(run, count):
    run("""
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with stepscope.record("run.sqlite"):
                steps(3)
                os.killpg(0, signal.SIGINT)
                time.sleep(60)
        except KeyboardInterrupt:
            with stepscope.record("next.sqlite"):
                steps(2)
    """)
    assert (count("steps"), count("sources WHERE finished")) == (3, 1)
    assert (count("steps", "next.sqlite"), count("health", "next.sqlite")) == (2, 0)


def test_a_killed_process_leaves_its_trace_and_no_recorder(run, sql, count, tmp_path):
    done = run(
        """
        with stepscope.record("run.sqlite"):
            steps(3)
            print(os.environ["STEPSCOPE_RECORDER_PID"], flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        """,
        status=-signal.SIGKILL,
    )
    deadline = time.monotonic() + 60
    while is_running(int(done.stdout)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert count("steps") == 3
    assert "was killed" in sql(tmp_path / "run.sqlite", "SELECT message FROM health")[0]["message"]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["run.sqlite", "script.py"]


def test_a_recording_that_is_never_stopped_ends_with_the_process(run, count):
    run("stepscope.record('run.sqlite').start(); steps(2)")
    assert (count("steps"), count("health")) == (2, 0)


def test_children_are_recorded_and_may_leave_the_block(run, count):
    run("""
        with stepscope.record("run.sqlite"):
            code = "import stepscope; stepscope.counter('spawned', 1)"
            subprocess.run([sys.executable, "-c", code], check=True)
            if child := os.fork():
                assert os.wait()[1] == 0
                steps(2)
            else:
                stepscope.counter("forked", 1)
        stepscope.counter("afterwards", 1)
    """)
    names = ("spawned", "forked", "afterwards")
    assert [count(f"counters WHERE name = '{name}'") for name in names] == [1, 1, 0]
    assert (count("steps"), count("health")) == (2, 0)


def test_a_program_can_wait_until_it_has_no_children(run, count):
    run("""
        with stepscope.record("run.sqlite"):
            steps(2)
            try:
                os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                stepscope.counter("alone", 1)
    """)
    assert count("counters WHERE name = 'alone'") == 1


def test_each_block_chooses_whether_to_keep_arguments(run, sql, tmp_path):
    run("""
        if len(sys.argv) == 1:
            os.execv(sys.executable, [sys.executable, sys.argv[0], "--token=secret"])
        for name in ("before", "kept", "after"):
            with stepscope.record(f"{name}.sqlite", keep_arguments=name == "kept"):
                steps(1)
    """)
    sources = {each.stem: sql(each, "SELECT * FROM sources") for each in tmp_path.glob("*.sqlite")}
    assert [name for name, rows in sources.items() if "secret" in str(rows)] == ["kept"]


def test_a_window_that_gets_no_report_does_not_end_the_program(run, count):
    done = run("""
        def fail(trace):
            raise stepscope.ReportError("the disk is full")

        stepscope.report = fail
        plan = stepscope.schedule(wait=1, active=2)
        with stepscope.record("run.sqlite", schedule=plan, on_window=print):
            steps(6)
    """)
    assert "gets no report: the disk is full" in done.stderr
    assert count("steps") == 6


def test_the_exception_of_on_window_reaches_the_user(run, count):
    done = run(
        """
        def refuse(report):
            raise LookupError([row["number"] for row in report.sql("SELECT number FROM steps")])

        plan = stepscope.schedule(wait=1, active=2)
        with stepscope.record("run.sqlite", schedule=plan, on_window=refuse):
            steps(6)
        """,
        status=1,
    )
    assert done.stderr.endswith("LookupError: [1, 2]\n")
    assert count("steps") == 6


def test_a_nested_block_becomes_a_scope(run, count, tmp_path):
    done = run("""
        with stepscope.record("run.sqlite") as outer:
            with stepscope.record("inner.sqlite") as inner:
                steps(2)
            steps(1)
        assert inner.path == outer.path
    """)
    assert f"nested in the recording of {tmp_path}/run.sqlite" in done.stderr
    assert (count("steps"), count("spans WHERE name = 'stepscope.record'")) == (3, 1)
    assert not (tmp_path / "inner.sqlite").exists()


def test_under_the_command_a_block_and_a_command_say_where_events_go(
    stepscope, bin_dir, count, tmp_path
):
    script = PRELUDE + "with stepscope.record('block.sqlite'): steps(2)"
    inner = [bin_dir / "stepscope", "record", "--quiet", "-o", "inner.sqlite", "--"]
    outer = ["record", "--quiet", "-o", "outer.sqlite", "--"]
    errors = stepscope(*outer, *inner, sys.executable, "-c", script, cwd=tmp_path).stderr
    assert f"go to inner.sqlite, and will be missing from {tmp_path}/outer.sqlite" in errors
    assert f"nested in the recording of {tmp_path}/inner.sqlite" in errors
    assert count("steps", "inner.sqlite") == 2


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("stepscope._files.PROGRAM = './gone'", "cannot run ./gone"),
        ("stepscope._files.PROBE = './gone'", "the probe cannot be loaded"),
        ("stepscope.record; sys.platform = 'darwin'", "only Linux can record"),
    ],
)
def test_a_block_runs_where_it_cannot_be_recorded(run, fault, words):
    done = run(f"""
        {fault}
        with stepscope.record("run.sqlite") as recording:
            steps(1)
            recording.step()
            print("it ran")
    """)
    assert done.stdout == "it ran\n"
    assert done.stderr.startswith(f"stepscope: this block is not recorded: {words}")


def test_a_hang_is_told_while_it_lasts(package_environment, report, tmp_path):
    script = PRELUDE + textwrap.dedent("""
        sys.ps1 = "In : "  # As in a notebook.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with stepscope.record("run.sqlite", hang_after=1):
            for seconds in [0.01] * 5 + [120]:
                time.sleep(seconds)
                stepscope.step()
    """)
    (tmp_path / "script.py").write_text(script)
    options = {"cwd": tmp_path, "env": package_environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "script.py"], **options) as job:
        assert "hang" in job.stderr.readline()
        os.kill(job.pid, signal.SIGINT)
        assert job.stderr.read().endswith("KeyboardInterrupt\n")
    assert report(tmp_path / "run.sqlite")["hang"] is not None
