"""A run with detail for some steps, beside the same run recorded in full."""

import pytest
from recorded import column, count, detailed_steps, live_blocks, operators_by_step, rows

PROGRAM = "one_slow_step.py"
SCHEDULE = ["--wait", "7", "--warmup", "1", "--active", "2"]


@pytest.fixture(scope="module")
def full(record):
    return record(PROGRAM).trace


@pytest.fixture(scope="module")
def scheduled(record):
    return record(PROGRAM, flags=SCHEDULE).trace


@pytest.fixture(scope="module")
def budgeted(record):
    return record(PROGRAM, flags=["--overhead", "2%"]).trace


@pytest.fixture(params=["scheduled", "budgeted"])
def partial(request):
    return request.getfixturevalue(request.param)


def test_every_step_has_its_summary(full, partial):
    peaks = "SELECT number, peak_bytes FROM steps ORDER BY 1"
    assert rows(partial, peaks) == rows(full, peaks)
    assert count(partial, "steps WHERE loader_wait_ns > 0") == 60
    assert column(partial, "SELECT step FROM counters ORDER BY 1") == list(range(60))
    assert count(partial, "health") == 0


def test_a_step_has_all_its_operators_or_none(full, partial):
    detailed = detailed_steps(partial)
    assert 8 <= len(detailed) < 60
    everything = operators_by_step(full)
    assert operators_by_step(partial) == {step: everything[step] for step in detailed}


def test_memory_is_right_at_the_start_of_each_window(full, scheduled):
    assert detailed_steps(scheduled) == [n for n in range(60) if n % 10 >= 8]
    for step in range(8, 60, 10):
        ours, right = (live_blocks(trace, step) for trace in (scheduled, full))
        assert [size for size, _ in ours] == [size for size, _ in right]
        lasting = {"parameter", "gradient", "optimizer_state"}
        assert [each for each in ours if each[1] in lasting] == [
            each for each in right if each[1] in lasting
        ]


def test_the_slow_step_keeps_its_ranges(scheduled):
    query = "SELECT name FROM spans WHERE step = 42 AND duration_ns >= 1e9 ORDER BY 1"
    assert column(scheduled, query) == ["checkpoint", "upload"]


def test_a_rare_evaluation_gets_detail_once(record, report):
    trace = record("rare_evaluation.py", 245, flags=["--overhead", "2%"]).trace
    assert len(detailed_steps(trace)) < 120
    assert "unused-graph" in [each["rule"] for each in report(trace)["findings"]]
    assert report(trace, "--steps", "0:100")["rules"]["unused-graph"] != "clean"
