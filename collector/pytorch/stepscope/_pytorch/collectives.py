"""Turns on the bridge's hook for collectives, and tells it where the loop waits for them."""

from __future__ import annotations

import ctypes
import functools
import time
from collections.abc import Callable
from ctypes import c_int64
from typing import Any

import torch

from stepscope import _native, _probe, _undo
from stepscope._pytorch import hooks

_LONGEST_WAIT_S = 1


def _watch_skipped_keys(operator: Any) -> hooks.Watch:
    """A call on a stand-in for a group is dispatched in Python, which cannot run our kernel."""
    keys = (yield).result
    if keys is not None and operator.namespace == "c10d":
        keys.append(torch._C.DispatchKey.BackendSelect)


def _predicate(function: Any) -> Callable[[], bool]:
    """A built-in costs far less than a call through ctypes."""
    return _native.predicate_at(ctypes.cast(function, ctypes.c_void_p).value or 0)


def _hook_waits(library: ctypes.CDLL) -> None:
    begin = _predicate(library.stepscope_bridge_begin_wait)
    end = _predicate(library.stepscope_bridge_end_wait)
    tell_sender = _probe.declare(library, "stepscope_bridge_tell_sender", c_int64)
    plain = torch.distributed.Work.wait

    # pybind11 takes it for the override of a subclass. Only by this name and first argument does
    # it see that the override is calling the base class, and not call the override again.
    @functools.wraps(plain)
    def wait(self: Any, *arguments: Any, **options: Any) -> Any:
        # A thread that waits for collectives counts as part of the training loop.
        if hooks.is_being_traced() or not _native.is_loop_here() or not begin():
            return plain(self, *arguments, **options)
        try:
            return plain(self, *arguments, **options)
        finally:
            if end():
                tell_sender(_sender_of(self))

    hooks.hide_from_compiler(wait, with_callees=True)
    hooks.replace(torch.distributed.Work, "wait", wait)


def _sender_of(work: Any) -> int:
    try:
        return int(work._source_rank())
    except RuntimeError:
        return -1


def _let_ranges_end(library: ctypes.CDLL) -> None:
    """gloo's thread wakes whoever waits for a collective first, and ends its range only then."""
    is_in_collective = _predicate(library.stepscope_bridge_is_in_collective)
    deadline = time.monotonic() + _LONGEST_WAIT_S
    while is_in_collective() and time.monotonic() < deadline:
        time.sleep(0.001)


@functools.cache
def _add_kernels(library: ctypes.CDLL, part: hooks.Part) -> None:
    """They stay after a block, and then only pass each call on."""
    with _undo.never():
        part.watch(torch._ops.TorchBindOpOverload, "_fallthrough_keys", _watch_skipped_keys)
    _probe.declare(library, "stepscope_bridge_watch_collectives")()


def start(library: ctypes.CDLL, part: hooks.Part) -> None:
    if not hasattr(library, "stepscope_bridge_watch_collectives"):
        _probe.report_omission(
            "collectives are not recorded with their groups and numbers: that part of the bridge "
            f"does not compile for PyTorch {torch.__version__}"
        )
        return
    _add_kernels(library, part)
    _hook_waits(library)
    _undo.later(_let_ranges_end, library)
