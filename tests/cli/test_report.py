import gzip
import json
import os
import pty
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

HOSTILE = "</script><img src=x onerror=alert(1)>|\x1b[2J\u202e[a](b)"


def test_the_verdict_comes_first(stepscope, pytorch_trace):
    lines = stepscope("report", pytorch_trace()).stdout.splitlines()
    assert lines[0].split("   ") == [
        "trace.json",
        "NVIDIA A100",
        "3 steps",
        "median 902 µs (p95 903 µs)",
        "peak 1.50 KiB",
    ]
    assert lines[2].startswith("Step   ")
    assert "compute 44%" in lines[2]
    assert "FP32 matmuls run without tensor cores   model.py:41" in "".join(lines[3:])


def test_what_if_answers_each_question(stepscope, report, pytorch_trace):
    questions = ["--what-if", "SGEMM=2x", "--what-if", "host:aten::mm=free", "--what-if", "nil=2x"]
    kernels, host, nothing = report(*questions, pytorch_trace())["ranks"][0]["what_if"]
    assert (kernels["matches"], kernels["saving_ns_per_step"]) == (3, 0)  # The host sets the pace.
    assert (host["matches"], host["saving_ns_per_step"]) == (3, 50_000)
    assert (nothing["matches"], nothing["saving_ns"]) == (0, 0)
    text = stepscope("report", pytorch_trace(), *questions).stdout
    assert "What if host:aten::mm=free: -50.0 µs a step" in text
    assert "What if nil=2x: no kernel, operator or range has such a name" in text
    assert "'gemm=2x'" in stepscope("report", pytorch_trace(), "--what-if", "x", status=2).stderr


def test_json_has_the_figures_and_null_for_the_unknown(report, pytorch_trace):
    result = report(pytorch_trace())
    assert result["schema"] == 1
    assert result["health"] == {"complete": True, "issues": []}
    assert result["totals"] == {
        "kernels": 3,
        "memcpys": 0,
        "memsets": 0,
        "kernel_ns": 1_200_000,
        "recompiles": 0,
    }
    (rank,) = result["ranks"]
    assert [step["start_ns"] for step in rank["steps"]] == [0, 1_000_000, 2_000_000]
    assert rank["ops"] == [
        {"name": "aten::mm", "count": 3, "total_ns": 150_000, "self_ns": 135_000}
    ]
    assert rank["devices"][0]["span_ns"] == 2_400_000
    assert rank["memory"][0]["at_peak"] == {"activation": 1536, "unknown": 0}
    assert rank["memory"][0]["peak_reserved_bytes"] is None
    observed_ns = {each["rule"]: each["observed_ns"] for each in result["findings"]}
    assert observed_ns["fp32-matmul"] == 1_200_000
    assert result["rules"]["fp32-matmul"] == "finding"


def test_a_file_is_known_by_its_content(report, pytorch_trace, tmp_path):
    plain = pytorch_trace()
    data = plain.read_bytes()
    forms = {
        "[a,b].txt": gzip.compress(data),
        "joined.json": gzip.compress(data[:500]) + gzip.compress(data[500:]),
        "saved.gz": b"\xef\xbb\xbf"
        + json.dumps(json.loads(data), indent=3, sort_keys=True).replace("\n", "\r\n").encode(),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        assert report(tmp_path / name) == report(plain), name


def test_a_trace_can_come_through_a_pipe(stepscope, pytorch_trace):
    done = stepscope("report", "/dev/stdin", input=pytorch_trace().read_text())
    assert "3 steps" in done.stdout


def test_a_folder_is_one_job(stepscope, pytorch_trace):
    folder = pytorch_trace("job/b.json", rank=0).parent
    first = pytorch_trace("job/a.json", rank=1)
    (folder / "notes.txt").write_text("not a trace")
    done = stepscope("report", folder, first, "--json", "-")
    result = json.loads(done.stdout)
    assert [rank["rank"] for rank in result["ranks"]] == [0, 1]
    assert result["totals"]["kernels"] == 6
    assert "notes.txt" in done.stderr


def test_kernels_that_graphs_hide_are_not_called_clean(report, tmp_path):
    with closing(sqlite3.connect(tmp_path / "export")) as database:
        database.executescript(
            "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, shortName);"
            "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (10, 20, 1 << 24, 'fill');"
            "CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, globalPid);"
            "INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (30, 900, 1 << 24);"
        )
    assert "--cuda-graph-trace=node" in report(tmp_path / "export")["not_checked"]["fp32-matmul"]


def test_steps_and_rank_select(report, pytorch_trace):
    inputs = [pytorch_trace(f"{rank}.json", rank=rank) for rank in (0, 1)]
    (rank,) = report(*inputs, "--rank", 1, "--steps", "2:3")["ranks"]
    assert rank["rank"] == 1
    assert [step["number"] for step in rank["steps"]] == [2, 3]
    assert rank["kernels"][0]["count"] == 2


def test_names_stay_text(stepscope, report, pytorch_trace):
    trace = pytorch_trace(operator=HOSTILE)
    assert report(trace)["ranks"][0]["ops"][0]["name"] == HOSTILE
    text = stepscope("report", trace).stdout
    assert r"\x1b[2J\u202e" in text
    for option in ("--html", "--markdown"):
        page = stepscope("report", trace, option, "-").stdout
        assert "&lt;img src=x" in page
        assert "<img" not in page
        assert "\x1b" not in page
    assert r"\|\\x1b\[2J\\u202e\[a\](b)" in stepscope("report", trace, "--markdown", "-").stdout


def test_long_work_shows_progress_on_a_terminal(bin_dir, pytorch_trace):
    ours, theirs = pty.openpty()
    command = [bin_dir / "stepscope", "report", "/dev/stdin"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=theirs
    ) as process:
        os.close(theirs)
        # More than a pipe holds, so the write returns only once the program is reading.
        process.stdin.write(b" " * (1 << 20))
        time.sleep(0.4)
        process.communicate(pytorch_trace().read_bytes())
    assert b"Reading" in os.read(ours, 4096)
    os.close(ours)


def test_the_reference_traces_give_their_known_answers(bin_dir, reference_folder):
    checker = reference_folder / "tools" / "check_traces.py"
    command = [sys.executable, checker, bin_dir / "stepscope", "kineto", "analysis"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_the_reference_kernels_get_their_labelled_precision(sql, reference_folder, tmp_path):
    table = (reference_folder / "traces" / "kernel-names.tsv").read_text().splitlines()[1:]
    labels = {
        name: (family, label) for name, family, label, _ in (row.split("\t") for row in table)
    }
    events = [{"ph": "X", "cat": "kernel", "name": name, "ts": 1, "dur": 1} for name in labels]
    trace = tmp_path / "kernels.json"
    trace.write_text(json.dumps({"traceEvents": events}))
    expected = {
        name: None if family == "gemv" or label == "unknown" else label.split("-")[0]
        for name, (family, label) in labels.items()
    }
    rows = sql(trace, "SELECT name, precision FROM kernels")
    # AMD's Composable Kernel hides bf16 as "unsigned short" in a mangled name: no answer there.
    told = {
        row["name"]: row["precision"]
        for row in rows
        if row["precision"] or "_ZN2ck" not in row["name"]
    }
    assert len(told) > 0.95 * len(expected)
    assert told.items() <= expected.items()


def test_on_real_traces_parts_add_up_and_the_replay_gives_the_measured_time(
    report, reference_folder
):
    traces = sorted((reference_folder / "traces" / "kineto").iterdir())
    assert traces
    for trace in traces:
        (rank,) = report(trace)["ranks"]
        for step in rank["steps"]:
            assert step["cost_ns"] in (None, sum(step["parts"].values())), trace.name
        path = rank["critical_path"]
        assert abs(path["replayed_ns"] - path["total_ns"]) <= 0.02 * path["total_ns"], trace.name
