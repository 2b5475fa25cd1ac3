"""A model trains on each wheel under `record`, alone and under torchrun."""

import csv
import io
import itertools
import json
from pathlib import Path

import pytest

TRAIN = Path(__file__).parent / "programs" / "train.py"
TORCHRUN = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d",
            "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")  # fmt: skip
STEPS = 6


def line_of(text):
    (number,) = [at for at, line in enumerate(TRAIN.read_text().splitlines(), 1) if text in line]
    return f"{TRAIN}:{number}"


def gpu_memory(rank):
    (memory,) = [each for each in rank["memory"] if each["device"].startswith("cuda")]
    return memory


@pytest.fixture(scope="module", params=["alone", "torchrun"])
def run(record, python, request):
    if request.param == "alone":
        return record(python, "train.py", "--workers", 2)
    return record(python, "train.py", launcher=TORCHRUN)


@pytest.fixture(scope="module")
def kernels(run, stepscope):
    """The kernels of the steps, as the report attributes them."""
    table = stepscope("export", run.trace, "--format", "csv", "-o", "-").stdout
    rows = csv.DictReader(io.StringIO(table))
    return [row for row in rows if row["kind"] == "kernel" and row["step"]]


def test_nothing_is_missing(run, sql, report):
    assert sql(run.trace, "SELECT * FROM health") == []
    ranks = report(run.trace)["ranks"]
    assert [len(rank["steps"]) for rank in ranks] == [STEPS] * len(run.output.splitlines())


def test_every_launch_has_its_kernel_and_operator(run, sql):
    launches = sql(
        run.trace,
        """SELECT count(kernels.id) AS kernels, min(kernels.operator) AS operator FROM spans
        LEFT JOIN kernels USING (source, correlation)
        WHERE spans.kind = 'runtime' AND spans.role = 'launch' GROUP BY spans.id""",
    )
    assert len(launches) > 20 * STEPS
    assert {launch["kernels"] for launch in launches} == {1}
    # The ranges that cuBLAS and NCCL put around their calls own nothing.
    owners = {launch["operator"] for launch in launches}
    assert {name for name in owners if not name.startswith("aten::")} <= {
        "nccl:all_reduce",
        "nccl:broadcast",
    }
    assert sql(run.trace, "SELECT DISTINCT kind FROM spans WHERE name LIKE 'cuBLAS:%'") == [
        {"kind": "frame"}
    ]


def test_every_kernel_has_its_phase_and_line(kernels):
    model, loss = line_of("scores = "), line_of("loss = ")
    reductions = {row["location"] for row in kernels if "AllReduce" in row["name"]}
    assert reductions <= {line_of("loss.backward()")}
    owners = {(row["phase"], row["location"]) for row in kernels if "nccl" not in row["name"]}
    assert owners == {
        ("forward", model),
        ("forward", loss),
        ("backward", model),
        ("backward", loss),
        ("forward", line_of("loss.backward()")),  # It makes the first gradient before its pass.
        ("optimizer", line_of("optimizer.step()")),
    }
    products = [(row["phase"], row["module"]) for row in kernels if "gemm" in row["name"]]
    assert products[:5] == [
        ("forward", "Sequential.0"),
        ("forward", "Sequential.4"),
        ("backward", "Sequential.4"),
        ("backward", "Sequential.4"),
        ("backward", "Sequential.0"),
    ]


def test_the_peaks_of_memory_are_pytorchs_own(run, report):
    theirs = sorted(map(json.loads, run.output.splitlines()), key=lambda peaks: peaks["rank"])
    for rank, peaks in zip(report(run.trace)["ranks"], theirs, strict=True):
        memory = gpu_memory(rank)
        assert memory["device"] == f"cuda:{rank['rank']}"
        assert memory["peak_bytes"] == peaks["requested"] <= peaks["allocated"]
        assert memory["peak_reserved_bytes"] == peaks["reserved"]


def test_the_workspace_of_cublas_is_scratch(run, sql):
    # The model has no tensor of this size.
    large = "SELECT DISTINCT category FROM allocations WHERE device <> 'cpu' AND bytes > 1000000"
    assert sql(run.trace, large) == [{"category": "temporary"}]


def test_the_buckets_of_ddp_are_no_activations(run, sql):
    # No activation of the model has this size.
    large = "SELECT * FROM allocations WHERE category = 'activation' AND bytes > 100000"
    assert sql(run.trace, large) == []


def test_between_windows_autograds_thread_still_makes_autograd_detail(record, python, report, sql):
    run = record(python, "train.py", flags=["--overhead", "0%"])
    (rank,) = report(run.trace)["ranks"]
    memory = gpu_memory(rank)
    assert memory["peak_bytes"] == json.loads(run.output)["requested"]
    assert memory["peak_by_category"]["unknown"] < memory["peak_bytes"] / 100
    assert sql(run.trace, "SELECT name FROM devices WHERE device = 'cuda:0'") == [
        {"name": "host rig"}
    ]


def test_without_a_bridge_backward_is_found_and_forward_has_no_figure(
    record, python, report, tmp_path
):
    run = record(python, "train.py", CXX="no-such-compiler", STEPSCOPE_CACHE_DIR=str(tmp_path))
    phases = report(run.trace)["ranks"][0]["phases"]
    assert phases["forward"] == {"host_ns": None, "gpu_ns": None}
    # The simulator gives each kernel a set time, and the backward pass has the most products.
    assert (
        phases["backward"]["gpu_ns"] > phases["other"]["gpu_ns"] > phases["optimizer"]["gpu_ns"] > 0
    )


def test_windows_do_not_take_the_queue_of_a_busy_gpu_for_idle_time(record, pythons, report):
    # A step takes the host a few milliseconds. It takes the GPU 400, which outlasts any stall.
    options = {"flags": ["--wait", 2, "--active", 3], "STEPSCOPE_RIG_KERNEL_US": "10000"}
    run = record(pythons["13.2"], "train.py", "--no-sync", "--steps", 20, **options)
    (rank,) = report(run.trace)["ranks"]
    gpu_ns = sum(phase["gpu_ns"] for phase in rank["phases"].values())
    assert rank["critical_path"]["total_ns"] == pytest.approx(gpu_ns, rel=0.1)


def test_summaries_know_when_the_gpu_ended_each_step(record, python, sql):
    options = {"flags": ["--overhead", "0%"], "STEPSCOPE_RIG_KERNEL_US": "5000"}
    run = record(python, "train.py", "--no-sync", "--steps", 12, **options)
    steps = sql(run.trace, "SELECT start_ns + gpu_done_ns AS done_ns FROM steps ORDER BY number")
    paces = sorted(b["done_ns"] - a["done_ns"] for a, b in itertools.pairwise(steps))
    # A step has 5 products of 20 ms and some 20 kernels of 5, and the host needs far less.
    assert 180e6 < paces[len(paces) // 2] < 230e6


def test_each_replay_of_a_captured_update_is_a_step(record, python, sql):
    run = record(python, "graphed.py", flags=["--wait", 6, "--active", 2])
    assert len(sql(run.trace, "SELECT * FROM steps")) == 24
    launched = "SELECT DISTINCT step FROM kernels WHERE launch_ns IS NOT NULL ORDER BY step"
    assert [row["step"] for row in sql(run.trace, launched)] == [6, 7, 14, 15, 22, 23]
    assert sql(run.trace, "SELECT * FROM health") == []


@pytest.fixture(scope="module")
def nccl(record, python):
    return record(python, "collectives.py", launcher=TORCHRUN)


@pytest.mark.parametrize(("rank", "way"), [(0, "send"), (1, "recv")])
def test_each_kernel_of_nccl_says_which_collective_it_is(nccl, sql, rank, way):
    rows = sql(
        nccl.trace,
        f"""SELECT name, process_group, sequence, elements, peer FROM collectives
        WHERE rank = {rank} AND device LIKE 'cuda%' AND bytes > 0 ORDER BY line""",
    )
    assert [tuple(row.values()) for row in rows] == [
        ("all_reduce", "0", 1, 11, None),
        ("all_gather", "1", 1, 12, None),
        ("all_reduce", "0", 2, 13, None),
        (way, "0", 1, 14, 1 - rank),
        (way, "0", 2, 15, 1 - rank),
        ("broadcast", "0", 3, 17, None),
    ]


def test_each_call_of_a_batch_has_a_mark(nccl, sql):
    query = "SELECT name, sequence, bytes FROM spans WHERE kind = 'mark' AND rank = 0 ORDER BY name"
    assert [tuple(row.values()) for row in sql(nccl.trace, query)] == [
        ("recv", 1, 4 * 16),
        ("send", 2, 4 * 15),
    ]
