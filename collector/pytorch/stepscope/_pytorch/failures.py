"""Sees a failure where it first shows, which may be long before the process ends."""

from __future__ import annotations

import _sitebuiltins
import os
import sys
import traceback
from typing import Any

import torch
from torch.utils.data import get_worker_info

from stepscope import _failures, _places
from stepscope._pytorch import hooks

PART = hooks.Part("failures")

_PACKAGE = __file__.removesuffix("_pytorch/failures.py")


def _watch_uncaught(_: Any, error: BaseException, *__: Any) -> hooks.Watch:
    _failures.see_uncaught(error)
    yield


def _watch_exit(status: object = None, *_: Any, **__: Any) -> hooks.Watch:
    frames = [
        (frame, line or 0)
        for frame, line in traceback.walk_stack(sys._getframe())
        if not frame.f_code.co_filename.startswith(_PACKAGE)
    ]
    # multiprocessing ends all its children so.
    if frames and (status or _places.is_users(frames[0][0].f_code.co_filename)):
        leaving = SystemExit(status)
        leaving.__context__ = sys.exc_info()[1]
        _failures.note(leaving, is_final=False, frames=frames[::-1])
    yield


def _watch_quitter(_: Any, code: object = None) -> hooks.Watch:
    yield from _watch_exit(code)


def _watch_cleanup(*_: Any, **__: Any) -> hooks.Watch:
    """In a `finally`, this waits for ranks that have not failed, and may never return."""
    error = sys.exc_info()[1]
    if error is not None and not isinstance(error, (StopIteration, GeneratorExit)):
        _failures.note(error, is_final=False)
    yield


def _watch_leaving(group: Any = None, *_: Any, **__: Any) -> hooks.Watch:
    if group is None and sys.exc_info()[1] is None:
        _failures.see_leaving()
    yield from _watch_cleanup()


def _watch_wrapping(wrapper: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    """A worker's exception reaches the loop as a new one, with only the text of its traceback."""
    error, worker = sys.exc_info()[1], get_worker_info()
    if error is not None:
        place = _failures.place_in(_failures.frames_of(error))
        origin = (-1 if worker is None else worker.id, type(error).__name__, place)
        setattr(wrapper, _failures.ORIGIN, origin)
    yield


def install() -> None:
    PART.watch(sys, "excepthook", _watch_uncaught)
    PART.watch(sys, "exit", _watch_exit)
    PART.watch(os, "_exit", _watch_exit)
    PART.watch(_sitebuiltins.Quitter, "__call__", _watch_quitter)  # The built-in `exit`.
    PART.watch(torch._utils.ExceptionWrapper, "__init__", _watch_wrapping)
    if torch.distributed.is_available():
        c10d = torch.distributed.distributed_c10d.__name__
        PART.watch_when_imported(c10d, "barrier", _watch_cleanup)
        PART.watch_when_imported(c10d, "destroy_process_group", _watch_leaving)
