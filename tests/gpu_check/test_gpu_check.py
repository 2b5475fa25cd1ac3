"""The archive of `./dev gpu-check`, unpacked and run with nothing of the build environment."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACK = Path(__file__).resolve().parents[2] / "tools" / "gpu_check" / "pack"
PARTS = [
    "machine",
    "fp32",
    "tf32",
    "windows",
    "operators",
    "fusion",
    "runtime",
    "overhead",
    "pytorch",
]
BARE = {"PATH": "/usr/bin:/bin"}
# The tests themselves run in full elsewhere.
FEW_TESTS = {"GTEST_TOTAL_SHARDS": "1000", "GTEST_SHARD_INDEX": "0"}


@pytest.fixture(scope="module")
def unpacked(bin_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder")
    subprocess.run([PACK, bin_dir.parent, folder / "check.tar.gz"], check=True)
    subprocess.run(["tar", "xzf", "check.tar.gz"], cwd=folder, check=True)
    return folder / "stepscope-gpu-check"


@pytest.fixture
def top(unpacked, tmp_path):
    return shutil.copytree(unpacked, tmp_path / "a copy", copy_function=os.link)


@pytest.fixture
def check(top, bin_dir, tmp_path):
    """Run the archive, by default on the rig. Return its verdicts by part, and the whole result."""

    def run(*words, status, on_rig=True, **variables):
        before = [bin_dir / "tests" / "on_rig"] if on_rig else []
        command = [*before, top / "run", "--limit", "200", *words]
        environment = BARE | FEW_TESTS | {"STEPSCOPE_RIG_CAPABILITY": "90"} | variables
        done = subprocess.run(command, cwd=tmp_path, env=environment, check=False)
        result = (tmp_path / "gpu-check-result.txt").read_text()
        assert done.returncode == status, result
        assert result.startswith(f"stepscope gpu-check: {'FAILED' if status else 'PASSED'}")
        rows = re.findall(r"^(passed|failed|skipped) +(\w+) +(.*)$", result, re.MULTILINE)
        return {part: f"{verdict}: {why}" for verdict, part, why in rows}, result

    return run


def wrap(program, script):
    """Put a shell script in the place of a program, which it can run as "$0.real"."""
    program.rename(f"{program}.real")
    program.write_text(f"#!/bin/bash\n{script}\n")
    program.chmod(0o755)


def edit_each_trace(top, statement):
    edit = "import sqlite3, sys; sqlite3.connect(sys.argv[1], autocommit=True).execute(sys.argv[2])"
    after_record = f'[[ $1 != record ]] || {sys.executable} -c "{edit}" "$3" "{statement}"'
    wrap(top / "bin" / "stepscope", f'"$0.real" "$@" && {{ {after_record}; }}')


def test_it_holds_all_it_needs_but_the_c_library_and_cuda(unpacked):
    files = [path for path in unpacked.glob("[bl]i[nb]/**/*") if path.is_file()]
    files = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert not [path for path in files if re.match(r"lib(cu|nv|nccl|stepscope_rig)", path.name)]
    listed = subprocess.run(["ldd", *files], env=BARE, capture_output=True, text=True, check=True)
    found = re.findall(r"(\S+) => (.*)", listed.stdout)
    outside = {name for name, path in found if not path.startswith(str(unpacked))}
    assert "libc.so.6" in outside
    assert [
        name for name in outside if not re.match(r"lib(c|m|dl|rt|pthread)\.|lib(cu|nv|nccl)", name)
    ] == []


def test_without_a_gpu_it_fails_and_says_why(check):
    verdicts, result = check(status=1, on_rig=False, CUDA_VISIBLE_DEVICES="")
    assert re.match(r"failed: no usable GPU: .*NVIDIA driver", verdicts.pop("machine"))
    assert verdicts == dict.fromkeys(PARTS[1:], "skipped: it needs a GPU that the engine can use")
    assert "Card:     none" in result


def test_on_the_rig_every_part_passes_and_no_time_is_given(check):
    verdicts, result = check(status=0)
    assert list(verdicts) == PARTS
    assert "fp32-matmul: clean" in verdicts["tf32"]
    assert verdicts["pytorch"].startswith("skipped: python3 has no PyTorch that can use the GPU")
    assert "This was the host rig, not a GPU" in result
    assert " ms" not in result


def test_a_gpu_that_cannot_be_traced_fails(check):
    verdicts, _ = check("windows", status=1, STEPSCOPE_GPU="0")
    assert "failed: first.sqlite has no kernels" in verdicts["windows"]


def test_a_lost_kernel_fails(check, top):
    edit_each_trace(top, "DELETE FROM gpu_event WHERE rowid % 7 = 0")
    verdicts, _ = check("fp32", status=1)
    assert "failed: fp32.sqlite has launches without a kernel" in verdicts["fp32"]


def test_a_precision_that_is_ignored_fails(check, top):
    wrap(top / "bin" / "samples" / "gpt", 'exec "$0.real" "${@/tf32/fp32}"')
    verdicts, _ = check("tf32", status=1)
    assert "failed: no kernel is recognised as a matmul in tf32" in verdicts["tf32"]


def test_with_even_kernel_times_the_rule_fires_and_then_does_not(check, top):
    edit_each_trace(top, "UPDATE gpu_event SET duration_ns = 1000")
    verdicts, _ = check("fp32", "tf32", status=0)
    assert "fp32-matmul: finding" in verdicts["fp32"]
    assert "fp32-matmul: clean" in verdicts["tf32"]


def test_a_wrong_answer_of_the_rule_fails(check, top):
    wrap(top / "bin" / "stepscope", 'set -o pipefail; "$0.real" "$@" | sed s/clean/finding/')
    verdicts, _ = check("tf32", status=1)
    assert "failed: fp32-matmul answers 'finding'" in verdicts["tf32"]


def test_pytorch_is_skipped_without_a_compiler_and_fails_without_a_trace(check, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    for program in Path("/usr/bin").iterdir():
        if "++" not in program.name:
            (tools / program.name).symlink_to(program)
    verdicts, _ = check("pytorch", status=0, PYTHON="true", PATH=str(tools))
    assert verdicts["pytorch"] == "skipped: there is no C++ compiler"
    verdicts, _ = check("pytorch", status=1, PYTHON="true", CXX="g++")
    assert "failed: pytorch.sqlite has no kernels" in verdicts["pytorch"]


def test_tests_that_hang_crash_or_skip_fail(check, top):
    tests = top / "bin" / "tests"
    wrap(top / "bin" / "stepscope", "echo 'Train on a GPU      yes'")
    wrap(tests / "engine_operators_test", "sleep 100")
    wrap(tests / "compile_test", "kill -SEGV $$")
    words = ["--limit", "3", "operators", "fusion", "runtime"]
    verdicts, _ = check(*words, status=1, on_rig=False, CUDA_VISIBLE_DEVICES="")
    assert "failed: it did not finish within 3 s" in verdicts["operators"]
    assert "failed: compile_test ended early, with status 139" in verdicts["fusion"]
    assert "failed: 1 skipped in engine_cuda_test" in verdicts["runtime"]


def test_overhead_is_the_median_of_the_pairs(check, top):
    doctor = r"printf 'Train on a GPU      yes\nGPU 0               a stand-in\n'"
    record = 'STEP_MS=10.50 "${@:6}"'
    wrap(
        top / "bin" / "stepscope",
        f"case $1 in doctor) {doctor};; record) {record};; *) echo 9;; esac",
    )
    wrap(top / "bin" / "samples" / "gpt", 'echo "median step ${STEP_MS:-10.00} ms"')
    verdicts, _ = check("overhead", status=0, on_rig=False)
    assert "step 10.00 ms, recorded 10.50 ms; overhead +5.0%" in verdicts["overhead"]
