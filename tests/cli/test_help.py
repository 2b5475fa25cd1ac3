"""The help and the completions, for every command that the help lists."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

# The completion system needs a terminal, so zsh's is replaced by a listing of what it is given.
SCRIPTS = {
    "bash": """source $1; shift; COMP_WORDS=(stepscope "$@"); COMP_CWORD=$#; _stepscope
        printf '%s\\n' "${COMPREPLY[@]}" """,
    "fish": 'source $argv[1]; complete -C "stepscope $argv[2..]"',
    "zsh": """_arguments() { print -l -- ${${${@:2}#\\*}%%\\[*} }
        _describe() { print -l -- ${${(P)2}%%:*} }
        script=$(<$1); shift; words=(stepscope "$@"); CURRENT=$#words; PREFIX=$words[-1]
        eval "() { $script }" """,
}


@pytest.fixture(scope="module")
def helps(stepscope):
    listing = stepscope("--help").stdout.split("SUBCOMMANDS:")[1]
    names = re.findall(r"^  ([a-z-]+) ", listing, re.M)
    assert {"record", "report", "completions"} <= set(names)
    return {name: stepscope(name, "--help").stdout for name in names}


def options_in(text):
    return set(re.findall(r"^ {2,10}(?:-\w, +)?(--[\w-]+)", text.split("Example:")[0], re.M))


@pytest.fixture
def complete(stepscope, tmp_path):
    """Return what a shell offers for the last of these words."""

    def run(shell, *words):
        if shell != "bash" and "STEPSCOPE_SHELLS" not in os.environ:
            pytest.skip("STEPSCOPE_SHELLS names no folder with zsh and fish; ./dev test sets it")
        program = shell if shell == "bash" else Path(os.environ["STEPSCOPE_SHELLS"], shell)
        script = tmp_path / "script"
        script.write_text(stepscope("completions", shell).stdout)
        start = ["--no-config", "-c", SCRIPTS[shell], "--"] if shell == "fish" else ["-c"]
        start += [] if shell == "fish" else [SCRIPTS[shell], shell]
        done = subprocess.run(
            [program, *start, script, *words],
            env={"PATH": os.defpath, "HOME": tmp_path},
            capture_output=True,
            text=True,
            check=True,
        )
        assert done.stderr == ""
        return {line.split("\t")[0] for line in done.stdout.splitlines()}

    return run


def test_the_version_is_the_projects(stepscope, pytestconfig):
    project = (pytestconfig.rootpath / "CMakeLists.txt").read_text()
    version = re.search(r"project\(stepscope VERSION ([\d.]+)", project)[1]
    assert stepscope("--version").stdout == f"stepscope {version}\n"


def test_every_command_has_an_example_that_uses_its_own_options(helps):
    for name, text in helps.items():
        words = shlex.split(text.split("Example:")[1])
        assert words[:2] == ["stepscope", name]
        ours = words[: words.index("--")] if "--" in words else words
        assert {word for word in ours if word.startswith("--")} <= options_in(text), name


@pytest.mark.parametrize("shell", SCRIPTS)
def test_every_command_and_option_is_completed(helps, complete, shell):
    assert complete(shell, "") == set(helps)
    for name, text in helps.items():
        offered = {word for word in complete(shell, name, "--") if word.startswith("--")}
        assert offered == options_in(text), name


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_choices_are_completed(complete, shell):
    assert complete(shell, "view", "--theme", "") == {"dark", "light"}
    assert complete(shell, "completions", "z") == {"zsh"}


def test_an_unknown_shell_is_refused(stepscope):
    assert "bash,zsh,fish" in stepscope("completions", "csh", status=2).stderr
