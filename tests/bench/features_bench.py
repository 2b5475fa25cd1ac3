"""Each command, export, viewer tab and Python call on an input, beside one a tenth as large.

An input grows in one way: in its events, as a trace or as JSON, in its steps or in its ranks.
"""

import os
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import PROGRAMS, Context, Figure, Ratio, Result, run
from hybrid_job import write_job

# For ten times the input. The limit leaves room for noise, and is far from a quadratic 100.
GOAL = 12
LIMIT = 20
# The small side is the median of so many rounds, and so is a large one that misses the goal.
ROUNDS = 3
# A shorter time is mostly noise, and counts as this.
LEAST_SECONDS = 0.005
QUERY = "SELECT name, count(*), sum(duration_ns) FROM spans GROUP BY name"
EXPORTS = ("chrome", "csv", "folded", "memory-raw", "memory-json", "memory-html")

Timings = dict[str, float]  # Seconds, by feature.


@dataclass(frozen=True)
class Growth:
    name: str
    small: Path
    large: Path
    has_memory: bool = True
    is_stored: bool = True  # As a stepscope trace.


def make_inputs(context: Context) -> list[Growth]:
    def pair(name: str) -> tuple[Path, Path]:
        return context.scratch / f"small-{name}", context.scratch / f"large-{name}"

    events = Growth("1M events", *pair("events.sqlite"))
    text = Growth("300k events, JSON", *pair("events.json"), is_stored=False)
    steps = Growth("300k steps", *pair("steps.sqlite"))
    ranks = Growth("640 ranks", *pair("ranks"), has_memory=False, is_stored=False)
    long_run, stepscope = context.bin / "bench" / "long_run", context.bin / "stepscope"
    for side, scale in (("small", 1), ("large", 10)):
        run(long_run, getattr(events, side), 100_000 * scale)
        run(long_run, getattr(steps, side), 10_000 * scale, 30_000 * scale)
        stored = context.scratch / f"{side}-for-json.sqlite"
        run(long_run, stored, 30_000 * scale)
        run(stepscope, "export", stored, "--format", "chrome", "-o", getattr(text, side))
        # In another process, since a child's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_job, getattr(ranks, side), 64 * scale).result()
    return [events, text, steps, ranks]


def commands_on(growth: Growth, trace: Path, out: Path) -> dict[str, list[object]]:
    commands: dict[str, list[object]] = {
        "report": ["report", trace],
        "report --json": ["report", trace, "--json", out / "report.json"],
        "report --html": ["report", trace, "--html", out / "report.html"],
        "report --markdown": ["report", trace, "--markdown", out / "report.md"],
        "check": ["check", trace, "--max-step-time", "10s"],
        "diff": ["diff", trace, trace],
        "sql": ["sql", trace, QUERY],
        "import": ["import", trace, "--force", "-o", out / "imported.sqlite"],
    }
    if growth.is_stored:
        commands["watch"] = ["watch", trace]
    for name in EXPORTS:
        if growth.has_memory or not name.startswith("memory-"):
            target = out / ("all" if name in ("csv", "folded") else "rank%r")
            commands[f"export {name}"] = ["export", trace, "--format", name, "-o", target]
    return commands


def rows(kind: str, small: Callable[[], Timings], large: Callable[[], Timings]) -> Iterator[Ratio]:
    def medians(rounds: Sequence[Timings]) -> Timings:
        return {
            feature: max(statistics.median(each[feature] for each in rounds), LEAST_SECONDS)
            for feature in rounds[0]
        }

    before = medians([small() for _ in range(ROUNDS)])
    rounds = [large()]
    if any(seconds > GOAL * before[feature] for feature, seconds in rounds[0].items()):
        rounds += [large() for _ in range(ROUNDS - 1)]
    for feature, seconds in medians(rounds).items():
        yield Ratio(f"{feature:<26}{kind:<18}", [(seconds, before[feature])], "s", LIMIT, GOAL)


def time_command(context: Context, growth: Growth, feature: str, trace: Path) -> Timings:
    out = context.scratch / "out"
    out.mkdir(exist_ok=True)
    seconds = run(context.bin / "stepscope", *commands_on(growth, trace, out)[feature]).seconds
    for file in out.iterdir():
        file.unlink()
    return {feature: seconds}


def timings_in(lines: Sequence[str], prefix: str) -> Timings:
    return {prefix + name: float(time) for name, time in (each.rsplit(" ", 1) for each in lines)}


def time_viewer(context: Context, trace: Path) -> Timings:
    output = run(context.bin / "bench" / "viewer_frames", trace, "--all-tabs").output
    opening, *tabs = output.splitlines()
    return {"view": float(opening)} | timings_in(tabs, "view, tab ")


def time_python(context: Context, *arguments: object) -> Timings:
    package = context.bin.parent / "lib" / "stepscope" / "python"
    python = ["env", f"PYTHONPATH={package}", sys.executable]
    done = run(*python, PROGRAMS / "python_calls.py", *arguments)
    return timings_in(done.output.splitlines(), "")


def time_recording(context: Context, steps: int) -> Timings:
    record = [context.bin / "stepscope", "record", "--force", "-o", context.scratch / "run.sqlite"]
    job = [context.bin / "bench" / "event_stream", steps, 0, 100]
    return {"record, with its verdict": run(*record, "--all-detail", "--", *job).seconds}


def fixed_costs(context: Context) -> Iterator[Figure]:
    stepscope, trace = context.bin / "stepscope", context.scratch / "run.sqlite"
    commands: dict[str, tuple[list[object], float]] = {
        "record's start and end": (["record", "--force", "-o", trace, "--", "true"], 0.1),
        "completions": (["completions", "bash"], 0.05),
        # Nearly all of it is PyTorch's own import.
        "doctor": (["doctor", "--python", os.environ["STEPSCOPE_TORCH_PYTHON"]], 5),
    }
    for feature, (words, goal) in commands.items():
        seconds = statistics.median(run(stepscope, *words).seconds for _ in range(ROUNDS))
        yield Figure(f"{feature:<44}", seconds, "s", at_most=3 * goal, goal=goal)


def measure(context: Context) -> Iterator[Result]:
    for growth in make_inputs(context):
        timers: list[Callable[[Path], Timings]] = [
            partial(time_command, context, growth, feature)
            for feature in commands_on(growth, growth.small, context.scratch)
        ]
        timers.append(partial(time_python, context, "read"))
        if (context.bin / "bench" / "viewer_frames").exists():
            timers.append(partial(time_viewer, context))
        for timer in timers:
            yield from rows(growth.name, partial(timer, growth.small), partial(timer, growth.large))

    block = partial(time_python, context, "record", context.scratch / "block.sqlite")
    yield from rows("100k calls", partial(block, 10_000), partial(block, 100_000))
    recording = partial(time_recording, context)
    yield from rows("1M events", partial(recording, 100), partial(recording, 1000))
    yield from fixed_costs(context)
