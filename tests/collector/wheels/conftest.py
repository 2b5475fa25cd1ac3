"""Fixtures for the tests that record PyTorch's CUDA wheels on the simulated GPU."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
NO_WHEELS = "STEPSCOPE_WHEELS=ON ./dev test provides the CUDA wheels"


@dataclass
class Run:
    trace: Path
    output: str
    errors: str


@pytest.fixture(scope="session")
def pythons():
    """Return Pythons by the CUPTI of their wheels. The first has no PyTorch."""
    if "STEPSCOPE_WHEEL_PYTHONS" not in os.environ:
        pytest.skip(NO_WHEELS)
    oldest = Path(os.environ["STEPSCOPE_CUPTI121"]) / "bin" / "python"
    cuda12, cuda13 = map(Path, os.environ["STEPSCOPE_WHEEL_PYTHONS"].split(":"))
    return {"12.1": oldest, "12.8": cuda12, "13.2": cuda13}


@pytest.fixture(scope="session", params=["12.8", "13.2"], ids=["cuda12", "cuda13"])
def python(pythons, request):
    return pythons[request.param]


@pytest.fixture(scope="session")
def simulate(bin_dir, tmp_path_factory):
    """Run a command to a good end on two simulated GPUs, in a folder of its own."""
    ours = {
        "STEPSCOPE_CACHE_DIR": str(bin_dir.parent / "test-cache"),
        "STEPSCOPE_RIG_DEVICES": "2",
        "OMP_NUM_THREADS": "1",
    }

    def run(*command, **variables):
        folder = tmp_path_factory.mktemp("run")
        done = subprocess.run(
            [bin_dir / "tests" / "on_simulated_gpu", *map(str, command)],
            cwd=folder,
            env=os.environ | ours | variables,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        assert "host rig:" not in done.stderr
        return Run(folder / "run.sqlite", done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def record(simulate, bin_dir, in_full):
    """Record a program of programs/. `launcher` comes between Python and the program."""

    def run(python, program, *arguments, flags=(), launcher=(), **variables):
        recorder = [bin_dir / "stepscope", "record", "-o", "run.sqlite", *in_full(flags), "--"]
        return simulate(*recorder, python, *launcher, PROGRAMS / program, *arguments, **variables)

    return run
