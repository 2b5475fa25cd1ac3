"""The C++ half, which sees operators and memory. Without it, all here does nothing."""

from __future__ import annotations

import array
import contextlib
import ctypes
import os
from collections.abc import Iterable, Iterator
from ctypes import c_bool, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import torch

from stepscope import _probe
from stepscope._pytorch import bridge_cache, bridge_shipped
from stepscope._pytorch.hooks import Part

MEMORY = Part("the categories of memory")

_COMPILING = 3  # Of the bridge's `Activity`. The native hooks set the others.

library: ctypes.CDLL | None = None
_set_activity: Any = None
_categorize: Any = None


def load() -> None:
    try:
        omissions = _start_the_one_that_fits()
    except Exception as error:
        omissions = [
            "operators and memory are not recorded, though steps, the loader, compiles and GPU "
            f"work are: {error}"
        ]
    for omission in omissions:
        _probe.report_omission(omission)


def _start_the_one_that_fits() -> list[str]:
    """Return what it cannot record, in words."""
    shipped = bridge_shipped.find()
    if shipped is not None and shipped.is_tested:
        # The loader refuses it if that commit was built with another C++ library.
        with contextlib.suppress(OSError):
            start(shipped.library)
            return []
    built = bridge_cache.find_or_build()
    start(built.library)
    return built.omissions


def _load_from_memory(content: bytes) -> ctypes.PyDLL:
    """A file on a disk may be mounted noexec, and is a SIGBUS if it is cut while it is mapped."""
    # A Python that was built for an old C library has no os.memfd_create.
    close_on_exec = 1
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"stepscope-bridge", close_on_exec)
    if descriptor < 0:
        raise OSError(f"this system refuses memfd_create: {os.strerror(ctypes.get_errno())}")
    # It stays open for debuggers, which read a library under the name that it was loaded by.
    with os.fdopen(descriptor, "wb", closefd=False) as file:
        file.write(content)
    # The loader takes equal names for one library, and the dot keeps ours apart from any other's.
    return ctypes.PyDLL(f"{Path('/proc/self').resolve()}/fd/./{descriptor}", mode=os.RTLD_NOW)


def start(content: bytes) -> None:
    global library, _set_activity, _categorize  # noqa: PLW0603 (a process has one bridge)
    loaded = _load_from_memory(content)
    _set_activity = _probe.declare(loaded, "stepscope_bridge_set_activity", c_int, result=c_int)
    _probe.declare(loaded, "stepscope_bridge_watch_operators")()
    _probe.declare_private("use_bridge", c_void_p, c_void_p, c_void_p)(
        loaded.stepscope_bridge_set_activity,
        loaded.stepscope_bridge_site_here,
        loaded.stepscope_bridge_hash_stack,
    )
    library = loaded
    if _probe.declare(loaded, "stepscope_bridge_watch_memory", result=c_bool)():
        _categorize = _probe.declare(
            loaded, "stepscope_bridge_categorize", c_void_p, c_size_t, c_int, result=c_bool
        )
    else:
        _probe.report_omission("CPU memory is not recorded: the program has its own allocator")


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    if _set_activity is None:
        yield
        return
    before = _set_activity(_COMPILING)
    try:
        yield
    finally:
        _set_activity(before)


def categorize(values: Iterable[Any], category: _probe.Category) -> None:
    """Say what the tensors among the values are for, and within them. Nothing else is read."""
    if _categorize is not None:
        MEMORY.attempt(_categorize_tensors, values, category)


def _categorize_tensors(values: Iterable[Any], category: _probe.Category) -> None:
    tensors: list[Any] = []  # Alive for as long as the bridge looks at them.
    with torch._C.DisableTorchFunction():
        _gather(values, tensors, depth=4)
        addresses = array.array("Q", [tensor._cdata for tensor in tensors])
    if not _categorize(*addresses.buffer_info(), category):
        raise RuntimeError("the bridge could not read a tensor's storage")


def _gather(values: Iterable[Any], tensors: list[Any], depth: int) -> None:
    for value in values:
        kind = type(value)
        if kind is torch.Tensor or kind is torch.nn.Parameter:
            tensors.append(value)
        elif depth > 0 and (inner := _contents(value)):
            _gather(inner, tensors, depth - 1)
        elif issubclass(kind, torch.Tensor):
            tensors.append(value)


def _contents(value: Any) -> Iterable[Any]:
    kind = type(value)
    if issubclass(kind, dict):
        return list(dict.values(value))
    if kind is list or issubclass(kind, tuple):
        # A long list of plain numbers or strings is not worth going through.
        return value if len(value) < 100 or issubclass(type(value[0]), torch.Tensor) else ()
    if issubclass(kind, torch.Tensor) and hasattr(kind, "__tensor_flatten__"):
        return [getattr(value, name) for name in value.__tensor_flatten__()[0]]
    return ()
