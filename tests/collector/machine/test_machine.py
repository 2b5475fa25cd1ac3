"""The machine's counters and their rules, on the real /proc and on the double of NVML."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
MIB = 1 << 20


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.sqlite"


@pytest.fixture
def client(bin_dir):
    return bin_dir / "tests" / "greedy_client"


@pytest.fixture
def on_rig(bin_dir):
    """Run stepscope on the rig, with its GPU in some state of the double's."""
    if not (bin_dir / "tests" / "cuda_client").exists():
        pytest.skip("the rig is not built")

    def run(state, *arguments):
        return subprocess.run(
            [bin_dir / "tests" / "on_rig", bin_dir / "stepscope", *arguments],
            env=os.environ | {"STEPSCOPE_RIG_NVML": state},
            capture_output=True,
            text=True,
            check=True,
        )

    return run


@pytest.fixture
def record_gpu(on_rig, bin_dir, trace):
    command = ["record", "-o", trace, "--", bin_dir / "tests" / "cuda_client", "toil"]
    return lambda state: on_rig(state, *command).stderr


def finding_of(report, rule):
    (found,) = [each for each in report["findings"] if each["rule"] == rule]
    return found


@pytest.mark.parametrize("from_inside", [False, True])
def test_a_native_leak_is_found_and_fails_the_gate(stepscope, report, client, trace, from_inside):
    if from_inside:
        subprocess.run([client, "leak", trace], check=True)
    else:
        stepscope("record", "-o", trace, "--", client, "leak")
    leak = finding_of(report(trace), "memory-leak")
    assert leak["evidence"]["bytes_per_step"] == pytest.approx(MIB, rel=0.2)
    assert leak["evidence"]["time_left_ns"] > 0
    assert "memory-leak" in stepscope("check", trace, "--fail-on", "memory-leak", status=1).stdout


@pytest.mark.parametrize("scene", ["cache", "buffer"])
def test_memory_that_has_a_bound_is_no_leak(stepscope, report, client, trace, scene):
    stepscope("record", "-o", trace, "--", client, scene)
    assert report(trace)["rules"]["memory-leak"] != "finding"


def test_sql_and_the_report_agree_on_a_steps_cpu_time(stepscope, report, sql, client, trace):
    done = stepscope("record", "-o", trace, "--", client, "compute")
    assert "NVML" not in done.stderr
    query = "SELECT avg(value) AS ns FROM machine_steps WHERE name = 'cpu_time'"
    assert sql(trace, query)[0]["ns"] == pytest.approx(5e6, rel=0.15)
    assert sql(trace, "SELECT * FROM counters") == []

    rank = report(trace)["ranks"][0]
    figures = {figure["name"]: figure for figure in rank["machine"]}
    assert figures["cpu_time"]["mean"] == pytest.approx(5e6, rel=0.15)
    assert figures["allowed_cores"]["mean"] == len(os.sched_getaffinity(0))
    assert all(step["counters"] == {} for step in rank["steps"])
    for row in sql(trace, "SELECT DISTINCT name, is_cumulative FROM machine_counters"):
        assert figures[row["name"]]["per_step"] == bool(row["is_cumulative"])


def test_neighbours_on_the_jobs_core_are_found(stepscope, report, client, trace):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    neighbours = [subprocess.Popen([*pinned, "sh", "-c", "while :; do :; done"]) for _ in range(2)]
    try:
        stepscope("record", "-o", trace, "--", *pinned, client, "compute")
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()
    found = report(trace)
    assert found["findings"][0]["rule"] == "cpu-starved"
    assert found["findings"][0]["evidence"]["cause"] == "neighbour"


@pytest.mark.parametrize(("state", "reason"), [("power", "power-limit"), ("heat", "heat")])
def test_a_throttled_gpu_is_found(record_gpu, report, sql, trace, state, reason):
    record_gpu(state)
    found = finding_of(report(trace), "gpu-throttled")
    assert (found["evidence"]["device"], found["evidence"]["reason"]) == ("cuda:0", reason)
    clocks = "SELECT value, unit, device FROM machine_counters WHERE name = 'gpu_clock'"
    assert sql(trace, clocks) == [{"value": 700, "unit": "MHz", "device": "cuda:0"}]


@pytest.mark.parametrize("state", ["", "idle"])
def test_a_free_or_idle_gpu_is_not_throttled(record_gpu, report, trace, state):
    record_gpu(state)
    assert report(trace)["rules"]["gpu-throttled"] == "clean"


def test_nvmls_refusal_is_said_once(record_gpu, report, trace):
    assert record_gpu("refuse").count("Insufficient Permissions") == 1
    found = report(trace)
    assert found["rules"]["gpu-throttled"] == "not-checked"
    assert [issue["cause"] for issue in found["health"]["issues"]] == ["gpu-health-not-recorded"]


def test_the_doctor_tries_each_reader(on_rig):
    features = json.loads(on_rig("refuse", "doctor", "--json").stdout)["features"]
    assert features["stacks"]["available"]
    assert features["machine"]["available"]
    assert "Insufficient Permissions" in features["gpu_health"]["problem"]


def test_our_declarations_are_those_of_nvml():
    if "STEPSCOPE_CUDA12" not in os.environ:
        pytest.skip("./dev test provides CUDA 12")
    headers = Path(os.environ["STEPSCOPE_CUDA12"]) / "targets" / "x86_64-linux" / "include"
    assert (headers / "nvml.h").exists()
    options = ["-std=c++20", "-fsyntax-only", "-isystem", headers, "-I", ROOT]
    source = Path(__file__).with_name("nvml_layout.cpp")
    subprocess.run([os.environ["STEPSCOPE_CXX"], *options, source], check=True)
