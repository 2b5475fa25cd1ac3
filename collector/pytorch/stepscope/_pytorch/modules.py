"""Gives modules their paths, when the bridge first finds one on a thread's stack."""

from __future__ import annotations

import ctypes
import functools
import itertools
import sys
from collections.abc import Iterator, Sequence
from ctypes import c_bool, c_char_p, c_uint32, c_uint64, c_void_p
from typing import Any

import torch

from stepscope import _places, _probe, _undo
from stepscope._pytorch import bridge, hooks
from stepscope._pytorch.identities import ByIdentity, Names

PART = hooks.Part("modules")
_COPIES = hooks.Part("the category of copied models")

# These only run the module inside them, and take its name.
_WRAPPERS = {
    "OptimizedModule": "_orig_mod",
    "DistributedDataParallel": "module",
    "DataParallel": "module",
    "FullyShardedDataParallel": "_fsdp_wrapped_module",
}
# A number says nothing of a module, so its class is noted too. Each worker repeats such notes.
_MOST_TYPES = 512


class _Directory:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._tell_bridge = _probe.declare(
            library, "stepscope_bridge_name_module", c_void_p, c_uint32
        )
        self._paths: ByIdentity[str] = ByIdentity()
        self._typed = itertools.count()
        self.roots = Names()

    def add_stack(self, called: Sequence[Any], arguments: Sequence[Any]) -> None:
        """Both are innermost first."""
        caller_path = None
        for module in reversed(called):
            if self._paths.get(module) is None:
                if caller_path is None:
                    root = self._find_owner(module, arguments)
                    self._add_tree(root, self.roots.of(_unwrapped(root)))
                else:
                    self._add_tree(module, f"{caller_path}.{type(module).__name__}")
            caller_path = self._paths.get(module)

    def forget_all(self) -> None:
        for module, _ in self._paths.items():
            self._tell_bridge(id(module), 0)
        self._paths.clear()

    def _find_owner(self, module: Any, arguments: Sequence[Any]) -> Any:
        """A model need not be called itself: Lightning calls its training_step."""
        for candidate in reversed(arguments):
            is_new = issubclass(type(candidate), torch.nn.Module) and not self._paths.get(candidate)
            if is_new and any(each is module for each, _ in _walk(candidate, "", set())):
                return candidate
        return module

    def _add_tree(self, root: Any, root_path: str) -> None:
        for module, path in _walk(root, root_path, set()):
            if self._paths.get(module) is None:
                self._paths.set(module, path, functools.partial(self._tell_bridge, id(module), 0))
                self._tell_bridge(id(module), _probe.site(_probe.Kind.MODULE, path))
                if path.rpartition(".")[2].isdecimal() and next(self._typed) < _MOST_TYPES:
                    _probe.describe_process(f"module {path}", type(module).__name__)
        _categorize_weights(root)


def _table(module: Any, name: str) -> list[tuple[str, Any]]:
    """Return a module's children, parameters or buffers, without running any code of the user's."""
    return list(vars(module).get(name, {}).items())


def _walk(module: Any, path: str, seen: set[int]) -> Iterator[tuple[Any, str]]:
    if module is None or id(module) in seen:
        return
    seen.add(id(module))
    yield module, path
    for name, child in _table(module, "_modules"):
        is_wrapped = name == _WRAPPERS.get(type(module).__name__)
        yield from _walk(child, path if is_wrapped else f"{path}.{name}", seen)


def _unwrapped(module: Any) -> Any:
    inner = dict(_table(module, "_modules")).get(_WRAPPERS.get(type(module).__name__, ""))
    return module if inner is None else _unwrapped(inner)


def _categorize_weights(root: Any) -> None:
    tables = (
        _table(m, name) for m, _ in _walk(root, "", set()) for name in ("_parameters", "_buffers")
    )
    bridge.categorize((tensor for _, tensor in itertools.chain(*tables)), _probe.Category.PARAMETER)


_directories: list[_Directory] = []  # One, once installed.


def categorize_all_weights() -> None:
    """For those that have been moved or replaced since their module was first called."""
    for directory in _directories:
        for root, _ in directory.roots.named.items():
            _categorize_weights(root)


def _watch_copy(module: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    """A copy of a model, such as an average of its weights, may never be called."""
    yield
    tables = itertools.chain(_table(module, "_parameters"), _table(module, "_buffers"))
    bridge.categorize((tensor for _, tensor in tables), _probe.Category.PARAMETER)


def _name_modules(called: Sequence[Any], arguments: Sequence[Any]) -> bool:
    PART.attempt(_directories[0].add_stack, called, arguments)
    return PART.is_on


@functools.cache
def _tell_of_libraries(library: ctypes.CDLL) -> None:
    for mark in _places.LIBRARY_MARKS:
        _probe.declare(library, "stepscope_bridge_add_library", c_char_p)(_probe.encode(mark))


def install() -> None:
    if bridge.library is None:
        return
    _COPIES.attempt(_COPIES.watch, torch.nn.Module, "__setstate__", _watch_copy)
    know_python = bridge.library.stepscope_bridge_know_python
    know_python.restype = c_bool
    if not know_python(c_uint64(sys.hexversion)):
        _probe.report_omission("source lines and modules are not recorded: this Python is unknown")
        return
    _directories[:] = [_Directory(bridge.library)]
    _undo.later(_directories[0].forget_all)
    _tell_of_libraries(bridge.library)
    hooks.hide_from_compiler(_name_modules)
    read_frames = _probe.declare(bridge.library, "stepscope_bridge_read_frames", c_void_p, c_void_p)
    read_frames(id(torch.nn.Module._wrapped_call_impl.__code__), id(_name_modules))
    # The interpreter frees the frames of daemon threads while they may still run operators.
    _undo.at_end(read_frames, None, None)
