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
ON_THE_CPU = "recording collectives no_harm memory_advice wasted_work budget worker_spools"
# These share one recording, in a single process.
ON_THE_SIMULATED_GPU = (
    "nothing_is_missing",
    "the_peaks_of_memory_are_pytorchs_own",
    "the_workspace_of_cublas_is_scratch",
)
TESTS = [
    *(f"tests/collector/pytorch/test_{name}.py" for name in ON_THE_CPU.split()),
    *(
        f"tests/collector/wheels/test_training.py::test_{name}[cuda13-alone]"
        for name in ON_THE_SIMULATED_GPU
    ),
]


def install(release: Release, scratch: Path) -> Path:
    run(sys.executable, "-m", "pip", "install", f"--target={scratch / 'uv'}", UV)
    uv: list[str | Path] = [scratch / "uv/bin/uv", f"--cache-dir={scratch / 'downloads'}"]
    run(*uv, "venv", f"--python={sys.executable}", scratch / "venv")
    python = scratch / "venv/bin/python"
    run(*uv, "pip", "install", f"--python={python}", f"torch=={release.version}", NUMPY)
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


def check(release: Release, python: Path, build: Path, scratch: Path, tests: list[str]) -> bool:
    compare_headers(release, python)
    # A copy, so that the build itself goes on compiling its bridges.
    prefix = scratch / "prefix"
    shutil.copytree(build / "lib", prefix / "lib", ignore=shutil.ignore_patterns("*.a"))
    (prefix / "bin/tests").mkdir(parents=True)
    for program in ("bin/stepscope", "bin/tests/on_simulated_gpu"):
        shutil.copy(build / program, prefix / program)
    (shipped := prefix / "lib/stepscope/bridges").mkdir(exist_ok=True)
    shutil.copy(
        building.build(release, prefix / "lib/stepscope/bridge"), shipped / release.file_name
    )
    variables = os.environ | {
        "CXX": "no-compiler",
        "STEPSCOPE_BIN": str(prefix / "bin"),
        "STEPSCOPE_TORCH_PYTHON": str(python),
        # The tests of the wheels know three Pythons, and this one stands in for all.
        "STEPSCOPE_WHEEL_PYTHONS": f"{python}:{python}",
        "STEPSCOPE_CUPTI121": str(python.parents[1]),
        "PYTHONDONTWRITEBYTECODE": "",  # Or each test would compile all of PyTorch anew.
    }
    pytest = [sys.executable, "-Bm", "pytest", "-q", "-rfEs", f"--basetemp={scratch / 'tests'}"]
    return subprocess.run([*pytest, *tests], cwd=ROOT, env=variables, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", metavar="2.13,2.16", help="minor releases (default: all)")
    parser.add_argument("--python", type=Path, help="one that has the only release already")
    parser.add_argument("tests", nargs="*", default=TESTS)
    options = parser.parse_args()
    failed = []
    try:
        for release in releases.select(options.only):
            print(f"PyTorch {release.version}", flush=True)
            with tempfile.TemporaryDirectory(prefix="stepscope-bridge-check-") as scratch:
                python = options.python or install(release, Path(scratch))
                if not check(
                    release, python, options.build.resolve(), Path(scratch), options.tests
                ):
                    failed.append(release.version)
    except (OSError, BridgeError) as error:
        print(f"check_bridges: {error}", file=sys.stderr)
        return 2
    print(f"failed on {', '.join(failed)}" if failed else "all passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
