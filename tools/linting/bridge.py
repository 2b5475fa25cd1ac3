"""How the PyTorch bridge is compiled. CMake does not know: the user's machine builds it."""

import json
import os
from pathlib import Path

from linting.compilation import Compilation
from linting.project import LintError, run

PACKAGE = Path("collector/pytorch")
_ASK = """
import json
from stepscope._pytorch import bridge_build as build
headers = [f"-isystem{folder}" for folder in build.cuda_headers()]
print(json.dumps(build.cxx_flags() + headers))
"""


def bridge_compilations(root: Path, files: list[Path]) -> dict[Path, Compilation]:
    """Return those of all its sources, or none if no file is the bridge's."""
    folder = root / PACKAGE / "bridge"
    if not any((root / file).is_relative_to(folder) for file in files):
        return {}
    python = os.environ.get("STEPSCOPE_TORCH_PYTHON", "python")
    done = run([python, "-c", _ASK], root / PACKAGE)
    if done.returncode != 0:
        raise LintError(f"cannot find PyTorch's headers: {done.stderr.strip()}")
    # A build for the CPU has the CUDA allocator's headers too, but for the one that is generated.
    flags = (*json.loads(done.stdout), "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")
    flags += (f"-I{root / 'collector/probe/include'}", f"-I{root}", "-Wall", "-Wshadow")
    return {
        source: Compilation(source, root, "g++", ("-std=c++20", *flags))
        for source in folder.glob("*.cpp")
    }
