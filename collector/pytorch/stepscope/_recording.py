"""`with stepscope.record(...)`: one block of this process, recorded as the command would."""

from __future__ import annotations

import atexit
import collections
import contextlib
import dataclasses
import operator
import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

import stepscope
from stepscope._recorder import Outcome, Recorder, UnavailableError, say
from stepscope._schedule import Schedule, schedule_from

if TYPE_CHECKING:
    from stepscope._report import Report

# A running recorder commits twice a second.
_SECONDS_UNTIL_COMMITTED = 1.2

_running: dict[int, Recording] = {}  # By pid, so that a forked child has none.
_blocks_by_output: collections.Counter[str | None] = collections.Counter()


def record(
    path: str | os.PathLike[str] | None = None,
    *,
    schedule: Schedule | Callable[[int], object] | None = None,
    on_window: Callable[[Report], object] | None = None,
    overhead: float | str | None = None,
    all_detail: bool = False,
    max_size: int | str | None = None,
    step_range: str | None = None,
    sample_rate: int | None = None,
    hang_after: float | str | None = None,
    gpu: bool = True,
    keep_arguments: bool = False,
    spool_mb: int | None = None,
    force: bool = False,
) -> Recording:
    """Record a `with` block, and the processes that it starts, as `stepscope record` would.

    path: The trace to write, or a folder. By default a new name in the working folder.
    schedule: Detail only for its windows. From `stepscope.schedule` or `torch.profiler.schedule`.
    on_window: Is called with the report of each window, on a thread of its own.
    overhead: Detail for as many steps as this share of the time pays for: 0.02 or "2%".
        The default is 1%.
    all_detail: Detail for every step, whatever it costs.
    max_size: Of the trace, in bytes or as "500MB".
    step_range: Makes each scope or NVTX range of this name a step.
    sample_rate: Samples of Python stacks a second; 0 for none.
    hang_after: Tell of a hang after so many seconds without progress, or "never".
    gpu: False leaves the GPU untraced.
    keep_arguments: Stores each process's arguments, secrets included.
    spool_mb: The buffer for events, in MiB.
    force: Replaces an existing file. Otherwise an earlier trace moves to a numbered name.
    """
    if on_window is not None and not callable(on_window):
        raise TypeError("on_window takes a function")
    output = None if path is None else os.fsdecode(path)
    values = {
        "output": f"./{output}" if output and output.startswith("-") else output,
        "overhead": _with_unit(overhead, "%", 100),
        "max-size": _with_unit(max_size, "B"),
        "hang-after": _with_unit(hang_after, "s"),
        "step-range": step_range,
        "sample-rate": None if sample_rate is None else operator.index(sample_rate),
        "spool-mb": None if spool_mb is None else operator.index(spool_mb),
    }
    if schedule is not None:
        numbers = dataclasses.asdict(schedule_from(schedule))
        values.update({name.replace("_", "-"): count for name, count in numbers.items()})
    if "" in values.values():
        raise ValueError("neither the path nor an option may be an empty text")
    flags = {
        "all-detail": all_detail,
        "no-gpu": not gpu,
        "keep-arguments": keep_arguments,
        "force": force,
        "windows": on_window is not None,
    }
    arguments = [f"--{name}" for name, is_set in flags.items() if is_set]
    for name, value in values.items():
        arguments += [] if value is None else [f"--{name}", str(value)]
    return Recording(output, arguments, on_window)


def _with_unit(value: float | str | None, unit: str, factor: int = 1) -> str | None:
    return value if value is None or isinstance(value, str) else f"{value * factor:f}{unit}"


def _outcome_of(error: BaseException | None) -> Outcome:
    if error is None or isinstance(error, GeneratorExit):
        return Outcome.WELL
    if isinstance(error, SystemExit) and not error.code:
        return Outcome.WELL
    return Outcome.INTERRUPTED if isinstance(error, KeyboardInterrupt) else Outcome.FAILED


class _Trace:
    """A file that is found again after a later recording has moved it to a numbered name."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._status: os.stat_result | None = None
        with contextlib.suppress(OSError):
            self._status = path.stat()

    def find(self) -> Path:
        if not self._is(self._path):
            with contextlib.suppress(OSError):
                stem = self._path.name.partition(".")[0]
                near = (each for each in self._path.parent.iterdir() if each.name.startswith(stem))
                self._path = next(filter(self._is, near), self._path)
        return self._path

    def _is(self, path: Path) -> bool:
        try:
            return self._status is None or os.path.samestat(path.stat(), self._status)
        except OSError:
            return False


class Recording:
    """What `stepscope.record` returns. It records once: in a `with`, or from `start` to `stop`."""

    def __init__(
        self, output: str | None, arguments: list[str], on_window: Callable[[Report], object] | None
    ) -> None:
        self._output = output
        self._arguments = arguments
        self._on_window = on_window
        self._pid = 0  # Of the process that has started it.
        self._recorder: Recorder | None = None
        self._trace: _Trace | None = None
        self._problem = "the recording has not started"
        self._at_end = contextlib.ExitStack()
        self._end_time: float | None = None
        self._window_error: BaseException | None = None

    @property
    def path(self) -> Path | None:
        """The trace, as an absolute path. None until the start, and if nothing can be recorded."""
        return None if self._trace is None else self._trace.find()

    def __repr__(self) -> str:
        return f"<stepscope.Recording: {self.path or self._problem}>"

    def __enter__(self) -> Recording:
        self.start()
        if self._recorder is not None:
            from stepscope import _announce

            # A loop around the `with` is no training loop.
            _announce.note_inherited_lines(sys._getframe(1))
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._stop(error)

    def start(self) -> None:
        """Start where a `with` block does not fit, as in a callback of a trainer."""
        if self._pid:
            raise RuntimeError("a Recording records once; call stepscope.record again")
        self._pid = os.getpid()
        outer = _running.setdefault(self._pid, self)
        if outer is self:
            self._at_end.callback(_running.pop, self._pid)
        if outer is not self or Path(os.environ.get("STEPSCOPE_SPOOL_FOLDER", os.devnull)).is_dir():
            self._join_outer(outer.path or os.environ.get("STEPSCOPE_TRACE"))
            return
        # Before the hooks' own work at exit, and so run after it.
        atexit.register(self._stop_at_exit)
        self._at_end.callback(atexit.unregister, self._stop_at_exit)
        try:
            self._start_recorder()
        except UnavailableError as error:
            self._problem = str(error)
            say(f"this block is not recorded: {error}")
        except BaseException as error:
            self._stop(error)
            raise

    def stop(self) -> None:
        """End what `start` began, and wait until the trace is whole."""
        self._stop(None)

    def step(self) -> None:
        """Mark the end of a step, where no optimizer's update does so."""
        stepscope.step()
        if self._window_error is not None:
            self._raise_window_error()

    def report(self, **options: Any) -> Report:
        """Return `stepscope.report(self.path, **options)`."""
        if self._trace is None:
            raise stepscope.ReportError(f"there is no trace: {self._problem}")
        if self._end_time is not None and self._recorder is None:
            time.sleep(max(self._end_time + _SECONDS_UNTIL_COMMITTED - time.monotonic(), 0))
        elif self._end_time is not None and self._recorder and self._pid == os.getpid():
            self._recorder.wait()
        return stepscope.report(self._trace.find(), **options)

    def _join_outer(self, trace: Path | str | None) -> None:
        """A process has one recorder."""
        self._trace = _Trace(Path(trace)) if trace else None
        self._problem = "the outer recording has none"
        say(
            f"this block is nested in the recording of {trace or 'another block'}, so it only "
            f"becomes a scope there: {self._output or 'a trace of its own'} is not written, and "
            "its options are ignored"
        )
        self._at_end.enter_context(stepscope.scope("stepscope.record"))

    def _start_recorder(self) -> None:
        number = ["--number", str(_blocks_by_output[self._output])]
        _blocks_by_output[self._output] += 1
        self._recorder = Recorder([*number, *self._arguments])
        self._trace = _Trace(self._recorder.await_start())
        if self._on_window is not None:
            self._recorder.listen(self._see_window)
        if not self._recorder.variables:  # It has no room for spools, and the trace will say so.
            return
        from stepscope import _collecting

        self._at_end.callback(_collecting.end_block)
        try:
            has_joined = _collecting.start_block(self._recorder.variables)
        except (AttributeError, ImportError, OSError) as error:
            raise UnavailableError(f"the probe cannot be loaded: {error}") from None
        if not has_joined:
            raise UnavailableError("a library records this process, or a spool has no room")

    def _stop(self, error: BaseException | None) -> None:
        if not self._pid or self._end_time is not None:
            return
        self._end_time = time.monotonic()
        outcome = _outcome_of(error)
        # A forked child that leaves the block ends only its own part in the recording.
        recorder = self._recorder if self._pid == os.getpid() else None
        try:
            with self._at_end:
                if error is not None and outcome is not Outcome.WELL and self._recorder:
                    from stepscope import _failures

                    _failures.note(error, is_final=True)
        finally:
            if recorder is not None:
                recorder.end(outcome)
        if recorder is None:
            return
        if not recorder.wait() and self._trace is not None:
            say(f"the recorder of {self.path} was killed; `stepscope import` recovers the rest")
        if outcome is Outcome.WELL:
            self._raise_window_error()
        elif (lost := self._window_error) is not None:  # The block's own exception comes first.
            traceback.print_exception(type(lost), lost, lost.__traceback__)

    def _stop_at_exit(self) -> None:
        self._stop(None if hasattr(sys, "ps1") else getattr(sys, "last_value", None))

    def _see_window(self, trace: Path) -> None:
        if self._on_window is None:
            return
        try:
            report = stepscope.report(trace)
        except (OSError, stepscope.ReportError) as error:  # Our failure must not end the training.
            say(f"{trace} gets no report: {error}")
            return
        try:
            self._on_window(report)
        except BaseException as error:
            self._on_window, self._window_error = None, error
            say(f"on_window raised {type(error).__name__}, and gets no more windows")

    def _raise_window_error(self) -> None:
        error, self._window_error = self._window_error, None
        if error is not None:
            raise error
