"""What `straggler` and `uneven-ranks` predict for two ranks, beside what their cures save."""

import json
import os
import statistics
from collections.abc import Iterator

from harness import PROGRAMS, BenchmarkError, Context, Figure, run

PROGRAM = PROGRAMS / "late_ranks_job.py"
ROUNDS = 3
RULES = {
    "logging": "straggler",
    "large-batch": "straggler",
    "collecting": "straggler",
    "slow-data": "straggler",
    "lengths": "uneven-ranks",
}


def one_round(context: Context, fault: str) -> tuple[float, float]:
    """Return the measured saving and the predicted one, in milliseconds."""
    stepscope, trace = context.bin / "stepscope", context.scratch / "run.sqlite"
    command = (os.environ["STEPSCOPE_TORCH_PYTHON"], PROGRAM, fault)
    faulty, cured = (float(run(*command, *flags).output) for flags in ((), ("--cured",)))
    run(stepscope, "record", "--force", "-o", trace, "--", *command)
    findings = json.loads(run(stepscope, "report", trace, "--json", "-").output)["findings"]
    if not findings or findings[0]["rule"] != RULES[fault]:
        raise BenchmarkError(f"{fault}: the first finding is not {RULES[fault]}")
    return faulty - cured, findings[0]["saving_ns_per_step"] / 1e6


def measure(context: Context) -> Iterator[Figure]:
    for fault in RULES:
        rounds = [one_round(context, fault) for _ in range(ROUNDS)]
        measured, predicted = map(statistics.median, zip(*rounds, strict=True))
        what = f"{fault}: predicted {predicted:.1f} ms, measured {measured:.1f} ms; off by"
        error = abs(predicted - measured) / max(measured, 1e-6)
        yield Figure(what, 100 * error, "%", at_most=60, goal=15)
