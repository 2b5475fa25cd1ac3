import re
import subprocess
import time
from pathlib import Path

import pytest


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_library_s_tests_pass_on_every_rank(mpirun, bin_dir, ranks):
    done = mpirun(bin_dir / "tests" / "distributed_test", "--gtest_brief=1", ranks=ranks)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("[  PASSED  ]") == ranks


@pytest.mark.parametrize("name", ["gpt", "classifier"])
def test_a_sample_speaks_and_saves_once(mpirun, bin_dir, tmp_path, name):
    done = mpirun(bin_dir / "samples" / name, "--steps", 2, "--batch", 2, "--save", "model")
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"^step ", done.stdout, re.MULTILINE)) == 2
    assert done.stdout.count("median step") == 1
    assert done.stdout.splitlines()[-1].startswith("median step")
    assert (tmp_path / "model").exists()


def test_a_recorded_job_overlaps_and_matches_its_collectives(record_ranks, sql, report):
    done, traces = record_ranks("samples/vae", "--steps", 3, "--batch", 4)
    assert done.returncode == 0, done.stderr
    assert [(rank["rank"], len(rank["steps"])) for rank in report(*traces)["ranks"]] == [
        (0, 3),
        (1, 3),
    ]

    collectives = "SELECT sequence, name, bytes FROM spans WHERE role = 'collective' ORDER BY 1"
    first, second = (sql(trace, collectives) for trace in traces)
    assert first == second
    assert [row["sequence"] for row in first] == list(range(1, len(first) + 1))
    labelled = "SELECT sequence, name, bytes FROM collectives WHERE process_group = '0' ORDER BY 1"
    assert sql(traces[0], labelled) == first
    assert sql(traces[1], "SELECT name, ranks FROM process_groups") == [
        {"name": "0", "ranks": "0-1"}
    ]
    # Each gradient is sent once a step, and each parameter once at the start.
    sent = {
        name: sum(row["bytes"] for row in first if row["name"] == name)
        for name in ["all_reduce", "broadcast"]
    }
    assert sent["all_reduce"] == pytest.approx(3 * sent["broadcast"], rel=1e-3)

    for trace in traces:
        assert sql(
            trace,
            """SELECT 1 FROM spans sent JOIN spans later USING (step)
               WHERE sent.name = 'all_reduce' AND later.kind = 'backward'
                 AND later.start_ns > sent.start_ns AND later.tid != sent.tid""",
        )
        waits = sql(trace, "SELECT DISTINCT step FROM spans WHERE role = 'collective_wait'")
        assert len([wait for wait in waits if wait["step"] is not None]) == 3

    first, second = (
        sql(trace, "SELECT value FROM counters WHERE name = 'loss'") for trace in traces
    )
    assert all(ours != theirs for ours, theirs in zip(first, second, strict=True))


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("shape", r"broadcast: .* rank 0 .* '1.bias' \(f32\[2\]\).* rank 1 .* \(f32\[3\]\)"),
        ("layer", r"rank 0 is at the end of the model.* rank 1 is at broadcast of '2.bias'"),
        ("frozen", r"all_reduce: .* bucket 0 \('1.bias' to '0.weight'.*'1.bias' to '0.bias'"),
        ("barrier", r"rank 0 is at gradient bucket 0 .*, but rank 1 is at a barrier"),
        ("return", r"all_reduce: .* but rank 1 is at the end of its program"),
        ("stall", r"all_reduce: rank 0 waited 0.2 s for the others at gradient bucket 0"),
    ],
    ids=lambda text: text if text.isalpha() else "",
)
def test_ranks_that_disagree_end_with_the_reason(mpirun, bin_dir, fault, complaint):
    done = mpirun(bin_dir / "tests" / "faulty_rank", fault)
    assert done.returncode == 2
    assert re.search(complaint, done.stderr), done.stderr


def wait_for_recorders(done):
    """A recorder may outlive mpirun by a moment, and removes its spools last."""
    folders = [Path(name) for name in re.findall(r"spools in (\S+)", done.stdout)]
    assert len(folders) == 2
    deadline = time.monotonic() + 30
    while any(folder.exists() for folder in folders):
        assert time.monotonic() < deadline, "spools were left behind"
        time.sleep(0.01)


@pytest.mark.parametrize(("fault", "status"), [("throw", 2), ("exit", 3), ("kill", 137)])
def test_a_rank_that_dies_ends_the_job_and_every_trace_says_how(record_ranks, sql, fault, status):
    done, (survivor, culprit) = record_ranks("tests/faulty_rank", fault)
    assert done.returncode != 0
    wait_for_recorders(done)
    assert sql(culprit, "SELECT rank, exit_status FROM sources") == [
        {"rank": 1, "exit_status": status}
    ]
    assert sql(culprit, "SELECT count(*) AS steps FROM steps") == [{"steps": 3}]
    [health] = sql(survivor, "SELECT message FROM health")
    assert re.match(r"process \d+ was killed", health["message"])


def test_a_trace_is_finished_though_its_rank_s_whole_process_group_is_killed(record_ranks, sql):
    done, (_, culprit) = record_ranks("tests/faulty_rank", "kill-group")
    wait_for_recorders(done)
    [health] = sql(culprit, "SELECT message FROM health")
    assert re.fullmatch(r"process \d+ was killed.* in fault", health["message"])
    assert sql(culprit, "SELECT count(*) AS steps FROM steps") == [{"steps": 3}]


def test_one_process_loads_no_mpi(bin_dir):
    command = [bin_dir / "tests" / "faulty_rank"]
    done = subprocess.run(
        command, env={"LD_DEBUG": "files"}, capture_output=True, text=True, check=True
    )
    assert "libstepscope_probe" in done.stderr
    assert "libmpi" not in done.stderr
