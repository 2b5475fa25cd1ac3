"""Finds a folder to build the bridge in, where disks may be read-only, full or shared."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH

_BYTES_FOR_A_BUILD = 4 << 20
# The trial needs a spool, and the probe takes only a small share of what is free.
_LEAST_FREE_BYTES = 40 << 20
# The builder may have been stopped, or its machine lost. To build beside it is safe.
_LONGEST_WAIT_S = 600


def spool_folder() -> str:
    """Return an empty text in a process that no `stepscope record` has started."""
    return os.environ.get("STEPSCOPE_SPOOL_FOLDER", "")


def candidates(name: str) -> list[Path]:
    """Return the folders for a bridge, from the user's cache to one that lasts only for the job."""
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises for a user who has no home)
    cache = os.environ.get("STEPSCOPE_CACHE_DIR") or Path(
        os.environ.get("XDG_CACHE_HOME") or Path(home, ".cache"), "stepscope"
    )
    # Each cache has stand-ins of its own, so that to name another one is to start afresh.
    digest = hashlib.sha256(os.fsencode(f"{os.geteuid()} {cache} {name}")).hexdigest()[:16]
    parents = [os.environ.get("TMPDIR") or "/tmp", "/tmp", spool_folder()]
    folders = [Path(parent, f"stepscope-bridge-{digest}") for parent in parents if parent]
    if not str(cache).startswith("~"):
        folders.insert(0, Path(cache, "bridges", name))
    return list(dict.fromkeys(folder.absolute() for folder in folders))


@contextlib.contextmanager
def claim_one(folders: Sequence[Path]) -> Iterator[Path]:
    """Wait until no other process builds in the first folder that is private and has room."""
    problems = []
    without_locks = []
    for folder in folders:
        with contextlib.ExitStack() as held:
            try:
                _prepare(folder)
                is_locked = _lock(held.enter_context((folder / "lock").open("ab")))
            except OSError as error:
                problems.append(f"{folder.parent}: {error.strerror or error}")
                continue
            if is_locked:
                yield folder
                return
            without_locks.append(folder)
    if not without_locks:
        raise OSError(
            f"there is no folder to build the bridge in ({'; '.join(problems)}); "
            "set STEPSCOPE_CACHE_DIR"
        )
    yield without_locks[0]


def make(folder: Path) -> None:
    # Others may read it: a container's image is built by one user and run by another.
    folder.mkdir(mode=0o755, parents=True, exist_ok=True)


def _prepare(folder: Path) -> None:
    make(folder)
    if not _is_private(folder):
        raise PermissionError("other users can write there")
    disk = shutil.disk_usage(folder)
    if disk.total > 0 and disk.free < _LEAST_FREE_BYTES:
        raise OSError(f"less than {_LEAST_FREE_BYTES >> 20} MiB are free")
    # Only a write tells of a quota.
    with tempfile.TemporaryFile(dir=folder) as file:
        os.posix_fallocate(file.fileno(), 0, _BYTES_FOR_A_BUILD)


def _is_private(folder: Path) -> bool:
    own = folder.lstat()
    if own.st_uid != os.geteuid() or own.st_mode & WRITABLE_BY_OTHERS:
        return False
    # The job already trusts the folder of its spools.
    if folder.parent == Path(spool_folder()):
        return True
    modes = (parent.stat().st_mode for parent in folder.resolve().parents)
    return all(mode & stat.S_ISVTX or not mode & WRITABLE_BY_OTHERS for mode in modes)


def _lock(file: IO[bytes]) -> bool:
    """Return False if the file system has no locks, as Lustre may not."""
    deadline = time.monotonic() + _LONGEST_WAIT_S
    while time.monotonic() < deadline:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            time.sleep(0.1)
        except OSError:
            return False
    return True
