"""Runs clang-tidy in parallel, on what has changed since it was last clean."""

import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from linting import batches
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
        tidy = _Tidy(project, chosen)
        for diagnostics in pool.map(tidy.diagnose, tidy.batches_to_check()):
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
    def __init__(self, project: Project, chosen: list[Compilation]) -> None:
        self._root = project.root
        self._compilations = {each.source: each for each in chosen}
        self._clean = CleanResults(project.cache, project.root)
        self._version = run(["clang-tidy", "--version"], project.root).stdout
        self._configs = [
            project.root / file for file in project.files if file.name == ".clang-tidy"
        ]
        folders = sorted({file.parts[0] for file in project.files if len(file.parts) > 1})
        ours = "|".join(re.escape(str(project.root / folder)) for folder in folders)
        self._header_filter = f"--header-filter=^({ours})/"
        self._keys = {each.source: self._key(each) for each in chosen}

    def batches_to_check(self) -> list[list[Path]]:
        alike = defaultdict(list)
        for source, each in self._compilations.items():
            if (key := self._keys[source]) is None or key not in self._clean:
                configs = tuple(file for file in self._configs if file.parent in source.parents)
                alike[each.folder, each.compiler, each.flags, configs].append(source)
        return [batch for sources in alike.values() for batch in batches.divide(sources)]

    def diagnose(self, sources: list[Path]) -> list[str]:
        if len(sources) > 1:
            parts = self._parts_to_check_again(sources)
            if parts:
                return [problem for part in parts if part for problem in self.diagnose(part)]
        elif (done := self._run(sources[0])).returncode != 0:
            output = done.stdout or f"{sources[0]}: clang-tidy failed:\n{done.stderr}"
            texts = DIAGNOSTIC_START.split(output.replace(f"{self._root}/", ""))
            return [text.rstrip() for text in texts if text.strip()]
        for source in sources:
            # A file that was edited meanwhile may not be the one that was checked.
            if (key := self._keys[source]) and key == self._key(self._compilations[source]):
                self._clean.add(key)
        return []

    def _parts_to_check_again(self, sources: list[Path]) -> list[list[Path]]:
        """Return none if they are clean together. The joined text stands in the first's place."""
        joined = batches.Joined(sources)
        with tempfile.TemporaryDirectory() as scratch:
            text, overlay = Path(scratch, "joined.cpp"), Path(scratch, "overlay.json")
            text.write_text(joined.text)
            file = {"type": "file", "name": str(sources[0]), "external-contents": str(text)}
            overlay.write_text(
                json.dumps({"version": 0, "use-external-names": False, "roots": [file]})
            )
            done = self._run(sources[0], f"--vfsoverlay={overlay}")
        if done.returncode == 0:
            return []
        lines = re.findall(rf"^{re.escape(str(sources[0]))}:(\d+):\d+: error", done.stdout, re.M)
        if blamed := {joined.source_of(int(line)) for line in lines}:
            others = [each for each in sources if each not in blamed]
            return [*([each] for each in sorted(blamed)), others]
        return [sources[::2], sources[1::2]]

    def _run(self, source: Path, *options: str) -> subprocess.CompletedProcess[str]:
        compilation = self._compilations[source]
        command = ["clang-tidy", "--quiet", self._header_filter, str(source), *options]
        return run([*command, "--", *compilation.clang_flags()], compilation.folder)

    def _key(self, compilation: Compilation) -> str | None:
        inputs = inputs_of(compilation)
        if inputs is None:
            return None
        settings = [self._version, str(compilation.source), *compilation.clang_flags()]
        return self._clean.key(settings, [*inputs, *self._configs])
