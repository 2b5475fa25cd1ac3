"""What PyTorch must tell about a GPU. The kernels come from CUPTI, which the driver starts."""

from __future__ import annotations

import ctypes
import os
from typing import Any

import torch

from stepscope import _probe
from stepscope._pytorch import bridge, hooks

PART = hooks.Part("CUDA memory")
_PROFILER = hooks.Part("whether torch.profiler needs the GPU")


def _watch_cuda_memory() -> None:
    name = "stepscope_bridge_watch_cuda_memory"
    if bridge.library is None or not hasattr(bridge.library, name):
        return
    if not _probe.declare(bridge.library, name, result=ctypes.c_bool)():
        _probe.report_omission("CUDA memory is not recorded: only the native allocator reports it")


def _watch_cuda_start(*_: Any, **__: Any) -> hooks.Watch:
    outcome = yield
    if outcome.error is None:
        _watch_cuda_memory()


def _watch_profiler_start(profile: Any) -> hooks.Watch:
    """CUPTI serves one profiler, and the program's own comes first."""
    plug_in = os.environ.get("CUDA_INJECTION64_PATH", "")
    wants_cupti = torch.profiler.ProfilerActivity.CUDA in profile.kineto_activities
    if wants_cupti and plug_in.endswith("/libstepscope_cupti.so"):
        ctypes.CDLL(plug_in).stepscope_cupti_hand_over(b"the program has started torch.profiler")
    yield


def install() -> None:
    if not torch.version.cuda:
        return
    profile = torch.autograd.profiler.profile
    _PROFILER.attempt(_PROFILER.watch, profile, "_prepare_trace", _watch_profiler_start)
    # Every way of starting CUDA ends in this call, which gives the allocator its devices.
    PART.watch(torch._C, "_cuda_init", _watch_cuda_start)
