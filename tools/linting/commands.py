"""The checks that are one run of a tool over a list of files."""

import re
from pathlib import Path

from linting.project import C_FAMILY_SUFFIXES, Project, run

SHELL_SHEBANG = re.compile(rb"#!.*\b(ba)?sh\b")


def clang_format(project: Project) -> list[str]:
    mode = ["-i"] if project.fix else ["--dry-run", "--Werror"]
    return _problems(project, ["clang-format", *mode], project.with_suffix(C_FAMILY_SUFFIXES))


def ruff(project: Project) -> list[str]:
    files = project.with_suffix({".py"})
    reformat = ["ruff", "format", "--no-cache", *([] if project.fix else ["--diff"])]
    check = ["ruff", "check", "--no-cache", "--fix" if project.fix else "--no-fix"]
    return _problems(project, reformat, files) + _problems(project, check, files)


def mypy(project: Project) -> list[str]:
    files = [file for file in project.with_suffix({".py"}) if not _is_test(file)]
    return _problems(project, ["mypy", f"--cache-dir={project.build / 'mypy'}"], files)


def shellcheck(project: Project) -> list[str]:
    scripts = [file for file in project.selected if _is_shell_script(project.root / file)]
    return _problems(project, ["shellcheck", "--external-sources"], scripts)


def _is_test(file: Path) -> bool:
    return file.is_relative_to("tests") and not file.is_relative_to("tests/bench")


def _is_shell_script(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".sh" or SHELL_SHEBANG.match(file.readline(200)) is not None


def _problems(project: Project, command: list[str], files: list[Path]) -> list[str]:
    if not files:
        return []
    done = run([*command, *files], project.root)
    return [] if done.returncode == 0 else [(done.stdout + done.stderr).strip()]
