"""The settings that decide a job's speed. Only those named here are read.

Each becomes the fact "setting NAME": its value, and on a second line where the script set it.
trace/model/process_facts.cpp reads them.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import linecache
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from stepscope import _native, _places, _probe, _undo
from stepscope._pytorch import hooks, loop

PART = hooks.Part("settings")

_VARIABLES = (
    "CUDA_LAUNCH_BLOCKING",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "TORCH_DISTRIBUTED_DEBUG",
    "TORCH_NCCL_BLOCKING_WAIT",
    "TORCH_COMPILE_DISABLE",
    "TORCHDYNAMO_DISABLE",
    "NVIDIA_TF32_OVERRIDE",
    "CUBLAS_WORKSPACE_CONFIG",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_ALLOC_CONF",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
)
_LONGEST_VALUE = 100
_MOST_LOADERS = 16
# The tools of sys.monitoring that Python sets aside for these.
_MONITORS = ("a debugger", "coverage", "a profiler")

_told: dict[str, str] = {}
_lines: dict[str, str] = {}  # Where each setting was last set.
_loaders: dict[tuple[int, str], None] = {}
_has_had_anomaly_mode = False  # In a backward pass.


def _tell(name: str, value: object, location: str) -> None:
    text = f"{str(value)[:_LONGEST_VALUE].replace(chr(10), ' ')}\n{location}"
    if _told.get(name) != text:
        _told[name] = text
        _probe.describe_process(f"setting {name}", text)


def _users_location() -> str:
    file, line = _places.users_line()
    return f"{file}:{line}" if file else ""


@functools.cache
def _first_line(pattern: str, file: str | None = None) -> str:
    """Search the code of a file, which by default is the script."""
    file = file or getattr(sys.modules.get("__main__"), "__file__", None)
    for number, line in enumerate(linecache.getlines(file) if file else (), start=1):
        if re.search(pattern, line.partition("#")[0]):
            return f"{file}:{number}"
    return ""


def _line_that_sets(variable: str) -> str:
    """A script does so before it imports PyTorch, so only its text can tell."""
    return _first_line(rf"""^(?!.*get(env)?\().*["']{variable}["']\s*(\]\s*=[^=]|[,:])""")


def _line_that_starts(tracer: str) -> str:
    """A hook on sys.settrace would be traced, and a debugger would stop in it."""
    if tracer != "sys.settrace":
        return _lines.get(tracer, "")
    call = r"(?<!threading\.)\bsettrace\((?!None)"
    file = getattr(getattr(sys.gettrace(), "__code__", None), "co_filename", None)
    return _first_line(call) or (_first_line(call, file) if file and _places.is_users(file) else "")


def _tracers() -> Iterator[str]:
    if (tracer := sys.gettrace()) is not None:
        is_coverage = "coverage" in str(getattr(tracer, "__module__", type(tracer).__module__))
        yield "coverage" if is_coverage else "sys.settrace"
    if monitoring := getattr(sys, "monitoring", None):
        yield from (name for tool, name in enumerate(_MONITORS) if _hears(monitoring, tool))
    elif type(sys.getprofile()).__name__ == "Profile":
        yield "a profiler"
    if "_tracemalloc" in sys.modules and sys.modules["_tracemalloc"].is_tracing():
        yield "tracemalloc"


def _hears(monitoring: Any, tool: int) -> bool:
    # torch.profiler takes the profilers' place for as long as it records stacks.
    name = monitoring.get_tool(tool)
    return name is not None and "torch" not in name.lower() and monitoring.get_events(tool) != 0


def _uses_tf32(backend: Any, operator: Any) -> bool:
    # Once the newer setting is in use, reading the older one is an error.
    precision = getattr(operator, "fp32_precision", None)
    return bool(backend.allow_tf32) if precision is None else precision == "tf32"


@functools.cache
def _cpu_features() -> str:
    """The maker, the instructions and the libraries that decide what bf16 or compiling gains."""
    wanted = ("GenuineIntel", "AuthenticAMD", "avx512_bf16", "amx_bf16")
    words: list[str] = []
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        # The first core's entry ends at a blank line.
        words = "".join(itertools.takewhile(str.strip, lines)).split()
    found = [word for word in wanted if word in words]
    if torch.backends.mkl.is_available():
        found.append("MKL")
    # The compiler's trial of vector code cannot find a Sleef that only PyTorch has loaded.
    with contextlib.suppress(OSError):
        ctypes.CDLL("libsleef.so.3", mode=os.RTLD_NOLOAD)
        if not hasattr(ctypes.CDLL(None), "Sleef_expf_u10"):
            found.append("private_sleef")
    return " ".join(found)


def _switch(is_on: object) -> str:
    return "on" if is_on else "off"


def _publish() -> None:
    if torch.is_anomaly_enabled():
        _expect_anomaly_mode()
    cuda, cudnn = torch.backends.cuda, torch.backends.cudnn
    values = {
        "anomaly_mode": _switch(_has_had_anomaly_mode),
        "num_threads": torch.get_num_threads(),
        "num_interop_threads": torch.get_num_interop_threads(),
        "deterministic_algorithms": _switch(torch.are_deterministic_algorithms_enabled()),
        "cpu_features": _cpu_features(),
    }
    if torch.version.cuda:
        values["matmul_tf32"] = _switch(_uses_tf32(cuda.matmul, cuda.matmul))
        values["cudnn_tf32"] = _switch(_uses_tf32(cudnn, getattr(cudnn, "conv", None)))
        values["cudnn.benchmark"] = _switch(cudnn.benchmark)
        values["cudnn.deterministic"] = _switch(cudnn.deterministic)
    if tracer := next(_tracers(), None):
        _tell("tracer", tracer, _line_that_starts(tracer))
    for name, value in values.items():
        _tell(name, value, _lines.get(name, ""))
    for name in _VARIABLES:
        if name in os.environ:
            _tell(name, os.environ[name], _line_that_sets(name))


def _expect_anomaly_mode() -> None:
    """Backward passes are spared the question until the mode has been on."""
    _native.want_before_backward(not _has_had_anomaly_mode)


def _see_backward() -> None:
    global _has_had_anomaly_mode  # noqa: PLW0603 (a process has one loop)
    if torch.is_anomaly_enabled():
        _has_had_anomaly_mode = True
        _tell("anomaly_mode", "on", _lines.get("anomaly_mode", ""))
        _native.want_before_backward(False)


def _describe_loader(owner: Any, attribute: str) -> None:
    known = (int(getattr(owner, attribute)), _users_location())
    if known not in _loaders and len(_loaders) < _MOST_LOADERS:
        _loaders[known] = None
        _tell(f"num_workers {len(_loaders):02}", *known)


def see_loader(loader: Any) -> None:
    PART.attempt(_describe_loader, loader, "num_workers")


def see_iterator(iterator: Any) -> None:
    """It may have been made before the recording began."""
    if not _loaders:
        PART.attempt(_describe_loader, iterator, "_num_workers")


def _note_line(name: str) -> None:
    _lines[name] = _users_location()
    if name == "anomaly_mode":
        _expect_anomaly_mode()


def _watch_setter(owner: Any, function: str, name: str, is_set: Callable[..., object]) -> None:
    setter = getattr(owner, function)

    @functools.wraps(setter)
    def stepscope_hook(*arguments: Any, **options: Any) -> Any:
        if not hooks.is_being_traced():
            with contextlib.suppress(TypeError):  # The setter itself says what is wrong.
                if is_set(*arguments, **options):
                    PART.attempt(_note_line, name)
        return setter(*arguments, **options)

    hooks.hide_from_compiler(stepscope_hook, with_callees=True)
    hooks.replace(owner, function, stepscope_hook)


def _always(*_: Any, **__: Any) -> bool:
    return True


def _forget() -> None:
    global _has_had_anomaly_mode  # noqa: PLW0603
    _has_had_anomaly_mode = False
    _native.want_before_backward(False)
    for known in (_told, _lines, _loaders):
        known.clear()


def install() -> None:
    import _tracemalloc

    _undo.later(_forget)
    PART.answer("before_backward", _see_backward)
    _native.want_before_backward(torch.is_anomaly_enabled())
    autograd = torch.autograd
    _watch_setter(autograd.detect_anomaly, "__enter__", "anomaly_mode", _always)
    _watch_setter(
        autograd.set_detect_anomaly, "__init__", "anomaly_mode", lambda _, mode, *__, **___: mode
    )
    _watch_setter(torch, "set_num_threads", "num_threads", _always)
    _watch_setter(torch, "set_num_interop_threads", "num_interop_threads", _always)
    _watch_setter(sys.modules.get("tracemalloc", _tracemalloc), "start", "tracemalloc", _always)
    loop.checkups.append(functools.partial(PART.attempt, _publish))
