"""Finds the tokens in some of a loader's batches, for the bridge to count their padding."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator
from ctypes import c_bool, c_int64, c_void_p
from typing import Any

import torch

from stepscope import _probe
from stepscope._pytorch import bridge, hooks

PART = hooks.Part("the padding of batches")

_MOST_FIELDS = 16
# The surest sign comes first, each with the value that marks padding if that is known.
_PADS_BY_KEY = {"attention_mask": 0, "input_ids": None, "labels": -100}


def _fields(value: Any, key: str = "", depth: int = 2) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield the plain tensors with their keys, without running any code of the user's."""
    kind: Any = type(value)
    if issubclass(kind, collections.UserDict):  # Hugging Face's BatchEncoding is one.
        value = vars(value).get("data")
        kind = type(value)
    if kind is torch.Tensor:
        yield key, value
    elif depth > 0 and issubclass(kind, dict):
        for name, inner in itertools.islice(dict.items(value), _MOST_FIELDS):
            yield from _fields(inner, name if type(name) is str else "", depth - 1)
    elif depth > 0 and (kind is list or issubclass(kind, tuple)):
        members = value if kind is list else tuple.__iter__(value)
        for inner in itertools.islice(members, _MOST_FIELDS):
            yield from _fields(inner, key, depth - 1)


def _doubt(field: tuple[str, torch.Tensor]) -> tuple[bool, int]:
    """Put masks of booleans last, since True may mean a token or padding."""
    key, tensor = field
    return tensor.dtype is torch.bool, [*_PADS_BY_KEY, key].index(key)


def _count(batch: Any) -> None:
    assert bridge.library is not None
    count = _probe.declare(
        bridge.library, "stepscope_bridge_count_padding", c_void_p, c_bool, c_int64, result=c_bool
    )
    with torch._C.DisableTorchFunction():
        for key, tensor in sorted(_fields(batch), key=_doubt):
            pad = _PADS_BY_KEY.get(key)
            if count(tensor._cdata, pad is not None, pad or 0):
                return


def install() -> None:
    if bridge.library is not None:
        PART.answer("count_padding", _count)
        _probe.declare(bridge.library, "stepscope_bridge_restart_padding")()
        _probe.describe_process("records_padding", "true")
