"""Steps from optimizers and from torch.profiler, and the backward pass that comes before them."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from stepscope import _probe, _undo
from stepscope._probe import Category, Role, Span
from stepscope._pytorch import bridge, evaluation, gpu_pace, hooks, loop, modules, settings
from stepscope._pytorch.identities import ByIdentity, Names

PART = hooks.Part("optimizers' steps")

_PROFILER_INSTANCE = 0


class _Thread(threading.local):
    def __init__(self) -> None:
        self.updating: set[int] = set()  # The ids of the optimizers whose step is running.
        self.updates_begun = 0
        self.is_in_backward = False  # A pass may start others, to recompute activations.
        self.capture: Any = None  # The CUDA graph that is being captured.


_thread = _Thread()
_names = Names()
_instances: dict[str, int] = {}
_captured_updates: ByIdentity[list[tuple[int, str]]] = ByIdentity()  # By graph.
_reports = itertools.count(1)


def categorize_tensors_of(optimizer: Any) -> None:
    bridge.categorize(_parameters_of(optimizer), Category.PARAMETER)
    bridge.categorize(_gradients_of(optimizer), Category.GRADIENT)
    bridge.categorize(_state_of(optimizer), Category.OPTIMIZER_STATE)


def _report(optimizer: Any) -> None:
    count = next(_reports)
    is_checkup = count & (count - 1) == 0  # Ever more seldom, since a model settles early.
    is_categorized = is_checkup or _probe.wants_detail()
    if is_categorized:
        categorize_tensors_of(optimizer)
    if is_checkup:
        modules.PART.attempt(modules.categorize_all_weights)
        gpu_pace.PART.attempt(gpu_pace.follow, _parameters_of(optimizer))
    # An optimizer that replaces a dead one takes its name, and so goes on with its count.
    instance = _instances.setdefault(_names.of(optimizer), len(_instances) + 1)
    source = (instance, f"optimizer {type(optimizer).__name__}")
    if _thread.capture is None:
        _probe.source_step(*source)
    else:
        _captured_updates.set(
            _thread.capture, [*(_captured_updates.get(_thread.capture) or ()), source]
        )
    if not is_categorized and _probe.wants_detail():
        categorize_tensors_of(optimizer)


# These three are lazy, so that they run only with a bridge and fail only the categories.
def _parameters_of(optimizer: Any) -> Iterator[Any]:
    for group in optimizer.param_groups:
        yield from group["params"]


def _gradients_of(optimizer: Any) -> Iterator[Any]:
    yield from (parameter.grad for parameter in _parameters_of(optimizer) if parameter.is_leaf)


def _state_of(optimizer: Any) -> Iterator[Any]:
    yield from getattr(optimizer, "state", {}).values()


def _watch_update(optimizer: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    # A subclass's step calls its parent's.
    if id(optimizer) in _thread.updating:
        return
    _thread.updates_begun += 1
    # The bridge gets this range from PyTorch.
    name = f"Optimizer.step#{type(optimizer).__name__}.step"
    span = Span(name, Role.OPTIMIZER_STEP) if bridge.library is None else contextlib.nullcontext()
    try:
        _thread.updating.add(id(optimizer))
        loop.is_updating = True
        with span, bridge.activity(bridge.Activity.UPDATING):
            outcome = yield
    finally:
        loop.is_updating = False
        _thread.updating.discard(id(optimizer))
    if outcome.error is None:
        _report(optimizer)


def _watch_scaler(_scaler: Any, /, *arguments: Any, **options: Any) -> hooks.Watch:
    """An update that is skipped for an overflow still ends a step."""
    begun = _thread.updates_begun
    outcome = yield
    if outcome.error is None and _thread.updates_begun == begun:
        _report(arguments[0] if arguments else options["optimizer"])


def _watch_backward(*_: Any, **__: Any) -> hooks.Watch:
    is_inner = _thread.is_in_backward
    if not is_inner:
        evaluation.see_backward()
        settings.see_backward()
    try:
        _thread.is_in_backward = True
        with Span("backward", Role.BACKWARD_PASS), bridge.activity(bridge.Activity.DIFFERENTIATING):
            yield
    finally:
        _thread.is_in_backward = is_inner


def _watch_capture_begin(graph: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    gpu_pace.capturing_threads.add(threading.get_ident())
    outcome = yield
    if outcome.error is None:
        _captured_updates.pop(graph)
        _thread.capture = graph
    elif _thread.capture is None:
        gpu_pace.capturing_threads.discard(threading.get_ident())


def _watch_capture_end(*_: Any, **__: Any) -> hooks.Watch:
    _thread.capture = None
    yield
    gpu_pace.capturing_threads.discard(threading.get_ident())


def _watch_replay(graph: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    """An update that was captured in a CUDA graph happens whenever that is replayed."""
    outcome = yield
    if outcome.error is None:
        for source in _captured_updates.get(graph) or ():
            evaluation.see_backward()
            _probe.source_step(*source)


def _watch_profiler(*_: Any, **__: Any) -> hooks.Watch:
    _probe.source_step(_PROFILER_INSTANCE, "profiler.step")
    yield


def _calling(function: Callable[..., Any]) -> Callable[..., Any]:
    def stepscope_hook(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)

    return stepscope_hook


def _watch_in_place(step: Any) -> None:
    """Make this very function call our hook, since a scheduler has its own reference to it.

    PyTorch's wrapper has one free variable, and so has the code that takes its place.
    """
    (cell,) = step.__closure__
    code, inner = step.__code__, cell.cell_contents
    copy = types.FunctionType(code, step.__globals__, closure=(types.CellType(inner),))
    hook = PART.watched(copy, _watch_update)
    caller = _calling(hook)
    hooks.hide_from_compiler(caller)
    _undo.later(setattr, cell, "cell_contents", inner)
    _undo.later(setattr, step, "__code__", code)
    cell.cell_contents, step.__code__ = hook, caller.__code__


def watch_classes_in_use(classes: Iterable[type]) -> None:
    """For those that have had an optimizer before there was a hook."""
    wrapped = inspect.unwrap(torch.optim.Optimizer.profile_hook_step)(print).__code__
    for kind in classes:
        step = vars(kind).get("step")
        while inspect.isfunction(step) and step.__code__ is not wrapped:
            step = getattr(step, "__wrapped__", None)
        if inspect.isfunction(step):
            _watch_in_place(step)


def install() -> None:
    global _reports  # noqa: PLW0603 (a process has one loop)
    _reports = itertools.count(1)
    _names.named.clear()
    # Each class gets its step wrapped by this, when its first optimizer is made.
    wrap_step = torch.optim.Optimizer.profile_hook_step

    @functools.wraps(wrap_step)
    def profile_hook_step(step: Callable[..., Any]) -> Callable[..., Any]:
        return PART.watched(wrap_step(step), _watch_update)

    _undo.replace(torch.optim.Optimizer, "profile_hook_step", staticmethod(profile_hook_step))
    PART.watch(torch.amp.GradScaler, "step", _watch_scaler)
    for subject, owner, name, watcher in (
        ("torch.profiler's steps", torch.profiler.profile, "step", _watch_profiler),
        ("CUDA graphs", torch.cuda.CUDAGraph, "capture_end", _watch_capture_end),
        ("CUDA graphs", torch.cuda.CUDAGraph, "capture_begin", _watch_capture_begin),
        ("CUDA graphs", torch.cuda.CUDAGraph, "replay", _watch_replay),
        ("backward passes", torch.autograd, "_engine_run_backward", _watch_backward),
    ):
        part = hooks.Part(subject)
        part.attempt(part.watch, owner, name, watcher)
