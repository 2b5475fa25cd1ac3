"""Remembers clean results by everything that went into them."""

import functools
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CleanResults:
    folder: Path
    root: Path  # Left out of the keys, so that all checkouts share their results.

    def key(self, settings: Iterable[str], files: Iterable[Path]) -> str:
        contents = sorted(self._portable(f"{file} {_digest(file)}") for file in files)
        parts = [*map(self._portable, settings), *contents]
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).exists()

    def add(self, key: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / key).touch()

    def _portable(self, text: str) -> str:
        return text.replace(str(self.root), "<root>")


def _digest(file: Path) -> str:
    status = file.stat()
    return _digest_of_version(file, status.st_mtime_ns, status.st_size)


@functools.cache
def _digest_of_version(file: Path, _modified_ns: int, _size: int) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
