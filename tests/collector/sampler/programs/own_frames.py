"""Holds what the bridge's reader sees of this thread against what Python does."""

from __future__ import annotations

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from types import FrameType

describe = ctypes.CDLL(sys.argv[1]).describe_frames
describe.restype = ctypes.c_char_p
describe.argtypes = [ctypes.c_uint64]


def places(frame: FrameType | None) -> list[str]:
    return [f"{frame.f_code.co_filename} {frame.f_lineno}", *places(frame.f_back)] if frame else []


class Module:
    def __init__(self, name: str) -> None:
        seen, known = describe(sys.hexversion), places(sys._getframe())
        rows = [row.rpartition(" ") for row in seen.decode().splitlines()]
        assert [place for place, _, _ in rows] == known, (name, rows, known)
        assert int(rows[0][2]) == id(self)


def run() -> None:
    for _ in range(50):
        exec(compile("sum(bool(Module(each)) for each in 'ab')", "/数据/é.py", "exec"))


run()
ThreadPoolExecutor().submit(run).result()
print("same")
