"""Learns the rank, which some launchers keep to themselves, and what DDP and FSDP allocate."""

from __future__ import annotations

import os
from typing import Any

import torch

from stepscope import _probe
from stepscope._pytorch import bridge, hooks

PART = hooks.Part("the rank")
_BUCKETS = hooks.Part("the category of DDP's buckets")
_GATHERS = hooks.Part("the category of FSDP's gathered weights")

# The methods in which FSDP allocates whole weights, by their module.
_GATHERING = (
    ("torch.distributed.fsdp._flat_param", "FlatParamHandle.init_flat_param_attributes"),
    ("torch.distributed.fsdp._flat_param", "FlatParamHandle.pre_unshard"),
    ("torch.distributed.fsdp._flat_param", "FlatParamHandle.unshard"),
    ("torch.distributed.fsdp._fully_shard._fsdp_param_group", "FSDPParamGroup.unshard"),
    ("torch.distributed.fsdp._fully_shard._fsdp_param_group", "FSDPParamGroup.wait_for_unshard"),
)


def _watch_default_group(group: Any) -> hooks.Watch:
    if group is not None:
        for key, value in (("rank", group.rank()), ("world_size", group.size())):
            _probe.describe_process(key, value)
            os.putenv(f"STEPSCOPE_{key.upper()}", str(value))  # For spawned loader workers.
    yield


def _watch_buckets(*_: Any, **__: Any) -> hooks.Watch:
    """DDP makes its buckets at first, and anew inside its second forward pass."""
    with bridge.activity(bridge.Activity.MAKING_BUCKETS):
        yield


def _watch_gather(*_: Any, **__: Any) -> hooks.Watch:
    with bridge.activity(bridge.Activity.GATHERING_WEIGHTS):
        yield


def install() -> None:
    if torch.distributed.is_available():
        PART.watch(torch.distributed.distributed_c10d, "_update_default_pg", _watch_default_group)
        for method in ("__init__", "_rebuild_buckets"):
            _BUCKETS.attempt(_BUCKETS.watch, torch.distributed.Reducer, method, _watch_buckets)
        for module, method in _GATHERING:
            _GATHERS.watch_when_imported(module, method, _watch_gather)
