"""Measures the performance targets, and exits 1 if one is missed.

A benchmark is a module NAME_bench.py in this folder. Its docstring's first line describes it, and
its `measure(context: harness.Context)` yields a harness.Result for each target.
"""

import argparse
import importlib
import inspect
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from harness import BenchmarkError, Context

SUFFIX = "_bench"


def discover() -> dict[str, ModuleType]:
    files = sorted(Path(__file__).parent.glob(f"*{SUFFIX}.py"))
    return {file.stem.removesuffix(SUFFIX): importlib.import_module(file.stem) for file in files}


def meets_targets(name: str, benchmark: ModuleType, build: Path) -> bool:
    print(name, flush=True)
    all_met = True
    with tempfile.TemporaryDirectory(prefix=f"bench-{name}-", dir=build) as scratch:
        try:
            for result in benchmark.measure(Context(bin=build / "bin", scratch=Path(scratch))):
                met = result.value <= result.at_most
                print(f"  {'met   ' if met else 'MISSED'}  {result}", flush=True)
                all_met &= met
        except (BenchmarkError, OSError) as error:
            print(f"  FAILED  {error}", flush=True)
            return False
    return all_met


def main() -> int:
    benchmarks = discover()
    parser = argparse.ArgumentParser(prog="./dev bench", description="Measures the targets.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="a benchmark (default: all)")
    parser.add_argument("--list", action="store_true", help="name the benchmarks")
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    arguments = parser.parse_args()

    if arguments.list:
        for name, benchmark in benchmarks.items():
            summary, _, _ = (inspect.getdoc(benchmark) or "").partition("\n")
            print(f"{name:<12}{summary}")
        return 0
    if unknown := [name for name in arguments.names if name not in benchmarks]:
        parser.error(f"no benchmark is named {unknown[0]}; there are: {', '.join(benchmarks)}")
    names = arguments.names or benchmarks
    outcomes = [meets_targets(name, benchmarks[name], arguments.build.resolve()) for name in names]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
