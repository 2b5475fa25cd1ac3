"""The probe's C interface. The numbers and structures are those of <stepscope/probe.h>."""

from __future__ import annotations

import ctypes
import enum
import functools
import os
import threading
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64
from typing import Any, SupportsFloat

from stepscope import _loops, _native, _places


class Kind(enum.IntEnum):
    RANGE = 0
    MODULE = 3
    COUNTER = 4


class Role(enum.IntEnum):
    NONE = 0
    BACKWARD_PASS = 11
    OPTIMIZER_STEP = 12
    LOADER_WAIT = 14
    LOADER_WORK = 15
    COMPILE = 16
    GARBAGE_COLLECTION = 19
    CHECKPOINT = 20
    EVALUATION = 21


class CompileAction(enum.IntEnum):
    FIRST = 0
    RECOMPILE = 1
    LIMIT_HIT = 2
    GRAPH_BREAK = 3


class Category(enum.IntEnum):
    PARAMETER = 0
    OPTIMIZER_STATE = 1
    INPUT = 2
    GRADIENT = 5
    UNKNOWN = 7


class _Compile(ctypes.Structure):
    _fields_ = (
        ("action", c_int),
        ("function", c_char_p),
        ("file", c_char_p),
        ("line", c_uint32),
        ("variant", c_int64),
        ("duration_ns", c_int64),
        ("guard_kind", c_int),
        ("guard", c_char_p),
        ("old_value", c_char_p),
        ("new_value", c_char_p),
        ("reason", c_char_p),
    )


def declare(library: ctypes.CDLL, name: str, *arguments: Any, result: Any = None) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, library))


def encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="replace")


_library = _native.library
_site_of = declare(
    _library,
    "stepscope_site_of",
    c_int,
    c_int,
    c_char_p,
    c_size_t,
    c_char_p,
    c_uint32,
    result=c_uint32,
)
_name_thread = declare(_library, "stepscope_name_thread", c_char_p)
_describe = declare(_library, "stepscope_describe_process", c_char_p, c_char_p)
_omission = declare(_library, "stepscope_report_omission", c_char_p)
_compile = declare(_library, "stepscope_report_compile", ctypes.POINTER(_Compile))
report_gpu_done = declare(_library, "stepscope_private_report_gpu_done", c_uint64, c_int64)
_join = declare(_library, "stepscope_private_join", c_char_p, c_size_t, result=ctypes.c_bool)
_leave = declare(_library, "stepscope_private_leave")
step = _native.step
_detail = c_int.in_dll(_library, "stepscope_detail_flag")


def declare_private(name: str, *arguments: Any) -> Any:
    return declare(_library, f"stepscope_private_{name}", *arguments)


def wants_detail() -> bool:
    return _detail.value != 0


@functools.lru_cache(maxsize=4096)
def site(
    kind: Kind, name: str, role: Role = Role.NONE, file: str | None = None, line: int = 0
) -> int:
    text = encode(name) or b""
    return int(_site_of(kind, role, text, len(text), encode(file), line))


def site_at_users_line(name: str, role: Role) -> int:
    return site(Kind.RANGE, name, role, *_places.users_line())


class Span:
    """A range at the user's line. It may end before those inside it do, as in a generator."""

    def __init__(self, name: str, role: Role = Role.NONE) -> None:
        text = name.encode(errors="replace")
        self._site = _native.site_here(text, role) or site_at_users_line(name, role)
        self._starts: dict[int, list[int]] = {}

    def __enter__(self) -> None:
        self._starts.setdefault(threading.get_ident(), []).append(_native.begin_span(self._site))

    def __exit__(self, *_: object) -> None:
        if starts := self._starts.get(threading.get_ident()):
            _native.end_span(self._site, starts.pop())


def counter(name: str, value: SupportsFloat) -> None:
    try:
        tensor: Any = value
        plain = tensor.detach() if getattr(value, "requires_grad", None) is True else value
        _native.counter(site(Kind.COUNTER, name), float(plain))
    except (ArithmeticError, RuntimeError, TypeError, ValueError):
        pass  # What is no number is ignored, as it is when nothing records.


def name_thread(name: str) -> None:
    _name_thread(encode(name))


def describe_process(key: str, value: object) -> None:
    _describe(encode(key), encode(str(value)))


# All that still hold, since each block must be told of them.
omissions: dict[str, None] = {}


def report_omission(message: str) -> None:
    omissions[message] = None
    _omission(encode(message))


def describe_loop() -> bool:
    """Return whether a step that ends at this same place needs no other look."""
    if _loops.is_resting():
        return False
    if loops := _loops.look():
        describe_process("training_loops", loops)
    return True


_native.callbacks.describe_loop = describe_loop


def join(folder: str, spool_bytes: int) -> bool:
    has_joined = bool(_join(os.fsencode(folder), spool_bytes))
    for message in list(omissions):
        _omission(encode(message))
    return has_joined


def leave() -> None:
    _native.start_over()
    _leave()


def report_compile(
    action: CompileAction, code: Any, variant: int, reason: str | None, duration_ns: int = 0
) -> None:
    _compile(
        _Compile(
            action=action,
            function=encode(code.co_name),
            file=encode(code.co_filename),
            line=code.co_firstlineno,
            variant=variant,
            duration_ns=duration_ns,
            reason=encode(reason),
        )
    )
