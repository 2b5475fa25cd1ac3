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
        watch = _Watch(name, react)
        sys.meta_path.insert(0, watch)
        _undo.later(watch.end)


def _is_imported(name: str) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return name in sys.modules and not getattr(spec, "_initializing", False)


def _react_safely(name: str, react: Callable[[], None]) -> None:
    try:
        react()
    except Exception as error:
        print(f"stepscope: {name} is not recorded: {error!r}", file=sys.stderr)


class _Watch:
    """A finder that leaves the finding to the others, and only lends the module its loader."""

    def __init__(self, name: str, react: Callable[[], None]) -> None:
        self._name = name
        self._react: Callable[[], None] | None = react
        self._is_searching = False
        self._was_under_way = name in sys.modules

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # A module that was half imported when the watch began is noticed at the next import.
        if self._was_under_way and self._react is not None and _is_imported(self._name):
            self._fire()
        if name != self._name or self._react is None or self._is_searching:
            return None
        self._is_searching = True
        try:
            finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._is_searching = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec, self._fire)  # type: ignore[assignment]
        return spec

    def end(self) -> None:
        self._react = None
        # A new list, since another thread may be going through this one.
        sys.meta_path = [each for each in sys.meta_path if each is not self]

    # It stays in sys.meta_path, which another thread may be going through.
    def _fire(self) -> None:
        react, self._react = self._react, None
        if react is not None:
            _react_safely(self._name, react)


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
