"""What the rules about communication predict for two gloo ranks, beside what their cures save."""

import json
import os
import statistics
from collections.abc import Iterator
from typing import Any

from harness import PROGRAMS, BenchmarkError, Context, Figure, run

PROGRAM = PROGRAMS / "ranks_job.py"
ROUNDS = 3
RULES = {
    "ddp-accumulation": "redundant-all-reduce",
    "own-accumulation": "redundant-all-reduce",
    "fsdp-accumulation": "redundant-all-reduce",
    "fsdp-regathering": "exposed-communication",
    "fsdp-small-units": "exposed-communication",
    "tiny-reductions": "exposed-communication",
    "tensor-gathering": "exposed-communication",
    "pipeline-unfilled": "pipeline-bubble",
    "pipeline-uneven": "pipeline-bubble",
    "own-pipeline": "pipeline-bubble",
}


def command(job: str, *flags: str) -> tuple[object, ...]:
    return (os.environ["STEPSCOPE_TORCH_PYTHON"], PROGRAM, job, *flags)


def findings(context: Context, job: str, *flags: str) -> list[dict[str, Any]]:
    stepscope, trace = context.bin / "stepscope", context.scratch / "run.sqlite"
    run(stepscope, "record", "--force", "-o", trace, "--", *command(job, *flags))
    return list(json.loads(run(stepscope, "report", trace, "--json", "-").output)["findings"])


def one_round(context: Context, job: str) -> tuple[float, float, float]:
    """Return the step with the fault, the measured saving and the predicted one."""
    faulty, cured = (float(run(*command(job, *flags)).output) for flags in ((), ("--fixed",)))
    found = findings(context, job)
    if not found or found[0]["rule"] != RULES[job]:
        raise BenchmarkError(f"{job}: {RULES[job]} does not come first")
    return faulty, faulty - cured, found[0]["saving_alone_ns_per_step"] / 1e6


def measure(context: Context) -> Iterator[Figure]:
    for job in RULES:
        rounds = [one_round(context, job) for _ in range(ROUNDS)]
        step, measured, predicted = map(statistics.median, zip(*rounds, strict=True))
        left = sorted({each["rule"] for each in findings(context, job, "--fixed")})
        what = (
            f"{job}: predicted {predicted:.1f} ms, measured {measured:.1f} ms of {step:.1f} ms; "
            f"the cure has {', '.join(left) or 'no finding'}"
        )
        error = abs(predicted - measured) / max(measured, 1e-6)
        yield Figure(f"{what}; off by", 100 * error, "%", at_most=50, goal=15)
