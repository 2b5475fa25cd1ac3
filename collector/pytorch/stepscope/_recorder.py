"""The process that writes a block's trace. cli/record/block.cpp is the other end."""

from __future__ import annotations

import contextlib
import enum
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from stepscope import _files


class Outcome(enum.Enum):
    WELL = b"w"
    FAILED = b"f"
    INTERRUPTED = b"i"


class UnavailableError(Exception):
    """Nothing can be recorded on this machine."""


def say(message: str) -> None:
    """Tell the user, unless the program has closed its standard error."""
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write(f"stepscope: {message}\n")
        sys.stderr.flush()


def _in_our_words(message: str) -> str:
    """Turn `--max-size` into `max_size`."""
    return re.sub(r"--([a-z-]+)", lambda option: option[1].replace("-", "_"), message)


def _placement() -> dict[str, str]:
    """Some launchers tell a rank its number only through the arguments of a function."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return {}
    return {"RANK": str(distributed.get_rank()), "WORLD_SIZE": str(distributed.get_world_size())}


class Recorder:
    def __init__(self, arguments: Sequence[str]) -> None:
        if sys.platform != "linux":
            raise UnavailableError(f"only Linux can record, and this is {sys.platform}")
        self.variables: dict[str, str] = {}
        self._unread = b""
        self._is_done = False
        self._listener: threading.Thread | None = None
        self._socket, theirs = socket.socketpair()
        with theirs:
            for end in (self._socket, theirs):
                end.setblocking(True)  # Whatever socket.setdefaulttimeout has said.
            try:
                # In a session of its own, neither a Ctrl-C nor a kill of our group reaches it.
                # It forks and returns at once, so a job that waits for all its children can end.
                subprocess.run(
                    [_files.PROGRAM, "record-block", "--pid", str(os.getpid()), *arguments],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env={**os.environ, **_placement()},
                    start_new_session=True,
                    check=False,
                )
            except OSError as error:
                self._socket.close()
                raise UnavailableError(f"cannot run {_files.PROGRAM}: {error.strerror}") from None

    def await_start(self) -> Path:
        """Return the trace. Raise ValueError for a bad option, and OSError for a bad path."""
        while message := self._receive():
            word, text = message
            if word == "ready":
                return Path(text)
            if word == "invalid":
                raise ValueError(_in_our_words(text))
            if word == "error":
                raise OSError(text)
            name, _, value = text.partition("=")
            self.variables[name] = value
        raise UnavailableError(f"{_files.PROGRAM} ended before it began to record")

    def listen(self, see_window: Callable[[Path], None]) -> None:
        self._listener = threading.Thread(
            target=self._read_to_end, args=[see_window], name="stepscope windows", daemon=True
        )
        self._listener.start()

    def end(self, outcome: Outcome) -> None:
        with contextlib.suppress(OSError):  # It has ended by itself, and has said why.
            self._socket.send(outcome.value, socket.MSG_NOSIGNAL)

    def wait(self) -> bool:
        """Return False if it died before the trace was whole. After a Ctrl-C it finishes alone."""
        if self._listener is threading.current_thread():
            return True
        try:
            if self._listener is None:
                self._read_to_end(lambda _: None)
            else:
                self._listener.join()
            self._socket.close()
            return self._is_done
        except KeyboardInterrupt:
            with contextlib.suppress(KeyError, OSError):
                # It then leaves older traces as they are.
                os.kill(int(self.variables["STEPSCOPE_RECORDER_PID"]), signal.SIGINT)
            raise

    def _read_to_end(self, see_window: Callable[[Path], None]) -> None:
        while message := self._receive():
            if message[0] == "window":
                see_window(Path(message[1]))

    def _receive(self) -> tuple[str, str] | None:
        """Return the next message that is not for the user, or None at the end."""
        while True:
            while b"\0" not in self._unread:
                try:
                    more = self._socket.recv(1 << 16)
                except OSError:
                    return None
                if not more:
                    return None
                self._unread += more
            message, _, self._unread = self._unread.partition(b"\0")
            word, _, text = os.fsdecode(message).partition(" ")
            if word == "say":
                say(text)
            elif word == "done":
                self._is_done = True
            else:
                return word, text
