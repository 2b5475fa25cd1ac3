"""The overview of 100,000 recorded steps, of which one is ten times as slow as the rest.

Then JSON and HTML for a million made-up steps.
"""

import json
import statistics
from collections.abc import Iterator

from harness import Context, Figure, Result, run

STEPS = 100_000
SLOW_STEP = 61_803
ROUNDS = 5


def measure(context: Context) -> Iterator[Result]:
    stepscope = context.bin / "stepscope"
    job = [context.bin / "bench" / "many_steps", STEPS, SLOW_STEP]
    for what, flags in {
        "in full": ["--all-detail"],
        "under a budget": ["--overhead", "0.1%"],
    }.items():
        trace = context.scratch / "run.sqlite"
        run(stepscope, "record", "--force", "-o", trace, *flags, "--", *job)
        seconds = statistics.median(run(stepscope, "report", trace).seconds for _ in range(ROUNDS))
        yield Figure(f"report on {STEPS:,} steps recorded {what}", seconds, "s", at_most=1)

        viewer = context.bin / "bench" / "viewer_frames"
        if viewer.exists():
            seconds = statistics.median(
                float(run(viewer, trace, "--open-only").output) for _ in range(ROUNDS)
            )
            yield Figure("the viewer's overview of them", seconds, "s", at_most=1)

        findings = json.loads(run(stepscope, "report", trace, "--json", "-").output)["findings"]
        named = any(each["evidence"].get("largest_difference") == "checkpoint" for each in findings)
        yield Figure("slow steps whose cause is not named", int(not named), "of 1", at_most=0)

    trace = context.scratch / "million.sqlite"
    run(context.bin / "bench" / "long_run", trace, 1_000_000, 1_000_000)
    outputs = ["--json", context.scratch / "report.json", "--html", context.scratch / "report.html"]
    rounds = [run(stepscope, "report", trace, *outputs) for _ in range(ROUNDS)]
    what = "a million steps as JSON and HTML"
    seconds = statistics.median(each.seconds for each in rounds)
    yield Figure(f"{what}, time", seconds, "s", at_most=4, goal=2)
    megabytes = max(each.peak_bytes for each in rounds) / 1e6
    yield Figure(f"{what}, memory", megabytes, "MB", at_most=550, goal=400)
