"""Real ranks that fail: the report names the first, and no victim and no launcher."""

import signal

import pytest

PROGRAM = "crashing_ranks.py"
TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "3"]


def blame(run):
    crash = run.report["crash"]
    return crash["cause"], crash["rank"], crash["exception"] or crash["exit_status"]


@pytest.mark.parametrize(
    ("fault", "cause", "what", "line"),
    [
        ("cleanup", "exception", "ValueError", "# The fault."),
        ("exit", "exit", 3, "sys.exit(3)"),
        ("hard-exit", "exit", 4, "os._exit(4)"),
        ("segfault", "signal", 128 + signal.SIGSEGV, "string_at"),
        ("kill", "signal", 128 + signal.SIGKILL, "# As without memory."),
        ("before-joining", "exception", "FileNotFoundError", "raise FileNotFoundError"),
        ("worker-raises", "exception", "KeyError", "# In the worker."),
    ],
)
def test_the_first_to_fail_is_named_with_its_line(record, line_of, fault, cause, what, line):
    run = record(PROGRAM, fault, "fork", status=1)
    assert blame(run) == (cause, 1, what)
    assert run.report["crash"]["location"] == line_of(PROGRAM, line)
    assert run.report["crash"]["summary"] in run.errors
    assert "stepscope: unfinished" not in run.errors
    assert b"hunter2" not in run.trace.read_bytes()


def test_a_killed_worker_is_blamed_and_not_the_loop_that_misses_it(record, line_of):
    crash = record(PROGRAM, "worker-killed", "fork", status=1).report["crash"]
    assert (crash["rank"], crash["loader_worker"], crash["signal"]) == (1, 0, signal.SIGKILL)
    assert crash["location"] == line_of(PROGRAM, "# The worker's end.")


def test_a_rank_that_is_done_too_early(record):
    crash = record(PROGRAM, "return", "fork", status=1).report["crash"]
    assert (crash["cause"], crash["rank"]) == ("early-exit", 1)


def test_a_timeout_blames_the_rank_that_had_none(record):
    crash = record(PROGRAM, "stuck", "fork", status=1).report["crash"]
    assert (crash["cause"], crash["suspect_ranks"]) == ("timeout", [1])


@pytest.mark.parametrize(
    ("fault", "status"),
    [("handled", 0), ("interrupt", -signal.SIGINT), ("terminate", -signal.SIGTERM)],
)
def test_what_is_nobodys_crash(record, fault, status):
    assert record(PROGRAM, fault, "fork", status=status).report["crash"] is None


def test_a_parent_that_joins_is_a_rank(record, sql):
    run = record(PROGRAM, "raise", "parent", status=1)
    assert blame(run) == ("exception", 1, "ValueError")
    assert sorted(row["rank"] for row in sql(run.trace, "SELECT rank FROM sources")) == [0, 1, 2]


def test_torchrun_under_srun_is_no_rank_and_its_restart_is_judged_alone(record, line_of, sql):
    launcher = [*TORCHRUN, "--max-restarts", "1"]
    run = record(PROGRAM, "once", launcher=launcher, SLURM_PROCID="2", SLURM_NTASKS="4")
    assert run.report["crash"] is None
    assert [len(rank["processes"]) for rank in run.report["ranks"]] == [1, 1, 1]
    assert [len(rank["steps"]) for rank in run.report["ranks"]] == [12, 12, 12]
    assert sql(run.trace, "SELECT count(*) AS steps FROM steps") == [{"steps": 36}]
    (restart,) = [each for each in run.report["health"]["issues"] if each["cause"] == "restarted"]
    for told in (restart["message"], run.errors):
        assert "rank 1" in told
        assert f"ValueError at {line_of(PROGRAM, '# The fault.')}" in told
