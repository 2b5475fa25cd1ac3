"""A training step of the vae and gpt samples, beside PyTorch eager on the same threads."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Context, Ratio, interleave, run

TWIN = Path(__file__).parent.parent / "samples" / "twins" / "train.py"
OPTIONS = {
    "vae": "--threads 2 --batch 16 --steps 11",
    "gpt": "--threads 1 --batch 4 --steps 201",
}


def median_step_ms(*command: object) -> float:
    *_, milliseconds, _unit = run(*command).output.split()
    return float(milliseconds)


def measure(context: Context) -> Iterator[Ratio]:
    python = os.environ["STEPSCOPE_TORCH_PYTHON"]
    for name, options in OPTIONS.items():
        ours = partial(median_step_ms, context.bin / "samples" / name, *options.split())
        pytorch = partial(median_step_ms, python, TWIN, name, *options.split())
        yield Ratio(f"{name} beside PyTorch", interleave(ours, pytorch, rounds=5), "ms", at_most=1)
