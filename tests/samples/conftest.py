import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def sample(bin_dir):
    """Run a sample, check its exit code and return the finished process."""

    def run(name, *arguments, status=0):
        command = [bin_dir / "samples" / name, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def refusal(sample):
    """Return the one line with which a sample refuses to run."""

    def run(name, *arguments):
        done = sample(name, *arguments, status=2)
        assert done.stdout == ""
        [line] = done.stderr.splitlines()
        return line

    return run


@pytest.fixture(scope="session")
def torch_python():
    """Run a Python that has PyTorch, and return what it prints."""
    python = os.environ.get("STEPSCOPE_TORCH_PYTHON")
    if python is None:
        pytest.skip("STEPSCOPE_TORCH_PYTHON names no Python with PyTorch; ./dev test sets it")
    return lambda *arguments: subprocess.check_output([python, *arguments], text=True, timeout=300)
