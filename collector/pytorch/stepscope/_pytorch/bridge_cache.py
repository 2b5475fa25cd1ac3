"""Keeps a tried bridge for each PyTorch, and lets one process build it while the others wait.

A kept bridge is one file: the library, a line of JSON about it, and a line with the digest of both.
One rename therefore publishes all of it, and a file that was cut or changed later is built again.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import platform
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from stepscope._pytorch import bridge_build, bridge_folders, bridge_recipe, bridge_shipped

_PARTIAL = "partial-"
_ABANDONED_AFTER_S = 24 * 3600


@dataclass
class Built:
    library: bytes
    omissions: list[str]


def find_or_build() -> Built:
    name = f"torch-{torch.__version__}-{_fingerprint()}"
    folders = bridge_folders.candidates(name)
    if built := _find(folders, name):
        return built
    with bridge_folders.claim_one(folders) as workshop:
        if not (built := _find(folders, name)):
            built = _build(workshop)
            _keep(built, folders, name)
    return built


def _fingerprint() -> str:
    """Return a digest of all that a bridge is made from, but for the compiler."""
    facts = (
        sys.version,
        sys.prefix,
        platform.machine(),
        os.confstr("CS_GNU_LIBC_VERSION"),  # Machines that share a home may differ in it.
        torch.__file__,
        torch.version.git_version,
        (bridge_build.TORCH / "lib/libc10.so").stat().st_size,
    )
    digest = hashlib.sha256(repr(facts).encode())
    recipe = [Path(module.__file__ or "") for module in (bridge_build, bridge_recipe)]
    for file in [*sorted(bridge_build.SOURCES.rglob("*.*")), *recipe]:
        digest.update(file.read_bytes())
    if shipped := bridge_shipped.find():
        digest.update(shipped.library)
    return digest.hexdigest()[:16]


def _digest(content: bytes, name: str) -> bytes:
    """With the name in it, the bridge to another PyTorch counts as damaged."""
    return hashlib.sha256(name.encode() + content).hexdigest().encode()


def _read_if_trusted(path: Path) -> bytes:
    """Return nothing for a file that another user could have written, since the job will run it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            is_ours = status.st_uid in (0, os.geteuid())
            is_open = status.st_mode & bridge_folders.WRITABLE_BY_OTHERS
            if stat.S_ISREG(status.st_mode) and is_ours and not is_open:
                return os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)
    return b""


def _find(folders: Sequence[Path], name: str) -> Built | None:
    for folder in folders:
        content, _, digest = _read_if_trusted(folder / "bridge.so").rpartition(b"\n")
        if digest != _digest(content, name):
            continue
        library, _, line = content.rpartition(b"\n")
        about = json.loads(line)
        # One that lacks a part is built again once there are other headers.
        if not about["omissions"] or about["headers"] == bridge_build.optional_headers():
            return Built(library, about["omissions"])
    return None


def _build(folder: Path) -> Built:
    """Raise what the build did, if it has failed in this job. The next job tries again."""
    job = bridge_folders.spool_folder() or f"process {os.getpid()} at {time.time()}"
    failure = folder / "failure"
    failed_job, _, message = os.fsdecode(_read_if_trusted(failure)).partition("\n")
    if failed_job == job:
        raise bridge_build.BuildError(message)
    try:
        with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=folder) as scratch:
            target = Path(scratch, "bridge.so")
            omissions = bridge_build.build(target, folder / "build.log")
            return Built(target.read_bytes(), omissions)
    except bridge_build.BuildError as error:
        with contextlib.suppress(OSError):
            _publish(failure, os.fsencode(f"{job}\n{error}"))
        raise


def _keep(built: Built, folders: Sequence[Path], name: str) -> None:
    """Store it in the first folder that takes it. This process needs no copy on a disk."""
    about = {"omissions": built.omissions, "headers": bridge_build.optional_headers()}
    content = built.library + b"\n" + json.dumps(about).encode()
    for folder in folders:
        with contextlib.suppress(OSError):
            _publish(folder / "bridge.so", content + b"\n" + _digest(content, name))
        # Some file systems show every file as another user's, or as writable by all.
        if _find([folder], name):
            return


def _publish(path: Path, content: bytes) -> None:
    bridge_folders.make(path.parent)
    _remove_abandoned(path.parent)
    descriptor, partial = tempfile.mkstemp(prefix=_PARTIAL, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            os.fchmod(descriptor, 0o644)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _remove_abandoned(folder: Path) -> None:
    """Remove what killed builders have left. A younger file may be that of another machine's."""
    for path in folder.glob(f"{_PARTIAL}*"):
        with contextlib.suppress(OSError):
            status = path.lstat()
            if time.time() - status.st_mtime < _ABANDONED_AFTER_S:
                continue
            if stat.S_ISDIR(status.st_mode):
                shutil.rmtree(path)
            else:
                path.unlink()
