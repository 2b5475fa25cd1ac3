"""Remembers things about objects by their identity, and keeps none of them alive."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


def _at_death(owner: object, action: Callable[[], object]) -> weakref.ref[Any]:
    # Python code in a weak reference's callback would swallow a Ctrl-C that comes just then.
    # Here `next` makes the call, and takes the reference as its default.
    return weakref.ref(owner, functools.partial(next, iter(action, object())))


class ByIdentity(Generic[Value]):
    """Unlike a WeakKeyDictionary, it never calls an object's own __hash__ or __eq__."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[list[weakref.ref[Any]], Value]] = {}

    def get(self, owner: object) -> Value | None:
        entry = self._entries.get(id(owner))
        return None if entry is None else entry[1]

    def set(self, owner: object, value: Value, *on_death: Callable[[], object]) -> None:
        """`on_death` must be functions that are not written in Python."""
        forget: Callable[[], object] = functools.partial(self._entries.pop, id(owner), None)
        self._entries[id(owner)] = ([_at_death(owner, each) for each in (*on_death, forget)], value)

    def pop(self, owner: object) -> Value | None:
        entry = self._entries.pop(id(owner), None)
        return None if entry is None else entry[1]

    def clear(self) -> None:
        self._entries.clear()

    def items(self) -> Iterator[tuple[Any, Value]]:
        for references, value in self._entries.copy().values():
            if (owner := references[0]()) is not None:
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
