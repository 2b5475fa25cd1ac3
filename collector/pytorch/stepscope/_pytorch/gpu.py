"""What PyTorch must tell about a GPU. The kernels come from CUPTI, which the driver starts."""

from __future__ import annotations

import collections
import ctypes
from ctypes import c_int32, c_int64, c_void_p
from typing import Any

import torch

from stepscope import _cupti, _probe
from stepscope._pytorch import bridge, hooks

PART = hooks.Part("CUDA memory")

_is_watched = False


def _watch_cuda_memory(*, is_late: bool) -> None:
    """The allocator cannot stop its reports, so the bridge follows it between blocks too."""
    global _is_watched  # noqa: PLW0603
    name = "stepscope_bridge_watch_cuda_memory"
    if _is_watched or bridge.library is None or not hasattr(bridge.library, name):
        return
    _is_watched = True
    if not _probe.declare(bridge.library, name, result=ctypes.c_bool)():
        _probe.report_omission("CUDA memory is not recorded: only the native allocator reports it")
    elif is_late:
        _list_earlier_blocks(bridge.library)


def _list_earlier_blocks(library: ctypes.CDLL) -> None:
    add = _probe.declare(library, "stepscope_bridge_add_earlier_block", c_int32, c_void_p, c_int64)
    reserved: collections.Counter[int] = collections.Counter()
    for segment in torch.cuda.memory_snapshot():
        reserved[segment["device"]] += segment["total_size"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                add(segment["device"], block["address"], block["requested_size"])
    for device, total in reserved.items():
        _probe.declare(library, "stepscope_bridge_set_reserved", c_int32, c_int64)(device, total)


def _watch_cuda_start(*_: Any, **__: Any) -> hooks.Watch:
    outcome = yield
    if outcome.error is None:
        _watch_cuda_memory(is_late=False)


def install() -> None:
    if not torch.version.cuda:
        return
    _cupti.look_again()
    if torch.cuda.is_initialized():
        _watch_cuda_memory(is_late=True)
        return
    # Every way of starting CUDA ends in this call, which gives the allocator its devices.
    PART.watch(torch._C, "_cuda_init", _watch_cuda_start)
