"""Finds what a program has made before its recording began: tensors, optimizers and wrappers.

They are looked up among the garbage collector's objects, so a tensor that only C++ holds is missed.
On a GPU, gpu.py has listed all blocks by then, and they only get their categories here.
"""

from __future__ import annotations

import gc
import itertools
import sys
from collections.abc import Iterable
from typing import Any

import torch

from stepscope._probe import Category
from stepscope._pytorch import bridge, groups, hooks, ranks, steps, wrappers

PART = hooks.Part("what was made before the recording")

_TENSOR = ("torch", "Tensor")
_OPTIMIZER = ("torch.optim", "Optimizer")
_MESH = ("torch.distributed.device_mesh", "DeviceMesh")


def _classes_of(module: str, name: str) -> list[type]:
    """Return a class and all that derive from it, or none if its module is not imported."""
    base = getattr(sys.modules.get(module), name, None)
    classes: list[type] = [] if base is None else [base]
    for kind in classes:
        classes.extend(type.__subclasses__(kind))
    return list({id(kind): kind for kind in classes}.values())


def _find_instances(classes: Iterable[type]) -> list[Any]:
    # No Python code runs while all objects are held, and so no other thread does. One that is
    # still filling a tuple would fail on our reference to it.
    wanted = {id(kind) for kind in classes}
    objects, same = itertools.tee(itertools.chain.from_iterable(map(gc.get_objects, [None])))
    return list(itertools.compress(objects, map(wanted.__contains__, map(id, map(type, same)))))


def _count_tensors(tensors: list[Any], optimizers: list[Any]) -> None:
    # A wrapper's inner tensors are among the others.
    tensors = [each for each in tensors if not hasattr(type(each), "__tensor_flatten__")]
    with torch._C.DisableTorchFunction():
        gradients = [each.grad for each in tensors if each.is_leaf]
    parameters = [each for each in tensors if issubclass(type(each), torch.nn.Parameter)]
    bridge.categorize(parameters, Category.PARAMETER)
    bridge.categorize(gradients, Category.GRADIENT)
    for optimizer in optimizers:
        if "param_groups" in vars(optimizer):  # Its constructor may have failed.
            steps.categorize_tensors_of(optimizer)
    bridge.categorize(tensors, Category.UNKNOWN)


def catch_up() -> None:
    classes = {each: _classes_of(*each) for each in (_TENSOR, _OPTIMIZER, _MESH, *wrappers.CLASSES)}
    steps.PART.attempt(steps.watch_classes_in_use, classes[_OPTIMIZER])
    found = _find_instances(itertools.chain(*classes.values()))

    def instances_of(module: str, name: str) -> list[Any]:
        ids = {id(kind) for kind in classes[module, name]}
        return [each for each in found if id(type(each)) in ids] if ids else []

    distributed = torch.distributed
    if distributed.is_available() and distributed.is_initialized():
        ranks.PART.attempt(ranks.join, distributed.get_rank(), distributed.get_world_size())
        groups.PART.attempt(groups.catch_up, instances_of(*_MESH))
        wrappers.PART.attempt(wrappers.catch_up, instances_of)
    _count_tensors(instances_of(*_TENSOR), instances_of(*_OPTIMIZER))
