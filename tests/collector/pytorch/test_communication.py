"""Faults of communication on two real gloo ranks are found at their line, and cured."""

import os
from pathlib import Path

import pytest

JOB = Path(__file__).parents[2] / "bench" / "programs" / "ranks_job.py"


def finding_of(run, rule):
    return next((each for each in run.report["findings"] if each["rule"] == rule), None)


@pytest.mark.parametrize(
    ("job", "rule", "advice"),
    [
        ("ddp-accumulation", "redundant-all-reduce", "model.no_sync()"),
        ("fsdp-accumulation", "redundant-all-reduce", "set_requires_gradient_sync(False)"),
        ("fsdp-small-units", "exposed-communication", "fewer and larger modules"),
        ("tensor-gathering", "exposed-communication", "RowwiseParallel()"),
        ("pipeline-unfilled", "pipeline-bubble", "n_microbatches="),
        ("own-pipeline", "pipeline-bubble", "micro-batches"),
    ],
)
def test_the_fault_is_found_in_the_wrappers_words(record, line_of, job, rule, advice):
    run = record(JOB, job, "--steps=3")
    assert len(run.rank["steps"]) == 6
    found = finding_of(run, rule)
    assert advice in found["fix"]
    assert found["location"] == line_of(JOB, f" {job}")


def test_gradients_that_are_reduced_once_are_clean(record):
    run = record(JOB, "ddp-accumulation", "--fixed", "--steps=3")
    assert run.report["rules"]["redundant-all-reduce"] == "clean"


def test_stages_that_take_all_cores_are_promised_less(record):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        run = record(JOB, "own-pipeline", "--steps=5")
    finally:
        os.sched_setaffinity(0, cores)
    assert "no core to spare" in finding_of(run, "pipeline-bubble")["assumption"]
