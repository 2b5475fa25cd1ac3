"""Each rule's predicted saving beside what the cure of its fault really saves."""

import json
import os
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness import BenchmarkError, Context, Figure, Result, interleave, run

ROUNDS = 5
# A smaller change drowns in the noise between two runs.
LEAST_SHARE_OF_STEP = 0.1
PREDICT_NO_TIME = {"memory-leak", "memory-fragmentation", "miscounted-steps"}
# Two ranks on this machine, which talk through shared memory.
MPIRUN = [
    os.environ.get("STEPSCOPE_MPIRUN", "mpirun"),
    *["-n", "2", "--host", "localhost:2", "--bind-to", "none", "--allow-run-as-root"],
    *["--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--mca", "osc", "sm"],
    *["--mca", "coll", "^ucc"],
]

Report = dict[str, Any]


@dataclass(frozen=True)
class Round:
    step_ms: float  # With the fault.
    predicted_ms: float
    measured_ms: float


def record(context: Context, rule: str, *options: str) -> Report:
    stepscope = context.bin / "stepscope"
    launcher = MPIRUN if rule == "straggler" else []
    fault = [context.bin / "samples" / "faults", rule, "--threads", "1", *options]
    run(*launcher, stepscope, "record", "-o", context.scratch / "run.%r.sqlite", "--", *fault)
    traces = sorted(context.scratch.glob("run.*.sqlite"))
    report: Report = json.loads(run(stepscope, "report", *traces, "--json", "-").output)
    for trace in traces:
        trace.unlink()
    return report


def mean_ms(steps: list[dict[str, Any]], numbers: set[int]) -> float:
    chosen = [step["duration_ns"] for step in steps if step["number"] in numbers]
    if len(chosen) != len(numbers):
        raise BenchmarkError("a fault and its cure do not have the same steps")
    return statistics.fmean(chosen) / 1e6


def compare(rule: str, fault: Report, cure: Report) -> Round:
    # A rule that is silent predicts that there is nothing to save.
    findings = [each for each in fault["findings"] if each["rule"] == rule]
    finding = findings[0] if findings else {}
    before, after = (report["ranks"][finding.get("rank", 0)]["steps"] for report in (fault, cure))
    steady = {step["number"] for step in before if not step["warmup"]}
    step_ms = mean_ms(before, steady)
    # The cure makes this fix alone, so what other rules would take from it does not count.
    predicted_ns = finding.get("saving_alone_ns_per_step") or finding.get("saving_ns_per_step") or 0
    return Round(step_ms, predicted_ns / 1e6, step_ms - mean_ms(after, steady))


def rounds_of(context: Context, rule: str) -> list[Round]:
    pairs = interleave(
        lambda: record(context, rule), lambda: record(context, rule, "--fixed"), ROUNDS
    )
    return [compare(rule, fault, cure) for fault, cure in pairs]


def measure(context: Context) -> Iterator[Result]:
    for rule in run(context.bin / "samples" / "faults", "--list").output.split():
        if rule in PREDICT_NO_TIME:
            print(f"  {'':6}  {rule}: predicts no time", flush=True)
            continue
        rounds = sorted(rounds_of(context, rule), key=lambda r: r.predicted_ms - r.measured_ms)
        middle = rounds[len(rounds) // 2]
        what = (
            f"{rule}: predicted {middle.predicted_ms:.2f} ms, "
            f"measured {middle.measured_ms:.2f} ms of a {middle.step_ms:.2f} ms step"
        )
        # A large prediction is held to the target even if the cure gave little.
        if max(middle.measured_ms, middle.predicted_ms) < LEAST_SHARE_OF_STEP * middle.step_ms:
            print(f"  {'':6}  {what} (under a tenth, so no target)", flush=True)
            continue
        error = abs(middle.predicted_ms - middle.measured_ms) / max(middle.measured_ms, 1e-6)
        yield Figure(f"{what}; off by", 100 * error, "%", at_most=40, goal=25)
