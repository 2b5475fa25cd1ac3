"""The releases of PyTorch that the wheel has a bridge for, and where their headers come from."""

import fcntl
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from stepscope._pytorch import bridge_shipped

_USERS_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("STEPSCOPE_CACHE_DIR") or _USERS_CACHE / "stepscope", "wheel-bridges")

# The allocator's interface takes only a few types from CUDA, which are alike in 12 and 13.
CUDA_RUNTIME = "nvidia-cuda-runtime-cu12==12.8.90"


class BridgeError(Exception):
    """A bridge cannot be made or tested."""


@dataclass(frozen=True)
class Release:
    version: str
    has_cxx11_abi: bool = True

    @property
    def minor(self) -> str:
        return self.version.rpartition(".")[0]

    @property
    def file_name(self) -> str:
        name = bridge_shipped.file_name(self.version, has_cxx11_abi=self.has_cxx11_abi)
        assert name is not None
        return name


# The latest patch of each minor release, with the C++ ABI of its wheel on PyPI.
RELEASES = (
    Release("2.6.0", has_cxx11_abi=False),
    Release("2.7.1"),
    Release("2.8.0"),
    Release("2.9.1"),
    Release("2.10.0"),
    Release("2.11.0"),
    Release("2.12.1"),
    Release("2.13.0"),
    Release("2.14.1"),
    Release("2.15.0"),
    Release("2.16.0"),
)


def select(minors: str | None) -> list[Release]:
    """Return the releases in a list such as "2.13,2.16", or all of them."""
    known = {release.minor: release for release in RELEASES}
    wanted = list(known) if minors is None else minors.split(",")
    if unknown := [minor for minor in wanted if minor not in known]:
        raise BridgeError(f"'{unknown[0]}' is none of the releases {', '.join(known)}")
    return [known[minor] for minor in dict.fromkeys(wanted)]


def run(*command: str | Path, folder: Path | None = None) -> str:
    # Containers pin their own PyTorch for pip, which has no bearing on the headers that we fetch.
    variables = os.environ | {"PIP_CONSTRAINT": os.devnull, "PIP_REQUIRE_VIRTUALENV": "0"}
    done = subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise BridgeError(f"{' '.join(map(str, command))} failed: {done.stderr.strip()}")
    return done.stdout


def fetch_torch(release: Release) -> Path:
    """Return the folder with its include/ and version.py.

    They come from the wheel for macOS, which is a tenth of that for Linux. The headers that the
    bridge reads are the same in both, as the tests of the shipped bridges check.
    """
    # Of the thousands of files in ATen/ops, the bridge reads only one kind.
    parts = r"torch/(version.py|include/(c10/|torch/|ATen/(?!ops/|native/)|ATen/ops/.*_ops.h))"
    parts += r"|[^/]*dist-info/(licenses/)?LICENSE"
    return _fetch(f"torch=={release.version}", "macosx_14_0_arm64", parts) / "torch"


def fetch_cuda_headers() -> Path:
    headers = "nvidia/cuda_runtime/include/"
    return _fetch(CUDA_RUNTIME, "manylinux2014_x86_64", headers) / headers


def _fetch(requirement: str, platform: str, parts: str) -> Path:
    """Keep the files of a wheel whose names start with the pattern `parts`."""
    folder = CACHE / requirement.replace("==", "-")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.exists():
            return folder
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            options = ["--no-deps", "--no-cache-dir", "--only-binary=:all:", f"--dest={scratch}"]
            options += [f"--platform={platform}", "--python-version=3.12"]
            run(sys.executable, "-m", "pip", "download", *options, requirement)
            (file,) = Path(scratch).glob("*.whl")
            with zipfile.ZipFile(file) as wheel:
                names = [name for name in wheel.namelist() if re.match(parts, name)]
                wheel.extractall(unpacked := Path(scratch, "unpacked"), names)
            unpacked.rename(folder)
    return folder
