"""Finds or compiles a bridge for the running PyTorch, and tries it before it is trusted."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from stepscope import _files
from stepscope._pytorch import bridge_recipe, bridge_shipped

PROBE = Path(_files.PROBE)
SOURCES = Path(_files.BRIDGE_SOURCES)
TORCH = Path(torch.__file__).parent

_LONGEST_COMMAND_S = 600

_DISK_IS_FULL = "the disk is full; make room, or set STEPSCOPE_CACHE_DIR"
_KILLED = "the compiler or the trial was killed, perhaps for want of memory"
_FAULTS_OF_THE_MACHINE = {
    "No space left on device": _DISK_IS_FULL,
    "Disk quota exceeded": _DISK_IS_FULL,
    "Killed signal": _KILLED,
    "unable to execute command: Killed": _KILLED,
    "out of memory": "memory ran out",
    "Cannot allocate memory": "memory ran out",
    "failed to map segment": "this system does not let a library be mapped",
    "the probe made no spool": "its trial could make no spool there; set STEPSCOPE_CACHE_DIR",
    "refuses memfd_create": "this system refuses memfd_create",
}


class BuildError(Exception):
    pass


def torch_headers() -> Path:
    """Wheels have them in the package, and conda has them beside the real libraries."""
    choices = (TORCH / "include", (TORCH / "lib/libc10.so").resolve().parent.parent / "include")
    return next(
        (each for each in choices if (each / "ATen/record_function.h").exists()), choices[0]
    )


def cuda_headers() -> list[Path]:
    """Return the folders with the runtime's headers, those that came with PyTorch first."""
    packages = TORCH.parent
    target = f"targets/{os.uname().machine}-linux/include"
    toolkits = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = [
        *sorted(packages.glob("nvidia/cu*/include")),
        Path(sys.prefix, target),
        packages / "triton/backends/nvidia/include",
        *(Path(toolkit, "include") for toolkit in toolkits if toolkit),
    ]
    needed = ("cuda_runtime_api.h", "crt/host_defines.h")
    found = [next((each for each in folders if (each / name).is_file()), None) for name in needed]
    return [] if found[0] is None else list(dict.fromkeys(filter(None, found)))


def optional_headers() -> list[str]:
    return [str(each) for each in cuda_headers()] if torch.version.cuda else []


def cxx_flags() -> list[str]:
    return bridge_recipe.torch_flags(torch_headers(), has_cxx11_abi=torch._C._GLIBCXX_USE_CXX11_ABI)


def find_compiler() -> list[str]:
    if chosen := shlex.split(os.environ.get("CXX", "")):
        if shutil.which(chosen[0]) is None:
            raise BuildError(f"CXX names {chosen[0]}, which was not found")
        return chosen
    path = os.pathsep.join([f"{sys.prefix}/bin", os.environ.get("PATH", os.defpath)])
    for name in ("g++", "c++", "clang++"):
        if found := shutil.which(name, path=path):
            return [found]
    raise BuildError(
        f"no shipped bridge fits PyTorch {torch.__version__} and there is no C++ compiler to build "
        "one, so install g++ or set CXX"
    )


def build(target: Path, log: Path) -> list[str]:
    """Return what the bridge cannot record, in words. The commands and their output go to `log`."""
    builder = _Builder(target, log)
    if shipped := bridge_shipped.find():
        target.write_bytes(shipped.library)
        if builder.try_out():
            return []
    find_compiler()  # Without one, no build is announced.
    print(
        f"stepscope: building the bridge to PyTorch {torch.__version__}; this happens once",
        file=sys.stderr,
        flush=True,
    )
    omissions = []
    with_cuda = bool(torch.version.cuda and cuda_headers() and builder.link(with_cuda=True))
    if not with_cuda:
        if not builder.link(with_cuda=False):
            raise BuildError(
                f"the bridge does not compile for PyTorch {torch.__version__}; see {log}"
            )
        if torch.version.cuda:
            omissions.append(
                f"CUDA memory is not recorded: CUDA's headers are missing or do not fit; set "
                f"CUDA_HOME, or see {log}"
            )
    if not (builder.try_out() or builder.try_with_loaded_runtime(with_cuda=with_cuda)):
        raise BuildError(f"the bridge does not work with PyTorch {torch.__version__}; see {log}")
    return omissions


class _Builder:
    def __init__(self, target: Path, log: Path) -> None:
        self._target = target
        self._log = log
        self._output = ""  # Of the latest command.
        self._has_collectives = True
        log.write_text("")

    def link(self, *more_libraries: str, with_cuda: bool) -> bool:
        """Only collectives need PyTorch's dispatcher, so the rest can do without it."""
        is_linked = self._link_once(more_libraries, with_cuda=with_cuda)
        is_blamed = re.search(r"(collective\w*|range_kernel)\.(cpp|h):\d", self._output)
        if is_linked or not (self._has_collectives and is_blamed):
            return is_linked
        self._has_collectives = False
        return self._link_once(more_libraries, with_cuda=with_cuda)

    def _link_once(self, more_libraries: Sequence[str], *, with_cuda: bool) -> bool:
        compiler = [*find_compiler(), *bridge_recipe.FLAGS, f"-I{SOURCES}"]
        flags = [self._standard(compiler), *cxx_flags()]
        if with_cuda:
            flags += bridge_recipe.cuda_flags(cuda_headers(), self._target.parent)
        unit = self._target.with_name("bridge.cpp")
        unit.write_text(
            bridge_recipe.unit(SOURCES, with_cuda=with_cuda, with_collectives=self._has_collectives)
        )
        # The loader finds these by name among those that the process has already.
        libraries = [f"-L{TORCH / 'lib'}", "-lc10", "-ltorch_cpu", *(["-lc10_cuda"] * with_cuda)]
        libraries += [f"-L{PROBE.parent}", "-lstepscope_probe", "-pthread", *more_libraries]
        files: list[str | Path] = ["-shared", unit, "-o", self._target]
        return self._run([*compiler, *flags, *files, *libraries])

    def try_out(self) -> bool:
        """Run it where a crash harms nobody."""
        packages = os.pathsep.join([_files.PYTHON_PATH, *filter(None, sys.path)])
        command = [sys.executable, "-m", "stepscope._pytorch.trial", str(self._target)]
        return self._run(command, PYTHONPATH=packages)

    def try_with_loaded_runtime(self, *, with_cuda: bool) -> bool:
        """Take from a newer compiler's C++ library only what that of the process lacks."""
        maps = Path("/proc/self/maps").read_text().splitlines()
        loaded = [line[line.index("/") :] for line in maps if "/libstdc++.so" in line]
        return (
            bool(loaded)
            and self.link(loaded[0], "-static-libstdc++", with_cuda=with_cuda)
            and self.try_out()
        )

    def _standard(self, compiler: list[str]) -> str:
        knows_20 = self._run([*compiler, "-std=c++20", "-xc++", "-fsyntax-only", os.devnull])
        return "-std=c++20" if knows_20 else "-std=c++17"

    def _run(self, command: Sequence[str | Path], **variables: str) -> bool:
        """Raise if the machine is at fault, lest a bridge without some part be kept for good."""
        unrecorded = {
            name: value for name, value in os.environ.items() if name != "STEPSCOPE_SPOOL_FOLDER"
        }
        scratch = self._target.parent
        self._write_log(shlex.join(map(str, command)))
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=scratch,
                env={**unrecorded, "TMPDIR": str(scratch), "LC_MESSAGES": "C", **variables},
                timeout=_LONGEST_COMMAND_S,
                errors="replace",
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise self._stopped(f"{command[0]} took over {_LONGEST_COMMAND_S} seconds") from None
        except OSError as error:
            raise self._stopped(f"{command[0]} cannot be run: {error.strerror}") from None
        self._output = done.stdout
        self._write_log(f"{done.stdout}exit status {done.returncode}")
        if done.returncode == -signal.SIGKILL:
            raise self._stopped(_KILLED)
        for sign, cause in _FAULTS_OF_THE_MACHINE.items():
            if done.returncode != 0 and sign in done.stdout:
                raise self._stopped(cause)
        return done.returncode == 0

    def _stopped(self, cause: str) -> BuildError:
        return BuildError(f"the bridge could not be built in {self._log.parent}: {cause}")

    def _write_log(self, text: str) -> None:
        with contextlib.suppress(OSError), self._log.open("a", errors="replace") as log:
            print(text, file=log)
