"""The files to lint, and how to run a tool on them."""

import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

SOURCE_SUFFIXES = {".c", ".cpp", ".cu"}
HEADER_SUFFIXES = {".h", ".hpp", ".cuh"}
C_FAMILY_SUFFIXES = SOURCE_SUFFIXES | HEADER_SUFFIXES


class LintError(Exception):
    """The checks could not run, as opposed to having found a problem."""


def run(command: Sequence[str | Path], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError as error:
        raise LintError(f"{command[0]} is not installed; ./dev lint installs it") from error


@dataclass(frozen=True)
class Project:
    root: Path
    build: Path
    cache: Path
    fix: bool
    files: list[Path]  # All that git tracks or would add, relative to the root.
    selected: list[Path]  # Those of them that the user asked about.

    @staticmethod
    def open(root: Path, paths: list[Path], build: Path, cache: Path, *, fix: bool) -> "Project":
        root = root.resolve()
        files = _list_files(root)
        selected = {file for path in paths or [root] for file in _files_under(path, root, files)}
        return Project(root, build.resolve(), cache.resolve(), fix, files, sorted(selected))

    def with_suffix(self, suffixes: Collection[str]) -> list[Path]:
        return [file for file in self.selected if file.suffix in suffixes]


def _list_files(root: Path) -> list[Path]:
    listing = run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], root)
    if listing.returncode != 0:
        raise LintError(f"cannot list the files of {root}: {listing.stderr.strip()}")
    return sorted({Path(name) for name in listing.stdout.split("\0") if (root / name).is_file()})


def _files_under(path: Path, root: Path, files: list[Path]) -> list[Path]:
    wanted = path.resolve()
    found = [file for file in files if (root / file).is_relative_to(wanted)]
    if not found:
        raise LintError(f"{path} names no file of the project")
    return found
