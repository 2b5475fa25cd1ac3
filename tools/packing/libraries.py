"""Copies programs with the libraries that they need, and has them look nowhere else for those."""

import os
import re
from pathlib import Path

from .commands import ENVIRONMENT, PackingError, run

# Outside lib/, where they would shadow the user's. Only the first is on the run path of a program
# that links stepscope::recorder or stepscope::engine.
RUNTIME = "lib/stepscope/runtime"
PRIVATE = "lib/stepscope/private"
RUNTIME_ROOTS = ["dnnl", "fmt", "gomp", "hwy", "simdutf", "sqlite3", "stdc++"]

# These must match the machine's drivers or its mpirun. Our own and the C library are not in the
# environment's lib/.
THE_MACHINES_OWN = re.compile(r"lib(GL|cu|nv|nccl|mpi\.)")
# ImGui is linked to them for back ends that we never call. SDL alone would bring dozens more.
UNUSED = {"libSDL2-2.0.so.0": "SDL_", "libvulkan.so.1": "vk"}
# They load into other people's processes, and need nothing but the C library and the probe.
FOREIGN = re.compile(r"libstepscope_(probe|nvtx|cupti)\.so")


def patchelf(*arguments: str | Path) -> str:
    return run(os.environ.get("STEPSCOPE_PATCHELF", "patchelf"), *arguments)


def strip(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    level = "--strip-debug" if file.suffix == ".a" else "--strip-unneeded"
    run("x86_64-conda-linux-gnu-strip", level, "-o", copy, file)


def _needed_by(files: list[Path]) -> set[str]:
    """Return the environment's libraries that these files load, directly or not."""
    found: set[str] = set()
    while files:
        names = {name for file in files for name in patchelf("--print-needed", file).split()}
        names = {name for name in names - found - set(UNUSED) if not THE_MACHINES_OWN.match(name)}
        files = [file for name in names if (file := ENVIRONMENT / "lib" / name).exists()]
        found |= {file.name for file in files}
    return found


def _write_library(library: Path, code: str) -> None:
    source = library.with_suffix(".c")
    source.write_text(code)
    run("gcc", "-shared", "-fPIC", "-nostdlib", "-s", "-o", library, source)
    source.unlink()
    patchelf("--set-rpath", "$ORIGIN", library)  # The compiler names the environment there.


def empty_icu_data(folder: Path) -> None:
    """Put an empty table in place of the 33 MB of locales that SQLite's ICU brings.

    Only icu_load_collation() reads them. What LIKE, REGEXP, upper() and lower() know of Unicode
    is compiled into ICU's code, which stays.
    """
    [data] = folder.glob("libicudata.so.*")
    _write_library(data, f"_Alignas(16) const char icudt{data.suffix[1:]}_dat[64] = {{0}};\n")


def _cut_unused_back_ends(imgui: Path) -> None:
    """Stand in for them, since ImGui has all its symbols bound as it is loaded."""
    undefined = run("x86_64-conda-linux-gnu-nm", "--dynamic", "--undefined-only", imgui).split()
    names = [name for name in undefined if name.startswith(tuple(UNUSED.values()))]
    stub = imgui.with_name("libstepscope_unused_back_ends.so")
    _write_library(stub, "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names))
    for name in UNUSED:
        patchelf("--replace-needed", name, stub.name, imgui)


def _set_run_path(file: Path, top: Path) -> None:
    folders = ["lib"] if FOREIGN.fullmatch(file.name) else [RUNTIME, PRIVATE, "lib"]
    paths = [f"$ORIGIN/{os.path.relpath(top / folder, file.parent)}" for folder in folders]
    # Unlike a RUNPATH, an RPATH wins over an LD_LIBRARY_PATH that holds an older C++ library.
    patchelf("--force-rpath", "--set-rpath", ":".join(paths).removesuffix("/."), file)


def listed_in(build: Path, name: str) -> list[Path]:
    """Return the built files on one of the lists that cmake/Package.cmake writes."""
    return [Path(line) for line in (build / "packing" / name).read_text().splitlines()]


def add_binaries(build: Path, files: list[Path], top: Path, for_linking: list[str]) -> set[str]:
    """Return the names of the libraries that came with them.

    `for_linking` names the libraries that go into RUNTIME, with all that they need.
    """
    for file in files:
        strip(file, copy := top / file.resolve().relative_to(build))
        if file.suffix != ".a":
            _set_run_path(copy, top)

    bundled = _needed_by([file for file in files if file.suffix != ".a"])
    roots = {name for name in bundled if name.split(".")[0].removeprefix("lib") in for_linking}
    if len(roots) != len(for_linking):
        raise PackingError(f"the CMake package needs {for_linking}, and found {sorted(roots)}")
    runtime = roots | _needed_by([ENVIRONMENT / "lib" / name for name in roots])
    for name in bundled:
        strip(ENVIRONMENT / "lib" / name, top / (RUNTIME if name in runtime else PRIVATE) / name)
    if "libimgui.so" in bundled:
        _cut_unused_back_ends(top / PRIVATE / "libimgui.so")
    return bundled
