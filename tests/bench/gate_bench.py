"""`check --max-slowdown 10%` on pairs of identical runs, and on pairs with a planted 30%."""

import json
import subprocess
from collections.abc import Iterator
from typing import Any

from harness import Context, Figure, Result, run

STEPS = 400
SAME_PAIRS = 40
PLANTED_PAIRS = 20
PLANTS = ["tanh", "batch", "logging"]


def check_pair(context: Context, plant: str) -> dict[str, Any]:
    stepscope = context.bin / "stepscope"
    base, new = context.scratch / "base.sqlite", context.scratch / "new.sqlite"
    for trace, planted in [(base, "none"), (new, plant)]:
        job = [context.bin / "bench" / "gated_job", STEPS, planted]
        run(stepscope, "record", "--force", "-o", trace, "--", *job)
    command = [stepscope, "check", new, "--baseline", base, "--max-slowdown=10%", "--json=-"]
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False)
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def measure(context: Context) -> Iterator[Result]:
    outcomes = [check_pair(context, "none")["outcome"] for _ in range(SAME_PAIRS)]
    unit = f"of {SAME_PAIRS}"
    yield Figure("identical runs that fail", outcomes.count("failed"), unit, at_most=2, goal=1)
    yield Figure("identical runs that do not pass", SAME_PAIRS - outcomes.count("passed"), unit, 10)

    missed = 0
    for number in range(PLANTED_PAIRS):
        plant = PLANTS[number % len(PLANTS)]
        result = check_pair(context, plant)
        missed += (
            result["outcome"] != "failed" or result["comparison"]["causes"][0]["name"] != plant
        )
    what = "planted slowdowns that do not fail with their cause first"
    yield Figure(what, missed, f"of {PLANTED_PAIRS}", at_most=3, goal=1)
