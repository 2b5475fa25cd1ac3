"""The DataLoader: the loop's waits, the workers' batches, and those held behind a slow one."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

from torch.utils.data import dataloader, get_worker_info
from torch.utils.data._utils import fetch

from stepscope import _probe, _undo
from stepscope._probe import Role, Span
from stepscope._pytorch import bridge, evaluation, hooks, loop, padding, settings
from stepscope._pytorch.identities import ByIdentity

PART = hooks.Part("the data loader")
_QUEUE = hooks.Part("the loader's held batches")

_SPOOL_VARIABLE = "STEPSCOPE_SPOOL_BYTES"
_WORKERS_TO_A_SPOOL = 16

_spool_bytes = ""  # As the recorder gave it.
# The iterators whose latest batch the loop is still using. One that dies has been left.
_in_use: ByIdentity[bool] = ByIdentity()


@contextlib.contextmanager
def _small_spools() -> Iterator[None]:
    """Give new processes a worker's spool. To the probe, a spawned worker is like any program."""
    if _spool_bytes.isdecimal():
        os.environ[_SPOOL_VARIABLE] = str(int(_spool_bytes) // _WORKERS_TO_A_SPOOL)
    try:
        yield
    finally:
        os.environ[_SPOOL_VARIABLE] = _spool_bytes


def _watch_start(loader: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    if get_worker_info() is None:
        settings.see_loader(loader)
    with Span("DataLoader start"), _small_spools():
        yield


def _watch_request(iterator: Any) -> hooks.Watch:
    # A dataset may have a loader of its own, whose batches are no steps.
    is_of_loop = get_worker_info() is None
    if is_of_loop:
        settings.see_iterator(iterator)
    if _in_use.pop(iterator) and not evaluation.tracker.holds_batch():
        loop.see_batch()
        _probe.batch_done()
    with Span("DataLoader wait", Role.LOADER_WAIT), bridge.activity(bridge.Activity.LOADING):
        try:
            loop.loading_threads.add(threading.get_ident())
            outcome = yield
        finally:
            loop.loading_threads.discard(threading.get_ident())
        evaluation.see_request(was_last=outcome.error is not None)
        if outcome.error is not None or not is_of_loop:
            return
        _QUEUE.attempt(_count_held_batches, iterator)
    if not evaluation.tracker.holds_batch():
        padding.see_batch(outcome.result)
    _in_use.set(iterator, True, _probe.batch_done)
    # No allocator of this process has seen the memory that a worker shares.
    bridge.categorize([outcome.result], _probe.Category.INPUT)


def _count_held_batches(iterator: Any) -> None:
    if isinstance(iterator, dataloader._MultiProcessingDataLoaderIter):
        # A task is its worker's number, joined by its batch if that came before its turn.
        held = sum(len(task) == 2 for task in iterator._task_info.values())
        _probe.counter("loader.held_batches", held)


@functools.cache
def _introduce_worker(number: int) -> None:
    _probe.name_thread(f"loader {number}")
    _probe.describe_process("loader_worker", number)


def _watch_fetch(*_: Any, **__: Any) -> hooks.Watch:
    worker = get_worker_info()
    if worker is not None:
        _introduce_worker(worker.id)
    with Span("DataLoader fetch", Role.LOADER_WORK), bridge.activity(bridge.Activity.LOADING):
        yield


def install() -> None:
    global _spool_bytes  # noqa: PLW0603
    _spool_bytes = os.environ.get(_SPOOL_VARIABLE, "")
    _undo.later(_in_use.clear)
    PART.watch(dataloader.DataLoader, "__iter__", _watch_start)
    PART.watch(dataloader._BaseDataLoaderIter, "__next__", _watch_request)
    PART.watch(fetch._MapDatasetFetcher, "fetch", _watch_fetch)
    PART.watch(fetch._IterableDatasetFetcher, "fetch", _watch_fetch)
