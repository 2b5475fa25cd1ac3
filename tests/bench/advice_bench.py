"""The savings that the rules about arithmetic predict for PyTorch on a CPU, beside their cures.

A shared machine changes its speed between two runs. So the prediction is taken as a share of the
recorded step, and held against an unrecorded run in which the fault and its cure take turns.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import PROGRAMS, Context, Figure, Result, run

JOB = PROGRAMS / "advice_job.py"
ROUNDS = 3


@dataclass(frozen=True)
class Case:
    rule: str
    model: str
    fault: str = ""
    cure: str = ""


LONG = "transformer --length 512 --batch 4"
RESNET = "resnet --length 32 --width 64 --batch 40"
THIN_RESNET = "resnet --length 64 --width 16 --batch 16"
CASES = [
    Case("unfused-attention", f"{LONG} --causal", fault="--attention written"),
    Case("unfused-attention", LONG, fault="--dropout 0.1"),
    Case(
        "unfused-elementwise",
        "transformer --written-out --width 64 --heads 1 --length 32 --batch 256",
        cure="--compile",
    ),
    Case("unfused-elementwise", f"{THIN_RESNET} --written-out", cure="--compile"),
    Case("layout-conversion", f"{THIN_RESNET} --channels-last", fault="--contiguous"),
    Case("float64", "transformer", fault="--float64"),
    Case("float64", "resnet --length 32 --width 64 --batch 4", fault="--float64"),
    Case("costly-operator", "transformer --width 64", "--keep-best sort", "--keep-best topk"),
    Case("mixed-precision-unused", "transformer --width 512 --batch 4", cure="--autocast"),
    Case("mixed-precision-unused", RESNET, cure="--autocast"),
]


def predicted_share(context: Context, case: Case, fault: list[object]) -> float | None:
    stepscope = context.bin / "stepscope"
    trace = context.scratch / "run.sqlite"
    run(stepscope, "record", "--force", "-o", trace, "--", *fault)
    report = json.loads(run(stepscope, "report", trace, "--json", "-").output)
    for finding in report["findings"]:
        if finding["rule"] == case.rule:
            return float(finding["saving_alone_ns_per_step"] / report["plan"]["step_ns"])
    return None


def figure_of(context: Context, case: Case) -> Figure | None:
    python = Path(os.environ["STEPSCOPE_TORCH_PYTHON"])
    fault: list[object] = [python, JOB, *case.model.split(), *case.fault.split()]
    # conda-forge's PyTorch links Sleef from outside, and its compiler then writes no vector code.
    preload = " ".join(map(str, python.parents[1].glob("lib/libsleef.so")))
    rounds = []
    for _ in range(ROUNDS):
        share = predicted_share(context, case, fault)
        if share is None and case.rule == "mixed-precision-unused":
            return None
        cure = f"--cure={case.model} {case.cure}"
        timed = run("env", f"LD_PRELOAD={preload}", *fault, cure)
        step_ms, cured_ms = map(float, timed.output.split())
        rounds.append(((share or 0) * step_ms, max(step_ms - cured_ms, 1e-6), step_ms))
    predicted, measured, step_ms = sorted(rounds, key=lambda each: each[0] / each[1])[ROUNDS // 2]
    what = (
        f"{case.rule}, {case.model.split()[0]} {case.fault or case.cure}: predicted "
        f"{predicted:.1f} ms, measured {measured:.1f} ms of a {step_ms:.1f} ms step; off by"
    )
    return Figure(what, 100 * abs(predicted / measured - 1), "%", at_most=55, goal=15)


def measure(context: Context) -> Iterator[Result]:
    for case in CASES:
        if figure := figure_of(context, case):
            yield figure
        else:
            print(f"  {'':6}  {case.rule}: silent, as on a CPU that gains nothing from bf16")
