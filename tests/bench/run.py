"""Runs the benchmarks, and exits 1 if one fails or breaks a limit. A missed goal is only shown.

A benchmark is a module NAME_bench.py in this folder. Its docstring's first line describes it, and
its `measure(context: harness.Context)` yields a harness.Result for each figure.
"""

import argparse
import importlib
import inspect
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from harness import BenchmarkError, Context, Result

SUFFIX = "_bench"


def discover() -> dict[str, ModuleType]:
    files = sorted(Path(__file__).parent.glob(f"*{SUFFIX}.py"))
    return {file.stem.removesuffix(SUFFIX): importlib.import_module(file.stem) for file in files}


def verdict_on(result: Result) -> str:
    # Written so that a value that is not a number is broken too.
    if not result.value <= result.at_most:
        return "BROKEN"
    return "met" if result.goal is None or result.value <= result.goal else "missed"


def verdicts(name: str, benchmark: ModuleType, build: Path) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory(prefix=f"bench-{name}-", dir=build) as scratch:
        try:
            for result in benchmark.measure(Context(bin=build / "bin", scratch=Path(scratch))):
                yield verdict_on(result), str(result)
        except (BenchmarkError, OSError) as error:
            yield "FAILED", str(error)


def main() -> int:
    benchmarks = discover()
    parser = argparse.ArgumentParser(prog="./dev bench", description="Runs the benchmarks.")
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
    counts: Counter[str] = Counter()
    for name in names:
        print(name, flush=True)
        for verdict, words in verdicts(name, benchmarks[name], arguments.build.resolve()):
            print(f"  {verdict:<6}  {words}", flush=True)
            counts[verdict] += 1
    print(
        f"{counts['met']} met, {counts['missed']} missed their goal, "
        f"{counts['BROKEN']} broke their limit, {counts['FAILED']} failed"
    )
    return 1 if counts["BROKEN"] or counts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
