"""Fixtures for the tests that sample the programs in programs/."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
PYTHONS = [Path(each) for each in os.environ.get("STEPSCOPE_PYTHONS", sys.executable).split(":")]


@dataclass
class Run:
    trace: Path
    output: str
    errors: str
    samples: list

    @property
    def told(self):
        return json.loads(self.output)

    def of(self, **columns):
        return [row for row in self.samples if columns.items() <= row.items()]

    def inside(self, function):
        return [row for row in self.samples if f"): {function}\n" in row["stack"] + "\n"]


@pytest.fixture(scope="session", params=PYTHONS, ids=lambda python: python.parent.parent.name)
def any_python(request):
    return request.param


@pytest.fixture(scope="session")
def programs():
    return PROGRAMS


@pytest.fixture(scope="session")
def sample(stepscope, sql, tmp_path_factory):
    """Record a program of programs/, and return its samples in order."""

    def run(program, *arguments, python=sys.executable, flags=(), launcher=(), **options):
        trace = tmp_path_factory.mktemp("run") / "run.sqlite"
        command = [*launcher, python, PROGRAMS / program, *arguments]
        done = stepscope("record", "-o", trace, *flags, "--", *command, **options)
        samples = sql(trace, "SELECT * FROM stack_samples ORDER BY start_ns")
        return Run(trace, done.stdout, done.stderr, samples)

    return run
