"""In steps without detail the hooks take shortcuts, which must notice what changes."""

import pytest
from recorded import column


@pytest.fixture(scope="module")
def run(record):
    return record("late_changes.py", flags=["--overhead", "0%"])


def test_a_backward_pass_keeps_a_range_that_earlier_ones_lacked(run):
    steps = "SELECT step FROM spans WHERE name = '{}' ORDER BY 1"
    assert column(run.trace, steps.format("in backward")) == [50]
    assert 50 in column(run.trace, steps.format("around backward"))
    assert column(run.trace, "SELECT number FROM steps WHERE has_detail AND number > 30") == []


def test_an_optimizer_that_replaces_another_has_its_own_name(run):
    assert run.step_sources == {"optimizer SGD": 40, "optimizer Adam": 20}
