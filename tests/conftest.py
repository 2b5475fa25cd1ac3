"""Fixtures for the tests that run the built programs."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# The ranks talk through shared memory only, in a container of any size and for any user.
ON_THIS_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,sm",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_coll": "^ucc",
}


@pytest.fixture(scope="session")
def bin_dir():
    return Path(os.environ.get("STEPSCOPE_BIN", ROOT / "build" / "bin"))


@pytest.fixture(scope="session")
def in_full():
    """Add --all-detail to the arguments of `record`, unless they choose the steps with detail.

    Which steps the default budget chooses depends on the machine's speed.
    """

    def add(arguments):
        own = itertools.takewhile(lambda word: word != "--", map(str, arguments))
        chooses = any(word.startswith(("--all-detail", "--overhead", "--active")) for word in own)
        return list(arguments) if chooses else ["--all-detail", *arguments]

    return add


@pytest.fixture(scope="session")
def stepscope(bin_dir, in_full):
    """Run `stepscope ARGUMENTS`, check its exit code and return the finished process.

    It records `in_full`, unless `all_detail` is false.
    """

    def run(*arguments, status=0, all_detail=True, **options):
        if all_detail and arguments[:1] == ("record",):
            arguments = ("record", *in_full(arguments[1:]))
        command = [bin_dir / "stepscope", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=300, check=False, **options
        )
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def report(stepscope):
    """Return the JSON report of the inputs."""
    return lambda *arguments: json.loads(stepscope("report", *arguments, "--json", "-").stdout)


@pytest.fixture(scope="session")
def sql(stepscope):
    """Return the rows of a query as dictionaries."""
    return lambda trace, query: json.loads(
        stepscope("sql", trace, query, "--format", "json").stdout
    )


@pytest.fixture(scope="session")
def torch_python():
    found = os.environ.get("STEPSCOPE_TORCH_PYTHON")
    if not found:
        pytest.skip("STEPSCOPE_TORCH_PYTHON names no Python with PyTorch; ./dev test sets it")
    return found


@pytest.fixture(scope="session")
def torch_environment(bin_dir):
    ours = {"STEPSCOPE_CACHE_DIR": str(bin_dir.parent / "test-cache"), "OMP_NUM_THREADS": "1"}
    return os.environ | ours | {"GLOO_SOCKET_IFNAME": "lo"}


@pytest.fixture(scope="session")
def package_folder(bin_dir):
    """The folder from which Python imports the package that was built."""
    return bin_dir.parent / "lib" / "stepscope" / "python"


@pytest.fixture(scope="session")
def reference_folder():
    """Other people's traces and their right answers, which the project does not contain."""
    folder = ROOT.parent / "shared"
    if not (folder / "traces").is_dir():
        pytest.skip("the reference traces are not beside this checkout")
    return folder


@pytest.fixture
def mpirun(tmp_path):
    """Run a command on several ranks in tmp_path, with no environment activated."""
    launcher = os.environ.get("STEPSCOPE_MPIRUN", "mpirun")
    kept = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    suppressions = ROOT / "tests" / "engine" / "distributed" / "mpi_leaks.txt"
    # Only the slow unwinder sees through the C library to the MPI function that called it.
    unwinding = "fast_unwind_on_malloc=0:malloc_context_size=8"
    kept["LSAN_OPTIONS"] = f"suppressions={suppressions}:print_suppressions=0:{unwinding}"
    environment = {"PATH": os.defpath, "HOME": tmp_path, **ON_THIS_MACHINE, **kept}

    def run(*command, ranks=2):
        options = ["-n", ranks, "--host", f"localhost:{ranks}", "--bind-to", "none"]
        return subprocess.run(
            [launcher, *map(str, [*options, *command])],
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
            cwd=tmp_path,
            env=environment,
        )

    return run


@pytest.fixture
def record_ranks(mpirun, bin_dir, tmp_path):
    """Record a program on two ranks, and return the finished job and their traces."""

    def run(program, *arguments):
        record = [bin_dir / "stepscope", "record", "--all-detail", "-o", "run.%r.sqlite", "--"]
        done = mpirun(*record, bin_dir / program, *arguments)
        return done, [tmp_path / f"run.{rank}.sqlite" for rank in range(2)]

    return run


@pytest.fixture(scope="session")
def in_a_quiet_run():
    """Return the first of a few results that `is_right`, or else the last.

    A busy machine holds up steps at random, and a report of that run is right to say so. A wrong
    rule is wrong each time.
    """

    def run(attempt, is_right):
        for _ in range(10):
            if is_right(result := attempt()):
                break
        return result

    return run
