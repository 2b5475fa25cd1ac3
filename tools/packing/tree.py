"""The files of an installation. Programs and plug-ins keep the places that they have in a build."""

import shutil
from pathlib import Path

from .commands import ROOT, run
from .libraries import RUNTIME_ROOTS, add_binaries, listed_in
from .notices import add_notices

COMPLETIONS = {
    "bash": "share/bash-completion/completions/stepscope",
    "fish": "share/fish/vendor_completions.d/stepscope.fish",
    "zsh": "share/zsh/site-functions/_stepscope",
}


def _copy_folder(source: Path, target: Path) -> None:
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True)


def _copy_into(folder: Path, *files: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder)


def add_pytorch_support(build: Path, bridges: Path | None, top: Path) -> None:
    """Add the Python package, the bridge's sources and the bridges that are already compiled."""
    for name in ["python", "bridge"]:
        _copy_folder(build / "lib/stepscope" / name, top / "lib/stepscope" / name)
    if bridges:
        _copy_folder(bridges, top / "lib/stepscope/bridges")


def assemble(build: Path, bridges: Path | None, top: Path) -> None:
    bundled = add_binaries(build, listed_in(build, "files.txt"), top, RUNTIME_ROOTS)
    add_pytorch_support(build, bridges, top)
    for part in ["collector/probe", "collector/recorder", "engine"]:
        _copy_folder(ROOT / part / "include", top / "include")
    _copy_into(
        top / "lib/cmake/stepscope",
        ROOT / "cmake/stepscope-config.cmake",
        build / "packing/stepscope-config-version.cmake",
    )

    documents = top / "share/doc/stepscope"
    _copy_into(documents, ROOT / "LICENSE")
    _copy_folder(ROOT / "docs", documents)
    add_notices(bundled, documents / "licenses")

    for shell, name in COMPLETIONS.items():
        (top / name).parent.mkdir(parents=True)
        (top / name).write_text(run(top / "bin/stepscope", "completions", shell))
