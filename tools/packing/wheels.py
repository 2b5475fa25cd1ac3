"""What the two wheels hold.

    bin/stepscope                  launcher.c, which finds the program and becomes it
    site-packages/
      stepscope/                   the Python package
        _native/{bin,lib}/         the program and its libraries, placed as in the archive
      stepscope_viewer/{bin,lib}/  the viewer, from the second wheel

Each package is complete in itself, so it works wherever an installer puts it.
"""

import shutil
from pathlib import Path

from . import cxx_library
from .commands import ROOT
from .libraries import PRIVATE, add_binaries, empty_icu_data, listed_in, patchelf, strip
from .notices import add_notices
from .tree import add_pytorch_support
from .wheel_file import Wheel

# Packages of environment.yml that only one part needs.
ENGINES_OWN = ["libhwy", "onednn"]
VIEWERS_OWN = ["font-ttf-dejavu-sans-mono", "font-ttf-ibm-plex-sans", "glfw", "imgui", "implot"]
VIEWERS_OWN += ["libpng"]


def _version(build: Path) -> str:
    return (build / "packing/version.txt").read_text()


def _add_native(
    wheel: Wheel, build: Path, files: list[Path], prefix: Path, unused: list[str]
) -> None:
    bundled = add_binaries(build, files, prefix, for_linking=[])
    empty_icu_data(prefix / PRIVATE)
    cxx_library.make_private(prefix / PRIVATE, list((prefix / "bin").iterdir()))
    add_notices(bundled, wheel.licences / "third-party", unused)
    shutil.copy(ROOT / "LICENSE", wheel.licences)


def _move_package_out(prefix: Path, package: Path) -> None:
    """Put it where Python and type checkers look, and leave a way to it for recorded jobs."""
    inner = prefix / "lib/stepscope/python/stepscope"
    for path in list(inner.iterdir()):
        if path.name != "_diagnosis.py":  # No module, but a script that `doctor` runs from there.
            path.rename(package / path.name)
    shutil.copy(Path(__file__).with_name("forwarder.py"), inner / "__init__.py")


def make_main(build: Path, bridges: Path | None, viewer_url: str | None, top: Path) -> Path:
    wheel = Wheel(ROOT / "pyproject.toml", _version(build), top)
    prefix = top / "stepscope/_native"
    files = listed_in(build, "wheel-files.txt")
    _add_native(wheel, build, files, prefix, unused=ENGINES_OWN + VIEWERS_OWN)
    add_pytorch_support(build, bridges, prefix)
    if bridges:
        (folder := wheel.licences / "third-party/pytorch").mkdir()
        shutil.copy(bridges / "LICENSE.pytorch", folder / "LICENSE")
    _move_package_out(prefix, top / "stepscope")

    strip(build / "packing/wheel_launcher", launcher := wheel.scripts / "stepscope")
    patchelf("--set-rpath", "/", launcher)  # Removing alone would leave the old text in the file.
    patchelf("--remove-rpath", launcher)

    viewer = f" @ {viewer_url}" if viewer_url else f"=={_version(build)}"
    extra = f'Requires-Dist: stepscope-viewer{viewer} ; extra == "viewer"'
    return wheel.write(["Provides-Extra: viewer", extra])


def make_viewer(build: Path, top: Path) -> Path:
    wheel = Wheel(ROOT / "tools/pip/viewer.toml", _version(build), top)
    files = [build / "bin/stepscope-viewer"]
    _add_native(wheel, build, files, top / "stepscope_viewer", unused=ENGINES_OWN)
    return wheel.write([f"Requires-Dist: stepscope=={_version(build)}"])
