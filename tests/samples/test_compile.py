"""What the report says about `vae --compile`."""

import pytest

SMALL = ["--steps", 12, "--batch", 2]


@pytest.fixture
def recorded(stepscope, bin_dir, tmp_path):
    def run(*options):
        trace = tmp_path / "vae.sqlite"
        return trace, stepscope("record", "-o", trace, "--", bin_dir / "samples/vae", *options)

    return run


def losses(log):
    return [line for line in log.splitlines() if "loss" in line]


def test_a_new_angle_each_step_hits_the_limit(recorded, report, stepscope):
    trace, done = recorded("--compile", "--rotate", *SMALL)
    [function] = report(trace)["ranks"][0]["compiles"]
    assert function["function"] == "forward"
    assert "vae/main.cpp:" in function["location"]
    assert function["recompiles"] == 7
    assert function["limit_hit"]
    assert function["reasons"] == [{"kind": "value", "text": "`angle`: 7.5, now 15", "count": 7}]
    assert done.stderr.count("limit of 8 compiled variants") == 1
    assert "`angle`: 7.5, now 15" in stepscope("report", trace).stdout


@pytest.mark.parametrize("options", [["--rotate-tensor"], ["--prune"], ["--precision", "bf16"]])
def test_one_graph_serves_every_step_and_learns_the_same(recorded, report, sql, sample, options):
    trace, done = recorded("--compile", *options, *SMALL)
    [function] = report(trace)["ranks"][0]["compiles"]
    assert (function["recompiles"], function["graph_breaks"]) == (0, 0)
    assert not function["limit_hit"]
    # Pruning moves the weights' handles about, after which the function is traced once more.
    traces = sql(trace, "SELECT id FROM spans WHERE role = 'compile'")
    assert len(traces) <= 1 + ("--prune" in options)
    assert losses(done.stdout) == losses(sample("vae", *options, *SMALL).stdout) != []
