"""Prints the name and the seconds of each call of the Python package, one a line.

python_calls.py read INPUT
python_calls.py record TRACE CALLS
"""

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import stepscope


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(name, time.perf_counter() - start)


def read(trace: str) -> None:
    with timed("stepscope.report()"):
        report = stepscope.report(trace)
    with timed("report.json"):
        len(report.json)
    with TemporaryDirectory() as folder, timed("report.save()"):
        report.save(Path(folder) / "report.json")
    with timed("report.sql()"):
        report.sql("SELECT * FROM steps")


def record(trace: str, calls: int) -> None:
    recording = stepscope.record(trace, force=True, all_detail=True)
    with timed("recording.start()"):
        recording.start()
    with timed("stepscope.scope()"):
        for _ in range(calls):
            with stepscope.scope("work"):
                pass
    with timed("stepscope.counter()"):
        for call in range(calls):
            stepscope.counter("loss", call)
    with timed("stepscope.step()"):
        for _ in range(calls):
            stepscope.step()
    with timed("recording.stop()"):
        recording.stop()
    with timed("recording.report()"):
        recording.report()


if sys.argv[1] == "read":
    read(sys.argv[2])
else:
    record(sys.argv[2], int(sys.argv[3]))
