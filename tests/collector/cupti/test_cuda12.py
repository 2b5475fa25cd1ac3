"""The plug-in with the headers and the library of CUDA 12."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture(scope="module")
def toolkit():
    if "STEPSCOPE_CUDA12" not in os.environ:
        pytest.skip("./dev test provides CUDA 12")
    return Path(os.environ["STEPSCOPE_CUDA12"]) / "targets" / "x86_64-linux"


def test_it_compiles_against_the_headers(toolkit):
    options = ["-std=c++20", "-fsyntax-only", "-Wall", "-Werror", "-isystem", toolkit / "include"]
    includes = ["-I", ROOT, "-I", ROOT / "collector" / "probe" / "include"]
    sources = sorted((ROOT / "collector" / "cupti").glob("*.cpp"))
    assert sources
    done = subprocess.run(
        [os.environ["STEPSCOPE_CXX"], *options, *includes, *sources],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


def test_it_uses_the_cupti_that_the_process_has(toolkit, bin_dir):
    library = toolkit / "lib" / "libcupti.so.12"
    done = subprocess.run(
        [bin_dir / "tests" / "cupti_diagnosis", bin_dir.parent / "lib", library],
        capture_output=True,
        text=True,
        check=True,
    )
    # 12.9 calls itself 28, and the plug-in takes a version only once it has found every function.
    assert done.stdout.split() == [str(library), "28"]
