"""Makes the bundled C++ library private to our programs.

They need a newer libstdc++ than manylinux allows a wheel to ask of the system. Under its usual name
the bundled one would compete with the system's, which a preloaded allocator or a graphics driver
brings into the same process. So it gets a file name and symbol versions of its own, as do the
references to it: then nothing of ours binds to the system's copy, and nothing of theirs to ours.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .libraries import patchelf

NAME = "libstdc++.so.6"
PRIVATE_NAME = "libstepscope_cxx.so.6"
# Each is as long as the one that it replaces.
VERSION_PREFIXES = {b"GLIBCXX_": b"PRIVCXX_", b"CXXABI_": b"PRVABI_"}

# From <elf.h>.
SHT_DYNSYM, SHT_GNU_VERDEF, SHT_GNU_VERNEED = 11, 0x6FFFFFFD, 0x6FFFFFFE
STB_GLOBAL, STB_GNU_UNIQUE = 1, 10
SYMBOL_BYTES = 24


class Section(NamedTuple):
    kind: int
    offset: int
    size: int
    link: int  # The section with its strings.


def _word(elf: bytearray, offset: int) -> int:
    return int.from_bytes(elf[offset : offset + 4], "little")


def _sections(elf: bytearray) -> list[Section]:
    start, size, count = struct.unpack_from("<40xQ10xHH", elf)
    headers = range(start, start + count * size, size)
    return [Section(*struct.unpack_from("<4xI16xQQI", elf, header)) for header in headers]


def _chain(elf: bytearray, entry: int, next_field: int) -> Iterator[int]:
    """Yield the offsets of entries that each hold the distance to the next, or 0 at the end."""
    yield entry
    while distance := _word(elf, entry + next_field):
        yield (entry := entry + distance)


def _versions(elf: bytearray, section: Section) -> Iterator[tuple[int, int]]:
    """Yield where each version that is defined or needed has its name's index, and its hash."""
    if section.kind == SHT_GNU_VERDEF:
        for definition in _chain(elf, section.offset, 16):  # Elf64_Verdef
            yield definition + _word(elf, definition + 12), definition + 8
    elif section.kind == SHT_GNU_VERNEED:
        for library in _chain(elf, section.offset, 12):  # Elf64_Verneed
            for need in _chain(elf, library + _word(elf, library + 8), 12):  # Elf64_Vernaux
                yield need + 8, need


def _elf_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ ((value & 0xF0000000) >> 24)) & 0x0FFFFFFF
    return value


def _rename_versions(elf: bytearray) -> None:
    sections = _sections(elf)
    for section in sections:
        for name_field, hash_field in _versions(elf, section):
            start = sections[section.link].offset + _word(elf, name_field)
            for old, new in VERSION_PREFIXES.items():
                if elf.startswith(old, start):
                    elf[start : start + len(new)] = new
            name = bytes(elf[start : elf.index(0, start)])
            struct.pack_into("<I", elf, hash_field, _elf_hash(name))


def _stop_sharing_statics(elf: bytearray) -> None:
    """The loader merges "unique" symbols of one name, whatever their versions."""
    for section in _sections(elf):
        if section.kind == SHT_DYNSYM:
            for info in range(section.offset + 4, section.offset + section.size, SYMBOL_BYTES):
                if elf[info] >> 4 == STB_GNU_UNIQUE:
                    elf[info] = STB_GLOBAL << 4 | elf[info] & 0xF


def make_private(folder: Path, programs: list[Path]) -> None:
    """`folder` holds the libraries that the programs load, with the C++ library among them."""
    library = (folder / NAME).rename(folder / PRIVATE_NAME)
    patchelf("--set-soname", PRIVATE_NAME, library)
    users = [*programs, *folder.iterdir()]
    users = [file for file in users if NAME in patchelf("--print-needed", file).split()]
    for file in users:
        patchelf("--replace-needed", NAME, PRIVATE_NAME, file)
    for file in [library, *users]:
        elf = bytearray(file.read_bytes())
        _rename_versions(elf)
        _stop_sharing_statics(elf)
        file.write_bytes(elf)
