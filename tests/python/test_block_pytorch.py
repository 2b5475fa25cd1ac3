"""`with stepscope.record()` in programs that use PyTorch."""

import json
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
WEIGHT_BYTES = 4 * (300 * 200 + 200 + 200 * 10 + 10)
TORCHRUN = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d",
            "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")  # fmt: skip


@pytest.fixture(scope="module")
def run_python(torch_python, package_environment, tmp_path_factory):
    """Return the folder that it has run in, and its output."""

    def run(*arguments):
        folder = tmp_path_factory.mktemp("run")
        done = subprocess.run(
            [torch_python, *arguments],
            cwd=folder,
            env=package_environment,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return folder, done.stdout

    return run


@pytest.fixture(scope="module")
def blocks(run_python):
    return run_python(PROGRAMS / "blocks.py")


@pytest.fixture(scope="module")
def column(blocks, sql):
    def of(name, query):
        return [next(iter(row.values())) for row in sql(blocks[0] / f"{name}.sqlite", query)]

    return of


@pytest.mark.parametrize(("name", "steps"), [("first", 5), ("second", 3)])
def test_each_block_has_its_own_steps_and_modules(column, name, steps):
    assert column(name, "SELECT number FROM steps") == list(range(steps))
    modules = column(name, "SELECT module FROM spans WHERE name = 'aten::addmm' ORDER BY start_ns")
    assert modules == ["Sequential.0", "Sequential.2"] * steps
    assert column(name, "SELECT message FROM health") == []


def test_memory_from_before_a_block_has_its_categories(blocks, report):
    (memory,) = report(blocks[0] / "second.sqlite")["ranks"][0]["memory"]
    peaks = memory["peak_by_category"]
    assert peaks["parameter"] == peaks["gradient"] == WEIGHT_BYTES
    assert peaks["optimizer_state"] == 2 * WEIGHT_BYTES + 4 * 4


def test_a_block_knows_the_tensors_that_are_alive_at_its_start(column):
    query = "SELECT bytes / 4 FROM memory_events WHERE action = 'preexisting'"
    assert 123_457 in column("first", query)
    assert {123_457, 76_543} & set(column("second", query)) == {76_543}


def test_nothing_of_an_earlier_block_is_in_a_later_one(blocks, column):
    first, second = ((blocks[0] / f"{name}.sqlite").read_bytes() for name in ("first", "second"))
    for word in (b"only in the first", b"aten::cos"):
        assert word in first
        assert word not in second
    peak = "SELECT max(value) FROM machine_counters WHERE name = 'peak_resident_memory'"
    assert (column("second", peak)[0] or 0) < column("first", peak)[0] - 50e6


def test_the_process_is_as_it_was(blocks):
    assert json.loads(blocks[1])["is_as_before"]


def test_blocks_cause_no_recompile(blocks):
    assert json.loads(blocks[1])["graphs"] == 1


def test_the_schedule_of_torch_profiler_gives_its_windows(blocks):
    assert json.loads(blocks[1])["windows"] == [[3, 4], [7, 8]]


@pytest.mark.parametrize("name", ["workers", "served", "served_again"])
def test_a_loaders_workers_are_recorded(column, name):
    assert column(name, "SELECT count(*) FROM spans WHERE name = 'DataLoader fetch'") == [3]
    assert column(name, "SELECT message FROM health") == []


def test_a_thread_may_work_while_blocks_begin_and_end(column):
    for name in (f"threads{number}" for number in range(5)):
        assert column(name, "SELECT message FROM health") == []
        assert column(name, "SELECT count(*) FROM steps") == [1]
    assert column("threads4", "SELECT count(*) FROM spans WHERE name = 'beside'") != [0]


def test_ranks_that_give_one_path_are_one_job(run_python, report, sql):
    folder, _ = run_python(*TORCHRUN, PROGRAMS / "ranks_in_blocks.py")
    ranks = report(folder / "run.sqlite")["ranks"]
    assert [(rank["rank"], len(rank["steps"])) for rank in ranks] == [(0, 4), (1, 4)]
    query = "SELECT sequence FROM spans WHERE name = 'gloo:all_reduce' ORDER BY rank, start_ns"
    assert [row["sequence"] for row in sql(folder / "run.sqlite", query)] == [1, 2, 3, 4] * 2


def test_a_block_gives_the_verdict_of_the_command(
    run_script, stepscope, torch_python, package_environment, report, tmp_path
):
    run_script("faulty_block.py", "block.sqlite")
    command = ["-o", "command.sqlite", "--quiet", "--", torch_python, PROGRAMS / "faulty_block.py"]
    stepscope("record", *command, cwd=tmp_path, env=package_environment)

    def verdict(name):
        whole = report(tmp_path / name)
        # Only the command sees the script's start.
        first = next(each for each in whole["findings"] if each["rule"] != "slow-startup")
        return len(whole["ranks"][0]["steps"]), first["rule"], first["location"]

    assert verdict("block.sqlite") == verdict("command.sqlite")
    assert verdict("block.sqlite") == (30, "input-bound", f"{PROGRAMS}/faulty_block.py:16")


def test_lightning_a_quantized_model_and_rpc_work_in_a_block(run_script, sql, tmp_path):
    run_script("unusual_blocks.py", "lightning", "quantized", "rpc", TP_SOCKET_IFNAME="lo")
    assert len(sql(tmp_path / "lightning.sqlite", "SELECT * FROM steps")) == 6
    for name, operator in (("quantized", "quantized::linear_dynamic"), ("rpc", "aten::hypot")):
        assert sql(tmp_path / f"{name}.sqlite", f"SELECT 1 FROM spans WHERE name = '{operator}'")
    for trace in tmp_path.glob("*.sqlite"):
        assert sql(trace, "SELECT message FROM health") == []


def test_an_onnx_export_works_in_a_block(run_script, notebook_python, sql, tmp_path):
    run_script("unusual_blocks.py", "onnx", python=notebook_python)
    assert sql(tmp_path / "onnx.sqlite", "SELECT 1 FROM spans WHERE name = 'aten::linear'")
    assert sql(tmp_path / "onnx.sqlite", "SELECT message FROM health") == []
