"""Compiles one shipped bridge, so that it loads on any system that a manylinux_2_28 wheel does."""

import hashlib
import re
import sys
import tempfile
from pathlib import Path

from stepscope._pytorch import bridge_recipe, bridge_shipped

from bridging import releases
from bridging.releases import BridgeError, Release, run

_GXX, _NM, _OBJCOPY = (
    Path(sys.prefix, f"bin/x86_64-conda-linux-gnu-{name}") for name in ("g++", "nm", "objcopy")
)
_NEWEST_SYMBOLS = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}

# The bridge shares the process's C++ library, since strings and exceptions pass between it and
# PyTorch. This is what the compiler's headers expect of that library and that of GCC 8 lacks.
_NEWER_THAN_GCC_8 = r"""
#include <cxxabi.h>
#include <new>
#include <sstream>
#if _GLIBCXX_USE_CXX11_ABI
template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);
template std::string std::stringbuf::str() &&;
template std::string std::stringbuf::str() const&;
#endif
template std::ostringstream::basic_ostringstream();
template std::stringstream::basic_stringstream();
void std::__throw_bad_array_new_length() { throw std::bad_array_new_length{}; }
[[noreturn]] void call_terminate(void* exception) asm("__cxa_call_terminate");
[[gnu::used]] void call_terminate(void* exception) {
  __cxxabiv1::__cxa_begin_catch(exception);
  std::terminate();
}
// <iostream> only refers to this, to rule out older libraries. The bridge uses no standard stream.
namespace std { void ios_base_library_init() {} }
"""


def build(release: Release, sources: Path) -> Path:
    """Return the bridge in the cache, under a name that stands for all that it is made from."""
    recipe = [Path(module.__file__ or "") for module in (bridge_recipe, bridge_shipped)]
    digest = hashlib.sha256(f"{release} {releases.CUDA_RUNTIME} {sys.prefix}".encode())
    for file in [*sorted(sources.rglob("*.*")), *recipe, Path(__file__)]:
        digest.update(file.name.encode() + file.read_bytes())
    kept = releases.CACHE / "built" / f"{digest.hexdigest()[:16]}-{release.file_name}"
    if not kept.exists():
        sys.stderr.write(f"bridges: building for PyTorch {release.version}\n")
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            library = _link(_compile(release, sources, Path(scratch)))
            _check_versions(library)
            library.replace(kept)
    return kept


def check_probe(library: Path, probe: Path) -> None:
    """Refuse a probe that was built from other sources than the bridge."""
    needed = {name for name in _symbols(library, "--undefined-only") if name[:10] == "stepscope_"}
    if lacking := needed - set(_symbols(probe, "--defined-only")):
        raise BridgeError(f"{probe} lacks {', '.join(sorted(lacking))}")


def _compile(release: Release, sources: Path, scratch: Path) -> Path:
    torch = releases.fetch_torch(release)
    (commit,) = re.findall(r"git_version = '(\w+)'", (torch / "version.py").read_text())
    label = bridge_shipped.label(release.file_name, commit)
    unit, code = scratch / "bridge.cpp", scratch / "bridge.o"
    labelled = f'extern "C" STEPSCOPE_API const char stepscope_bridge_label[] = "{label}";\n'
    unit.write_text(bridge_recipe.unit(sources) + labelled + _NEWER_THAN_GCC_8)
    flags = [*bridge_recipe.FLAGS, "-std=c++20", f"-I{sources}"]
    flags += bridge_recipe.torch_flags(torch / "include", has_cxx11_abi=release.has_cxx11_abi)
    flags += bridge_recipe.cuda_flags([releases.fetch_cuda_headers()], scratch)
    # Only a build for CUDA generates that file, and it matters only on Windows.
    flags += ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", "-ffunction-sections", "-fdata-sections"]
    # Checks have their file's name in their message, which must not tell of this machine.
    flags += [f"-ffile-prefix-map={folder}=." for folder in (sources, torch, scratch)]
    run(_GXX, *flags, "-c", unit, "-o", code)
    # A PyTorch for the CPU has nothing in the namespace c10::cuda.
    run(_OBJCOPY, "--wildcard", "--weaken-symbol=_Z*3c104cuda*", code)
    return code


def _link(code: Path) -> Path:
    scratch = code.parent
    # The compiler's own specs leave out the search path that conda adds to each library.
    (specs := scratch / "plain.specs").write_text(run(_GXX, "-dumpspecs"))
    (scratch / "exports").write_text("{ global: stepscope_bridge_*; local: *; };")
    link: list[str | Path] = [_GXX, f"-specs={specs}", "-shared"]
    # No name can hold a zero byte while it is linked, so empty libraries keep the room for one.
    blanks = map(
        bridge_shipped.placeholder, (*bridge_shipped.LIBRARIES, bridge_shipped.CUDA_LIBRARY)
    )
    stand_ins = {blank.replace(b"\0", b"_").decode(): blank for blank in blanks}
    for name in stand_ins:
        run(
            *link,
            "-nostdlib",
            f"-Wl,-soname,{name}",
            "-xc",
            "/dev/null",
            "-o",
            name,
            folder=scratch,
        )
    options = ["-s", "-Wl,--gc-sections,--version-script=exports", "-Wl,--no-as-needed"]
    run(*link, *options, code, *stand_ins, "-pthread", "-ldl", "-o", "bridge.so", folder=scratch)
    library = scratch / "bridge.so"
    content = library.read_bytes()
    for name, blank in stand_ins.items():
        content = content.replace(name.encode(), blank)
    library.write_bytes(content)
    return library


def _symbols(library: Path, which: str) -> list[str]:
    return run(_NM, "--dynamic", "--just-symbols", which, library).split()


def _check_versions(library: Path) -> None:
    def is_too_new(symbol: str) -> bool:
        family, _, version = symbol.partition("@")[2].partition("_")
        return bool(family) and tuple(map(int, version.split("."))) > _NEWEST_SYMBOLS[family]

    if too_new := list(filter(is_too_new, _symbols(library, "--undefined-only"))):
        raise BridgeError(f"manylinux_2_28 lacks {', '.join(too_new)}; define it in {__file__}")
