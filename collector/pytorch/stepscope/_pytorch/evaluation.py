"""Tells the tracker of evaluation what the loop does. probe/python/evaluation.h has the method."""

from __future__ import annotations

import functools
import re
import sys
from types import FrameType
from typing import Any

import torch

from stepscope import _native, _places, _probe, _undo
from stepscope._pytorch import hooks

PART = hooks.Part("evaluation")

# A module, a method in it, and the name of its span.
_OF_TRAINERS = (
    ("transformers.trainer", "Trainer.evaluate", "transformers.Trainer evaluation"),
    (
        "lightning.pytorch.loops.evaluation_loop",
        "_EvaluationLoop.run",
        "lightning.Trainer evaluation",
    ),
    (
        "pytorch_lightning.loops.evaluation_loop",
        "_EvaluationLoop.run",
        "lightning.Trainer evaluation",
    ),
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Of a function's words, with spaces between them.
_EVALUATING_NAME = re.compile(
    r"eval|valid|test$|(?!.*\b(pre|re)?train).*\b(eval|valid|val\b|estimate loss)"
)


def _read_stack() -> tuple[int, bool, tuple[tuple[int, int, bytes | None], ...]]:
    """Return the members of a `Stack` of probe/python/stacks.h."""
    frames = []
    name = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if _places.is_users(code.co_filename):
            function = hash((code.co_filename, code.co_firstlineno, code.co_name))
            frames.append((function, frame.f_lineno or 0, _probe.encode(code.co_filename)))
            name = name or code.co_name
        elif name is None and code.co_name == "decorate_context":  # @torch.no_grad()
            name = getattr(frame.f_locals.get("func"), "__name__", None)
        frame = frame.f_back
    return hash(tuple(frames)), _is_telling(name or ""), tuple(frames)


@functools.lru_cache(maxsize=1024)
def _is_telling(function: str) -> bool:
    return _EVALUATING_NAME.match(" ".join(_WORD.findall(function)).lower()) is not None


def _watch_trainer(name: str) -> hooks.Watch:
    if _native.begin_trainers_evaluation(name.encode()):
        yield
        _native.end_trainers_evaluation()


def _watch_modes() -> None:
    train = torch.nn.Module.train
    is_being_traced, see_mode = hooks.is_being_traced, _native.see_mode
    switching: list[Any] = []  # The outermost module, while it passes the mode on to its children.

    @functools.wraps(train)
    def stepscope_hook(self: Any, mode: bool = True) -> Any:
        if is_being_traced() or switching:
            return train(self, mode)
        see_mode(mode)
        try:
            switching.append(self)
            return train(self, mode)
        finally:
            switching.clear()

    hooks.hide_from_compiler(stepscope_hook, with_callees=True)
    hooks.replace(torch.nn.Module, "train", stepscope_hook)


def _watch_no_grad() -> None:
    """`no_grad` goes through this. It cannot be hooked itself, since TorchScript compiles it.

    An agent enters one for each action, so this hook packs no arguments and asks nothing. The
    compiler knows the class itself, and would trace the hook only for a subclass.
    """
    kind = torch.set_grad_enabled
    switch, see_grad = kind.__init__, _native.see_grad

    @functools.wraps(switch)
    def stepscope_hook(self: Any, mode: bool) -> None:
        switch(self, mode)
        if type(self) is kind and mode is not self.prev:
            see_grad(mode)

    code = switch.__code__
    if code.co_varnames != ("self", "mode") or "prev" not in code.co_names:
        raise TypeError("this PyTorch's set_grad_enabled is not known")
    hooks.hide_from_compiler(stepscope_hook, with_callees=True)
    hooks.replace(kind, "__init__", stepscope_hook)


def _watch_grad(owner: Any, name: str) -> None:
    switch = getattr(owner, name)
    is_being_traced, see_grad = hooks.is_being_traced, _native.see_grad
    is_enabled = torch.is_grad_enabled

    @functools.wraps(switch)
    def stepscope_hook(*arguments: Any, **options: Any) -> Any:
        if is_being_traced():
            return switch(*arguments, **options)
        was_enabled = is_enabled()
        result = switch(*arguments, **options)
        if is_enabled() is not was_enabled:
            see_grad(not was_enabled)
        return result

    hooks.hide_from_compiler(stepscope_hook, with_callees=True)
    hooks.replace(owner, name, stepscope_hook)


def install() -> None:
    PART.answer("read_stack", _read_stack)
    _undo.at_end(_native.finish_evaluation)
    for module, method, name in _OF_TRAINERS:
        hooks.Part(f"the evaluation of {module}").watch_when_imported(
            module, method, lambda *_, _name=name, **__: _watch_trainer(_name)
        )
    _watch_modes()
    _watch_grad(torch.set_grad_enabled, "__exit__")
    _watch_grad(torch.inference_mode, "__enter__")
    _watch_grad(torch.inference_mode, "__exit__")
    _watch_no_grad()
