"""A sample with detail for some steps, beside the same run recorded in full."""

import pytest
from recorded import column, count, detailed_steps, live_blocks, operators_by_step, rows

STEPS = 40


@pytest.fixture(scope="module")
def record(stepscope, bin_dir, tmp_path_factory):
    def run(*flags):
        trace = tmp_path_factory.mktemp("gpt") / "run.sqlite"
        stepscope("record", "-o", trace, *flags, "--", bin_dir / "samples/gpt", "--steps", STEPS)
        return trace

    return run


@pytest.fixture(scope="module")
def full(record):
    return record()


@pytest.mark.parametrize("flags", [["--overhead", "0.5%"], ["--wait", "8", "--active", "2"]])
def test_summaries_and_windows_are_those_of_a_full_recording(record, full, flags):
    partial = record(*flags)
    summaries = "SELECT number, peak_bytes, loader_wait_ns > 0 FROM steps ORDER BY 1"
    assert rows(partial, summaries) == rows(full, summaries)
    losses = "SELECT step FROM counters WHERE name = 'loss' ORDER BY 1"
    assert column(partial, losses) == list(range(STEPS))
    assert count(partial, "health") == 0

    detailed = detailed_steps(partial)
    assert 8 <= len(detailed) < STEPS
    everything = operators_by_step(full)
    assert operators_by_step(partial) == {step: everything[step] for step in detailed}
    for step in detailed:
        assert live_blocks(partial, step) == live_blocks(full, step)
