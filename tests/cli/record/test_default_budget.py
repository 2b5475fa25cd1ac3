"""What `record` keeps with no options, and what reports and gates make of it."""

import json

import pytest
from recorded import check_summaries, detailed_steps

BUSY_JOB = ["operators=5000", "fit=100"]


@pytest.fixture
def record_as(stepscope, client, tmp_path):
    def run(name, *flags, job=BUSY_JOB):
        trace = tmp_path / f"{name}.sqlite"
        stepscope("record", "--quiet", "-o", trace, *flags, "--", client, *job, all_detail=False)
        return trace

    return run


def test_dear_detail_is_for_few_steps_and_in_no_step_time(record_as, report, stepscope):
    trace = record_as("run")
    check_summaries(trace, 100)
    assert detailed_steps(trace)[:12] == list(range(12))
    assert len(detailed_steps(trace)) < 50

    (rank,) = report(trace)["ranks"]
    costs = sorted(each["cost_ns"] for each in rank["steps"] if not each["has_detail"])
    assert rank["median_step_ns"] == (costs[(len(costs) - 1) // 2] + costs[len(costs) // 2]) // 2
    assert rank["overhead"]["share"] > 0
    assert rank["overhead"]["share_in_step_times"] == 0
    assert "Overhead: " in stepscope("report", trace).stdout


def test_cheap_detail_is_kept_for_every_step(record_as):
    trace = record_as("run", job=["pause=100000", "fit=20"])
    assert detailed_steps(trace) == list(range(20))


def test_a_step_range_takes_no_budget(record_as):
    trace = record_as("run", "--step-range", "forward", job=["fit=50"])
    assert detailed_steps(trace) == list(range(50))


def test_only_the_gate_on_time_minds_another_overhead(record_as, stepscope, tmp_path):
    def outcome(baseline, run, gate, status):
        done = stepscope("check", run, "--baseline", baseline, gate, "--json", "-", status=status)
        return json.loads(done.stdout)["gates"][0]["message"]

    def mismatches(baseline, run):
        return json.loads(stepscope("diff", baseline, run, "--json", "-").stdout)["mismatches"]

    full, usual = record_as("full", "--all-detail"), record_as("usual")
    saved = tmp_path / "full.json"
    stepscope("report", full, "--json", saved)
    assert "overhead" in mismatches(full, usual)[0]
    assert mismatches(saved, usual) == mismatches(full, usual)
    assert mismatches(usual, record_as("again")) == []
    assert "not comparable" in outcome(saved, usual, "--max-slowdown=5%", status=3)
    assert "not comparable" not in outcome(saved, usual, "--max-peak-memory=5%", status=0)
