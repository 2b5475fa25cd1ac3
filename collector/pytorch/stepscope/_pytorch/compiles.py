"""torch.compile: each compile with the guard that failed, its graph breaks, and the limit."""

from __future__ import annotations

import contextlib
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import torch

from stepscope import _places, _probe
from stepscope._probe import CompileAction, Role, Span
from stepscope._pytorch import bridge, hooks

PART = hooks.Part("torch.compile")
_BREAKS = hooks.Part("graph breaks")
_BACKWARD = hooks.Part("the compiling of backward graphs")
# The value of a variable may be a secret. base/environment_guard.h has the same rule.
_ENVIRONMENT_VALUE = re.compile(r"((?:environ[\[.]|getenv\(|\._data\[b).*? [=!]= ).*", re.DOTALL)


@dataclass
class _Attempt:
    failed_guards: Sequence[str] | None = None  # None unless it has variants to try first.
    is_over_limit: bool = False
    breaks: dict[str, str] = field(default_factory=dict)  # The cause, by place.

    def action(self) -> CompileAction:
        if self.is_over_limit:
            return CompileAction.LIMIT_HIT
        return CompileAction.FIRST if self.failed_guards is None else CompileAction.RECOMPILE

    def add_break(self, message: object, stack: Sequence[Any] | None) -> None:
        frames = [each for each in stack or () if _places.is_users(each.filename)] or stack
        place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        self.breaks.setdefault(place, str(message).strip().partition("\n")[0])


class _Thread(threading.local):
    def __init__(self) -> None:
        self.attempts: list[_Attempt] = []
        self.backward_compile = contextlib.ExitStack()


_thread = _Thread()


def _watch_compile(code: CodeType, /, *_: Any, compile_id: Any = None, **__: Any) -> hooks.Watch:
    attempt = _Attempt()
    _thread.attempts.append(attempt)
    start_ns = time.monotonic_ns()
    try:
        with Span("torch.compile", Role.COMPILE), bridge.compiling():
            outcome = yield
    finally:
        _thread.attempts.pop()
    duration_ns = time.monotonic_ns() - start_ns

    variant = getattr(compile_id, "frame_compile_id", None)
    variant = -1 if variant is None else variant
    failed = attempt.failed_guards
    guard = _ENVIRONMENT_VALUE.sub(r"\1...", str(failed[0])) if failed else None
    _probe.report_compile(attempt.action(), code, variant, guard, duration_ns)
    if attempt.is_over_limit:
        return
    # The compiler has given the whole function up.
    if isinstance(outcome.error, torch._dynamo.exc.Unsupported):
        attempt.add_break(outcome.error, outcome.error.real_stack)
    for place, cause in attempt.breaks.items():
        reason = f"{cause}, at {place}" if place else cause
        _probe.report_compile(CompileAction.GRAPH_BREAK, code, variant, reason)


def _watch_guards(*_: Any, **__: Any) -> hooks.Watch:
    outcome = yield
    if _thread.attempts:
        _thread.attempts[-1].failed_guards = outcome.result or []


def _watch_limit(*_: Any, **__: Any) -> hooks.Watch:
    outcome = yield
    if _thread.attempts and outcome.error is None:
        _thread.attempts[-1].is_over_limit = outcome.result[0]


def _watch_break(
    *_: Any, reason: str = "", exc: Any = None, user_stack: Any = None, **__: Any
) -> hooks.Watch:
    if _thread.attempts:
        stack = user_stack or getattr(exc, "real_stack", None)
        stack = stack or torch._guards.TracingContext.extract_stack()
        _thread.attempts[-1].add_break(reason if exc is None else exc, stack)
    yield


def _watch_late_start(_handler: Any, about: Any = None) -> hooks.Watch:
    """A backward graph is compiled when it first runs."""
    if about is not None and about.callback_trigger.name == "LAZY_BACKWARD":
        _thread.backward_compile.enter_context(Span("torch.compile backward", Role.COMPILE))
        _thread.backward_compile.enter_context(bridge.compiling())
    yield


def _watch_late_end(*_: Any, **__: Any) -> hooks.Watch:
    _thread.backward_compile.close()
    yield


def _install_breaks() -> None:
    converter = torch._dynamo.symbolic_convert
    translator = converter.InstructionTranslatorBase
    owner = translator if hasattr(translator, "log_graph_break") else converter
    _BREAKS.watch(owner, "log_graph_break", _watch_break)


def _install_backward() -> None:
    handler = torch._dynamo.callback.CompilationCallbackHandler
    _BACKWARD.watch(handler, "run_end_callbacks", _watch_late_end)
    _BACKWARD.watch(handler, "run_start_callbacks", _watch_late_start)


def _first_present(owner: Any, *names: str) -> str:
    return next((name for name in names if hasattr(owner, name)), names[0])


def install() -> None:
    frames = torch._dynamo.convert_frame
    # The second names are those of PyTorch 2.6.
    guards = "get_and_maybe_log_recompilation_reasons", "get_and_maybe_log_recompilation_reason"
    limit = "exceeds_recompile_limit", "exceeds_cache_size_limit"
    PART.watch(frames, _first_present(frames, *guards), _watch_guards)
    PART.watch(frames, _first_present(frames, *limit), _watch_limit)
    PART.watch(frames, "_compile", _watch_compile)
    _BREAKS.attempt(_install_breaks)
    _BACKWARD.attempt(_install_backward)
