"""Remembers things about objects by their identity, and keeps none of them alive."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from stepscope._pytorch.hooks import hide_from_compiler

Value = TypeVar("Value")


class ByIdentity(Generic[Value]):
    """Unlike a WeakKeyDictionary, it never calls an object's own __hash__ or __eq__."""

    def __init__(self, on_death: Callable[[int], None] = lambda _: None) -> None:
        self._entries: dict[int, tuple[weakref.ref[Any], Value]] = {}
        self._on_death = on_death

    def get(self, owner: object) -> Value | None:
        entry = self._entries.get(id(owner))
        return None if entry is None else entry[1]

    def set(self, owner: object, value: Value) -> None:
        key = id(owner)

        def forget(_: object) -> None:
            if self._entries.pop(key, None) is not None:
                self._on_death(key)

        hide_from_compiler(forget, with_callees=True)
        self._entries[key] = (weakref.ref(owner, forget), value)

    def pop(self, owner: object) -> Value | None:
        entry = self._entries.pop(id(owner), None)
        return None if entry is None else entry[1]

    def items(self) -> Iterator[tuple[Any, Value]]:
        for reference, value in self._entries.copy().values():
            if (owner := reference()) is not None:
                yield owner, value


class Names:
    """Names objects after their class: Adam, then Adam#2. A dead one's name passes to the next."""

    def __init__(self) -> None:
        self.named: ByIdentity[str] = ByIdentity()

    def of(self, owner: object) -> str:
        name = self.named.get(owner)
        if name is None:
            kind = type(owner).__name__
            taken = {name for _, name in self.named.items()}
            choices = itertools.chain([kind], (f"{kind}#{n}" for n in itertools.count(2)))
            name = next(choice for choice in choices if choice not in taken)
            self.named.set(owner, name)
        return name
