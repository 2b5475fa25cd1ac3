"""Every Python that the sampler claims, against stacks and states that are known."""

import itertools
import re
import subprocess

import pytest


@pytest.fixture(scope="module")
def parked(sample, any_python):
    return sample("known_stacks.py", python=any_python)


@pytest.fixture(scope="module")
def states(sample, any_python, tmp_path_factory):
    return sample("states.py", tmp_path_factory.mktemp("states") / "pipe", python=any_python)


def longest_stack(run, name):
    rows = run.of(tid=run.told[name]["tid"])
    return max(rows, key=lambda row: row["weight_ns"])["stack"].split("\n")


def test_stacks_are_those_that_python_sees(parked):
    for name in parked.told.keys() - {"deep"}:
        expected = [frame.replace("\n", "?") for frame in parked.told[name]["stack"]]
        assert longest_stack(parked, name) == expected, name


def test_a_deep_stack_keeps_both_ends(parked):
    expected = parked.told["deep"]["stack"]
    gap = "<deep stack>(1): more frames"
    assert longest_stack(parked, "deep") == [*expected[:192], gap, *expected[-64:]]


def test_a_thread_that_has_not_run_is_one_row_with_the_name_of_its_function(parked):
    rows = parked.of(tid=parked.told["generator"]["tid"])
    assert {row["thread"] for row in rows} == {"in_generator"}
    assert sum(row["count"] for row in rows) > 3 * len(rows)
    for row, later in itertools.pairwise(rows):
        assert row["start_ns"] + row["weight_ns"] == later["start_ns"]


def test_waiting_for_the_gil_is_told_from_sleep(states, share):
    waits = share(states.inside("wants_gil"), state="waiting_for_gil")
    if states.told:
        assert waits > 0.3
        hog = [row for row in states.inside("hog") if row["thread"] == "hog"]
        assert share(hog, holds_gil=1) > 0.5
    else:
        assert waits == 0
    for function in ("sleeps", "waits_for_queue", "waits_for_socket"):
        assert share(states.inside(function), state="sleeping", holds_gil=0) > 0.5, function


def test_native_code_runs_without_the_gil(states, share):
    rows = states.inside("without_gil")
    assert share(rows, holds_gil=0) > 0.8
    assert share(rows, state="running") + share(rows, state="waiting_for_core") > 0.8


def test_only_the_collecting_thread_is_in_the_collector(states, share):
    assert share(states.inside("collects"), is_collecting=1) > 0.5
    assert share(states.inside("bystander"), is_collecting=1) < 0.2
    assert share(states.inside("without_gil"), is_collecting=1) == 0


def test_waits_for_a_file_and_for_a_core_are_seen(states, share):
    assert share(states.inside("opens_file"), state="waiting_for_storage") > 0.5
    assert share(states.inside("shares_core"), state="waiting_for_core") > 0.5


def test_children_of_every_kind_are_threads_of_the_one_source(sample, any_python, sql):
    run = sample("family.py", python=any_python)
    threads = {(row["pid"], row["tid"]) for row in run.inside("in_child")}
    assert threads == {(pid, pid) for pid in run.told["children"]}
    assert {row["pid"] for row in run.inside("after_exec")} == {run.told["own"]}
    assert len(sql(run.trace, "SELECT * FROM sources")) == 1
    assert sql(run.trace, "SELECT * FROM health") == []


def test_code_that_comes_and_goes_keeps_its_own_name(sample, any_python, sql):
    run = sample("passing_code.py", python=any_python, flags=["--sample-rate", 500])
    assert len(set(run.told)) < len(run.told), "no address was used again"
    files = [re.match(r"/made/(\d)\.py\(1\): <module>\n", row["stack"]) for row in run.samples]
    assert list(dict.fromkeys(found[1] for found in files if found)) == list("012345")
    churning = [row for row in run.samples if re.search(r": (leaf|numbers)\n", row["stack"] + "\n")]
    assert sum("): churn\n" in row["stack"] for row in churning) > 0.95 * len(churning)
    assert sql(run.trace, "SELECT * FROM health") == []


def test_the_bridge_reads_its_own_frames_by_the_same_table(any_python, programs, bin_dir):
    command = [any_python, programs / "own_frames.py", bin_dir / "tests" / "libown_frames.so"]
    assert subprocess.check_output(command, text=True, timeout=60) == "same\n"
