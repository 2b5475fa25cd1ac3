"""Tells the user's code from that of libraries."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from pathlib import Path
from types import FrameType

# A file whose name holds one of these is not the user's. The bridge goes by the same list.
LIBRARY_MARKS = [
    "/site-packages/",
    "/dist-packages/",
    f"{sysconfig.get_path('stdlib')}/",
    f"{Path(__file__).parent}/",
    "<frozen ",
    "<eval_with_key>",
    os.environ.get("TORCHINDUCTOR_CACHE_DIR") or "/torchinductor_",
]


@functools.lru_cache(maxsize=4096)
def is_users(file: str) -> bool:
    return not any(mark in file for mark in LIBRARY_MARKS)


def users_line() -> tuple[str | None, int]:
    """Return the innermost line of the user's that this thread is running."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return (None, 0) if frame is None else (frame.f_code.co_filename, frame.f_lineno or 0)
