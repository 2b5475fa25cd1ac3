"""Watches functions of PyTorch without changing what they do.

Only classes and modules are patched. Nothing is hung on a model, an optimizer or a tensor.
"""

from __future__ import annotations

import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Union

import torch

from stepscope import _imports, _native, _probe, _undo

_frames = torch._C._dynamo.eval_frame
_set_frame_compiler = _frames.set_eval_frame

# False, unless torch.compile is reading the caller's code to make a graph of it.
is_being_traced: Callable[[], bool] = torch.compiler.is_dynamo_compiling


@dataclass
class Outcome:
    result: Any = None
    error: BaseException | None = None


# Is called with the function's arguments, and yields once, while the function runs.
Watch = Generator[None, Outcome, None]
if TYPE_CHECKING:
    # A native hook takes its place where every step comes by.
    Watcher = Union[Callable[..., Watch], _native.Hook]


def hide_from_compiler(function: Callable[..., Any], *, with_callees: bool = False) -> None:
    """Keep a function that runs between two graphs from being compiled as one of its own."""
    if not hasattr(_frames, "set_code_exec_strategy"):  # Before PyTorch 2.7.
        _frames.skip_code(function.__code__)
        return
    action = _frames._FrameAction
    strategy = _frames._FrameExecStrategy(
        action.SKIP, action.SKIP if with_callees else action.DEFAULT
    )
    _frames.set_code_exec_strategy(function.__code__, strategy)


class _Builtin:
    """Stands for a module's built-in function, which does not become a method in a class."""

    def __init__(self, hook: Callable[..., Any], module: str) -> None:
        functools.update_wrapper(self, hook)
        self.__module__ = module
        self._hook = hook

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._hook(*arguments, **options)

    def __reduce__(self) -> str:
        return self._hook.__name__


def replace(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    is_builtin = inspect.ismodule(owner) and inspect.isbuiltin(getattr(owner, name))
    _undo.replace(owner, name, _Builtin(hook, owner.__name__) if is_builtin else hook)


def replace_in_script(plain: object, hook: object) -> None:
    """The script may have imported a function by its name before there was a hook."""
    script = sys.modules["__main__"]
    for name, value in vars(script).copy().items():
        if value is plain:
            _undo.replace(script, name, hook)


class Part:
    """Some hooks that are turned off together, at their first error, until the next block."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self.is_on = True

    def attempt(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Return what the action does, or None if it fails or the part is off."""
        if not self.is_on:
            return None
        compiler = _set_frame_compiler(None)
        try:
            return action(*arguments)
        except Exception as error:
            if _is_from_signal_handler(error):
                raise
            self.is_on = False
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            omission = f"stopped recording {self._subject}, after {cause}"
            _probe.report_omission(omission)
            _undo.later(_probe.omissions.pop, omission, None)
            _undo.later(setattr, self, "is_on", True)
            return None
        finally:
            _set_frame_compiler(compiler)

    def answer(self, callback: str, action: Callable[..., Any]) -> None:
        """Take over what the native hooks leave to Python under this name."""
        _undo.replace(_native.callbacks, callback, functools.partial(self.attempt, action))

    def watch(self, owner: Any, name: str, watcher: Watcher) -> None:
        replace(owner, name, self.watched(getattr(owner, name), watcher))

    def watch_when_imported(self, module: str, function: str, watcher: Watcher) -> None:
        """`function` may be "Class.method". Packages that export a function get the hook too."""

        def install() -> None:
            owner, _, name = function.rpartition(".")
            if owner:
                self.watch(getattr(sys.modules[module], owner), name, watcher)
                return
            plain = getattr(sys.modules[module], name)
            hook = self.watched(plain, watcher)
            package = module
            while package:
                if vars(sys.modules[package]).get(name) is plain:
                    _undo.replace(sys.modules[package], name, hook)
                package = package.rpartition(".")[0]
            replace_in_script(plain, hook)

        _imports.when_imported(module, lambda: self.attempt(install))

    def watched(self, function: Callable[..., Any], watcher: Watcher) -> Callable[..., Any]:
        observer = _Observer(self, watcher)
        _undo.later(setattr, observer, "is_over", True)  # Someone may have kept the hook.
        make = _native_hook if inspect.isbuiltin(watcher) else _python_hook
        hook = functools.wraps(function)(make(function, observer))
        hide_from_compiler(hook)
        return hook


def _native_hook(function: Callable[..., Any], observer: _Observer | None) -> Callable[..., Any]:
    """The compiler cannot trace a built-in of ours, so this much must be Python."""

    def stepscope_hook(*arguments: Any, **options: Any) -> Any:
        if is_being_traced() or observer is None or observer.is_over:
            return function(*arguments, **options)
        return observer.watcher(function, arguments, options)

    return stepscope_hook


def _python_hook(function: Callable[..., Any], observer: _Observer | None) -> Callable[..., Any]:
    def stepscope_hook(*arguments: Any, **options: Any) -> Any:
        if is_being_traced() or observer is None or observer.is_over:
            return function(*arguments, **options)
        watch = observer.part.attempt(observer.begin, arguments, options)
        try:
            result = function(*arguments, **options)
        except BaseException as error:
            observer.part.attempt(observer.finish, watch, None, error)
            raise
        observer.part.attempt(observer.finish, watch, result, None)
        return result

    return stepscope_hook


@dataclass
class _Observer:
    part: Part
    watcher: Callable[..., Any]
    is_over: bool = False

    def begin(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Watch:
        watch: Watch = self.watcher(*arguments, **options)
        next(watch, None)
        return watch

    def finish(self, watch: Watch, result: Any, error: BaseException | None) -> None:
        try:  # noqa: SIM105 (some run in every step, with cold caches)
            watch.send(Outcome(result, error))
        except StopIteration:
            pass

    def __reduce__(self) -> tuple[Any, ...]:
        """cloudpickle copies a script's own classes with their hooks, to be loaded without us."""
        return type(None), ()


def _is_from_signal_handler(error: Exception) -> bool:
    """A handler is the one kind of function that is handed the frame that it interrupts."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for outer, inner in zip(frames, frames[1:]):
        given = inspect.getargvalues(inner)
        values = [given.locals.get(name) for name in given.args]
        rest = given.locals.get(given.varargs or "")
        if any(value is outer for value in (*values, *(rest if type(rest) is tuple else ()))):
            return True
    return False


hide_from_compiler(Part.attempt)
hide_from_compiler(_Builtin.__call__)
