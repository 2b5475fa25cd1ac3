"""Tells the recorder what a process fails of. trace/model/ending.h has the form.

A message may hold a secret, so it is only looked at, to tell a rank that lost its peers from one
that failed by itself. Every Python of the job runs `install`, so it imports next to nothing.
"""

from __future__ import annotations

import atexit
import os
import sys
import time

from stepscope import _imports, _undo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    Frames = list[tuple[FrameType, int]]  # With their lines, the outermost first.

# Where a loader's worker leaves its own account of an exception that its parent raises again.
ORIGIN = "_stepscope_origin"

_TIMEOUTS = ("timed out", "timeout", "failed to pass monitoredbarrier")
_LOSSES = (
    *("by peer", "broken pipe", "connection refused", "socket closed", "connection closed"),
    *("remote process exit", "ncclremoteerror", "was aborted", "failed to recv", "failed to send"),
)
_CHILD_FAILURES = ("ProcessRaisedException", "ProcessExitedException", "CalledProcessError")

joined_pid = 0  # The process that has joined a process group, and so is a rank.
_ending_pid = 0  # The process whose last word has been said.
_has_doubtful_note = False


def install() -> None:
    global joined_pid, _ending_pid, _has_doubtful_note
    joined_pid, _ending_pid, _has_doubtful_note = 0, 0, False
    atexit.register(_see_exit)
    _undo.later(atexit.unregister, _see_exit)
    _imports.when_imported("multiprocessing.process", _watch_children)


def _see_exit() -> None:
    """Python keeps an uncaught exception here, whatever has become of sys.excepthook."""
    see_uncaught(getattr(sys, "last_value", None))
    see_leaving()


def see_leaving() -> None:
    """If it leaves too early, its launcher may stop it before it has exited."""
    if joined_pid == os.getpid() and not _has_doubtful_note:
        note(SystemExit(), is_final=False)


def see_uncaught(error: BaseException | None) -> None:
    if error is not None and not hasattr(sys, "ps1"):
        note(error, is_final=True)


def _watch_children() -> None:
    """multiprocessing catches what its children raise, and never calls sys.excepthook."""
    process: Any = sys.modules["multiprocessing.process"].BaseProcess
    bootstrap = process._bootstrap

    def stepscope_bootstrap(self: Any, *arguments: Any, **options: Any) -> Any:
        run, attributes = self.run, vars(self)
        own = {"run": attributes["run"]} if "run" in attributes else {}

        def stepscope_run() -> None:
            # The process may pickle itself, to start one of its methods as a child.
            del attributes["run"]
            attributes.update(own)
            try:
                run()
            except BaseException as error:
                note(error, is_final=True)
                if error.__traceback__ is not None:  # It is printed, and should not show us.
                    error.__traceback__ = error.__traceback__.tb_next
                raise
            see_leaving()

        attributes["run"] = stepscope_run
        return bootstrap(self, *arguments, **options)

    _undo.replace(process, "_bootstrap", stepscope_bootstrap)


def note(error: BaseException, *, is_final: bool, frames: Frames | None = None) -> None:
    """One that is not final may yet be caught. `frames` stand for a traceback that it lacks."""
    global _ending_pid, _has_doubtful_note  # noqa: PLW0603
    if "stepscope._probe" not in sys.modules or _ending_pid == os.getpid():
        return
    try:
        from stepscope import _native, _probe

        now = time.time_ns()
        kind, account = _account_of(error, frames or [])
        _probe.describe_process("last_words", f"{os.getpid()} {now} {is_final:d} {kind} {account}")
        _has_doubtful_note = not is_final
        _native.callbacks.after_failure = _take_back
        _native.want_after_failure(True)
        if is_final:
            _ending_pid = os.getpid()
        if is_final and kind not in ("exit", "stop"):
            # A forked process has no spool before an event.
            with _probe.Span("uncaught exception"):
                pass
    except Exception:  # The job's own failure must not give way to ours.
        return


def _take_back() -> None:
    """A process that takes another step has got over it."""
    global _ending_pid, _has_doubtful_note
    from stepscope import _native, _probe

    _native.want_after_failure(False)
    if _has_doubtful_note or _ending_pid:
        _ending_pid, _has_doubtful_note = 0, False
        _probe.describe_process("last_words", "")


def _account_of(last: BaseException, last_frames: Frames) -> tuple[str, str]:
    chain = _chain_of(last)
    frames = {id(each): frames_of(each) for each in chain}
    frames[id(last)] = frames[id(last)] or last_frames
    kinds = [(each, _kind_of(each, frames[id(each)])) for each in chain]
    errors = [pair for pair in kinds if pair[1] != "exit"] or kinds
    # Cleaning up after a failure often fails on the peers, and after the loss of a peer by itself.
    involves_others = any(kind != "own" for _, kind in errors)
    error, kind = errors[-1] if involves_others else errors[0]

    own_frames = frames[id(error)]
    worker, name, place = -1, type(error).__name__, place_in(own_frames)
    if own_frames and own_frames[-1][0].f_code.co_name == "reraise":
        wrapper = own_frames[-1][0].f_locals.get("self")
        worker, name, place = getattr(wrapper, ORIGIN, (worker, name, place))
    pid, status = _child_of(error) if kind == "child" else (-1, -1)
    if isinstance(error, SystemExit):
        status = error.code & 0xFF if isinstance(error.code, int) else int(error.code is not None)
    return kind, f"{pid} {status} {worker} {name.splitlines()[0][:200]}\n{place}"


def _chain_of(error: BaseException) -> list[BaseException]:
    """Return it, and then those that were being handled when it was raised."""
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) is not None:
        # These only steer a loop. A loader finds a dead worker as its queue stays empty.
        is_routine = type(earlier).__name__ in ("StopIteration", "Empty")
        if is_routine or _child_of(chain[-1])[0] >= 0 or any(earlier is each for each in chain):
            break
        chain.append(earlier)
    return chain


def frames_of(error: BaseException) -> Frames:
    frames = []
    entry = error.__traceback__
    while entry is not None:
        frames.append((entry.tb_frame, entry.tb_lineno or 0))
        entry = entry.tb_next
    return frames


def place_in(frames: Frames) -> str:
    """Return the innermost of the user's lines, or the innermost of all if there is none."""
    from stepscope import _places

    users = [each for each in frames if _places.is_users(each[0].f_code.co_filename)]
    if not frames:
        return ""
    frame, line = (users or frames)[-1]
    return f"{frame.f_code.co_filename}({line}): {frame.f_code.co_name}"


def _message_of(error: BaseException) -> str:
    return next((each.lower() for each in error.args if type(each) is str), "")


def _kind_of(error: BaseException, frames: Frames) -> str:
    name, message = type(error).__name__, _message_of(error)
    if isinstance(error, KeyboardInterrupt) or _is_told_to_stop(frames):
        return "stop"
    if isinstance(error, SystemExit):
        return "exit"
    if name in _CHILD_FAILURES or _child_of(error)[0] >= 0:
        return "child"
    # A loader's worker hands its whole traceback on as the message.
    is_of_backend = isinstance(error, RuntimeError) and not message.startswith("caught ")
    marks = ("gloo", "nccl", "monitoredbarrier")
    if is_of_backend and (name.startswith("Dist") or any(mark in message for mark in marks)):
        if any(words in message for words in _TIMEOUTS):
            return "timeout"
        if any(words in message for words in _LOSSES):
            return "peer"
    return "own"


def _is_told_to_stop(frames: Frames) -> bool:
    import signal

    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in numbers]
    return any(frame.f_code in handlers for frame, _ in frames)


def _child_of(error: Any) -> tuple[int, int]:
    """Return the pid of the process that it blames and that one's exit status, or -1 for each."""
    import signal

    name, message = type(error).__name__, _message_of(error)
    pid, code = -1, None
    if name == "ChildFailedError" and hasattr(error, "get_first_failure"):
        failure = error.get_first_failure()[1]
        pid, code = failure.pid, failure.exitcode
    elif name in _CHILD_FAILURES:
        pid = getattr(error, "error_pid", getattr(error, "pid", -1))
        code = getattr(error, "exit_code", None)
    elif message.startswith("dataloader worker (pid"):
        first = message.split()[3].rstrip(",)")
        pid = int(first) if first.isdecimal() else -1
        killers = (n for n in range(1, 32) if f"signal: {signal.strsignal(n)}.".lower() in message)
        code = next((-number for number in killers), None)
    if code is None:
        return int(pid), -1
    return int(pid), int(128 - code if code < 0 else code)
