"""Fixtures for the tests of the Python package, in scripts that no launcher starts."""

import os
import subprocess
import textwrap
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def notebook_python():
    """A Python with PyTorch, Jupyter's kernel, pandas and ONNX."""
    found = os.environ.get("STEPSCOPE_NOTEBOOK_PYTHON")
    if not found:
        pytest.skip("STEPSCOPE_NOTEBOOK_PYTHON names no Python with Jupyter; ./dev test sets it")
    return found


@pytest.fixture(scope="session")
def package_environment(torch_environment, package_folder):
    """The variables with which a Python can import the package that was built."""
    return torch_environment | {"PYTHONPATH": str(package_folder)}


@pytest.fixture
def run_script(request, package_environment, tmp_path):
    """Run a script in tmp_path, check its exit code and return the finished process.

    The script is the name of a file in programs/, or else source text, which becomes script.py.
    It is run by the Python that has PyTorch, unless `python` names another.
    """

    def run(script, *arguments, python=None, status=0, **variables):
        if script.endswith(".py"):
            path = PROGRAMS / script
        else:
            path = tmp_path / "script.py"
            path.write_text(textwrap.dedent(script))
        done = subprocess.run(
            [python or request.getfixturevalue("torch_python"), path, *map(str, arguments)],
            cwd=tmp_path,
            env=package_environment | variables,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
