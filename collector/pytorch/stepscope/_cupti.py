"""Helps the CUPTI plug-in, which the driver starts, to share CUPTI with the program."""

from __future__ import annotations

import os

from stepscope import _files, _imports, _undo, _wheels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Functions that need CUPTI for themselves, by their module, and whose they are. Kineto takes it
# even for a profile of the CPU alone, and never tries again if it is refused.
_OTHER_PROFILERS = (
    ("torch.autograd.profiler", "profile._prepare_trace", "torch.profiler"),
    ("torch.profiler._cuspy.cupti_python", "_PyLibCupti.subscribe", "PyTorch's CUPTI back end"),
    ("triton.profiler.profile", "start", "Proton"),
    ("jax._src.profiler", "start_trace", "JAX's profiler"),
    ("jax._src.profiler", "start_server", "JAX's profiler"),
)


def _open_plug_in() -> Any:
    """Return None unless the driver is to start it, or has started it in an earlier block."""
    import ctypes

    name = "/libstepscope_cupti.so"
    path = os.environ.get("CUDA_INJECTION64_PATH", "")
    try:
        if path.endswith(name):
            return ctypes.CDLL(path)
        return ctypes.CDLL(_files.PROBE.rpartition("/")[0] + name, mode=os.RTLD_NOLOAD)
    except OSError:  # The driver cannot load it either then.
        return None


def _call_plug_in(name: str, *arguments: bytes) -> None:
    if function := getattr(_open_plug_in(), name, None):  # That of another version may lack it.
        function(*arguments)


def _has_cuda_started() -> bool:
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
        return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
    except (AttributeError, OSError):
        return False


def _hand_over_before(module: str, function_path: str, profiler: str) -> None:
    """CUPTI serves one profiler, and the program's own comes first."""

    def wrap() -> None:
        import functools
        import sys

        *owners, name = function_path.split(".")
        owner = functools.reduce(getattr, owners, sys.modules[module])
        function = getattr(owner, name)

        @functools.wraps(function)
        def stepscope_hook(*arguments: Any, **options: Any) -> Any:
            cause = f"the program has started {profiler}"
            _call_plug_in("stepscope_cupti_hand_over", cause.encode())
            return function(*arguments, **options)

        _undo.replace(owner, name, stepscope_hook)

    _imports.when_imported(module, wrap)


def install() -> None:
    # MPI, CuPy or JAX may start CUDA before anything has loaded a CUPTI.
    os.putenv("STEPSCOPE_WHEEL_CUPTI", _wheels.find_cupti() or "")
    _undo.later(os.unsetenv, "STEPSCOPE_WHEEL_CUPTI")
    for row in _OTHER_PROFILERS:
        _hand_over_before(*row)


def start_if_cuda_has() -> None:
    """Do what the driver would have done as it started, had the block begun by then."""
    is_ours = "libstepscope_cupti" in os.environ.get("CUDA_INJECTION64_PATH", "")
    if is_ours and _has_cuda_started():
        _call_plug_in("InitializeInjection")


def flush() -> None:
    if _has_cuda_started():
        _call_plug_in("stepscope_cupti_flush")


def pause() -> None:
    if _has_cuda_started():
        _call_plug_in("stepscope_cupti_pause")


def stay_ready_to_hand_over() -> None:
    """The plug-in rests after a block, but still has CUPTI."""
    if _has_cuda_started() and _open_plug_in() is not None:
        for row in _OTHER_PROFILERS:
            _hand_over_before(*row)


def look_again() -> None:
    """Tell the plug-in that an import may have loaded a CUPTI."""
    _call_plug_in("stepscope_cupti_look_again")
