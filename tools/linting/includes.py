"""Keeps data flowing one way: which folder may include which."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from linting.project import C_FAMILY_SUFFIXES, Project

# What each folder may include besides itself. FOLDER/include allows only its public headers.
MAY_INCLUDE: dict[str, list[str]] = {
    "base": [],
    "tools/packing": [],
    "trace": ["base"],
    "dialects": ["base", "trace"],
    "collector/probe": ["base"],
    "collector/cupti": ["collector/probe"],
    "collector/nvtx": ["collector/probe"],
    "collector/pytorch": ["collector/probe", "collector/sampler"],
    "collector/sampler": ["base", "collector/probe", "trace"],
    "collector/machine": ["base", "collector/probe", "trace"],
    "collector/recorder": [
        "base",
        "collector/machine",
        "collector/probe",
        "collector/sampler",
        "dialects",
        "trace",
    ],
    "engine": ["collector/probe/include"],
    "importers": ["base", "dialects", "trace"],
    "inputs": [
        "analyzer",
        "base",
        "collector/recorder",
        "compare",
        "dialects",
        "exporters",
        "importers",
        "trace",
    ],
    "analyzer": ["base", "dialects", "trace"],
    "outline": ["analyzer", "base", "trace"],
    "compare": ["analyzer", "base", "outline", "trace"],
    "exporters": ["analyzer", "base", "compare", "dialects", "outline", "trace"],
    "viewer": ["analyzer", "base", "compare", "importers", "inputs", "outline", "trace"],
    "cli": [
        "analyzer",
        "base",
        "collector",
        "compare",
        "dialects",
        "exporters",
        "importers",
        "inputs",
        "outline",
        "trace",
    ],
    "samples": ["collector/probe/include", "collector/recorder/include", "engine/include"],
    "tests": ["."],
}

# The stages inside a folder, in order. A file in one may include those before it, and the files
# that lie directly in the folder.
STAGES: dict[str, list[str]] = {
    "analyzer": [
        "link",
        "replay",
        "metrics",
        "ranks",
        "hang",
        "ending",
        "evidence",
        "rules",
        "plan",
    ],
    "collector/recorder": ["spool", "steps", "decode", "files", "policy", "hang", "launch"],
}

SEARCH_PATH = [Path(), *(Path(folder, "include") for folder in MAY_INCLUDE)]
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')


def check(project: Project) -> list[str]:
    return [
        problem
        for file in project.with_suffix(C_FAMILY_SUFFIXES)
        for problem in _check_file(project.root, file)
    ]


def _check_file(root: Path, file: Path) -> Iterator[str]:
    folder = _folder_of(file)
    if folder is None:
        yield f"{file}: its folder has no row in MAY_INCLUDE (tools/linting/includes.py)"
        return
    stage = _stage_of(folder, file)
    for line, header in _project_includes(root, file):
        if not any(header.is_relative_to(allowed) for allowed in [folder, *MAY_INCLUDE[folder]]):
            yield f"{file}:{line}: {folder}/ may not include {header}"
        elif stage is not None and (_stage_of(folder, header) or 0) > stage:
            yield f"{file}:{line}: an earlier stage of {folder}/ may not include {header}"
        elif _is_public(file) and not _is_public(header):
            yield f"{file}:{line}: a public header may not include {header}, which is not installed"


def _folder_of(file: Path) -> str | None:
    return next((folder for folder in MAY_INCLUDE if file.is_relative_to(folder)), None)


def _stage_of(folder: str, file: Path) -> int | None:
    stages = enumerate(STAGES.get(folder, []))
    return next((at for at, stage in stages if file.is_relative_to(Path(folder, stage))), None)


def _is_public(file: Path) -> bool:
    return any(file.is_relative_to(Path(folder, "include")) for folder in MAY_INCLUDE)


def _project_includes(root: Path, file: Path) -> Iterator[tuple[int, Path]]:
    """Yield the line and the path from the root of each include that names one of our files."""
    text = (root / file).read_text(encoding="utf-8", errors="replace")
    for number, line in enumerate(text.splitlines(), start=1):
        match = INCLUDE.match(line)
        if match is None:
            continue
        bracket, name = match.groups()
        folders = [file.parent, *SEARCH_PATH] if bracket == '"' else SEARCH_PATH
        candidates = (Path(os.path.normpath(root / folder / name)) for folder in folders)
        found = next((path for path in candidates if path.is_file()), None)
        if found is not None and found.is_relative_to(root):
            yield number, found.relative_to(root)
