"""What three rules predict for a small transformer and ResNet, beside what their cures save.

The fault and its cure run unrecorded, each in a process of its own. Much of what they differ by is
page faults, and in one process each would change what the other's allocator gives back.
"""

import json
import os
import statistics
from collections.abc import Iterator

from harness import PROGRAMS, Context, Figure, run

PROGRAM = PROGRAMS / "cured_job.py"
ROUNDS = 3
# A smaller change drowns in the noise between two runs.
LEAST_SHARE_OF_STEP = 0.05
MOST_ERROR_OF_STEP = 0.25
JOBS = (
    "per-tensor-optimizer/resnet/Adam",
    "per-tensor-optimizer/resnet/SGD",
    "per-tensor-optimizer/transformer/AdamW",
    "per-tensor-optimizer/transformer/AdamW/foreach",
    "unused-graph/resnet",
    "unused-graph/transformer",
    "padding/transformer",
)


def predicted_ms(context: Context, job: str) -> float:
    stepscope, trace = context.bin / "stepscope", context.scratch / "run.sqlite"
    python = os.environ["STEPSCOPE_TORCH_PYTHON"]
    run(stepscope, "record", "--force", "-o", trace, "--", python, PROGRAM, job)
    findings = json.loads(run(stepscope, "report", trace, "--json", "-").output)["findings"]
    # A rule that is silent predicts that there is nothing to save.
    own = (each for each in findings if job.startswith(each["rule"]))
    return sum(each["saving_alone_ns_per_step"] or 0 for each in own) / 1e6


def one_round(context: Context, job: str) -> tuple[float, float, float]:
    """Return the step with the fault, the measured saving and the predicted one."""
    command = (os.environ["STEPSCOPE_TORCH_PYTHON"], PROGRAM, job)
    faulty, cured = (float(run(*command, *flags).output) for flags in ((), ("--cured",)))
    return faulty, faulty - cured, predicted_ms(context, job)


def measure(context: Context) -> Iterator[Figure]:
    for job in JOBS:
        rounds = [one_round(context, job) for _ in range(ROUNDS)]
        step, measured, predicted = map(statistics.median, zip(*rounds, strict=True))
        what = f"{job}: predicted {predicted:.2f} ms, measured {measured:.2f} ms of {step:.1f} ms"
        if max(measured, predicted) < LEAST_SHARE_OF_STEP * step:
            print(f"  {'':6}  {what} (under a twentieth, so no target)", flush=True)
            continue
        error = abs(predicted - measured) / max(measured, 1e-6)
        # A cure may lose time through the C library's heap, which no prediction sees. The error
        # is then any size, so the limit is on its share of the step.
        limit = 100 * MOST_ERROR_OF_STEP * step / max(measured, 1e-6)
        yield Figure(f"{what}; off by", 100 * error, "%", at_most=max(limit, 15), goal=15)
