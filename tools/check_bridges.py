"""Runs the tests of each shipped bridge on its own PyTorch from PyPI, with no compiler.

Run it with `./dev run python`. Each PyTorch takes about 7 GB of disk until its tests are done.
Arguments after `--` go to pytest in place of the tests that exercise the bridge.
"""

import argparse
import filecmp
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "collector/pytorch"))

from bridging import building, releases  # noqa: E402
from bridging.releases import BridgeError, Release, run  # noqa: E402

UV = "uv==0.14.0"
NUMPY = "numpy==2.3.5"
# Those that exercise the bridge, in groups that run side by side. The three on the simulated GPU
# share one recording.
_ON_CPU = "tests/collector/pytorch/test_{}.py".format
_ON_GPU = "tests/collector/wheels/test_training.py::test_{}[cuda13-alone]".format
TESTS = [
    [_ON_CPU("recording")],
    [*map(_ON_CPU, ["collectives", "memory_advice", "wasted_work", "worker_spools"])],
    [
        *map(_ON_CPU, ["no_harm", "budget"]),
        _ON_GPU("nothing_is_missing"),
        _ON_GPU("the_peaks_of_memory_are_pytorchs_own"),
        _ON_GPU("the_workspace_of_cublas_is_scratch"),
    ],
]


def install(release: Release, scratch: Path, downloads: Path) -> Path:
    """Releases share NVIDIA's wheels, so those stay in `downloads`."""
    if not (downloads / "bin/uv").exists():
        run(sys.executable, "-m", "pip", "install", f"--target={downloads}", UV)
    uv: list[str | Path] = [downloads / "bin/uv", f"--cache-dir={downloads / 'cache'}"]
    run(*uv, "venv", f"--python={sys.executable}", scratch / "venv")
    python = scratch / "venv/bin/python"
    run(*uv, "pip", "install", f"--python={python}", f"torch=={release.version}", NUMPY)
    run(*uv, "cache", "clean", "torch", "triton")
    return python


def compare_headers(release: Release, python: Path) -> None:
    """The bridge was built with the headers of another platform's wheel."""
    (theirs,) = python.parents[1].glob("lib/python*.*[0-9][0-9]/site-packages/torch/include")
    ours = releases.fetch_torch(release) / "include"
    read = ("c10/**/*.h", "ATen/core/**/*.h", "ATen/record_function.h", "torch/headeronly/**/*.h")
    names = [str(file.relative_to(ours)) for pattern in read for file in ours.glob(pattern)]
    _, different, lacking = filecmp.cmpfiles(ours, theirs, [*names, "torch/library.h"])
    if different or lacking:
        raise BridgeError(f"the wheel for Linux has another {', '.join(different + lacking)}")


def copy_with_bridge(release: Release, build: Path, prefix: Path) -> None:
    """The build itself must go on compiling its bridges, for the tests of that."""
    shutil.copytree(build / "lib", prefix / "lib", ignore=shutil.ignore_patterns("*.a"))
    (prefix / "bin/tests").mkdir(parents=True)
    for program in ("bin/stepscope", "bin/tests/on_simulated_gpu"):
        shutil.copy(build / program, prefix / program)
    (shipped := prefix / "lib/stepscope/bridges").mkdir(exist_ok=True)
    shutil.copy(
        building.build(release, prefix / "lib/stepscope/bridge"), shipped / release.file_name
    )


def passes(groups: list[list[str]], python: Path, prefix: Path) -> bool:
    variables = os.environ | {
        "CXX": "no-compiler",
        "STEPSCOPE_BIN": str(prefix / "bin"),
        "STEPSCOPE_TORCH_PYTHON": str(python),
        # The tests of the wheels know three Pythons, and this one stands in for all.
        "STEPSCOPE_WHEEL_PYTHONS": f"{python}:{python}",
        "STEPSCOPE_CUPTI121": str(python.parents[1]),
        "PYTHONDONTWRITEBYTECODE": "",  # Or each test would compile all of PyTorch anew.
    }

    def start(number: int, tests: list[str]) -> subprocess.Popen[str]:
        options = ["-q", "-rfEs", "--tb=short", f"--basetemp={prefix / f'tests{number}'}"]
        command = [sys.executable, "-Bm", "pytest", *options, *tests]
        return subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, text=True)

    started = [start(*each) for each in enumerate(groups)]
    for process in started:
        print(process.communicate()[0], end="", flush=True)
    return all(process.returncode == 0 for process in started)


def check(release: Release, options: argparse.Namespace, downloads: Path) -> bool:
    print(f"PyTorch {release.version}", flush=True)
    with tempfile.TemporaryDirectory(prefix="stepscope-check-") as folder:
        scratch = Path(folder)
        copy_with_bridge(release, options.build, scratch / "prefix")
        python = options.python or install(release, scratch, downloads)
        compare_headers(release, python)
        return passes([options.tests] if options.tests else TESTS, python, scratch / "prefix")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", metavar="2.13,2.16", help="minor releases (default: all)")
    parser.add_argument("--python", type=Path, help="one that has the only release already")
    parser.add_argument("tests", nargs="*")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory(prefix="stepscope-downloads-") as downloads:
            chosen = releases.select(options.only)
            failed = [each.version for each in chosen if not check(each, options, Path(downloads))]
    except (OSError, BridgeError) as error:
        print(f"check_bridges: {error}", file=sys.stderr)
        return 2
    print(f"failed on {', '.join(failed)}" if failed else "all passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
