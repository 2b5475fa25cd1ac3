"""The driver of ./dev bench, on made-up benchmarks."""

import shutil
import sys

import pytest

BENCHMARK = '''"""Takes {ours} ms."""
from harness import Ratio, interleave

def measure(context):
    yield Ratio("step", interleave(lambda: {ours}, lambda: 4, rounds=3), "ms", at_most=1)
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
            "slow_bench.py": BENCHMARK.format(ours=5),
        }
    )
    return lambda *words: run(sys.executable, tmp_path / "run.py", "--build", tmp_path, *words)


def test_a_ratio_is_printed_beside_its_target(bench):
    done = bench("fast")
    assert done.returncode == 0
    assert done.stdout == "fast\n  met     step: 2 beside 4 ms, 0.500x (target 1x or less)\n"


def test_a_missed_target_fails(bench):
    done = bench("slow")
    assert done.returncode == 1
    assert "MISSED  step: 5 beside 4 ms, 1.250x" in done.stdout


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
    assert "broken, fast, slow" in done.stderr
