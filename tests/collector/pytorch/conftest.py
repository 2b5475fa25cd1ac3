"""Fixtures for the tests that record the programs in programs/ on real PyTorch."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@dataclass
class Run:
    trace: Path
    output: str
    errors: str
    report: dict

    @property
    def rank(self):
        return self.report["ranks"][0]

    @property
    def rules_that_fire(self):
        return [finding["rule"] for finding in self.report["findings"]]

    @property
    def step_sources(self):
        return {source["name"]: source["count"] for source in self.rank["step_sources"]}

    @property
    def peaks(self):
        return self.rank["memory"][0]["peak_by_category"]


@pytest.fixture(scope="session")
def python(torch_python):
    return torch_python


@pytest.fixture(scope="session")
def torch_release(python):
    """Return the major and minor version of its PyTorch."""
    ask = [python, "-c", "from importlib.metadata import version; print(version('torch'))"]
    return tuple(map(int, subprocess.check_output(ask, text=True).split(".")[:2]))


@pytest.fixture(scope="session")
def environment(torch_environment):
    return torch_environment


@pytest.fixture(scope="session")
def record(stepscope, report, python, environment, tmp_path_factory):
    """Record a program of programs/. `launcher` comes between Python and the program."""

    def run(program, *arguments, flags=(), launcher=(), status=0, **variables):
        folder = tmp_path_factory.mktemp("run")
        trace = folder / "run.sqlite"
        command = [
            "record",
            "-o",
            trace,
            *flags,
            "--",
            python,
            *launcher,
            PROGRAMS / program,
            *arguments,
        ]
        done = stepscope(*command, status=status, cwd=folder, env=environment | variables)
        return Run(trace, done.stdout, done.stderr, report(trace))

    return run


@pytest.fixture(scope="session")
def unrecorded(python, environment, package_folder, tmp_path_factory):
    """Return what a program prints when nothing records it."""

    def run(program, *arguments):
        return subprocess.run(
            [python, PROGRAMS / program, *arguments],
            cwd=tmp_path_factory.mktemp("run"),
            env=environment | {"PYTHONPATH": str(package_folder)},
            stdout=subprocess.PIPE,
            text=True,
            timeout=300,
            check=True,
        ).stdout

    return run


@pytest.fixture(scope="session")
def line_of():
    """Return "FILE:LINE" for the one line of a program that holds a text."""

    def find(program, text):
        lines = (PROGRAMS / program).read_text().splitlines()
        (number,) = [at for at, line in enumerate(lines, start=1) if text in line]
        return f"{PROGRAMS / program}:{number}"

    return find
