"""Garbage collections, from the first step on. The probe itself is the collector's callback."""

from __future__ import annotations

import ctypes
import gc
import os
from ctypes import c_uint32, c_void_p, py_object
from typing import Any

from stepscope import _probe, _undo
from stepscope._probe import Kind, Role, Span
from stepscope._pytorch import hooks, loop

PART = hooks.Part("garbage collections")

_callback = _probe.declare_private("see_collection", py_object, py_object)


def _listen() -> None:
    if _callback not in gc.callbacks:
        gc.callbacks.append(_callback)


def _stop_listening() -> None:
    if _callback in gc.callbacks:
        gc.callbacks.remove(_callback)


def _watch_collect(*_: Any, **__: Any) -> hooks.Watch:
    if loop.steps > 0:
        with Span("gc.collect", Role.GARBAGE_COLLECTION):
            yield


def install() -> None:
    names = (f"garbage collection, generation {generation}" for generation in range(3))
    sites = (c_uint32 * 3)(*(_probe.site(Kind.RANGE, n, Role.GARBAGE_COLLECTION) for n in names))
    python = ctypes.pythonapi
    _probe.declare_private("prepare_collections", c_void_p, c_void_p, c_void_p, c_void_p)(
        python.PyObject_Size, python.PyDict_GetItemString, python.PyLong_AsLong, sites
    )
    loop.checkups.append(_listen)
    _undo.at_end(_stop_listening)

    collect = gc.collect
    PART.watch(gc, "collect", _watch_collect)
    hooks.replace_in_script(collect, gc.collect)


# A child that trains nothing would get a spool for its first collection.
os.register_at_fork(after_in_child=_stop_listening)
