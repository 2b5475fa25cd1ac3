"""The build back end (PEP 517) through which pip and uv install stepscope from its sources.

It runs in the user's Python and leaves the work to `./dev wheel`, which brings its own compiler.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[2]
# By name, since a checkout may also hold a virtual environment, data sets and traces.
SOURCES = """
    CHANGELOG.md CMakeLists.txt CMakePresets.json LICENSE README.md analyzer base cli cmake
    collector compare dev dialects docs engine environment.yml environments exporters importers
    inputs outline pyproject.toml samples tests tools trace viewer
"""


def _require_supported_platform() -> None:
    library, version = platform.libc_ver()
    is_glibc = library == "glibc" and [int(part) for part in version.split(".")[:2]] >= [2, 28]
    if not (sys.platform == "linux" and platform.machine() == "x86_64" and is_glibc):
        here = " ".join(filter(None, [platform.machine(), platform.system(), library, version]))
        sys.exit(f"stepscope needs x86-64 Linux with glibc 2.28 or later, and this is {here}.")


def _dev_wheel(folder: str, *arguments: str) -> str:
    # pip isolates a build through PYTHONPATH, which would hide the pinned Python's own packages.
    left_out = ("PYTHONPATH", "PYTHONHOME", "STEPSCOPE_PRESET")
    variables = {name: value for name, value in os.environ.items() if name not in left_out}
    variables["PATH"] = os.pathsep.join(filter(None, [os.environ.get("PATH"), os.defpath]))
    command = ["bash", str(ROOT / "dev"), "wheel", *arguments]
    done = subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)  # It has said why.
    return Path(shutil.copy(os.fsdecode(done.stdout.splitlines()[-1]), folder)).name


def _source_files() -> list[str]:
    paths = [path for top in SOURCES.split() for path in [ROOT / top, *(ROOT / top).rglob("*")]]
    files = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
    return sorted(str(file.relative_to(ROOT)) for file in files)


def _source_archive(name: str, pyproject: Path) -> tuple[str, bytes]:
    """Return the file name and the content of a distribution's sdist."""
    version = re.findall(r"project\(stepscope VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    top = f"{name.replace('-', '_')}-{version[0]}"
    about = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version[0]}\n"
    about += "".join(f"Dynamic: {field}\n" for field in ("Requires-Dist", "Provides-Extra"))
    contents = {file: (ROOT / file).read_bytes() for file in _source_files()}
    contents |= {"pyproject.toml": pyproject.read_bytes(), "PKG-INFO": about.encode()}

    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for file, content in contents.items():
            entry = tarfile.TarInfo(f"{top}/{file}")
            entry.size = len(content)
            entry.mode = 0o755 if os.access(ROOT / file, os.X_OK) else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return f"{top}.tar.gz", gzip.compress(buffer.getvalue(), mtime=0)


def _keep_viewer_sources() -> str:
    """Return the URL of the viewer's sdist, for the extra to name.

    No index has the viewer that matches these sources, and pip deletes its clone of them. With
    the archive in the cache, pip builds the viewer if the extra is asked for, now or later.
    """
    name, content = _source_archive("stepscope-viewer", ROOT / "tools/pip/viewer.toml")
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("STEPSCOPE_CACHE_DIR") or caches / "stepscope").resolve()
    folder = cache / "sources" / hashlib.sha256(content).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
        partial.write(content)
    return Path(partial.name).replace(folder / name).as_uri()


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    _require_supported_platform()
    # Not into build/wheels, which is for wheels that any machine can use with their extra.
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--wheel-in", scratch, "--viewer-url", _keep_viewer_sources()]
        return _dev_wheel(wheel_directory, "stepscope", *options)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name, content = _source_archive("stepscope", ROOT / "pyproject.toml")
    Path(sdist_directory, name).write_bytes(content)
    return name


def _build_viewer_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return _dev_wheel(wheel_directory, "viewer")


viewer = SimpleNamespace(build_wheel=_build_viewer_wheel)
