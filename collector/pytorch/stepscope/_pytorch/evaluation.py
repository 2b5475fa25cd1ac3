"""Evaluation: the stretches in which a job that trains runs its model without training it.

No module's call is hooked, since every step would pay for that and torch.compile would see it. A
stretch opens with `eval()`, and ends with the last `no_grad` block or pass over a loader before the
next `train()` or backward pass. A `no_grad` block alone can be one too. A teacher, a target
network, a rollout and a metric look the same while they run, so a stretch is judged only once
training has gone on, and its span is written then. A trainer's own evaluation needs no judging.
"""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

import torch

from stepscope import _places, _probe, _undo
from stepscope._probe import Kind, Role, ticks
from stepscope._pytorch import hooks, loop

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
# A loader that reads one batch ahead makes two requests for the first step of an epoch.
_FEWEST_REQUESTS = 3
# A job that only infers never comes to judge its stretches.
_MOST_KEPT = 256

Stack = tuple[tuple[CodeType, int], ...]  # The user's frames with their lines, innermost first.


@dataclass
class _Stretch:
    stack: Stack
    start: int
    end: int = 0  # Until something shows that the model has run.
    requests: int = 0
    has_telling_name: bool = False
    is_in_pieces: bool = False
    ends_with_train: bool = False
    trainer: str | None = None


def _begin_stretch(start: int) -> _Stretch:
    stack = []
    name = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if _places.is_users(code.co_filename):
            stack.append((code, frame.f_lineno or 0))
            name = name or code.co_name
        elif name is None and code.co_name == "decorate_context":  # @torch.no_grad()
            name = getattr(frame.f_locals.get("func"), "__name__", None)
        frame = frame.f_back
    return _Stretch(tuple(stack), start, has_telling_name=_is_telling(name or ""))


@functools.lru_cache(maxsize=1024)
def _is_telling(function: str) -> bool:
    return _EVALUATING_NAME.match(" ".join(_WORD.findall(function)).lower()) is not None


class _Tracker:
    """Only the loop's thread calls it. Times are in the probe's ticks."""

    def __init__(self) -> None:
        self.has_trained = False
        self.open: _Stretch | None = None
        self.closed: list[_Stretch] = []
        self._saves: list[tuple[int, int]] = []
        self._is_announced = False
        self._requests = 0
        self._without_grad: tuple[int, int] | None = None  # Since which time and request.
        self._training_code: set[CodeType] = set()
        self._before_training: set[Stack] = set()
        # The stacks of the stretches since the latest backward pass, and since the one before.
        self._recent: set[Stack] = set()
        self._previous: set[Stack] = set()
        self._latest_backward = 0
        self._paused = 0  # Since then.
        self._latest_pass = 0
        self._usual_pass = 0  # From one backward pass to the next, less the stretches.

    def see_mode(self, trains: bool) -> None:
        if self.is_in_trainer():
            return
        now = ticks()
        if not trains:
            self._close()
            self.open = self._continue(_begin_stretch(now))
            self._announce(self.open.stack not in self._previous)
        elif self.open is not None:
            # A function that only evaluates does so until it switches back.
            function = self.open.stack[:1]
            caller = _begin_stretch(now).stack[:1]
            is_own = function and caller and function[0][0] is caller[0][0]
            if not self.open.end or self._without_grad or (is_own and not self._trains(function)):
                self.open.end = now
            self.open.ends_with_train = True
            self._close()

    def see_grad(self, is_enabled: bool) -> None:
        if not is_enabled:
            self._without_grad = (ticks(), self._requests)
            return
        block, self._without_grad = self._without_grad, None
        if self.open is not None:
            self.open.end = ticks()
        elif block is not None and self._usual_pass:
            start, requests, now = block[0], self._requests - block[1], ticks()
            if requests >= _FEWEST_REQUESTS or now - start > self._usual_pass:
                self._close_block(start, now, requests)

    def see_request(self, was_last: bool) -> None:
        self._requests += 1
        if self.open is not None:
            self.open.requests += 1
            if was_last:
                self.open.end = ticks()

    def holds_batch(self) -> bool:
        """Whether the batch that the loop took last went to an evaluation."""
        if self.open is not None:
            return self.has_trained and self.open.requests > 0
        block = self._without_grad
        return self.has_trained and block is not None and self._requests > block[1]

    def is_in_trainer(self) -> bool:
        return self.open is not None and self.open.trainer is not None

    def watch_trainer(self, name: str) -> hooks.Watch:
        if self.is_in_trainer() or not loop.is_here():
            return
        self._close()
        self.open = stretch = _begin_stretch(ticks())
        stretch.trainer = name
        self._announce(True)
        yield
        stretch.end = ticks()
        self._without_grad = None
        self._close()
        self.settle()

    def leave_out(self, start: int) -> None:
        """A save, from then until now."""
        now = ticks()
        self._paused += now - start
        if self.open is not None or self.closed:
            self._saves = [*self._saves[-_MOST_KEPT:], (start, now)]

    def see_backward(self) -> None:
        if self.open is not None:
            if self.is_in_trainer():
                return
            self._close()
        now = ticks()
        if self.has_trained:
            latest = now - self._latest_backward - self._paused
            self._usual_pass = self._latest_pass if 0 < self._latest_pass < latest else latest
            self._latest_pass = latest
        if self.closed or not self.has_trained:
            self._training_code = {code for code, _ in _begin_stretch(now).stack}
            self._judge_closed()
        if self._recent or self._previous:
            self._previous, self._recent = self._recent, set()
        self.has_trained = True
        self._latest_backward, self._paused, self._without_grad = now, 0, None

    def settle(self) -> None:
        if self.has_trained:
            self._judge_closed()

    def finish(self) -> None:
        self._close()
        self.settle()

    def _announce(self, is_evaluating: bool) -> None:
        """The recorder must know now, since a long evaluation is no hang."""
        if is_evaluating != self._is_announced:
            self._is_announced = is_evaluating
            _probe.counter("stepscope.evaluating", is_evaluating)

    def _trains(self, stack: Stack) -> bool:
        return stack[0][0] in self._training_code

    def _close_block(self, start: int, end: int, requests: int) -> None:
        stretch = _begin_stretch(start)
        # With the model in training mode, it could as well be an average of weights or a log.
        if requests >= _FEWEST_REQUESTS or stretch.has_telling_name:
            self.open = self._continue(stretch)
            self.open.end = end
            self.open.requests += requests
            self.open.ends_with_train = True
            self._close()

    def _continue(self, stretch: _Stretch) -> _Stretch:
        """A loop may switch the mode for each batch."""
        if not self.has_trained and len(self._before_training) < _MOST_KEPT:
            self._before_training.add(stretch.stack[:1])
        if not self.closed or self.closed[-1].stack != stretch.stack:
            return stretch
        earlier = self.closed.pop()
        self._paused -= earlier.end - earlier.start
        earlier.is_in_pieces, earlier.end = True, 0
        return earlier

    def _close(self) -> None:
        stretch, self.open = self.open, None
        self._announce(False)
        if stretch is not None and stretch.end:
            self._paused += stretch.end - stretch.start
            self.closed = [*self.closed[-_MOST_KEPT:], stretch]

    def _is_evaluation(self, stretch: _Stretch) -> bool:
        if stretch.trainer is not None:
            return True
        if not self.has_trained:  # It may as well prepare the data, or gather experience.
            return stretch.has_telling_name and stretch.ends_with_train
        if stretch.requests >= _FEWEST_REQUESTS:
            return True
        length = stretch.end - stretch.start
        is_in_every_step = stretch.stack in self._previous
        if is_in_every_step and not (stretch.ends_with_train and length > 2 * self._usual_pass):
            return False
        if stretch.has_telling_name:
            return True
        # What the first update has needed is part of training.
        is_needed = stretch.stack[:1] in self._before_training
        return not is_needed and not stretch.is_in_pieces and length > self._usual_pass

    def _judge_closed(self) -> None:
        closed, self.closed = self.closed, []
        for stretch in closed:
            if self._is_evaluation(stretch):
                self._write(stretch)
            self._recent.add(stretch.stack)
        if self.open is None:
            self._saves = []

    def _write(self, stretch: _Stretch) -> None:
        # The training loop's own line decides how often it comes.
        calls = [each for each in stretch.stack if each[0] in self._training_code] or stretch.stack
        place = (calls[0][0].co_filename, calls[0][1]) if calls else (None, 0)
        site = _probe.site(Kind.RANGE, stretch.trainer or "evaluation", Role.EVALUATION, *place)
        start = stretch.start
        for save_start, save_end in (*self._saves, (stretch.end, stretch.end)):
            if start < min(save_start, stretch.end):
                _probe.past_span(site, start, min(save_start, stretch.end))
            start = max(start, save_end)


tracker = _Tracker()


def _tell(event: Callable[..., None], *arguments: Any) -> None:
    if loop.is_at_work_here():
        PART.attempt(event, tracker, *arguments)


def _watch_modes() -> None:
    train = torch.nn.Module.train
    switching: list[Any] = []  # The outermost module, while it passes the mode on to its children.

    @functools.wraps(train)
    def stepscope_hook(self: Any, mode: bool = True) -> Any:
        if hooks.is_being_traced() or switching or (mode and tracker.open is None):
            return train(self, mode)
        _tell(_Tracker.see_mode, mode is not False)
        try:
            switching.append(self)
            return train(self, mode)
        finally:
            switching.clear()

    hooks.hide_from_compiler(stepscope_hook, with_callees=True)
    hooks.replace(torch.nn.Module, "train", stepscope_hook)


def _watch_grad(owner: Any, name: str) -> None:
    switch = getattr(owner, name)
    is_enabled = torch.is_grad_enabled

    @functools.wraps(switch)
    def stepscope_hook(*arguments: Any, **options: Any) -> Any:
        # Every update switches twice, and is no evaluation.
        if hooks.is_being_traced() or loop.is_updating:
            return switch(*arguments, **options)
        was_enabled = is_enabled()
        result = switch(*arguments, **options)
        if is_enabled() is not was_enabled:
            _tell(_Tracker.see_grad, not was_enabled)
        return result

    hooks.hide_from_compiler(stepscope_hook, with_callees=True)
    hooks.replace(owner, name, stepscope_hook)


def see_backward() -> None:
    _tell(_Tracker.see_backward)


def see_request(*, was_last: bool) -> None:
    _tell(_Tracker.see_request, was_last)


def _see_step() -> None:
    if tracker.closed:
        _tell(_Tracker.settle)


def install() -> None:
    _Tracker.__init__(tracker)
    _watch_modes()
    # `no_grad` goes through the first. It cannot be hooked itself, since TorchScript compiles it.
    _watch_grad(torch.set_grad_enabled, "__init__")
    _watch_grad(torch.set_grad_enabled, "__exit__")
    _watch_grad(torch.inference_mode, "__enter__")
    _watch_grad(torch.inference_mode, "__exit__")
    for module, method, name in _OF_TRAINERS:
        hooks.Part(f"the evaluation of {module}").watch_when_imported(
            module, method, lambda *_, _name=name, **__: tracker.watch_trainer(_name)
        )
    _probe.before_step.append(_see_step)
    _undo.at_end(_tell, _Tracker.finish)


os.register_at_fork(after_in_child=functools.partial(_Tracker.__init__, tracker))
