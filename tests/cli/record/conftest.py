import contextlib
import os
import signal
import subprocess
import time

import pytest
from recorded import is_locked, link_of, wait_for_steps, wait_until


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.sqlite"


@pytest.fixture
def client(bin_dir):
    return bin_dir / "tests" / "c_client"


@pytest.fixture(autouse=True)
def spool_parent(tmp_path_factory, monkeypatch):
    """Takes the place of /dev/shm, where a killed recorder's spools would stay for a day."""
    folder = tmp_path_factory.mktemp("spools")
    monkeypatch.setenv("STEPSCOPE_SPOOL_PARENT", str(folder))
    return folder


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path_factory, monkeypatch):
    """Takes the place of /tmp, where spools go that shared memory has no room for."""
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def sign_elsewhere():
    """Make a claim look like that of a process on another host, last heard of some time ago."""

    def sign(claim, age_s=0):
        with claim.open("r+") as file:
            file.write("4242 1 another-boot pid:[1]".ljust(128))
        then = time.time() - age_s
        os.utime(claim, (then, then))

    return sign


@pytest.fixture
def faulty_disk(bin_dir):
    """Return an environment in which a folder has some faults of tests/collector/faulty_disk.c."""

    def environment(folder, **faults):
        settings = {f"FAULTY_{name.upper()}": str(value) for name, value in faults.items()}
        return {
            **os.environ,
            **settings,
            "FAULTY_FOLDER": str(folder),
            "LD_PRELOAD": str(bin_dir / "tests" / "libfaulty_disk.so"),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    return environment


@pytest.fixture
def record(stepscope, trace):
    def run(*command, flags=(), **options):
        return stepscope("record", "-o", trace, *flags, "--", *command, **options)

    return run


@pytest.fixture
def start(bin_dir, trace, in_full):
    """Start a recording in a process group of its own, and wait until its command says "ready"."""
    started = []

    def run(*command, flags=(), launcher=(), output=trace, **options):
        words = [*launcher, bin_dir / "stepscope", "record", "-o", output, *in_full(flags)]
        words += ["--", *command]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            list(map(str, words)), text=True, start_new_session=not launcher, **pipes | options
        )
        started.append(process)
        assert process.stdout.readline() == "ready\n"
        return process

    yield run
    for process in started:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def abandon(start, client, trace):
    """Kill the recorder after four steps, let the job do the rest, and return the folder."""

    def run(*rest):
        recorder = start(client, "fit=4", "meet", *rest, flags=["--spool-mb", "4"])
        wait_for_steps(trace, 4)
        recorder.kill()
        recorder.wait()
        recorder.communicate("\n")
        folder = link_of(trace).resolve()
        wait_until(lambda: not any(map(is_locked, folder.glob("*.spool"))), "the job's end")
        return folder

    return run


@pytest.fixture
def imported(stepscope):
    """Return the trace that `stepscope import` makes of an input."""

    def run(source, **options):
        whole = source.with_name("whole.sqlite")
        stepscope("import", source, "-o", whole, "--force", **options)
        return whole

    return run
