"""Which steps of a block get detail. The recorder follows it, and checks the numbers."""

from __future__ import annotations

import inspect
import operator
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Schedule:
    """What `stepscope.schedule` returns."""

    skip_first: int
    wait: int
    warmup: int
    active: int
    repeat: int


def schedule(
    *, active: int, wait: int = 0, warmup: int = 0, repeat: int = 0, skip_first: int = 0
) -> Schedule:
    """Keep detail for windows of `active` steps, as `torch.profiler.schedule` does.

    After `skip_first` steps, each cycle has `wait` steps without detail, `warmup` steps whose
    detail is thrown away, and a window. There are `repeat` cycles; 0 means for ever.
    """
    return Schedule(*map(operator.index, (skip_first, wait, warmup, active, repeat)))


def schedule_from(given: object) -> Schedule:
    """Take our own schedule, or the numbers that a function of torch.profiler's was made from."""
    if isinstance(given, Schedule):
        return given
    if not inspect.isfunction(given) or given.__module__ != "torch.profiler.profiler":
        raise TypeError("schedule takes stepscope.schedule(...) or torch.profiler.schedule(...)")
    known = inspect.getclosurevars(given).nonlocals
    numbers = {field.name: known.get(field.name, 0) for field in fields(Schedule)}
    if known.get("skip_first_wait"):
        numbers["skip_first"] -= numbers["wait"]
        if numbers["skip_first"] < 0:
            raise ValueError("with skip_first_wait, skip_first must be as large as wait")
    return schedule(**numbers)
