"""Joins sources into one text, so that clang-tidy reads their headers once.

Headers are most of its time. A joined text can only prove its sources clean: whatever is wrong with
it may come from the joining, so those sources are then checked alone.
"""

import bisect
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

LARGEST = 16

# The name that an unindented line declares. A wrong guess only costs time.
_DECLARED = re.compile(
    r"^(?:(?:class|struct|enum class) (\w+)|\w[\w:<>,&* ]*?[ &*](\w+)(?:[(\[;{]| =))", re.MULTILINE
)
_USED = re.compile(r"^using [\w:]+::(\w+);", re.MULTILINE)
# These would change how the sources after it read.
_DIRECTIVE = re.compile(r"^#(?!include)", re.MULTILINE)


def _can_join(source: Path, text: str) -> bool:
    # Another source's use of a name would hide that this one has no use for it.
    has_idle_using = any(len(re.findall(rf"\b{name}\b", text)) < 2 for name in _USED.findall(text))
    return source.suffix == ".cpp" and not has_idle_using and not _DIRECTIVE.search(text)


def divide(sources: Iterable[Path]) -> list[list[Path]]:
    """Return batches in which no two sources declare the same name."""
    alone: list[list[Path]] = []
    batches: list[tuple[list[Path], set[str]]] = []
    for source in sources:
        text = source.read_text()
        if not _can_join(source, text):
            alone.append([source])
            continue
        names = {
            found[1] or found[2]
            for found in _DECLARED.finditer(text)
            if not found[0].startswith("namespace")
        }
        for members, taken in batches:
            if len(members) < LARGEST and taken.isdisjoint(names):
                members.append(source)
                taken.update(names)
                break
        else:
            batches.append(([source], names))
    return [members for members, _ in batches] + alone


class Joined:
    def __init__(self, sources: Sequence[Path]) -> None:
        self._sources = sources
        self._first_lines = []
        lines: list[str] = []
        for source in sources:
            self._first_lines.append(len(lines) + 1)
            earlier = {line for line in lines if line.startswith("#include")}
            lines += ["" if line in earlier else line for line in source.read_text().split("\n")]
        self.text = "\n".join(lines)

    def source_of(self, line: int) -> Path:
        return self._sources[bisect.bisect_right(self._first_lines, line) - 1]
