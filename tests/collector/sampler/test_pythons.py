"""Every Python that the sampler claims, against stacks and states that are known."""

import itertools
import re
import subprocess

import pytest

CAN_RUN = ["running", "waiting_for_core"]


@pytest.fixture(scope="module")
def parked(sample, any_python):
    return sample("known_stacks.py", python=any_python)


@pytest.fixture(scope="module")
def mostly(sample, any_python, tmp_path_factory, in_a_quiet_run):
    """Tell whether the columns have these values for enough of a function's time in states.py.

    One run serves all questions, unless a busy machine has spoiled it.
    """

    def record():
        return sample("states.py", tmp_path_factory.mktemp("states") / "pipe", python=any_python)

    run = record()

    def tell(function, least=0.5, **columns):
        def is_right(attempt):
            rows = attempt.inside(function)
            fitting = [row for row in rows if all(row[name] in columns[name] for name in columns)]
            return bool(rows) and time_of(fitting) >= least * time_of(rows)

        nonlocal run
        if not is_right(run):
            run = in_a_quiet_run(record, is_right)
        return is_right(run)

    return tell


def time_of(rows):
    return sum(row["weight_ns"] for row in rows)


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


def test_waiting_for_the_gil_is_told_from_sleep(mostly, any_python):
    asking = "import sys; print(getattr(sys, '_is_gil_enabled', lambda: True)())"
    if subprocess.check_output([any_python, "-c", asking], text=True) == "True\n":
        assert mostly("wants_gil", 0.3, state=["waiting_for_gil"])
        assert mostly("hog", holds_gil=[1])
    else:
        assert mostly(
            "wants_gil", 1, state=["unknown", "sleeping", "waiting_for_storage", *CAN_RUN]
        )
    for function in ("sleeps", "waits_for_queue", "waits_for_socket"):
        assert mostly(function, state=["sleeping"], holds_gil=[0]), function


def test_native_code_runs_without_the_gil(mostly):
    assert mostly("without_gil", 0.8, holds_gil=[0], state=CAN_RUN)


def test_only_the_collecting_thread_is_in_the_collector(mostly):
    assert mostly("collects", is_collecting=[1])
    assert mostly("bystander", 0.8, is_collecting=[0])
    assert mostly("without_gil", 1, is_collecting=[0])


def test_waits_for_a_file_and_for_a_core_are_seen(mostly):
    assert mostly("opens_file", state=["waiting_for_storage"])
    assert mostly("shares_core", state=["waiting_for_core"])


def test_children_of_every_kind_are_threads_of_the_one_source(sample, any_python, sql):
    run = sample("family.py", python=any_python)
    threads = {(row["pid"], row["tid"]) for row in run.inside("in_child")}
    assert threads == {(pid, pid) for pid in run.told["children"]}
    assert {row["pid"] for row in run.inside("after_exec")} == {run.told["own"]}
    assert len(sql(run.trace, "SELECT * FROM sources")) == 1
    assert sql(run.trace, "SELECT * FROM health") == []


def test_code_that_comes_and_goes_keeps_its_own_name(sample, any_python, sql, in_a_quiet_run):
    run = in_a_quiet_run(
        lambda: sample("passing_code.py", python=any_python, flags=["--sample-rate", 500]),
        lambda run: len({row["stack"] for row in run.samples if "/made/" in row["stack"]}) >= 6,
    )
    assert len(set(run.told)) < len(run.told), "no address was used again"
    files = [re.match(r"/made/(\d)\.py\(1\): <module>\n", row["stack"]) for row in run.samples]
    assert list(dict.fromkeys(found[1] for found in files if found)) == list("012345")
    churning = [row for row in run.samples if re.search(r": (leaf|numbers)\n", row["stack"] + "\n")]
    assert sum("): churn\n" in row["stack"] for row in churning) > 0.95 * len(churning)
    assert sql(run.trace, "SELECT * FROM health") == []


def test_the_bridge_reads_its_own_frames_by_the_same_table(any_python, programs, bin_dir):
    command = [any_python, programs / "own_frames.py", bin_dir / "tests" / "libown_frames.so"]
    assert subprocess.check_output(command, text=True, timeout=60) == "same\n"
