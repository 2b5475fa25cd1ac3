"""Triton's compiles and autotuning, which happen at a kernel's first call with new arguments."""

from __future__ import annotations

from stepscope import _native
from stepscope._probe import Role, Span
from stepscope._pytorch import hooks

PART = hooks.Part("Triton's compiles")

# A module, a function or a method in it, and the name of its span.
_WORK = (
    ("triton.compiler.compiler", "compile", "Triton compile"),
    ("triton.runtime.autotuner", "Autotuner._bench", "Triton autotuning"),
    (
        "torch._inductor.runtime.triton_heuristics",
        "CachingAutotuner.benchmark_all_configs",
        "Triton autotuning",
    ),
)


def _watch(name: str) -> hooks.Watch:
    with Span(name, Role.COMPILE if _native.is_loop_here() else Role.NONE):
        yield


def install() -> None:
    for module, function, name in _WORK:
        PART.watch_when_imported(module, function, lambda *_, _name=name, **__: _watch(_name))
