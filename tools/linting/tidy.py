"""Runs clang-tidy in parallel, on what has changed since it was last clean."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from linting.bridge import bridge_compilations
from linting.cache import CleanResults
from linting.compilation import Compilation, compile_alone, inputs_of, read_compilations
from linting.project import HEADER_SUFFIXES, SOURCE_SUFFIXES, Project, run

DIAGNOSTIC_START = re.compile(r"^(?=\S.*:\d+:\d+: (?:error|warning): )", re.MULTILINE)


def check(project: Project) -> list[str]:
    sources = project.with_suffix(SOURCE_SUFFIXES)
    headers = project.with_suffix(HEADER_SUFFIXES)
    if not sources and not headers:
        return []
    database = read_compilations(project.build) | bridge_compilations(
        project.root, sources + headers
    )
    compiled = {
        file: database[project.root / file]
        for file in project.files
        if project.root / file in database
    }
    problems = [f"{file}: no CMake target compiles it" for file in sources if file not in compiled]
    chosen = [compiled[file] for file in sources if file in compiled]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(inputs_of, chosen))  # The result is cached, so this is the parallel part.
        for header in headers:
            includer = _find_includer(project.root / header, chosen, list(compiled.values()))
            if includer is None:
                chosen.append(compile_alone(project.root / header, project.root))
            elif includer not in chosen:
                chosen.append(includer)
        for diagnostics in pool.map(_Tidy(project).diagnose, chosen):
            problems += diagnostics
    # A fault in a header is reported by every source that includes it.
    return list(dict.fromkeys(problems))


def _find_includer(
    header: Path, chosen: list[Compilation], everything: list[Compilation]
) -> Compilation | None:
    def closeness(compilation: Compilation) -> tuple[bool, int]:
        shared = os.path.commonpath([header, compilation.source])
        return compilation.source.stem == header.stem, len(shared)

    candidates = [*chosen, *sorted(everything, key=closeness, reverse=True)]
    return next((each for each in candidates if header in (inputs_of(each) or ())), None)


class _Tidy:
    def __init__(self, project: Project) -> None:
        self._root = project.root
        self._clean = CleanResults(project.cache, project.root)
        self._version = run(["clang-tidy", "--version"], project.root).stdout
        self._configs = [
            project.root / file for file in project.files if file.name == ".clang-tidy"
        ]
        folders = sorted({file.parts[0] for file in project.files if len(file.parts) > 1})
        ours = "|".join(re.escape(str(project.root / folder)) for folder in folders)
        self._header_filter = f"--header-filter=^({ours})/"

    def diagnose(self, compilation: Compilation) -> list[str]:
        key = self._key(compilation)
        if key is not None and key in self._clean:
            return []
        command = ["clang-tidy", "--quiet", self._header_filter, str(compilation.source)]
        done = run([*command, "--", *compilation.clang_flags()], compilation.folder)
        if done.returncode != 0:
            output = done.stdout or f"{compilation.source}: clang-tidy failed:\n{done.stderr}"
            parts = DIAGNOSTIC_START.split(output.replace(f"{self._root}/", ""))
            return [part.rstrip() for part in parts if part.strip()]
        # A file that was edited meanwhile may not be the one that was checked.
        if key is not None and key == self._key(compilation):
            self._clean.add(key)
        return []

    def _key(self, compilation: Compilation) -> str | None:
        inputs = inputs_of(compilation)
        if inputs is None:
            return None
        settings = [self._version, str(compilation.source), *compilation.clang_flags()]
        return self._clean.key(settings, [*inputs, *self._configs])
