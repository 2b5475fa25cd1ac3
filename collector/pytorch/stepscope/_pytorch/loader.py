"""The DataLoader: the loop's waits, the workers' batches, and those held behind a slow one."""

from __future__ import annotations

import contextlib
import enum
import functools
import os
from collections.abc import Iterator
from typing import Any

from torch.utils.data import dataloader, get_worker_info
from torch.utils.data._utils import fetch

from stepscope import _native, _probe, _undo
from stepscope._probe import Span
from stepscope._pytorch import bridge, hooks, settings
from stepscope._pytorch.identities import ByIdentity

PART = hooks.Part("the data loader")
_QUEUE = hooks.Part("the loader's held batches")

_SPOOL_VARIABLE = "STEPSCOPE_SPOOL_BYTES"
_WORKERS_TO_A_SPOOL = 16

_spool_bytes = ""  # As the recorder gave it.
_iterators: ByIdentity[None] = ByIdentity()  # Those that the native hook knows.


class _Kind(enum.IntEnum):
    """The same as `Iterator::Kind` in probe/python/loop.h."""

    INSIDE_WORKER = 1
    PLAIN = 2
    WITH_WORKERS = 3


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


def _meet(iterator: Any) -> _Kind:
    _iterators.set(iterator, None, functools.partial(_native.forget_iterator, id(iterator)))
    if get_worker_info() is not None:
        return _Kind.INSIDE_WORKER
    settings.see_iterator(iterator)
    return _Kind.WITH_WORKERS if _QUEUE.attempt(_has_workers, iterator) else _Kind.PLAIN


def _has_workers(iterator: Any) -> bool:
    return isinstance(iterator, dataloader._MultiProcessingDataLoaderIter)


def _count_held_batches(iterator: Any) -> None:
    # A task is its worker's number, joined by its batch if that came before its turn.
    held = list(map(len, iterator._task_info.values())).count(2)
    _probe.counter("loader.held_batches", held)


def _categorize(batch: Any) -> None:
    bridge.categorize([batch], _probe.Category.INPUT)


@functools.cache
def _introduce_worker(number: int) -> None:
    _probe.name_thread(f"loader {number}")
    _probe.describe_process("loader_worker", number)


def _watch_new_fetcher(*_: Any, **__: Any) -> hooks.Watch:
    if (worker := get_worker_info()) is not None:
        _introduce_worker(worker.id)
    yield


def install() -> None:
    global _spool_bytes  # noqa: PLW0603
    _spool_bytes = os.environ.get(_SPOOL_VARIABLE, "")
    _undo.later(_iterators.clear)
    PART.answer("meet_iterator", _meet)
    PART.answer("categorize_batch", _categorize)
    _QUEUE.answer("count_held_batches", _count_held_batches)
    PART.watch(dataloader.DataLoader, "__iter__", _watch_start)
    PART.watch(dataloader._BaseDataLoaderIter, "__next__", _native.request_batch)
    PART.watch(fetch._BaseDatasetFetcher, "__init__", _watch_new_fetcher)
    PART.watch(fetch._MapDatasetFetcher, "fetch", _native.fetch_batch)
    PART.watch(fetch._IterableDatasetFetcher, "fetch", _native.fetch_batch)
