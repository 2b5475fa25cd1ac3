"""How each source is compiled, and which files that reads."""

import functools
import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from linting.includes import SEARCH_PATH
from linting.project import run


@dataclass(frozen=True)
class Compilation:
    source: Path
    folder: Path
    compiler: str
    flags: tuple[str, ...]  # Without the source and the output.

    def clang_flags(self) -> list[str]:
        """Return the flags with which clang sees the same standard library as the compiler."""
        return [*self.flags, *_toolchain_flags(self.compiler)]


def read_compilations(build: Path) -> dict[Path, Compilation]:
    database = build / "compile_commands.json"
    if not database.is_file():
        return {}
    compilations = {}
    for entry in json.loads(database.read_text()):
        compiler, *flags = shlex.split(entry["command"])
        if Path(compiler).name == "nvcc":
            continue  # The host rig compiles the same sources as C++, which clang-tidy can read.
        for option in ("-o", "-c"):
            at = flags.index(option)
            del flags[at : at + 2]
        folder = Path(entry["directory"])
        source = (folder / entry["file"]).resolve()
        compilations[source] = Compilation(source, folder, compiler, tuple(flags))
    return compilations


def compile_alone(header: Path, root: Path) -> Compilation:
    """Return a way to check a header that none of our sources includes."""
    folders = (f"-I{root / folder}" for folder in SEARCH_PATH)
    return Compilation(header, root, "g++", ("-xc++-header", "-std=c++20", *folders))


@functools.cache
def inputs_of(compilation: Compilation) -> frozenset[Path] | None:
    """Return the source and all that it includes, or None if it cannot be preprocessed."""
    command = [compilation.compiler, *compilation.flags, "-M", str(compilation.source)]
    done = run(command, compilation.folder)
    if done.returncode != 0:
        return None
    _target, *names = re.findall(r"(?:\\ |[^\s\\])+", done.stdout)
    return frozenset(_resolve(compilation.folder, name.replace("\\ ", " ")) for name in names)


@functools.cache
def _resolve(folder: Path, name: str) -> Path:
    return (folder / name).resolve()


@functools.cache
def _toolchain_flags(compiler: str) -> list[str]:
    def ask(question: str) -> str:
        return run([compiler, question], Path.cwd()).stdout.strip()

    private_headers = Path(ask("-print-file-name=include"))
    flags = [
        f"--target={ask('-dumpmachine')}",
        f"--gcc-install-dir={private_headers.parent}",
        f"-idirafter{private_headers}",  # For omp.h.
        "-Wno-unknown-warning-option",
        "-Wno-ignored-optimization-argument",
    ]
    # A compiler searches the headers of its own prefix unasked, so CMake does not name them.
    prefix_headers = Path(compiler).parent.parent / "include"
    if prefix_headers.is_absolute():
        flags.append(f"-idirafter{prefix_headers}")
    if sysroot := ask("-print-sysroot"):
        flags.append(f"--sysroot={sysroot}")
    return flags
