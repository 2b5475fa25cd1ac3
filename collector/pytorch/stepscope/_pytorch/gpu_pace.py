"""Tells the recorder when the GPU finished each step, without CUPTI and without waiting for it.

The host may run many steps ahead of the GPU, so its own times say little. Each step's end puts a
CUDA event into the stream, and later steps ask which events the GPU has passed. CUDA gives only the
time between two events. That adds up to a moment on the host's clock, because an event is passed
neither before it was recorded nor after it was seen to be.
"""

from __future__ import annotations

import collections
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from stepscope import _native, _probe, _undo
from stepscope._pytorch import hooks

PART = hooks.Part("when the GPU ends each step")

# More than CUDA's queue holds, so only a GPU that hangs gets that far behind.
_MOST_PENDING = 4096

_MOST_SECONDS_AT_END = 10

# The ids of the threads that are capturing a CUDA graph, or are about to.
capturing_threads: set[int] = set()


class _Mark(NamedTuple):
    event: Any
    recorded_ns: int
    ticks: int  # The same moment, on the probe's clock.


class _Pace:
    def __init__(self, device: int) -> None:
        self.device = device
        self._pending: collections.deque[_Mark] = collections.deque()
        self._spare: list[Any] = []
        self._passed: Any = None  # The latest event that the GPU has passed.
        self._passed_ns = 0

    def mark(self) -> None:
        # An event would become part of the graph, and a query would spoil any thread's capture.
        if capturing_threads or torch.cuda.is_current_stream_capturing():
            return
        self.report_passed()
        if len(self._pending) < _MOST_PENDING:
            event = self._spare.pop() if self._spare else torch.cuda.Event(enable_timing=True)
            recorded_ns, ticks = time.monotonic_ns(), _native.ticks()
            event.record(torch.cuda.current_stream(self.device))
            self._pending.append(_Mark(event, recorded_ns, ticks))

    def await_all(self) -> None:
        deadline = time.monotonic() + _MOST_SECONDS_AT_END
        while self._pending and time.monotonic() < deadline:
            time.sleep(0.001)
            self.report_passed()

    def report_passed(self) -> None:
        while self._pending and self._pending[0].event.query():
            event, recorded_ns, ticks = self._pending.popleft()
            passed_ns = recorded_ns
            if self._passed is not None:
                passed_ns = self._passed_ns + int(1e6 * self._passed.elapsed_time(event))
                self._spare.append(self._passed)
            self._passed = event
            self._passed_ns = min(max(passed_ns, recorded_ns), time.monotonic_ns())
            _probe.report_gpu_done(ticks, self._passed_ns - recorded_ns)


_paces: list[_Pace] = []  # One, once the job's GPU is known.
_lock = threading.Lock()


def follow(parameters: Iterator[Any]) -> None:
    """Time the GPU of the first parameter, which need not be the current device."""
    tensor = next(parameters, None)
    if (
        tensor is not None
        and tensor.is_cuda
        and not (_paces and _paces[0].device == tensor.device.index)
    ):
        _paces[:] = [_Pace(tensor.device.index)]


def _mark() -> None:
    if not _paces and torch.cuda.is_initialized():
        devices = (torch.cuda.current_device(), *range(torch.cuda.device_count()))
        _paces[:] = map(_Pace, list(filter(torch._C._cuda_hasPrimaryContext, devices))[:1])
    if _paces and _lock.acquire(blocking=False):
        try:
            _paces[0].mark()
        finally:
            _lock.release()


def _report_last() -> None:
    for pace in () if capturing_threads else _paces:
        pace.report_passed()


def _await_last() -> None:
    """A block's last steps are still in the GPU's queue. To synchronize might never return."""
    for pace in () if capturing_threads or sys.exc_info()[1] else _paces:
        pace.await_all()


def _leave_to_parent() -> None:
    """A forked child must not call CUDA, not even to destroy the events, once its parent has."""
    if _paces:
        PART.is_on = False


def install() -> None:
    _paces.clear()
    if not torch.backends.cuda.is_built() or os.environ.get("STEPSCOPE_GPU") == "0":
        return
    PART.answer("before_step", _mark)
    _native.want_before_step(True)
    _undo.later(_native.want_before_step, False)
    _undo.at_end(PART.attempt, _report_last)
    _undo.later(PART.attempt, _await_last)


os.register_at_fork(after_in_child=_leave_to_parent)
