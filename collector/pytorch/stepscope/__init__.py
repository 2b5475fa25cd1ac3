"""Scopes, steps and counters for a program under `stepscope record`. Elsewhere they do nothing.

    with stepscope.scope("augment"):
        batch = augment(batch)
    stepscope.counter("loss", loss.item())
    stepscope.step()

Inside code that torch.compile has traced they do nothing either, and so they break no graph.
"""

from __future__ import annotations

import contextlib
import os

from stepscope import _files, _imports

TYPE_CHECKING = False  # Every Python of the job imports this, and `typing` is slow to import.
if TYPE_CHECKING:
    from typing import SupportsFloat

__all__ = ["counter", "scope", "step"]

_IS_RECORDED = "STEPSCOPE_SPOOL_FOLDER" in os.environ and os.access(_files.PROBE, os.R_OK)


def _is_being_traced() -> bool:
    """Give way to PyTorch's own test, once there is a PyTorch."""
    return False


def scope(name: str) -> contextlib.AbstractContextManager[None]:
    """Name the time of a `with` block."""
    if not _IS_RECORDED or _is_being_traced():
        return contextlib.nullcontext()
    from stepscope import _probe

    return _probe.Span(str(name))


def step() -> None:
    """Mark the end of a step."""
    if _IS_RECORDED and not _is_being_traced():
        from stepscope import _probe

        _probe.step()


def counter(name: str, value: SupportsFloat) -> None:
    """Record a value over time. A tensor on a GPU is read, which waits for the GPU."""
    if _IS_RECORDED and not _is_being_traced():
        from stepscope import _probe

        _probe.counter(str(name), value)


def _record_pytorch() -> None:
    from stepscope import _pytorch

    _pytorch.start()


if _IS_RECORDED:
    from stepscope import _announce, _cupti, _failures

    if _pythons_folder := os.environ.get("STEPSCOPE_PYTHONS_FOLDER"):
        _announce.start(_pythons_folder)
    _cupti.install()
    _failures.install()
    _imports.when_imported("torch", _record_pytorch)
