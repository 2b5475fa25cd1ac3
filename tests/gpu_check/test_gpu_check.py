"""The archive of `./dev gpu-check`, unpacked and run with nothing of the build environment."""

import contextlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

PACK = Path(__file__).resolve().parents[2] / "tools" / "gpu_check" / "pack"
PARTS = [
    "machine",
    "pytorch",
    "fp32",
    "tf32",
    "windows",
    "operators",
    "fusion",
    "runtime",
    "overhead",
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

    def run(*words, status, before="on_rig", **variables):
        launcher = [bin_dir / "tests" / before] if before else []
        command = [*launcher, top / "run", "--limit", "3000", *words]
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


def doctor_that_says(**rows):
    """Return a shell command that prints doctor's report of a GPU, with these rows changed."""
    rows = {"Train_on_a_GPU": "yes", "GPU_0": "a stand-in"} | rows
    return "; ".join(f"echo '{name.replace('_', ' '):20}{value}'" for name, value in rows.items())


def system_without(tmp_path, *words):
    """Return a PATH with those of the system's programs whose names have none of the words."""
    tools = tmp_path / "tools"
    tools.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not any(word in program.name for word in words):
            (tools / program.name).symlink_to(program)
    return str(tools)


def edit_each_trace(top, statement):
    edit = "import sqlite3, sys; sqlite3.connect(sys.argv[1], autocommit=True).execute(sys.argv[2])"
    after_record = f'[[ $1 != record ]] || {sys.executable} -c "{edit}" "$5" "{statement}"'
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


def test_it_is_under_40_mb(unpacked):
    assert unpacked.with_name("check.tar.gz").stat().st_size < 40_000_000


def test_without_a_gpu_it_fails_and_says_why(check):
    verdicts, result = check(status=1, before=None, CUDA_VISIBLE_DEVICES="")
    assert re.match(r"failed: no usable GPU: .*NVIDIA driver", verdicts.pop("machine"))
    assert verdicts == dict.fromkeys(PARTS[1:], "skipped: it needs a GPU")
    assert "Card:     none" in result


def test_on_the_rig_every_part_passes_and_no_time_is_given(check, tmp_path):
    verdicts, result = check("--keep", "kept/a b", status=0, PYTHON=sys.executable)
    kept = {path.name for path in (tmp_path / "kept/a b").iterdir()}
    assert kept == {
        f"{name}.sqlite" for name in ["fp32", "tf32", "windows-1", "windows-2", "overhead"]
    }
    assert list(verdicts) == PARTS
    assert "fp32-matmul: clean" in verdicts["tf32"]
    assert verdicts["pytorch"].startswith(f"skipped: {sys.executable} has no PyTorch that can use")
    assert "PASSED, with 1 of 9 parts skipped" in result
    assert "This was the host rig, not a GPU" in result
    assert " ms" not in result


def test_a_gpu_that_cannot_be_traced_fails(check):
    verdicts, _ = check("windows", status=1, STEPSCOPE_GPU="0")
    assert "failed: windows-1.sqlite has no kernels" in verdicts["windows"]


def test_a_lost_kernel_fails_and_its_trace_is_kept(check, top, tmp_path):
    edit_each_trace(top, "DELETE FROM gpu_event WHERE rowid % 7 = 0")
    verdicts, _ = check("fp32", "--keep", ".", status=1)
    assert "failed: fp32.sqlite has launches without a kernel" in verdicts["fp32"]
    with contextlib.closing(sqlite3.connect(tmp_path / "fp32.sqlite")) as trace:
        assert trace.execute("SELECT count(*) FROM steps").fetchall() == [(2,)]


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


def test_without_python_or_nvidia_smi_the_engine_is_checked(check, tmp_path):
    path = system_without(tmp_path, "python", "nvidia")
    verdicts, _ = check("windows", "pytorch", status=0, PATH=path)
    assert list(verdicts) == ["machine", "pytorch", "windows"]
    assert verdicts["pytorch"].startswith("skipped: there is no Python on PATH")
    _, result = check("pytorch", status=1, PATH=path)
    assert "nothing but the machine could be checked" in result


@pytest.fixture(params=[0, 1], ids=["CUDA 12", "CUDA 13"])
def check_wheel(request, check):
    """Run the PyTorch part with a real CUDA wheel on the simulated GPU."""
    if not (pythons := os.environ.get("STEPSCOPE_WHEEL_PYTHONS")):
        pytest.skip("STEPSCOPE_WHEELS=ON ./dev test provides the CUDA wheels")
    python = Path(pythons.split(":")[request.param])
    # The compiler is the tests' own, since the system may have none.
    path = f"{python.parent}:{os.environ['PATH']}"
    return lambda **variables: check(
        "pytorch", status=0, before="on_simulated_gpu", PATH=path, **variables
    )


def test_the_pytorch_part_passes_with_a_wheel(check_wheel):
    verdicts, result = check_wheel()
    assert "each with its launch and operator; CUDA memory agrees" in verdicts["pytorch"]
    assert "not a GPU" in result


def test_without_a_compiler_the_kernels_are_still_checked(check_wheel):
    verdicts, _ = check_wheel(CXX="no-such-compiler")
    assert re.match(r"passed: \d+ kernels, each with its launch; no more was", verdicts["pytorch"])


def test_a_pytorch_that_leaves_no_kernels_fails(check):
    verdicts, _ = check("pytorch", status=1, PYTHON="true")
    assert "failed: pytorch.sqlite has no kernels" in verdicts["pytorch"]


@pytest.mark.parametrize(("runtime", "is_used"), [("cu13/lib", True), ("cuda_runtime/lib", False)])
def test_the_engine_gets_the_wheels_of_cuda_13_and_python_gets_nothing(
    check, top, tmp_path, runtime, is_used
):
    wheels = tmp_path / "site packages/nvidia"
    for file in [f"{runtime}/libcudart.so.{13 if is_used else 12}", "cudnn/lib/libcudnn.so.9"]:
        (wheels / file).parent.mkdir(parents=True)
        (wheels / file).touch()
    seen = tmp_path / "seen"
    (wheels.parent / "torch.py").write_text(
        f"import os; print(os.environ['LD_LIBRARY_PATH'], file=open('{seen}', 'w'), flush=True)"
    )
    wrap(top / "bin/stepscope", doctor_that_says())
    wrap(top / "bin/tests/compile_test", 'tr : "\\n" <<<"$LD_LIBRARY_PATH"')
    users = {"PYTHON": sys.executable, "PYTHONPATH": wheels.parent, "LD_LIBRARY_PATH": "/theirs"}
    _, result = check("pytorch", "fusion", status=1, before=None, **users)
    assert seen.read_text() == "/theirs\n"
    folders = result.partition("== fusion\n")[2].splitlines()
    assert folders[0] == "/theirs"
    assert (f"{wheels}/cudnn/lib" in folders) == is_used
    assert (folders[1] == f"{wheels}/{runtime}") == is_used


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        ({"Driver": "570.1, up to CUDA 12.8"}, "skipped: the engine needs CUDA 13"),
        ({"PyTorch": "2.8.0, for CUDA 12.8"}, "skipped: the engine needs CUDA 13"),
        ({"PyTorch": "2.11.0, for CUDA 13.0"}, "failed: libcudnn.so.9: cannot open"),
    ],
)
def test_an_engine_that_does_not_load_is_excused_only_on_cuda_12(check, top, rows, verdict):
    training = "no: libcudnn.so.9: cannot open shared object file"
    wrap(top / "bin/stepscope", doctor_that_says(Train_on_a_GPU=training, **rows))
    verdicts, _ = check("runtime", status=1, before=None)
    assert verdicts["runtime"].startswith(verdict)


def test_tests_that_crash_or_skip_fail(check, top):
    wrap(top / "bin/stepscope", doctor_that_says())
    wrap(top / "bin/tests/compile_test", "kill -SEGV $$")
    verdicts, _ = check("fusion", "runtime", status=1, before=None, CUDA_VISIBLE_DEVICES="")
    assert "failed: compile_test ended early, with status 139" in verdicts["fusion"]
    assert "failed: 1 skipped in engine_cuda_test" in verdicts["runtime"]


def test_a_pytorch_that_hangs_takes_no_time_from_the_engine(check, top, tmp_path):
    """The part's `timeout` runs out at once, and the script's clock jumps by a day at each part."""
    wrap(top / "bin/stepscope", doctor_that_says())
    wrap(top / "bin/tests/compile_test", "echo '[  PASSED  ] 1 test.'")
    parts = (top / "parts.sh").read_text()
    (top / "parts.sh").unlink()
    (top / "parts.sh").write_text(
        parts
        + """
        check_pytorch() { sleep 3000; }
        timeout() {
          [[ $* != *'--part pytorch'* ]] || set -- 0.1 "${@:4}"
          exec timeout "$@"
        }
        wait() { SECONDS=$((SECONDS + 100000)); builtin wait "$@"; }"""
    )
    verdicts, _ = check("pytorch", "fusion", status=1, before=None)
    assert verdicts["pytorch"].startswith("failed: it did not finish within 3000 s")
    assert verdicts["fusion"].startswith("passed")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_killed_leaves_what_it_had_found(top, tmp_path, ending):
    os.mkfifo(tmp_path / "meeting")
    wrap(top / "bin/stepscope", doctor_that_says())
    wrap(top / "bin/tests/engine_operators_test", "echo '[  PASSED  ] 7 tests.'")
    wrap(top / "bin/tests/compile_test", f'touch half.sqlite; cat "{tmp_path}/meeting"')
    command = [top / "run", "--limit", "3000", "--keep", "kept", "operators", "fusion"]
    with (
        subprocess.Popen(command, cwd=tmp_path, env=BARE | {"TMPDIR": tmp_path}) as run,
        (tmp_path / "meeting").open("w"),
    ):
        run.send_signal(ending)
        run.wait()
    result = (tmp_path / "gpu-check-result.txt").read_text()
    assert result.startswith("stepscope gpu-check: UNFINISHED")
    assert re.search(r"^passed +operators +7 passed.*\npending +fusion$", result, re.MULTILINE)
    assert (tmp_path / "kept/half.sqlite").exists() == (ending == signal.SIGTERM)


@pytest.mark.parametrize(
    ("words", "variables", "complaint"),
    [
        (["--keep"], {}, "--keep needs a folder"),
        (["--keep", "/dev/null/folder"], {}, "cannot write in"),
        ([], {"PYTHON": "no-such-python"}, "PYTHON names 'no-such-python'"),
    ],
)
def test_bad_usage_is_refused_at_once(unpacked, tmp_path, words, variables, complaint):
    command = [unpacked / "run", *words]
    done = subprocess.run(
        command, cwd=tmp_path, env=BARE | variables, capture_output=True, text=True, check=False
    )
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert complaint in done.stderr


def test_overhead_is_the_median_of_the_pairs(check, top):
    doctor = doctor_that_says()
    record = 'STEP_MS=10.50 "${@:8}"'
    wrap(
        top / "bin" / "stepscope",
        f"case $1 in doctor) {doctor};; record) {record};; *) echo 9;; esac",
    )
    wrap(top / "bin" / "samples" / "gpt", 'echo "median step ${STEP_MS:-10.00} ms"')
    verdicts, _ = check("overhead", status=0, before=None)
    assert "step 10.00 ms, recorded 10.50 ms; overhead +5.0%" in verdicts["overhead"]
