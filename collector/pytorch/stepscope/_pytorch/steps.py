"""Steps from optimizers and from torch.profiler, and the backward pass that comes before them."""

from __future__ import annotations

import functools
import inspect
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from stepscope import _native, _probe, _undo
from stepscope._probe import Category, Role
from stepscope._pytorch import bridge, gpu_pace, hooks, modules
from stepscope._pytorch.identities import ByIdentity, Names

PART = hooks.Part("optimizers' steps")

_PROFILER_INSTANCE = 0


class _Thread(threading.local):
    def __init__(self) -> None:
        self.capture: Any = None  # The CUDA graph that is being captured.


_thread = _Thread()
_names = Names()
_instances: dict[str, int] = {}
_captured_updates: ByIdentity[list[tuple[int, bytes]]] = ByIdentity()  # By graph.
_plain: ByIdentity[None] = ByIdentity()  # Takes the dead out of `_native.plain_sources`.
# The native hook borrows its values, which another thread must therefore never free.
_lasting_sources: dict[tuple[int, bytes], tuple[int, bytes]] = {}


def categorize_tensors_of(optimizer: Any) -> None:
    bridge.categorize(_parameters_of(optimizer), Category.PARAMETER)
    bridge.categorize(_gradients_of(optimizer), Category.GRADIENT)
    bridge.categorize(_state_of(optimizer), Category.OPTIMIZER_STATE)


def _report(optimizer: Any, is_checkup: int) -> None:
    """The native hook reports most updates itself, once this has told it their source."""
    is_categorized = is_checkup or _probe.wants_detail()
    if is_categorized:
        categorize_tensors_of(optimizer)
    if is_checkup:
        modules.PART.attempt(modules.categorize_all_weights)
        gpu_pace.PART.attempt(gpu_pace.follow, _parameters_of(optimizer))
    # An optimizer that replaces a dead one takes its name, and so goes on with its count.
    instance = _instances.setdefault(_names.of(optimizer), len(_instances) + 1)
    source = (instance, f"optimizer {type(optimizer).__name__}".encode(errors="replace"))
    if not gpu_pace.capturing_threads and id(optimizer) not in _native.plain_sources:
        forget = functools.partial(_native.plain_sources.pop, id(optimizer), None)
        _plain.set(optimizer, None, forget)
        _native.plain_sources[id(optimizer)] = _lasting_sources.setdefault(source, source)
    if _thread.capture is None:
        _native.source_step(*source)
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


def _site_of_update(optimizer: Any) -> int:
    name = f"Optimizer.step#{type(optimizer).__name__}.step"
    return _probe.site_at_users_line(name, Role.OPTIMIZER_STEP)


def _watch_capture_begin(graph: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    gpu_pace.capturing_threads.add(threading.get_ident())
    _native.plain_sources.clear()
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
            _native.see_backward()
            _native.source_step(*source)


def _watch_profiler(*_: Any, **__: Any) -> hooks.Watch:
    _native.source_step(_PROFILER_INSTANCE, b"profiler.step")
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
    hook = PART.watched(copy, _native.update)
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
    _names.named.clear()
    _undo.later(_native.plain_sources.clear)
    PART.answer("report_update", _report)
    PART.answer("categorize", categorize_tensors_of)
    PART.answer("site_of_update", _site_of_update)
    # Each class gets its step wrapped by this, when its first optimizer is made.
    wrap_step = torch.optim.Optimizer.profile_hook_step

    @functools.wraps(wrap_step)
    def profile_hook_step(step: Callable[..., Any]) -> Callable[..., Any]:
        return PART.watched(wrap_step(step), _native.update)

    _undo.replace(torch.optim.Optimizer, "profile_hook_step", staticmethod(profile_hook_step))
    PART.watch(torch.amp.GradScaler, "step", _native.scale_update)
    for subject, owner, name, watcher in (
        ("torch.profiler's steps", torch.profiler.profile, "step", _watch_profiler),
        ("CUDA graphs", torch.cuda.CUDAGraph, "capture_end", _watch_capture_end),
        ("CUDA graphs", torch.cuda.CUDAGraph, "capture_begin", _watch_capture_begin),
        ("CUDA graphs", torch.cuda.CUDAGraph, "replay", _watch_replay),
        ("backward passes", torch.autograd, "_engine_run_backward", _native.differentiate),
    ):
        part = hooks.Part(subject)
        part.attempt(part.watch, owner, name, watcher)
