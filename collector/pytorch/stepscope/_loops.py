"""Tells the recorder which lines the training loop has.

A program that sleeps after its last step looks from outside like one that hangs in a step. Only its
line tells them apart. The loop is the outermost that a step has ended in, be it the user's or that
of a trainer that the user has called. One that calls the user's code, like a notebook's, is none.
"""

from __future__ import annotations

import dis
import functools
import sys
import time
from types import CodeType, FrameType

from stepscope import _announce, _places

_FIRST_LOOKS = 256  # A short loop may warm up for the real one.
_SECONDS_BETWEEN_LOOKS = 0.1
_MOST_LOOPS = 16
_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))

_known: list[str] = []
_looks = 0
_next_look = 0.0
_is_in_block = False


def begin_block() -> None:
    global _looks, _next_look, _is_in_block
    _known.clear()
    _announce.inherited_lines.clear()
    _looks, _next_look, _is_in_block = 0, 0.0, True


def _instructions_of(code: CodeType) -> list[dis.Instruction]:
    try:
        return list(dis.get_instructions(code))
    except ValueError:  # It makes a text of each constant, which a huge number refuses.
        return []


@functools.lru_cache(maxsize=256)
def _loops_in(code: CodeType, _file: str) -> list[tuple[int, int]]:
    """Return the first and the last line of each. Equal code may come from several files."""
    starts = dict(dis.findlinestarts(code))
    lines: dict[int, int] = {}
    exits: dict[int, int] = {}  # How far the jumps of each line lead.
    returns: dict[int, int] = {}  # The last jump back to each offset.
    handlers: list[int] = []
    line = code.co_firstlineno
    for each in _instructions_of(code):
        if each.opname in {"PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH"}:
            handlers.append(each.argval or each.offset)
        # Handlers come last from Python 3.12, and jump back to whatever follows them.
        if handlers and sys.version_info >= (3, 12):
            break
        lines[each.offset] = line = starts.get(each.offset) or line
        if each.opcode not in _JUMPS or each.opname == "JUMP_BACKWARD_NO_INTERRUPT":
            continue
        if each.argval > each.offset:
            exits[line] = max(exits.get(line, 0), each.argval)
        else:
            returns[each.argval] = each.offset
    loops = []
    for head, last_jump in returns.items():
        end = max(last_jump + 1, exits.get(lines[head], 0))
        # A loop's exit may jump over the handler of a `try` around it.
        end = min([end, *(each for each in handlers if each > last_jump)])
        body = [lines[offset] for offset in range(head, end, 2) if offset in lines]
        loops.append((min(body), max(body)))
    return loops


def _may_train(file: str) -> bool:
    """Python's own loops, such as a pool's or asyncio's, go on waiting once training is over."""
    is_ours = file.startswith(__file__.removesuffix("_loops.py"))
    return _places.is_users(file) or ("-packages/" in file and not is_ours)


def _find_loop() -> str | None:
    frames = []
    # A list that held this frame would be a cycle, and keep the variables of all others alive.
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    frames.reverse()
    own = (at for at, each in enumerate(frames) if _places.is_users(each.f_code.co_filename))
    for frame in frames[next(own, 0) :]:
        file, line = frame.f_code.co_filename, frame.f_lineno or 0
        if not _may_train(file):
            continue
        # The loop in which a parent forks its ranks holds all of their lives.
        forks = [at for code, at in _announce.inherited_lines if code is frame.f_code]
        around = [
            (first, last)
            for first, last in _loops_in(frame.f_code, file)
            if first <= line <= last and not any(first <= at <= last for at in forks)
        ]
        if around:
            firsts, lasts = zip(*around)
            return f"{min(firsts)} {max(lasts)} {file}"
    return None


def is_resting() -> bool:
    return time.monotonic() < _next_look


def look() -> str | None:
    """Call it as a step ends. Return all loops, one a line, if this one is new."""
    global _looks, _next_look  # noqa: PLW0603
    # Someone who types at a prompt sees what the program does. A notebook has a prompt too.
    is_watched = hasattr(sys, "ps1") and not _is_in_block
    if len(_known) == _MOST_LOOPS or is_watched:
        return None
    _looks += 1
    if _looks > _FIRST_LOOKS:
        _next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
    try:
        loop = _find_loop()
    except TypeError:  # Generated code may hold a constant that has no hash.
        return None
    if loop is None or loop in _known:
        return None
    _known.append(loop)
    return "\n".join(_known)
