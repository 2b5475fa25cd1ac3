"""The script that `stepscope doctor` has the user's Python run. Any Python 3 must parse it.

It writes facts to descriptor 3, each a name and a value that end in a zero byte. The last one is
"done", with the reason why PyTorch cannot be recorded if there is one.
"""

import importlib.util
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

_FACTS = 3


def _tell(name: str, value: object) -> None:
    os.write(_FACTS, os.fsencode(f"{name}\0{value or ''}\0"))


def _loaded_cupti() -> str:
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    files = (line[line.index("/") :] for line in lines if "/" in line)
    return next((file for file in files if Path(file).name.startswith("libcupti")), "")


def _tell_of_bridge() -> None:
    """Building takes most of a minute, so the compiler only has to find the headers."""
    import torch

    from stepscope._pytorch import bridge_build as build
    from stepscope._pytorch import bridge_shipped

    if bridge_shipped.find():
        _tell("bridge", "shipped")
        return
    try:
        compiler = build.find_compiler()
    except build.BuildError as error:
        _tell("bridge problem", error)
        return
    _tell("compiler", shlex.join(compiler))

    def first_error(source: str, *flags: str) -> str:
        command = [*compiler, "-M", f"-I{build.SOURCES}", *flags, str(build.SOURCES / source)]
        done = subprocess.run(command, capture_output=True, errors="replace", check=False)
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        return [*errors, f"it ended with status {done.returncode}"][0] if done.returncode else ""

    for standard in ("-std=c++20", "-std=c++17"):
        problem = first_error("operators.cpp", standard, *build.cxx_flags())
        if not problem:
            break
    else:
        _tell("bridge problem", f"{compiler[0]} cannot read PyTorch's headers: {problem}")
        return
    _tell("bridge", "compiled")
    if torch.version.cuda and not build.cuda_headers():
        _tell("omission", "CUDA memory, which needs the headers in the wheel of CUDA's runtime")


def _examine() -> str:
    _tell("executable", sys.executable)
    _tell("version", platform.python_version())
    if sys.hexversion < 0x030900F0:
        return f"{sys.executable} is older than Python 3.9"
    if sys.flags.ignore_environment or importlib.util.find_spec("stepscope") is None:
        return f"{sys.executable} ignores PYTHONPATH, through which a recording starts"
    from stepscope import _wheels

    _tell("wheel's cupti", _wheels.find_cupti())
    if importlib.util.find_spec("torch") is None:
        return f"{sys.executable} has no PyTorch; --python names another Python"
    import torch

    _tell("torch", torch.__version__)
    _tell("cuda", torch.version.cuda)
    _tell("loaded cupti", _loaded_cupti())
    _tell_of_bridge()
    return ""


if __name__ == "__main__":
    os.set_inheritable(_FACTS, False)
    try:
        _tell("done", _examine())
    except Exception as error:
        _tell("done", f"{sys.executable} fails with {type(error).__name__}: {error}")
    os.close(_FACTS)
