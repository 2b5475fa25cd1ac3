"""Tells you why your training is slow, out of memory or stuck.

    with stepscope.record("run.sqlite") as recording:
        for batch in loader:
            with stepscope.scope("augment"):
                batch = augment(batch)
            stepscope.counter("loss", train(batch))
    print(recording.report())

`scope`, `counter` and `step` do nothing unless a block or `stepscope record` is recording. Inside
code that torch.compile has traced they do nothing either, and so they break no graph.
"""

from __future__ import annotations

import contextlib
import os

from stepscope import _files

TYPE_CHECKING = False  # Every Python of the job imports this, and `typing` is slow to import.
if TYPE_CHECKING:
    from typing import SupportsFloat

    from stepscope._recording import Recording, record
    from stepscope._report import Finding, Report, ReportError, report
    from stepscope._schedule import Schedule, schedule
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]


__all__ = [
    "Finding",
    "Recording",
    "Report",
    "ReportError",
    "Schedule",
    "counter",
    "record",
    "report",
    "schedule",
    "scope",
    "step",
]

# The modules of the names that are imported when they are first used.
_HOMES = {
    **dict.fromkeys(("Recording", "record"), "_recording"),
    **dict.fromkeys(("Finding", "Report", "ReportError", "report"), "_report"),
    **dict.fromkeys(("Schedule", "schedule"), "_schedule"),
}

_IS_RECORDED = "STEPSCOPE_SPOOL_FOLDER" in os.environ and os.access(_files.PROBE, os.R_OK)


def _is_being_traced() -> bool:
    """Give way to PyTorch's own test, once there is a PyTorch.

    It is asked first, since compiled code that had read `_IS_RECORDED` would not outlast a block.
    """
    return False


def scope(name: str) -> contextlib.AbstractContextManager[None]:
    """Name the time of a `with` block."""
    if _is_being_traced() or not _IS_RECORDED:
        return contextlib.nullcontext()
    from stepscope import _probe

    return _probe.Span(str(name))


def step() -> None:
    """Mark the end of a step."""
    if not _is_being_traced() and _IS_RECORDED:
        from stepscope import _probe

        _probe.step()


def counter(name: str, value: SupportsFloat) -> None:
    """Record a value over time. A tensor on a GPU is read, which waits for the GPU."""
    if not _is_being_traced() and _IS_RECORDED:
        from stepscope import _probe

        _probe.counter(str(name), value)


if _IS_RECORDED:
    from stepscope import _collecting

    _collecting.start_with_process()
