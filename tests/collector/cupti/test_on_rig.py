"""The CUPTI plug-in in whole programs, with the host rig in place of a GPU."""

import contextlib
import json
import os
import sqlite3
import subprocess
import time

import pytest

KERNELS = "SELECT operator, step FROM kernels WHERE launch_ns IS NOT NULL ORDER BY start_ns"
TRAINED = [{"operator": name, "step": step} for step in range(5) for name in ("forward", "update")]
REPLAYED = [{"operator": "replay", "step": step} for step in range(3) for _ in range(2)]
HEALTH = "SELECT code, count, message FROM health"


@pytest.fixture
def client(bin_dir):
    return bin_dir / "tests" / "cuda_client"


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.sqlite"


@pytest.fixture
def on_rig(bin_dir):
    """Run a command to a good end, and return its standard error."""

    def run(*command, **variables):
        done = subprocess.run(
            [bin_dir / "tests" / "on_rig", *command],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


@pytest.fixture
def record(bin_dir, on_rig, trace):
    recorder = [bin_dir / "stepscope", "record", "--all-detail", "--force", "-o", trace, "--"]
    return lambda *command, **variables: on_rig(*recorder, *command, **variables)


@pytest.mark.parametrize("cupti", ["", "own-clock"])
def test_each_kernel_has_its_launch_operator_and_step(record, client, trace, sql, cupti):
    assert "without the GPU" not in record(client, "train", STEPSCOPE_RIG_CUPTI=cupti)
    assert sql(trace, KERNELS) == TRAINED
    assert sql(trace, HEALTH) == []
    assert sql(trace, "SELECT DISTINCT name FROM kernels") == [{"name": "add_one(float*)"}]
    assert sql(trace, "SELECT device, name, capability FROM devices") == [
        {"device": "cuda:0", "name": "host rig", "capability": 8.0}
    ]


def test_copies_and_waits_are_recorded(record, client, trace, sql):
    record(client, "train")
    assert sql(
        trace, "SELECT name, sum(bytes) AS bytes FROM gpu_events WHERE bytes GROUP BY 1 ORDER BY 1"
    ) == [
        {"name": "Memcpy DtoH (Device -> Pageable)", "bytes": 20},
        {"name": "Memset (Device)", "bytes": 256},
    ]
    edges = """SELECT wait.name AS wait, call.name AS awaited, wait.step = call.step AS same_step
        FROM gpu_event JOIN gpu_events AS wait ON wait.id = gpu_event.rowid
        JOIN spans AS call ON call.correlation = waits_for AND call.kind = 'runtime'"""
    edge = {"wait": "Stream Wait Event", "awaited": "cudaEventRecord", "same_step": 1}
    assert sql(trace, edges) == 5 * [edge]


def test_a_graph_shows_its_nodes_and_misses_nothing(record, client, trace, sql):
    record(client, "replay")
    assert sql(trace, KERNELS) == REPLAYED
    assert sql(trace, HEALTH) == []
    nodes = [json.loads(row["arguments"]) for row in sql(trace, "SELECT arguments FROM kernels")]
    assert len({(node["graph id"], node["graph node id"]) for node in nodes}) == 2


@pytest.mark.parametrize(("scene", "kernels"), [("train", TRAINED), ("replay", REPLAYED)])
@pytest.mark.parametrize("before", [[], ["-"]], ids=["before CUDA starts", "after"])
def test_a_program_records_itself_again_and_again(
    on_rig, client, tmp_path, sql, scene, kernels, before
):
    first, second, third = traces = [tmp_path / f"{number}.sqlite" for number in range(3)]
    assert on_rig(client, scene, *before, first, "-", second, third) == ""
    for each in traces:
        assert sql(each, KERNELS) == kernels
        assert sql(each, "SELECT count(*) AS n FROM kernels") == [{"n": len(kernels)}]
        assert sql(each, "SELECT name FROM devices") == [{"name": "host rig"}]
        assert sql(each, HEALTH) == []


def test_a_recording_inside_record_takes_nothing_from_it(record, client, trace, tmp_path, sql):
    inner = tmp_path / "inner.sqlite"
    record(client, "train", "-", inner, "-")
    for path, count in [(trace, 30), (inner, 10)]:
        assert sql(path, "SELECT count(operator) AS n FROM kernels") == [{"n": count}]
        assert sql(path, HEALTH) == []


def test_cupti_is_handed_to_the_programs_own_profiler(record, client, trace, sql):
    assert "it is taken" in record(client, "hand-over")
    assert sql(trace, KERNELS) == TRAINED
    assert [row["code"] for row in sql(trace, HEALTH)] == ["missing-gpu-records"]


def test_recording_loads_no_cuda_into_a_program_that_uses_none(bin_dir, on_rig, trace):
    loaded = on_rig(bin_dir / "tests" / "api_client", trace, LD_DEBUG="libs")
    started = [line for line in loaded.splitlines() if "calling init" in line]
    assert any("libstepscope_probe" in line for line in started)
    assert not any("libcu" in line or "cupti.so" in line for line in started)


def test_a_forked_child_leaves_cupti_alone(record, client, trace, sql):
    record(client, "fork")
    assert sql(trace, "SELECT count(operator) AS n FROM kernels GROUP BY source") == [{"n": 20}]
    assert len(sql(trace, "SELECT 1 FROM spans WHERE name = 'in the child'")) == 1
    assert sql(trace, HEALTH) == []


@pytest.mark.parametrize("from_inside", [False, True])
def test_an_exit_without_a_sync_keeps_what_ran(record, on_rig, client, trace, sql, from_inside):
    if from_inside:
        on_rig(client, "no-sync", trace)
    else:
        record(client, "no-sync")
    assert sql(trace, KERNELS) == TRAINED
    # The rig never runs a kernel that nobody waits for.
    assert sql(trace, "SELECT code, count FROM health") == [
        {"code": "missing-gpu-records", "count": 1}
    ]


def test_kernels_reach_the_trace_while_the_job_runs(bin_dir, client, trace, sql):
    program = bin_dir / "stepscope"
    command = [bin_dir / "tests" / "on_rig", program, "record", "-o", trace, "--", client, "die"]

    def count_kernels():
        query = [program, "sql", trace, KERNELS, "--format", "json"]
        done = subprocess.run(query, capture_output=True, check=False)
        return len(json.loads(done.stdout)) if done.returncode == 0 else 0

    with subprocess.Popen(command, stdin=subprocess.PIPE) as job:
        deadline = time.monotonic() + 120
        while count_kernels() < len(TRAINED) and time.monotonic() < deadline:
            time.sleep(0.1)
    assert job.returncode == -9
    assert sql(trace, KERNELS) == TRAINED


def test_untimed_kernels_are_counted(record, client, trace, sql):
    record(client, "train", STEPSCOPE_RIG_CUPTI="untimed")
    assert len(sql(trace, KERNELS)) == 8
    assert sql(trace, "SELECT code, count FROM health") == [{"code": "invalid-time", "count": 2}]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"STEPSCOPE_RIG_CUPTI": "other-profiler"}, "another profiler"),
        ({"STEPSCOPE_RIG_CUPTI": "old-driver"}, "driver is too old"),
        ({"STEPSCOPE_CUPTI_LIBRARY": "/absent/libcupti.so"}, "cannot be loaded"),
        ({"STEPSCOPE_CUPTI_LIBRARY": "libm.so.6"}, "lacks cuptiGetVersion"),
    ],
)
def test_without_cupti_it_says_why_once_and_keeps_host_data(
    record, client, trace, tmp_path, sql, variables, cause
):
    inner = [tmp_path / "first.sqlite", tmp_path / "second.sqlite"]
    errors = record(client, "train", *inner, **variables)
    (warning,) = [line for line in errors.splitlines() if "without the GPU's records" in line]
    assert cause in warning
    for path, steps in [(trace, 10), (inner[0], 5), (inner[1], 5)]:
        (issue,) = sql(path, HEALTH)
        assert issue["code"] == "missing-gpu-records"
        assert cause in issue["message"]
        assert len(sql(path, "SELECT 1 FROM steps")) == steps


def test_it_can_be_switched_off(on_rig, client, trace, sql):
    on_rig(client, "train", "-", trace, STEPSCOPE_GPU="0")
    assert sql(trace, "SELECT 1 FROM gpu_events") == sql(trace, HEALTH) == []


@pytest.mark.parametrize(("precision", "verdict"), [("fp32", "finding"), ("tf32", "clean")])
def test_gpt_is_traced_whole_and_judged(record, bin_dir, trace, sql, report, precision, verdict):
    options = f"--device cuda --size tiny --steps 2 --precision {precision}"
    # Saving waits for the last update, which the rig would otherwise never run.
    record(bin_dir / "samples" / "gpt", *options.split(), "--save", trace.with_name("model"))
    assert sql(trace, HEALTH) == []
    (kernels,) = sql(
        trace,
        """SELECT count(*) AS total, count(launch_ns) AS launched, count(operator) AS owned,
          count(step) AS in_steps FROM kernels
        WHERE launch_ns IS NULL OR launch_ns BETWEEN (SELECT min(start_ns) FROM steps)
          AND (SELECT max(start_ns + duration_ns) FROM steps)""",
    )
    assert len(set(kernels.values())) == 1
    assert kernels["total"] > 100
    assert sql(trace, "SELECT DISTINCT precision FROM kernels WHERE role = 'matmul'") == [
        {"precision": precision}
    ]

    # The rule weighs kernels by time, and the rig's times say nothing about a GPU's.
    with contextlib.closing(sqlite3.connect(trace)) as database, database:
        database.execute("UPDATE gpu_event SET duration_ns = 1000")
    assert report(trace)["rules"]["fp32-matmul"] == verdict
