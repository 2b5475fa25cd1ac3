"""Memory in steps without detail, held against the same run with all detail."""

import signal

import pytest

PROGRAM = "changing_memory.py"
FEW_WINDOWS = ["--active", "3", "--wait", "60", "--skip-first", "2"]


def both_ways(record, kind, status):
    return [record(PROGRAM, kind, flags=f, status=status) for f in (FEW_WINDOWS, ["--all-detail"])]


@pytest.fixture(scope="module")
def leaking(record):
    return both_ways(record, "leak", 1)


@pytest.fixture(scope="module")
def killed(record):
    return both_ways(record, "grow", -signal.SIGKILL)


def memory_of(run):
    return run.rank["memory"][0]


def assert_alike(counted, listed):
    """Between windows a batch that no loader made is not known as one."""
    for categories in (counted, listed):
        categories["unknown"] += categories.pop("input")
    assert sum(counted.values()) == sum(listed.values())
    assert counted == pytest.approx(listed, abs=sum(listed.values()) / 100)


@pytest.mark.parametrize("kind", ["leaking", "killed"])
def test_each_step_has_its_peak(request, kind):
    few, full = (run.rank["steps"] for run in request.getfixturevalue(kind))
    assert sum(step["has_detail"] for step in few) == 6
    assert [step["peak_bytes"] for step in few] == [step["peak_bytes"] for step in full]


def test_the_peak_of_the_run_has_its_categories(leaking):
    assert_alike(*(memory_of(run)["at_peak"] for run in leaking))


def test_a_failed_request_has_its_line_and_the_live_blocks(leaking, line_of):
    few, full = (memory_of(run)["out_of_memory"] for run in leaking)
    assert few["location"] == full["location"] == line_of(PROGRAM, "torch.empty")
    assert_alike(few["held"]["by_category"], full["held"]["by_category"])
    sizes = [[block["bytes"] for block in each["held"]["largest_blocks"]] for each in (few, full)]
    assert sizes[0] == sizes[1] != []


def test_a_killed_job_leaves_its_last_peak_and_what_it_held(killed):
    few, full = map(memory_of, killed)
    assert few["peak_bytes"] == full["peak_bytes"] > few["at_end"]["bytes"]
    assert_alike(few["at_peak"], full["at_peak"])
    assert_alike(few["at_end"]["by_category"], full["at_end"]["by_category"])


def test_a_leak_has_its_rate_and_its_line(leaking, line_of):
    for run in leaking:
        (leak,) = [each for each in run.report["findings"] if each["rule"] == "memory-leak"]
        assert leak["evidence"]["bytes_per_step"] == 3 * 500 * 4
        assert leak["location"] == line_of(PROGRAM, "kept +=")


def test_batches_that_grow_are_no_leak(killed):
    assert "memory-leak" not in killed[0].rules_that_fire
