"""Remembers how to take back what recording has changed in this Python.

Under `stepscope record` that is never done. The end of a block does it, latest change first.
"""

from __future__ import annotations

import atexit
import contextlib
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_actions = contextlib.ExitStack()


def later(action: Callable[..., object], *arguments: Any) -> None:
    _actions.callback(action, *arguments)


def everything() -> None:
    """A Ctrl-C in one action is raised once the others have run."""
    _actions.close()


@contextlib.contextmanager
def never() -> Iterator[None]:
    """Keep the changes that are made in this `with` block."""
    global _actions  # noqa: PLW0603
    others, _actions = _actions, contextlib.ExitStack()
    try:
        yield
    finally:
        _actions = others


def at_end(action: Callable[..., object], *arguments: Any) -> None:
    """Run it at the end of the block or of the process, whichever comes first."""

    def run() -> None:
        action(*arguments)

    atexit.register(run)
    later(run)
    later(atexit.unregister, run)


def replace(owner: Any, name: str, value: object) -> None:
    """Set an attribute of a class or a module. It stays if another library has wrapped it since."""
    earlier = vars(owner).get(name)

    def restore() -> None:
        if vars(owner).get(name) is not value:
            return
        if earlier is None:
            delattr(owner, name)
        else:
            setattr(owner, name, earlier)

    setattr(owner, name, value)
    later(restore)


def set_variable(name: str, value: str) -> None:
    """Set a variable of the environment. It stays if the program has changed it since."""
    earlier = os.environ.get(name)

    def restore() -> None:
        if os.environ.get(name) != value:
            return
        if earlier is None:
            del os.environ[name]
        else:
            os.environ[name] = earlier

    os.environ[name] = value
    later(restore)
