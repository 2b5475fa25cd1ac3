"""Each of samples/faults is found by its rule, and its cure is not."""

import re

import pytest

# Enough to show each of these faults. Their defaults are for measuring the cure.
STEPS = {
    "conv-bias-before-norm": 20,
    "elementwise-indexing": 20,
    "per-tensor-optimizer": 100,
    "zero-grad-fill": 20,
}
# Where the finding points, if the fault has a line or a module.
LOCATIONS = {
    "conv-bias-before-norm": r"module [03]",
    "elementwise-indexing": r".*/elementwise_indexing\.cpp:\d+",
    "graph-break": r".*/graph_break\.cpp:\d+",
    "input-bound": r".*/input_bound\.cpp:\d+",
    "loader-head-of-line": r".*/loader_head_of_line\.cpp:\d+",
    "memory-leak": r"module \d",
    "miscounted-steps": r".*/regression\.cpp:\d+",
    "per-tensor-optimizer": r".*/learn_input\.h:\d+",
    "recompile": r".*/recompile\.cpp:\d+",
    "recompile-limit": r".*/recompile_limit\.cpp:\d+",
    "slow-step": r".*/slow_step\.cpp:\d+",
    "zero-grad-fill": r".*/learn_input\.h:\d+",
}


def pytest_generate_tests(metafunc):
    if "rule" in metafunc.fixturenames:
        table = (metafunc.config.rootpath / "samples/faults/table.cpp").read_text()
        metafunc.parametrize("rule", re.findall(r'\.rule = "(.*?)"', table))


@pytest.fixture
def recorded(stepscope, record_ranks, report, bin_dir, tmp_path):
    """Record a fault with these options, and return its report."""

    def run(rule, *options):
        for old in tmp_path.glob("run*.sqlite"):
            old.unlink()
        # One thread, since OpenMP's stall each other on a busy machine.
        arguments = [rule, "--threads", 1, *options]
        if rule in STEPS:
            arguments += ["--steps", STEPS[rule]]
        if rule == "straggler":
            done, traces = record_ranks("samples/faults", *arguments)
            assert done.returncode == 0, done.stderr
        else:
            traces = [tmp_path / "run.sqlite"]
            program = bin_dir / "samples/faults"
            done = stepscope("record", "-o", *traces, "--", program, *arguments)
        assert re.fullmatch(r"median step \d+\.\d\d ms", done.stdout.splitlines()[-1])
        return report(*traces)

    return run


@pytest.fixture
def expect(recorded, in_a_quiet_run):
    """Check that the rule gives its fault this status, and return the report."""

    def run(status, rule, *options):
        result = in_a_quiet_run(
            lambda: recorded(rule, *options), lambda each: each["rules"][rule] == status
        )
        assert result["rules"][rule] == status, result["findings"]
        return result

    return run


def test_a_fault_is_listed(sample, rule):
    assert rule in sample("faults", "--list").stdout.splitlines()


def test_a_fault_is_found_where_it_is(expect, rule):
    [finding] = [each for each in expect("finding", rule)["findings"] if each["rule"] == rule]
    if rule in LOCATIONS:
        assert re.fullmatch(LOCATIONS[rule], finding["location"])
    assert finding["rank"] == (1 if rule == "straggler" else 0)
    assert "torch" not in finding["fix"].lower()


def test_its_cure_is_clean(expect, rule):
    expect("clean", rule, "--fixed")


def test_the_loaders_cure_is_clean_however_quick_a_step_is(expect):
    expect("clean", "input-bound", "--fixed", "--batch", 1)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "name a rule; --list names them"),
        (["slow"], "no fault is named slow; --list names them"),
        (["input-bound", "--compile"], "takes no --compile"),
    ],
)
def test_a_wrong_command_line_is_refused(refusal, arguments, complaint):
    assert complaint in refusal("faults", *arguments)
