"""Whatever has happened to the cache or its disk, the job runs and its operators are recorded."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from recorded import count, health

PROGRAM = Path(__file__).parent / "programs" / "one_product.py"

NO_LOCKS = """
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
int flock(int file, int how) {
  char link[64], path[4096] = "";
  sprintf(link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/bridges/"))
    return syscall(SYS_flock, file, how);
  errno = ENOSYS;
  return -1;
}
"""


@pytest.fixture(scope="module")
def real_bridge(record, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    record("one_product.py", STEPSCOPE_CACHE_DIR=str(cache))
    (library,) = cache.rglob("bridge.so")
    return library


@dataclass
class Machine:
    """It has a home and a TMPDIR of its own, and a quick compiler that counts its builds."""

    root: Path
    stepscope: Path
    python: str
    variables: dict

    @property
    def builds(self):
        return len((self.root / "builds").read_text())

    @property
    def library(self):
        (found,) = (self.root / "home").rglob("bridge.so")
        return found

    def start(self, *arguments, name="run", mounts="", **variables):
        trace = self.root / f"{name}.sqlite"
        command = [self.stepscope, "record", "--force", "-o", trace, "--", self.python, PROGRAM]
        if mounts:
            if subprocess.run(["unshare", "-rm", "true"], check=False).returncode != 0:
                pytest.skip("this user may not make a mount namespace")
            command = ["unshare", "-rm", "sh", "-ec", f'{mounts}; exec "$@"', "sh", *command]
        return trace, subprocess.Popen(
            [*command, *arguments],
            cwd=self.root,
            env=self.variables | variables,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **options):
        return finish(*self.start(*arguments, **options))

    def records(self, *arguments, **options):
        assert_whole(*self.run(*arguments, **options))


def finish(trace, process):
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    return trace, errors


def assert_whole(trace, errors):
    assert (count(trace, "spans WHERE name = 'aten::mm'"), health(trace)) == (1, {}), errors


@pytest.fixture
def machine(real_bridge, bin_dir, python, environment, tmp_path):
    for name in ("home", "tmp", "shm"):
        (tmp_path / name).mkdir(mode=0o755)
    (tmp_path / "builds").touch()
    compiler = tmp_path / "c++"
    compiler.write_text(f"""#!/bin/bash
[[ $* != *-shared* ]] || eval "$FAULT"
[[ $* != *-shared* ]] || {{ echo >>"{tmp_path}/builds"; cp "{real_bridge}" bridge.so; }}
""")
    compiler.chmod(0o755)
    ours = {
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "tmp"),
        "STEPSCOPE_SPOOL_PARENT": str(tmp_path / "shm"),
        "STEPSCOPE_CACHE_DIR": "",
        "XDG_CACHE_HOME": "",
        "CXX": str(compiler),
    }
    return Machine(tmp_path, bin_dir / "stepscope", python, environment | ours)


def test_a_damaged_library_is_built_again(machine):
    machine.records()
    whole = machine.library.read_bytes()
    zeroed = whole[:8192] + bytes(16384) + whole[8192 + 16384 :]
    for builds, damaged in enumerate([whole[: len(whole) // 3], b"", zeroed], start=2):
        machine.library.write_bytes(damaged)
        machine.records()
        assert machine.builds == builds
    machine.records()
    assert machine.builds == 4


def test_a_library_that_is_cut_while_the_job_runs_harms_nothing(machine):
    machine.records()
    machine.records(machine.library)


def test_a_library_that_others_could_have_written_is_not_loaded(machine):
    machine.records()
    machine.library.chmod(0o666)
    machine.records()
    assert machine.builds == 2
    assert machine.library.stat().st_mode & 0o022 == 0


def test_a_cache_that_others_can_write_to_is_not_built_in(machine):
    (machine.root / "home").chmod(0o777)
    machine.records(FAULT='[[ $PWD != "$HOME"/* ]] || exit 1')
    machine.records()
    assert machine.builds == 1
    assert machine.library.is_file()


def test_what_a_killed_builder_left_is_cleared_away(machine):
    machine.records()
    folder = machine.library.parent
    machine.library.rename(folder / "partial-file")
    for name in ("partial-folder", "partial-in-use"):
        (folder / name).mkdir()
    for name in ("partial-file", "partial-folder"):
        os.utime(folder / name, (0, 0))
    machine.records()
    assert [each.name for each in folder.glob("partial-*")] == ["partial-in-use"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("kill -9 $$", "was killed"), ("echo No space left on device; exit 1", "the disk is full")],
)
def test_a_passing_fault_of_the_machine_is_named_and_not_kept(machine, fault, cause):
    _, errors = machine.run(FAULT=fault)
    assert cause in errors
    machine.records()


def test_ranks_build_once_on_a_home_without_locks(machine):
    preload = machine.root / "no_locks.so"
    compile_it = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", preload]
    subprocess.run(compile_it, input=NO_LOCKS, text=True, check=True)
    ranks = [machine.start(name=f"rank{rank}", LD_PRELOAD=str(preload)) for rank in range(3)]
    for rank in ranks:
        assert_whole(*finish(*rank))
    assert machine.builds == 1
    assert machine.library.is_file()


READ_ONLY_HOME = "mount -t tmpfs -o ro none home; mount -t tmpfs -o noexec none shm"
READ_ONLY_TMP = (
    'mount --bind "$PWD" "$PWD"; mount --rbind /tmp /tmp; mount -o remount,bind,ro /tmp; cd "$PWD"'
)


@pytest.mark.parametrize(
    "mounts",
    [
        "mount -t tmpfs -o noexec,mode=755 none home",
        f"{READ_ONLY_HOME}; mount -t tmpfs -o noexec none tmp",
        f"{READ_ONLY_TMP}; {READ_ONLY_HOME}; mount -t tmpfs -o ro none tmp",
    ],
    ids=["noexec home", "noexec everywhere else", "only the spools' folder"],
)
def test_no_folder_needs_to_allow_programs(machine, mounts):
    machine.records(mounts=mounts)


@pytest.mark.parametrize(
    "mounts", [READ_ONLY_HOME, "mount -t tmpfs -o size=16k,mode=755 none home"]
)
def test_a_home_that_is_read_only_or_full_costs_one_build(machine, mounts):
    machine.records(mounts=mounts)
    machine.records(mounts=mounts)
    assert machine.builds == 1


def test_with_no_room_anywhere_the_message_names_the_folders(machine):
    # The limit of 3 MB leaves room for a spool and the trace, but nowhere for a build.
    small = "mount -t tmpfs -o size=16k none tmp; ulimit -f 6000"
    _, errors = machine.run(mounts=f"{READ_ONLY_HOME}; {small}")
    assert "there is no folder to build the bridge in" in errors
    assert "Read-only file system" in errors
    assert f"{machine.root / 'tmp'}: less than 40 MiB are free" in errors
    assert "PyTorch" not in errors
