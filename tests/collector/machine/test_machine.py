"""The machine's counters and their rules, on the real /proc and on the double of NVML."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
MIB = 1 << 20
CLOCK_KNOWN_FOR_A_SECOND = """SELECT 1 FROM machine_counters WHERE name = 'cpu_time'
    AND time_ns > 1e9 + (SELECT min(time_ns) FROM machine_counters WHERE name = 'gpu_clock')"""


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.sqlite"


@pytest.fixture
def client(bin_dir):
    return bin_dir / "tests" / "greedy_client"


@pytest.fixture
def on_rig(bin_dir):
    """Start stepscope on the rig, with its GPU in some state of the double's."""
    if not (bin_dir / "tests" / "cuda_client").exists():
        pytest.skip("the rig is not built")

    def start(state, *arguments):
        return subprocess.Popen(
            [bin_dir / "tests" / "on_rig", bin_dir / "stepscope", *arguments],
            env=os.environ | {"STEPSCOPE_RIG_NVML": state},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


@pytest.fixture
def record_gpu(on_rig, bin_dir, trace):
    """Keep the GPU busy until a query of the live trace has a row. Return what was said."""

    def has_row(query):
        command = [bin_dir / "stepscope", "sql", trace, query, "--format", "json"]
        done = subprocess.run(command, capture_output=True, check=False)
        return done.returncode == 0 and json.loads(done.stdout)

    def run(state, until=CLOCK_KNOWN_FOR_A_SECOND):
        command = ["record", "-o", trace, "--", bin_dir / "tests" / "cuda_client", "toil"]
        with on_rig(state, *command) as job:
            deadline = time.monotonic() + 120
            while not has_row(until):
                assert job.poll() is None, job.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.3)
            _, errors = job.communicate()
        assert job.returncode == 0, errors
        return errors

    return run


def finding_of(report, rule):
    (found,) = [each for each in report["findings"] if each["rule"] == rule]
    return found


@pytest.mark.parametrize("from_inside", [False, True])
def test_a_native_leak_is_found_and_fails_the_gate(
    stepscope, report, in_a_quiet_run, client, trace, from_inside
):
    def record():
        if from_inside:
            trace.unlink(missing_ok=True)
            subprocess.run([client, "leak", trace], check=True)
        else:
            stepscope("record", "-o", trace, "--", client, "leak")
        return report(trace)

    found = in_a_quiet_run(record, lambda each: each["rules"]["memory-leak"] == "finding")
    leak = finding_of(found, "memory-leak")
    assert leak["evidence"]["bytes_per_step"] == pytest.approx(MIB, rel=0.2)
    assert leak["evidence"]["time_left_ns"] > 0
    assert "memory-leak" in stepscope("check", trace, "--fail-on", "memory-leak", status=1).stdout


@pytest.mark.parametrize("scene", ["cache", "buffer"])
def test_memory_that_has_a_bound_is_no_leak(stepscope, report, client, trace, scene):
    stepscope("record", "-o", trace, "--", client, scene)
    assert report(trace)["rules"]["memory-leak"] != "finding"


def test_sql_and_the_report_agree_on_a_steps_cpu_time(
    stepscope, report, sql, in_a_quiet_run, client, trace
):
    def measure():
        assert "NVML" not in stepscope("record", "-o", trace, "--", client, "compute").stderr
        query = "SELECT avg(value) AS ns FROM machine_steps WHERE name = 'cpu_time'"
        figures = report(trace)["ranks"][0]["machine"]
        means = [figure["mean"] for figure in figures if figure["name"] == "cpu_time"]
        return [sql(trace, query)[0]["ns"], *means]

    expected = pytest.approx([5e6, 5e6], rel=0.15)
    assert in_a_quiet_run(measure, lambda found: found == expected) == expected
    assert sql(trace, "SELECT * FROM counters") == []

    rank = report(trace)["ranks"][0]
    figures = {figure["name"]: figure for figure in rank["machine"]}
    assert figures["allowed_cores"]["mean"] == pytest.approx(len(os.sched_getaffinity(0)))
    assert all(step["counters"] == {} for step in rank["steps"])
    for row in sql(trace, "SELECT DISTINCT name, is_cumulative FROM machine_counters"):
        assert figures[row["name"]]["per_step"] == bool(row["is_cumulative"])


def test_neighbours_on_the_jobs_core_are_found(stepscope, report, in_a_quiet_run, client, trace):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]

    def first_cause():
        stepscope("record", "-o", trace, "--", *pinned, client, "compute")
        findings = report(trace)["findings"]
        return [(each["rule"], each["evidence"].get("cause")) for each in findings[:1]]

    expected = [("cpu-starved", "neighbour")]
    neighbours = [subprocess.Popen([*pinned, "sh", "-c", "while :; do :; done"]) for _ in range(2)]
    try:
        assert in_a_quiet_run(first_cause, lambda found: found == expected) == expected
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()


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
    errors = record_gpu("refuse", until="SELECT 1 FROM health")
    assert errors.count("Insufficient Permissions") == 1
    found = report(trace)
    assert found["rules"]["gpu-throttled"] == "not-checked"
    assert [issue["cause"] for issue in found["health"]["issues"]] == ["gpu-health-not-recorded"]


def test_the_doctor_tries_each_reader(on_rig):
    features = json.loads(on_rig("refuse", "doctor", "--json").communicate()[0])["features"]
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
