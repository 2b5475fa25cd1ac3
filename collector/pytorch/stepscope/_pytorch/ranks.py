"""Learns the rank, which some launchers keep to themselves, and what DDP and FSDP allocate."""

from __future__ import annotations

import os
from typing import Any

import torch

from stepscope import _failures, _native, _probe, _undo
from stepscope._pytorch import hooks

PART = hooks.Part("the rank")
_BUCKETS = hooks.Part("the category of DDP's buckets")
_GATHERS = hooks.Part("the category of FSDP's gathered weights")

_C10D = "torch.distributed.distributed_c10d"

# The methods in which FSDP allocates whole weights, by their module.
_GATHERING = (
    ("torch.distributed.fsdp._flat_param", "FlatParamHandle.init_flat_param_attributes"),
    ("torch.distributed.fsdp._flat_param", "FlatParamHandle.pre_unshard"),
    ("torch.distributed.fsdp._flat_param", "FlatParamHandle.unshard"),
    ("torch.distributed.fsdp._fully_shard._fsdp_param_group", "FSDPParamGroup.unshard"),
    ("torch.distributed.fsdp._fully_shard._fsdp_param_group", "FSDPParamGroup.wait_for_unshard"),
)


def join(rank: int, world_size: int) -> None:
    for key, value in (("rank", rank), ("world_size", world_size)):
        _probe.describe_process(key, value)
        os.putenv(f"STEPSCOPE_{key.upper()}", str(value))  # For spawned loader workers.
        _undo.later(os.unsetenv, f"STEPSCOPE_{key.upper()}")
    _failures.joined_pid = os.getpid()
    _probe.describe_process("joined", os.getpid())


def _watch_joining(*arguments: Any, **options: Any) -> hooks.Watch:
    """A rank may wait here for ever, for one that has failed."""
    given = dict(zip(("backend", "init_method", "timeout", "world_size", "rank"), arguments))
    given.update(options)
    rank, world_size = (
        str(os.environ.get(key.upper(), "") if given.get(key, -1) == -1 else given[key])
        for key in ("rank", "world_size")
    )
    if rank.isdecimal() and world_size.isdecimal():
        join(int(rank), int(world_size))
    with _probe.Span("init_process_group"):  # A forked process has no spool before an event.
        yield


def _watch_default_group(group: Any) -> hooks.Watch:
    if group is not None:
        join(group.rank(), group.size())
    yield


def install() -> None:
    if torch.distributed.is_available():
        PART.watch(torch.distributed.distributed_c10d, "_update_default_pg", _watch_default_group)
        PART.watch_when_imported(_C10D, "init_process_group", _watch_joining)
        # DDP makes its buckets at first, and anew inside its second forward pass.
        reducer = torch.distributed.Reducer
        for method in ("__init__", "_rebuild_buckets"):
            _BUCKETS.attempt(_BUCKETS.watch, reducer, method, _native.make_buckets)
        for module, method in _GATHERING:
            _GATHERS.watch_when_imported(module, method, _native.gather_weights)
