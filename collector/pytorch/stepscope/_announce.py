"""Tells the recorder's sampler that this Python is there. sampler/announcement.h has the form.

Every Python of the job runs this as it starts and forks, so it imports next to nothing.
"""

# Pathlib and contextlib would slow every start.
# ruff: noqa: PTH102, PTH104, PTH120, PTH123, SIM105
from __future__ import annotations

import os
import sys
import time

from stepscope import _undo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

try:
    import _ctypes
except ImportError:
    _ctypes = None  # type: ignore[assignment]

_SET_PTRACER = 0x59616D61

_text = b""  # The sampler looks for it in our memory.
_folder = ""  # Empty while no sampler wants us.
_addresses: list[int] = []  # Of Python's state and of prctl.

# The code and the line of each frame that this process has from the one that forked it, or that
# was running when its block began.
inherited_lines: list[tuple[object, int]] = []


def start() -> None:
    global _folder  # noqa: PLW0603
    _folder = os.environ.get("STEPSCOPE_PYTHONS_FOLDER", "")
    if not _folder:
        return
    _undo.later(_stop)
    if not _addresses:
        # A child may not open a library: glibc aborts it if another thread did so at the fork.
        _addresses.extend(map(_address_of, ("_PyRuntime", "prctl")))
        os.register_at_fork(after_in_child=_see_fork)
    _announce(_folder, *_addresses, is_forked=False)


def _stop() -> None:
    global _folder  # noqa: PLW0603
    _folder = ""


def _see_fork() -> None:
    if _folder:
        _announce(_folder, *_addresses, is_forked=True)
        note_inherited_lines(sys._getframe().f_back)


def note_inherited_lines(frame: FrameType | None) -> None:
    while frame is not None:
        inherited_lines.append((frame.f_code, frame.f_lineno or 0))
        frame = frame.f_back


def _address_of(symbol: str) -> int:
    try:
        return int(_ctypes.dlsym(_ctypes.dlopen(None), symbol))  # type: ignore[arg-type]
    except (AttributeError, OSError):
        return 0


def _let_the_recorder_read(prctl: int) -> None:
    """Yama admits only ancestors, which a rank's detached recorder is not, nor that of srun."""
    recorder = os.environ.get("STEPSCOPE_RECORDER_PID", "")
    if prctl and recorder.isdecimal():
        _ctypes.call_function(prctl, (_SET_PTRACER, int(recorder), 0, 0, 0))


def _announce(folder: str, runtime: int, prctl: int, *, is_forked: bool) -> None:
    global _text  # noqa: PLW0603
    facts = (os.getpid(), time.monotonic_ns(), is_forked, sys.hexversion, runtime)
    code_type = id(type(start.__code__))
    _text = b"%d %d %d %d %d %d %s/" % (*facts, code_type, os.fsencode(os.path.dirname(__file__)))
    path = f"{folder}/{facts[0]}-{facts[1]}"
    try:
        os.mkdir(folder, 0o700)
    except OSError:
        pass
    # This fails on another host, and once the recording is over.
    try:
        with open(f"{path}.new", "xb", buffering=0) as file:
            _let_the_recorder_read(prctl)
            file.write(b"%d %s" % (id(_text) + bytes.__basicsize__ - 1, _text))
        os.rename(f"{path}.new", path)
    except OSError:
        pass
