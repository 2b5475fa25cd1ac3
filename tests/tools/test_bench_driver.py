"""The driver of ./dev bench, on made-up benchmarks."""

import shutil
import sys

import pytest

BENCHMARK = '''"""Takes {ours} ms."""
from harness import Ratio, interleave

def measure(context):
    pairs = interleave(lambda: {ours}, lambda: 4, rounds=3)
    yield Ratio("step", pairs, "ms", at_most=1, goal=0.6)
'''
BROKEN = "from harness import run\ndef measure(context): yield run('false')"


@pytest.fixture
def bench(root, run, write_files, tmp_path):
    for name in ["run.py", "harness.py"]:
        shutil.copy(root / "tests/bench" / name, tmp_path)
    write_files(
        {
            "broken_bench.py": BROKEN,
            "fast_bench.py": BENCHMARK.format(ours=2),
            "middling_bench.py": BENCHMARK.format(ours=3),
            "slow_bench.py": BENCHMARK.format(ours=5),
        }
    )
    return lambda *words: run(sys.executable, tmp_path / "run.py", "--build", tmp_path, *words)


def test_a_ratio_is_printed_beside_its_goal_and_limit(bench):
    done = bench("fast")
    assert done.returncode == 0
    assert done.stdout == (
        "fast\n  met     step: 2 beside 4 ms, 0.500x (goal 0.6x, limit 1x)\n"
        "1 met, 0 missed their goal, 0 broke their limit, 0 failed\n"
    )


def test_a_missed_goal_is_shown_and_fails_nothing(bench):
    done = bench("middling")
    assert done.returncode == 0
    assert "missed  step: 3 beside 4 ms, 0.750x" in done.stdout


def test_a_broken_limit_fails(bench):
    done = bench("slow")
    assert done.returncode == 1
    assert "BROKEN  step: 5 beside 4 ms, 1.250x" in done.stdout


def test_a_broken_benchmark_does_not_stop_the_others(bench):
    done = bench("broken", "fast")
    assert done.returncode == 1
    assert "FAILED  false exited 1" in done.stdout
    assert "0.500x" in done.stdout


def test_benchmarks_are_listed(bench):
    assert "fast        Takes 2 ms.\n" in bench("--list").stdout


def test_an_unknown_name_gets_the_known_ones(bench):
    done = bench("quick")
    assert done.returncode == 2
    assert "broken, fast, middling, slow" in done.stderr
