"""Picks the bridge that came with the wheel for this PyTorch, if there is one.

PyTorch's structures change with each minor release while its symbols keep their names. A bridge for
another release may therefore load, and crash the job much later. So each has a label inside that
says what it was built for, and its file's name alone counts for nothing.

A wheel may need only the system's libraries, and making PyTorch's global would change how the job's
own libraries bind. So a shipped bridge has a placeholder for each library that it needs, which
reads as libc. They are filled in as the bridge is read, and the loader then finds those libraries
by name among the ones that the process has already.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from stepscope import _files

LIBRARIES = ("libstepscope_probe.so", "libc10.so", "libtorch_cpu.so")
CUDA_LIBRARY = "libc10_cuda.so"  # Its symbols are weak, so that one bridge serves both builds.

# Nightlies and builds from source have ".dev", "a0" or "+git", and vendors add words of their own.
_RELEASE = re.compile(r"(\d+\.\d+)\.\d+(\.post\d+)?(\+(cpu|cpu\.cxx11\.abi|cu\d+))?")


@dataclass
class Shipped:
    library: bytes
    is_tested: bool  # This PyTorch was built from the very commit that the bridge was tested with.


def file_name(version: str, *, has_cxx11_abi: bool) -> str | None:
    """Return None for a version that is not that of a release."""
    release = _RELEASE.fullmatch(version)
    return release and f"torch-{release[1]}-{'cxx11' if has_cxx11_abi else 'cxx98'}.so"


def label(name: str, commit: str = "") -> str:
    return f"stepscope bridge {name} from commit {commit}"


def placeholder(library: str) -> bytes:
    return b"libc.so.6\0@" + library.encode()


def find() -> Shipped | None:
    import torch

    build = torch.version
    name = file_name(str(torch.__version__), has_cxx11_abi=torch._C._GLIBCXX_USE_CXX11_ABI)
    if name is None or build.debug or build.hip or getattr(build, "xpu", None):
        return None
    try:
        content = Path(_files.SHIPPED_BRIDGES, name).read_bytes()
    except OSError:
        return None
    if label(name).encode() not in content:
        return None
    for library in (*LIBRARIES, CUDA_LIBRARY) if build.cuda else LIBRARIES:
        blank = placeholder(library)
        content = content.replace(blank, library.encode().ljust(len(blank), b"\0"))
    return Shipped(content, f"{label(name, build.git_version)}\0".encode() in content)
