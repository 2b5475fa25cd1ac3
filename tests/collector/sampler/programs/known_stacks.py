"""Parks threads in stacks of every kind, and prints those as Python itself sees them."""

from __future__ import annotations

import asyncio
import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

gate = threading.Lock()
arrived = threading.Semaphore(0)


def park() -> None:
    arrived.release(), gate.acquire()  # type: ignore[func-returns-value]


def generator() -> Iterator[int]:
    yield 1
    park()
    yield 2


def in_generator() -> None:
    sum(item for item in generator())


async def coroutine() -> None:
    await asyncio.sleep(0)
    park()


def in_coroutine() -> None:
    asyncio.run(coroutine())


class Outer:
    class Inner:
        def __init__(self, parks: bool) -> None:
            if parks:
                sorted([1], key=lambda _: park())  # type: ignore[arg-type,return-value]


def in_methods() -> None:
    # Python specializes a call that it has made often, and then adds a frame of its own.
    for number in range(100):
        Outer.Inner(number == 99)


def recurse(depth: int) -> None:
    return recurse(depth - 1) if depth else park()


def made(file: str, name: str, source: str = "park()") -> Callable[[], None]:
    scope: dict[str, Any] = {"park": park}
    exec(compile(f"def {name}():\n {source}", file, "exec"), scope)
    return scope[name]  # type: ignore[no-any-return]


def describe(frame: FrameType | None) -> list[str]:
    if frame is None:
        return []
    code = frame.f_code
    name = getattr(code, "co_qualname", code.co_name)
    return [f"{code.co_filename}({frame.f_lineno}): {name}", *describe(frame.f_back)]


def main() -> None:
    long_way_down = "x = 1\n " * 400 + "\n" * 700 + " dict(\n" + "\n" * 300 + "a=park())"
    targets: dict[str, Callable[[], None]] = {
        "generator": in_generator,
        "coroutine": in_coroutine,
        "methods": in_methods,
        "recursion": lambda: recurse(150),
        "deep": lambda: recurse(700),
        "latin": made("/données/é.py", "größe"),
        "wide": made("/数据/😀.py", "函数"),
        "newline": made("/two\nlines.py", "plain"),
        "long": made("/long.py", "long", long_way_down),
    }
    gate.acquire()
    threads = {name: threading.Thread(target=run, daemon=True) for name, run in targets.items()}
    for thread in threads.values():
        thread.start()
        arrived.acquire()
    time.sleep(0.6)
    frames = sys._current_frames()
    told = {
        name: {"tid": thread.native_id, "stack": describe(frames[thread.ident or 0])}
        for name, thread in threads.items()
    }
    print(json.dumps(told))


main()
