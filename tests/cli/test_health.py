"""A job that failed, or lost a rank's file, never looks whole."""

import json
import signal
import sys

import pytest


@pytest.fixture
def record(stepscope, bin_dir, tmp_path):
    def run(name, action, *, status, launcher=()):
        trace = tmp_path / name
        job = [*launcher, bin_dir / "tests" / "failing_job", action]
        stepscope("record", "-o", trace, "--", *job, status=status, cwd=tmp_path)
        return trace

    return run


def causes(result):
    return [issue["cause"] for issue in result["health"]["issues"]]


def test_a_crash_is_told_before_the_signal_that_ended_another_rank(record, stepscope, report):
    ranks = [
        record(f"{rank}.sqlite", int(number), status=-number, launcher=["env", f"RANK={rank}"])
        for rank, number in enumerate([signal.SIGTERM, signal.SIGSEGV])
    ]
    crash, stop = report(*ranks)["health"]["issues"]
    assert (crash["code"], crash["cause"], crash["ranks"]) == ("unfinished", "crashed", [1])
    assert (stop["code"], stop["cause"], stop["ranks"]) == ("unfinished", "stopped", [0])
    text = " ".join(stepscope("report", *ranks).stdout.split())
    assert text.index("rank 1") < text.index("signal 11 (SIGSEGV)") < text.index("Then rank 0")
    assert "signal 15" not in text


def test_an_exit_with_an_error_is_in_every_account(record, stepscope, report, sql, tmp_path):
    trace, exported = record("run.sqlite", "out-of-memory", status=1), tmp_path / "run.json"
    stepscope("export", trace, "--format", "chrome", "-o", exported)
    assert causes(report(trace)) == causes(report(exported)) == ["exited-with-error"]
    assert sql(trace, "SELECT code, severity FROM health") == [
        {"code": "unfinished", "severity": "failure"}
    ]


def test_a_launcher_that_fails_alone_is_noticed(record, report):
    launcher = ["sh", "-c", '"$0" "$1"; exit 3']
    (issue,) = report(record("run.sqlite", "finish", status=3, launcher=launcher))["health"][
        "issues"
    ]
    assert issue["message"].endswith("exited with status 3")


@pytest.mark.parametrize("content", [b"", b"\n", bytes(4096)], ids=["empty", "blank", "zeros"])
@pytest.mark.parametrize("name", ["rank1.json", "rank1.pt.trace.json.gz", "run.1.sqlite"])
def test_a_rank_file_with_nothing_in_it_is_a_loss(pytorch_trace, report, name, content):
    folder = pytorch_trace(rank=0).parent
    (folder / name).write_bytes(content)
    result = report(folder)
    assert causes(result) == ["file-lost"]
    assert not result["health"]["complete"]


def test_an_empty_log_is_no_loss(pytorch_trace, report):
    folder = pytorch_trace(rank=0).parent
    (folder / "rank0.err").touch()
    assert report(folder)["health"]["complete"]


HELPED_JOB = """
import multiprocessing, os, sys, time
import stepscope

def help_out(ready):
    stepscope.counter("helping", 1)
    ready.set()
    time.sleep(300)

ready = multiprocessing.Event()
helper = multiprocessing.Process(target=help_out, args=(ready,))
helper.start()
ready.wait()
helper.terminate()
helper.join()
os.system(f"{sys.executable} -c 'import stepscope; stepscope.counter(1, 1); exit(1)'")
for _ in range(20):
    stepscope.step()
sys.exit(int(sys.argv[1]))
"""


@pytest.mark.parametrize("status", [0, 3])
def test_helpers_may_end_as_they_like_in_a_job_that_succeeds(stepscope, report, tmp_path, status):
    trace, job = tmp_path / "run.sqlite", [sys.executable, "-c", HELPED_JOB, status]
    stepscope("record", "-o", trace, "--", *job, status=status)
    assert report(trace)["health"]["complete"] == (status == 0)
    stepscope("check", trace, "--max-step-time", "10s", status=min(status, 1))


def test_step_times_without_the_kernels_pass_no_gate(stepscope, tmp_path):
    def event(name, kind, start, length, **arguments):
        place = {"pid": 1, "tid": 1, "ts": start, "dur": length}
        return {"ph": "X", "cat": kind, "name": name, "args": arguments, **place}

    events = []
    for step in range(12):
        events.append(event(f"ProfilerStep#{step}", "user_annotation", 1000 * step, 1000))
        events.append(event("aten::mm", "cpu_op", 1000 * step + 10, 500))
        launch = event(
            "cudaLaunchKernel", "cuda_runtime", 1000 * step + 20, 9, correlation=step + 1
        )
        events.append(launch)
    trace, saved = tmp_path / "run.json", tmp_path / "report.json"
    trace.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    stepscope("report", trace, "--json", saved)
    for run in trace, saved:
        assert "host's times" in stepscope("check", run, "--max-step-time", "5ms", status=3).stdout
