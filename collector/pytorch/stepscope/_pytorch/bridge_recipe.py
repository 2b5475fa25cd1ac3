"""How a bridge is compiled, on the user's machine and for the wheel. It needs no PyTorch to run."""

from __future__ import annotations

from pathlib import Path

FLAGS = ("-O2", "-pipe", "-fPIC", "-fvisibility=hidden", "-w")

# pip's CUDA runtime includes crt/, which comes only with nvcc or Triton. To a compiler for the
# host, all that the runtime's headers take from there is empty or a plain attribute.
_EMPTY_CUDA_WORDS = (
    "CUDARTAPI",
    "CUDARTAPI_CDECL",
    "__cudart_builtin__",
    "__device__",
    "__device_builtin__",
    "__device_builtin_surface_type__",
    "__device_builtin_texture_type__",
    "__host__",
)
_CUDA_WORDS = {
    **dict.fromkeys(_EMPTY_CUDA_WORDS, ""),
    "__align__(bytes)": "__attribute__((aligned(bytes)))",
    "__builtin_align__(bytes)": "__attribute__((aligned(bytes)))",
    "__forceinline__": "inline",
}


def torch_flags(headers: Path, *, has_cxx11_abi: bool) -> list[str]:
    # Without NDEBUG, the headers assert on state that a release build of PyTorch does not keep.
    return ["-DNDEBUG", f"-D_GLIBCXX_USE_CXX11_ABI={int(has_cxx11_abi)}", f"-isystem{headers}"]


def cuda_flags(headers: list[Path], scratch: Path) -> list[str]:
    """Write a stand-in for crt/ into `scratch`, which is searched last."""
    stand_in = scratch / "crt"
    stand_in.mkdir(exist_ok=True)
    words = "".join(f"#define {word} {meaning}\n" for word, meaning in _CUDA_WORDS.items())
    for name in ("host_config.h", "host_defines.h"):
        (stand_in / name).write_text(words)
    return [f"-isystem{folder}" for folder in (*headers, scratch)]


def unit(sources: Path, *, with_cuda: bool = True, with_collectives: bool = True) -> str:
    """Return the bridge as one translation unit, since PyTorch's headers take most of the time."""
    names = sorted(each.name for each in sources.glob("*.cpp"))
    lines = [] if with_collectives else ["#define STEPSCOPE_WITHOUT_COLLECTIVES"]
    lines += [
        f'#include "{name}"'
        for name in names
        if (with_cuda or "cuda" not in name) and (with_collectives or "collective" not in name)
    ]
    return "\n".join([*lines, ""])
