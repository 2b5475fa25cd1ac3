"""Garbage collections, from the first step on. The probe itself is the collector's callback."""

from __future__ import annotations

import gc
import os
from typing import Any

from stepscope import _native, _undo
from stepscope._probe import Role, Span
from stepscope._pytorch import hooks, loop

PART = hooks.Part("garbage collections")

_callback = _native.see_collection


def _listen() -> None:
    if _callback not in gc.callbacks:
        gc.callbacks.append(_callback)


def _stop_listening() -> None:
    if _callback in gc.callbacks:
        gc.callbacks.remove(_callback)


def _watch_collect(*_: Any, **__: Any) -> hooks.Watch:
    if _native.has_loop_begun():
        with Span("gc.collect", Role.GARBAGE_COLLECTION):
            yield


def install() -> None:
    loop.checkups.append(_listen)
    _undo.at_end(_stop_listening)

    collect = gc.collect
    PART.watch(gc, "collect", _watch_collect)
    hooks.replace_in_script(collect, gc.collect)


# A child that trains nothing would get a spool for its first collection.
os.register_at_fork(after_in_child=_stop_listening)
