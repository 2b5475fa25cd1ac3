"""Learns the rank from torch.distributed, for launchers that do not put it in the environment."""

from __future__ import annotations

import os
from typing import Any

import torch

from stepscope import _probe
from stepscope._pytorch import hooks

PART = hooks.Part("the rank")


def _watch_default_group(group: Any) -> hooks.Watch:
    if group is not None:
        for key, value in (("rank", group.rank()), ("world_size", group.size())):
            _probe.describe_process(key, value)
            os.putenv(f"STEPSCOPE_{key.upper()}", str(value))  # For spawned loader workers.
    yield


def install() -> None:
    if torch.distributed.is_available():
        PART.watch(torch.distributed.distributed_c10d, "_update_default_pg", _watch_default_group)
