"""Runs the `stepscope` program on a report's inputs, and finds those again for a later query."""

from __future__ import annotations

import os
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from stepscope import _files


class ReportError(Exception):
    """The inputs cannot be read, or a selection or a query does not fit them."""


def run_program(command: list[str], words: list[str], *, tells_notes: bool = True) -> str:
    """Return what the program prints. Its notes, as on skipped files, go to standard error."""
    # Ctrl-C makes `run` kill the program, which then leaves its temporary files in this folder.
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(
                [_files.PROGRAM, *command, "--", *words],
                capture_output=True,
                env=os.environ | {"TMPDIR": folder},
                close_fds=False,  # An input may be a pipe from the shell, such as /dev/fd/63.
                check=False,
            )
        except OSError as error:
            raise ReportError(f"cannot run {_files.PROGRAM}: {error.strerror}") from None
    said = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        lines = [line.removeprefix("stepscope: ") for line in said.splitlines()]
        raise ReportError("\n".join(lines) or f"stepscope was ended by signal {-done.returncode}")
    if said and tells_notes:
        print(said, end="", file=sys.stderr)
    return done.stdout.decode(errors="replace")


class _Stamp(NamedTuple):
    """What a file keeps when it is renamed, and loses when it is written or replaced."""

    inode: int
    size: int
    modified_ns: int


def _stamp(path: Path) -> _Stamp | None:
    """None unless it is an ordinary file."""
    try:
        found = path.stat()
    except OSError:
        return None
    is_file = stat.S_ISREG(found.st_mode)
    return _Stamp(found.st_ino, found.st_size, found.st_mtime_ns) if is_file else None


def _stamps_in(folder: Path) -> dict[Path, _Stamp | None]:
    try:
        return {each: _stamp(each) for each in folder.iterdir()}
    except OSError:
        return {}


class Inputs:
    """Paths that do not depend on the working folder, and how their files stood at first."""

    def __init__(self, inputs: Iterable[str | os.PathLike[str]]) -> None:
        names = [os.fsdecode(each) for each in inputs]
        self.paths = [name if name in ("-", "") else str(Path(name).absolute()) for name in names]
        self._stamps = self._take_stamps()
        self._are_files = all(_stamp(each) or each.is_dir() for each in map(Path, self.paths))

    def include(self, file: Path) -> bool:
        stamp = _stamp(file)
        return stamp is not None and stamp in self._stamps.values()

    def locate(self, are_right: Callable[[list[str]], bool]) -> list[str]:
        """Return where the inputs are now. Once anything has changed, `are_right` must agree."""
        if not self._are_files:
            raise ReportError("a pipe cannot be read again for a query; save it in a file")
        if self._take_stamps() == self._stamps:
            return self.paths
        paths = [str(self._follow(Path(path))) for path in self.paths]
        message = (
            f"{', '.join(self.paths)}: changed or removed since this report was made, so a query "
            "would not be about the same run; make a new report"
        )
        try:
            if are_right(paths):
                return paths
        except ReportError as error:
            raise ReportError(message) from error
        raise ReportError(message)

    def _take_stamps(self) -> dict[Path, _Stamp | None]:
        stamps: dict[Path, _Stamp | None] = {}
        for path in map(Path, self.paths):
            stamps |= _stamps_in(path) if path.is_dir() else {path: _stamp(path)}
        return stamps

    def _follow(self, path: Path) -> Path:
        """A second recording moves the first aside, to a numbered name in the same folder."""
        stamp = self._stamps.get(path)
        if stamp is None or stamp == _stamp(path):
            return path
        return next((each for each, its in _stamps_in(path.parent).items() if its == stamp), path)
