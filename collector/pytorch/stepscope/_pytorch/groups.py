"""Describes the process groups to the trace, and names them to the bridge."""

from __future__ import annotations

import array
import collections
import functools
import itertools
import weakref
from collections.abc import Iterable
from ctypes import c_bool, c_char_p, c_int32, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import torch

from stepscope import _probe, _undo
from stepscope._pytorch import bridge, collectives, hooks, loop
from stepscope._pytorch.identities import ByIdentity

PART = hooks.Part("collectives")
_MESHES = hooks.Part("the names of a DeviceMesh's dimensions")

# The probe cuts a text at 4,096 bytes, and a list that was cut would name the wrong members.
_LONGEST_MEMBERS = 3800
_LONGEST_DESCRIPTION = 64


def runs_of(ranks: Iterable[int]) -> str:
    """Return "0-7" for these eight ranks, and "0-56/8" for every eighth."""
    runs: list[range] = []
    for rank in sorted(ranks):
        if runs and len(runs[-1]) == 1:
            runs[-1] = range(runs[-1].start, rank + 1, rank - runs[-1].start)
        elif runs and runs[-1][-1] + runs[-1].step == rank:
            runs[-1] = range(runs[-1].start, rank + 1, runs[-1].step)
        else:
            runs.append(range(rank, rank + 1))
    return ",".join(
        f"{run[0]}-{run[-1]}/{run.step}".removesuffix("/1") if len(run) > 1 else str(run[0])
        for run in runs
    )


@dataclass
class _Group:
    name: str
    members: str
    description: str

    def describe(self) -> None:
        members = self.members if len(self.members) <= _LONGEST_MEMBERS else ""
        text = f"{members}\n{self.description[:_LONGEST_DESCRIPTION]}"
        _probe.describe_process(f"group {self.name}", text)

    def says_nothing(self) -> bool:
        return self.description.removeprefix("mesh_dim_").isdecimal() or self.description in (
            "",
            "undefined",
            "mesh_default",
        )


class _Groups:
    """PyTorch knows a group's members only after it has registered the group. So they are read
    later: at the first collective of any new group, and from time to time as steps end."""

    def __init__(self) -> None:
        self._known: ByIdentity[_Group] = ByIdentity()
        self._worlds = itertools.count(1)
        self._suffix = ""
        self.meshes: collections.deque[weakref.ref[Any]] = collections.deque(maxlen=64)

    def begin_world(self) -> None:
        """PyTorch's names start over with each default group."""
        number = next(self._worlds)
        self._suffix = f"#{number}" if number > 1 else ""

    def forget_all(self) -> None:
        """The next block numbers its collectives from 1, whatever this rank has recorded."""
        for group, _ in self._known.items() if bridge.library is not None else ():
            _forget()(group._id())
        self._known.clear()
        self._worlds = itertools.count(1)
        self.meshes.clear()

    def add_new(self) -> None:
        world = torch.distributed.distributed_c10d._world
        for group, indexes in list(world.pg_group_ranks.items()):
            if isinstance(group, torch.distributed.ProcessGroup) and not self._known.get(group):
                members = sorted(indexes, key=indexes.get)
                self._add(group, world.pg_names[group], members, world.pg_backend_config[group])
        while self.meshes:
            _MESHES.attempt(self._name_after, self.meshes.pop()())

    def _add(self, group: Any, name: str, members: list[int], back_ends: str) -> None:
        description = getattr(group, "group_desc", "") if group._device_types else ""
        known = _Group(name + self._suffix, runs_of(members), description)
        known.describe()
        # A fake group meets nobody.
        if bridge.library is None or "fake" in back_ends or not 0 <= group.rank() < len(members):
            self._known.set(group, known)
            return
        self._known.set(group, known, functools.partial(_forget(), group._id()))
        ranks = array.array("i", members)
        types = (c_void_p, c_char_p, c_void_p, c_size_t, c_int32, c_bool)
        _probe.declare(bridge.library, "stepscope_bridge_name_group", *types)(
            group._id(),
            _probe.encode(known.name),
            *ranks.buffer_info(),
            group.rank(),
            "gloo" in back_ends or "mpi" in back_ends,
        )

    def _name_after(self, mesh: Any) -> None:
        """A mesh that takes the default group, or is given its groups, does not describe them."""
        for dimension in getattr(mesh, "mesh_dim_names", None) or ():
            try:
                known = self._known.get(mesh.get_group(dimension))
            except (AssertionError, LookupError, RuntimeError):
                return  # This rank is not in it, or its groups are gone.
            if known is not None and (known.says_nothing() or known.description == "default_pg"):
                known.description = f"mesh_{dimension}"
                known.describe()

    def note_use(self, group: Any, description: str) -> None:
        self.add_new()
        known = None if group is None else self._known.get(group)
        if known is not None and known.says_nothing():
            known.description = description
            known.describe()


_groups = _Groups()
note_use = _groups.note_use


@functools.cache
def _forget() -> Any:
    assert bridge.library is not None
    return _probe.declare(bridge.library, "stepscope_bridge_forget_group", c_void_p)


def _add_new_groups(*_: Any) -> None:
    PART.attempt(_groups.add_new)


@functools.cache
def _start() -> None:
    """A job without groups gets none of these hooks."""
    loop.checkups.append(_add_new_groups)
    if bridge.library is None:
        return
    hooks.hide_from_compiler(_add_new_groups)
    ask = _probe.declare(bridge.library, "stepscope_bridge_ask_for_groups", c_void_p)
    ask(id(_add_new_groups))
    _undo.at_end(ask, None)
    collectives.start(bridge.library, PART)


def _watch_registration(_: str, group: Any) -> hooks.Watch:
    _start()
    if bridge.library is not None:
        _forget()(group._id())
    yield


def _watch_default_group(group: Any) -> hooks.Watch:
    if group is not None:
        _groups.begin_world()
    yield


def _watch_mesh(mesh: Any, /, *_: Any, _init_backend: bool = True, **__: Any) -> hooks.Watch:
    if (yield).error is None:
        _groups.meshes.append(weakref.ref(mesh))
        if _init_backend:  # Any other is given its groups afterwards.
            _add_new_groups()


def catch_up(meshes: Iterable[Any]) -> None:
    """For a process that has joined its groups before the recording began."""
    _groups.begin_world()
    _start()
    _groups.meshes.extend(map(weakref.ref, meshes))
    _groups.add_new()


def install() -> None:
    _undo.later(_start.cache_clear)
    _undo.later(_groups.forget_all)
    if torch.distributed.is_available():
        c10d = torch.distributed.distributed_c10d
        PART.watch(c10d, "_register_process_group", _watch_registration)
        PART.watch(c10d, "_update_default_pg", _watch_default_group)
        mesh = "torch.distributed.device_mesh"
        _MESHES.watch_when_imported(mesh, "DeviceMesh.__init__", _watch_mesh)
