import functools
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


@pytest.fixture(scope="session")
def torch_python():
    """PyPI's newest PyTorch if ./dev test has installed that, and else conda's."""
    pythons = os.environ.get("STEPSCOPE_WHEEL_PYTHONS") or os.environ.get("STEPSCOPE_TORCH_PYTHON")
    if not pythons:
        pytest.skip("STEPSCOPE_TORCH_PYTHON names no Python with PyTorch; ./dev test sets it")
    return pythons.split(":")[-1]


@pytest.fixture(scope="session")
def wheel(pack, torch_python, pytestconfig, bin_dir, tmp_path_factory):
    """As `./dev wheel` makes it, but with only the bridge for `torch_python`."""
    ask = "import importlib.metadata as packages; print(packages.version('torch'))"
    release = ".".join(subprocess.check_output([torch_python, "-c", ask], text=True).split(".")[:2])
    libraries, bridges = bin_dir.parent / "lib", tmp_path_factory.mktemp("bridges")
    tool = [sys.executable, pytestconfig.rootpath / "tools/bridges.py", "--only", release]
    tool += ["--probe", libraries / "libstepscope_probe.so", "--output", bridges]
    subprocess.run([*tool, "--sources", libraries / "stepscope/bridge"], check=True)
    return pack("--wheel-in", tmp_path_factory.mktemp("wheel"), "--bridges", bridges)


@pytest.fixture(scope="session")
def viewer_wheel(pack, tmp_path_factory):
    return pack("--viewer-wheel-in", tmp_path_factory.mktemp("viewer"))


def run_pip(folder, *arguments, **variables):
    settings = {"PATH": os.defpath, "HOME": folder, "PIP_NO_INDEX": "1", "PIP_NO_COMPILE": "1"}
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments]
    subprocess.run(command, cwd=folder, env=settings | variables, check=True)


@pytest.fixture
def pip(tmp_path):
    """Run pip in tmp_path, which is also its home, with no index."""
    return functools.partial(run_pip, tmp_path)


@pytest.fixture(scope="session")
def make_venv():
    """Make an environment that sees the packages of `base`, and return its bin folder."""

    def make(folder, wheel=None, base=sys.executable):
        options = ["--without-pip", "--system-site-packages"]
        subprocess.run([base, "-m", "venv", *options, folder], check=True)
        if wheel:
            run_pip(folder, "--python", folder / "bin/python", "install", wheel)
        return folder / "bin"

    return make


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
