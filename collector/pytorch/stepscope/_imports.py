"""Runs a function as soon as the program has imported a module, without importing it ourselves."""

from __future__ import annotations

import sys

from stepscope import _undo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def when_imported(name: str, react: Callable[[], None]) -> None:
    if _is_imported(name):
        _react_safely(name, react)
    else:
        _finder.watch(name, react)
        _undo.later(_finder.forget, name, react)


def _is_imported(name: str) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return name in sys.modules and not getattr(spec, "_initializing", False)


def _react_safely(name: str, react: Callable[[], None]) -> None:
    try:
        react()
    except Exception as error:
        print(f"stepscope: {name} is not recorded: {error!r}", file=sys.stderr)


class _Finder:
    """Leaves the finding to the others, and only lends a module its loader.

    One serves all modules, since Python asks each finder at each of the job's thousands of imports.
    """

    def __init__(self) -> None:
        self._reactions: dict[str, list[Callable[[], None]]] = {}
        self._under_way: list[str] = []  # Those that were half imported when their watch began.
        self._searching: set[str] = set()

    def watch(self, name: str, react: Callable[[], None]) -> None:
        self._reactions.setdefault(name, []).append(react)
        if name in sys.modules:
            self._under_way = [*self._under_way, name]
        if sys.meta_path[0] is not self:
            # A new list, since another thread may be going through this one.
            sys.meta_path = [self, *(each for each in sys.meta_path if each is not self)]

    def forget(self, name: str, react: Callable[[], None]) -> None:
        if others := [each for each in self._reactions.pop(name, ()) if each is not react]:
            self._reactions[name] = others
        if not self._reactions:
            sys.meta_path = [each for each in sys.meta_path if each is not self]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for begun in self._under_way:
            if _is_imported(begun):
                self._fire(begun)
        if name not in self._reactions or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec, lambda: self._fire(name))  # type: ignore[assignment]
        return spec

    def _fire(self, name: str) -> None:
        self._under_way = [each for each in self._under_way if each != name]
        for react in self._reactions.pop(name, ()):
            _react_safely(name, react)


_finder = _Finder()


class _Loader:
    def __init__(self, spec: ModuleSpec, after: Callable[[], None]) -> None:
        self._spec = spec
        self._real: Any = spec.loader
        self._after = after

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        if self._spec.loader is self:  # type: ignore[comparison-overlap]
            self._spec.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        self._after()
