import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

OUTSIDE = Path(__file__).with_name("outside")


@pytest.fixture(scope="session")
def pack(pytestconfig, bin_dir):
    if "STEPSCOPE_PATCHELF" not in os.environ:
        pytest.skip("STEPSCOPE_PATCHELF names no patchelf; ./dev test sets it")
    tool = [sys.executable, pytestconfig.rootpath / "tools/package.py", "--build", bin_dir.parent]
    return lambda *options: Path(subprocess.check_output([*tool, *options], text=True).strip())


@pytest.fixture(scope="session")
def unpacked(pack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    subprocess.run(["tar", "-xf", pack("--archive-in", folder), "-C", folder], check=True)
    [top] = [path for path in folder.iterdir() if path.is_dir()]
    return top.rename(folder / "moved elsewhere")


@pytest.fixture
def run(tmp_path):
    """Run a command in tmp_path with only the system's programs on PATH."""

    def run(*command, succeeds=True, **variables):
        done = subprocess.run(
            list(map(str, command)),
            cwd=tmp_path,
            env={"PATH": os.defpath, "HOME": tmp_path, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    return run


@pytest.fixture
def configure(run):
    """Configure the outside project in tmp_path/build, with the system's CMake and compiler."""
    for program in ["cmake", "g++", "git", "make"]:
        if not shutil.which(program, path=os.defpath):
            pytest.skip(f"the system has no {program}")
    return lambda *options: run("cmake", "-S", OUTSIDE, "-B", "build", *options)
