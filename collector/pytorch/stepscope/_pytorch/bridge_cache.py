"""Keeps a built bridge for each PyTorch, and lets one process build it while the others wait."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from stepscope._pytorch import bridge_build


@dataclass
class Built:
    file: Path
    omissions: list[str]


def find_or_build() -> Built:
    folder = _cache_folder(f"torch-{torch.__version__}-{_fingerprint()}")
    if built := _find(folder):
        return built
    with _locked(folder / "lock"):
        return _find(folder) or _build(folder)


def _fingerprint() -> str:
    """Return a digest of all that a bridge is made from, but for the compiler."""
    facts = (sys.version, sys.prefix, platform.machine(), torch.__file__, torch.version.git_version)
    digest = hashlib.sha256(
        repr((facts, (bridge_build.TORCH / "lib/libc10.so").stat().st_size)).encode()
    )
    for file in [*sorted(bridge_build.SOURCES.rglob("*.*")), Path(bridge_build.__file__)]:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _cache_folder(name: str) -> Path:
    with contextlib.suppress(OSError, RuntimeError):
        cache = os.environ.get("STEPSCOPE_CACHE_DIR") or Path(
            os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stepscope"
        )
        folder = Path(cache, "bridges", name).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK) or _find(folder):
            return folder
    # The recording's own folder is private, and lasts for the job.
    folder = Path(os.environ["STEPSCOPE_SPOOL_FOLDER"], name.replace(".", "_"))
    folder.mkdir(exist_ok=True)
    return folder


def _read_outcome(folder: Path) -> dict[str, object]:
    with contextlib.suppress(OSError, ValueError):
        outcome = json.loads((folder / "outcome.json").read_text())
        if isinstance(outcome, dict):
            return outcome
    return {}


def _find(folder: Path) -> Built | None:
    """Raise what the build did, if it has failed in this job. The next job tries again."""
    outcome = _read_outcome(folder)
    is_of_this_job = outcome.get("job") == os.environ["STEPSCOPE_SPOOL_FOLDER"]
    if is_of_this_job and "error" in outcome:
        raise bridge_build.BuildError(outcome["error"])
    omissions = outcome.get("omissions")
    if not isinstance(omissions, list) or not (folder / "bridge.so").is_file():
        return None
    # One that lacks a part is built again once there are other headers.
    is_current = not omissions or outcome.get("headers") == bridge_build.optional_headers()
    return Built(folder / "bridge.so", omissions) if is_current else None


def _build(folder: Path) -> Built:
    outcome = {
        "job": os.environ["STEPSCOPE_SPOOL_FOLDER"],
        "headers": bridge_build.optional_headers(),
    }
    with tempfile.TemporaryDirectory(dir=folder) as scratch:

        def publish(**more: object) -> None:
            Path(scratch, "outcome.json").write_text(json.dumps({**outcome, **more}))
            Path(scratch, "outcome.json").replace(folder / "outcome.json")

        try:
            omissions = bridge_build.build(Path(scratch, "bridge.so"), folder / "build.log")
        except bridge_build.BuildError as error:
            publish(error=str(error))
            raise
        Path(scratch, "bridge.so").replace(folder / "bridge.so")
        publish(omissions=omissions)
    return Built(folder / "bridge.so", omissions)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        # Some network file systems have no locks. Each process then builds, which is still safe.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
