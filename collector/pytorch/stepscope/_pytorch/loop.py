"""Which thread trains, and whether it has begun. Only that thread's pauses hold up the job."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable

from stepscope import _probe, _undo

_STEPS_BETWEEN_CHECKUPS = 1024
# A trainer takes some batches ahead, so the slow first pass may come after as many.
_BATCHES_BEFORE_TRAINING = 4

thread = threading.main_thread().ident
steps = 0  # Reports of any source, or batches while there has been none.
_counts_batches = True
is_updating = False
loading_threads: set[int] = set()  # Those that are asking a loader for a batch.
# They run at the first step, and then ever more seldom, since a job settles early.
checkups: list[Callable[[], object]] = []


def is_here() -> bool:
    return threading.get_ident() == thread


def is_at_work_here() -> bool:
    """Not so while it runs a data set's code, whose saves and models only prepare the data."""
    return threading.get_ident() == thread and thread not in loading_threads


def see_step() -> None:
    global _counts_batches  # noqa: PLW0603 (a process has one loop)
    _counts_batches = False
    _advance()


def see_batch() -> None:
    if _counts_batches and is_here():
        _advance()
        if steps > _BATCHES_BEFORE_TRAINING:
            _probe.describe_loop()


def has_updated() -> bool:
    """Whether anything but a loader has reported a step."""
    return not _counts_batches


def _advance() -> None:
    global thread, steps  # noqa: PLW0603
    thread = threading.get_ident()
    steps += 1
    if steps & (steps - 1) == 0 or steps % _STEPS_BETWEEN_CHECKUPS == 0:
        for checkup in checkups:
            checkup()


def _start_over() -> None:
    global thread, steps, _counts_batches
    thread, steps, _counts_batches = threading.get_ident(), 0, True


def install() -> None:
    _probe.before_step.append(see_step)
    _undo.later(_start_over)
    _undo.later(checkups.clear)


os.register_at_fork(after_in_child=_start_over)
