"""`stepscope doctor` with no driver, with one that fails, on the host rig, and for each Python."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def run_doctor(program, *words, before=(), **variables):
    command = [*before, program, "doctor", *words]
    environment = {**os.environ, **variables}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=600, check=True
    ).stdout


@pytest.fixture
def doctor(bin_dir):
    def run(*words, **options):
        return json.loads(run_doctor(bin_dir / "stepscope", "--json", *words, **options))

    return run


@pytest.fixture
def on_rig(bin_dir):
    launcher = bin_dir / "tests" / "on_rig"
    if not launcher.exists():
        pytest.skip("the rig needs the CUDA toolkit")
    return [launcher]


@pytest.fixture
def doctor_for(doctor):
    """For a Python with PyTorch, which a busy machine takes long to import."""
    return lambda python, **options: doctor("--python", python, "--timeout", "500", **options)


@pytest.fixture
def torch_python():
    if not (python := os.environ.get("STEPSCOPE_TORCH_PYTHON")):
        pytest.skip("STEPSCOPE_TORCH_PYTHON names no Python with PyTorch; ./dev test sets it")
    return python


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_without_a_gpu_it_says_why_and_the_host_can_be_recorded(doctor):
    found = doctor(CUDA_VISIBLE_DEVICES="")
    assert found["gpus"] == []
    assert "NVIDIA driver" in found["driver"]["problem"]
    for feature in ["gpu_tracing", "gpu_training"]:
        assert found["features"][feature] == {
            "available": False,
            "problem": found["driver"]["problem"],
        }
    assert found["features"]["host"] == {"available": True, "problem": None}
    assert found["clock"] in {"cycle counter", "CLOCK_MONOTONIC"}
    assert found["spool"]["free_bytes"] > 0


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crash", "the NVIDIA driver crashed: the process that asked it was killed by signal 6"),
        ("hang", "the NVIDIA driver did not answer within 2 s"),
        ("803", "fails in cuInit: mismatched driver (error 803)"),
        ("100", "no GPU (CUDA_VISIBLE_DEVICES is '7')"),
        ("34", "the toolkit's stub"),
    ],
)
def test_a_faulty_driver_is_described(doctor, bin_dir, fault, reason):
    folder = bin_dir.parent / "faulty-driver"
    patience = ["--timeout", "2"] if fault == "hang" else []
    found = doctor(*patience, LD_LIBRARY_PATH=folder, FAULTY_DRIVER=fault, CUDA_VISIBLE_DEVICES="7")
    assert reason in found["features"]["gpu_tracing"]["problem"]
    # A busy machine may take the two seconds to get that far.
    assert found["driver"]["cuda_version"] == "12.4" or fault == "hang"


def test_missing_and_damaged_plug_ins_are_named(bin_dir, tmp_path):
    for folder in ["bin", "lib"]:
        (tmp_path / folder).mkdir()
    (tmp_path / "lib" / "libstepscope_nvtx.so").write_text("not a library")
    text = run_doctor(shutil.copy(bin_dir / "stepscope", tmp_path / "bin"))
    assert f"Record NVTX ranges  no: {tmp_path}/lib/libstepscope_nvtx.so: file too short" in text
    assert "Record PyTorch      no: the folder stepscope/python is not in" in text
    assert f"libstepscope_cuda.so is not in {tmp_path}/lib" in text


def test_gpus_and_libraries_are_listed(doctor, on_rig):
    built = doctor(before=on_rig)["architectures"][0]
    found = doctor(
        before=on_rig,
        STEPSCOPE_RIG_DEVICES="2",
        STEPSCOPE_RIG_CAPABILITY=str(built + 1),
        STEPSCOPE_RIG_MEMORY="1000000",
        PATH="",
    )
    gpu = {"name": "host rig", "capability": built + 1, "memory_bytes": 1000000, "fit": "built"}
    assert found["gpus"] == [gpu, gpu]
    lacking = [name for name, state in found["features"].items() if not state["available"]]
    assert lacking == ["pytorch", "pytorch_bridge"]
    assert set(found["libraries"]) == {
        "CUDA runtime",
        "cuBLASLt",
        "cuDNN",
        "NCCL",
        "NVRTC",
        "CUPTI",
    }


@pytest.mark.parametrize(("capability", "fit"), [("75", "none"), ("120", "compiled")])
def test_it_says_whether_the_kernels_fit(doctor, on_rig, capability, fit):
    found = doctor(before=on_rig, STEPSCOPE_RIG_CAPABILITY=capability)
    assert found["gpus"][0]["fit"] == fit
    assert found["features"]["gpu_training"]["available"] == (fit != "none")


def test_another_tool_in_the_injection_variable_is_a_reason(doctor, on_rig):
    found = doctor(before=on_rig, CUDA_INJECTION64_PATH="/their/tool.so")
    assert "/their/tool.so" in found["features"]["gpu_tracing"]["problem"]


def test_a_bad_timeout_is_refused(stepscope):
    assert "--timeout: 0 is not between" in stepscope("doctor", "--timeout", 0, status=2).stderr


def test_it_answers_for_the_first_python_on_the_path(doctor, tmp_path):
    script(tmp_path / "active/python", f'exec "{sys.executable}" "$@"')
    script(tmp_path / "system/python3", "exit 1")
    found = doctor(PATH=f"{tmp_path}/active:{tmp_path}/system")
    assert found["python"]["executable"] == sys.executable
    assert found["python"]["torch_version"] is None
    assert f"{sys.executable} has no PyTorch" in found["features"]["pytorch"]["problem"]


def test_a_machine_without_python_can_record_all_else(doctor):
    found = doctor(PATH="")
    assert "no Python on PATH" in found["features"]["pytorch"]["problem"]
    assert found["features"]["host"]["available"]


def test_a_python_that_does_not_exist_is_refused(stepscope, tmp_path):
    for name in ["no-such-python", tmp_path, ""]:
        assert "--python: " in stepscope("doctor", "--python", name, status=2).stderr


@pytest.mark.parametrize(
    ("torch", "reason"),
    [
        ("raise OSError('libcudnn.so.9: not found')", "fails with OSError: libcudnn.so.9"),
        ("import os; os.abort()", "was killed by signal 6"),
    ],
)
def test_a_pytorch_that_does_not_import_is_described(doctor_for, tmp_path, torch, reason):
    (tmp_path / "torch.py").write_text(f"print('chatter', flush=True)\n{torch}")
    found = doctor_for(sys.executable, PYTHONPATH=tmp_path)
    assert reason in found["features"]["pytorch"]["problem"]


def test_a_python_that_a_recording_cannot_reach_is_described(doctor_for, tmp_path):
    isolated = script(tmp_path / "python", f'exec "{sys.executable}" -I "$@"')
    assert "ignores PYTHONPATH" in doctor_for(isolated)["features"]["pytorch"]["problem"]


def test_the_cupti_of_the_wheels_is_tried_unless_another_is_chosen(
    doctor_for, on_rig, bin_dir, tmp_path
):
    rigs = bin_dir.parent / "rig/libcupti.so.13"
    wheels = tmp_path / "nvidia/cu13/lib/libcupti.so.13"
    wheels.parent.mkdir(parents=True)
    wheels.symlink_to(rigs)
    found = doctor_for(sys.executable, before=on_rig, PYTHONPATH=tmp_path)
    assert found["cupti_file"] == str(wheels)
    assert found["features"]["gpu_tracing"]["available"]
    chosen = {"PYTHONPATH": tmp_path, "STEPSCOPE_CUPTI_LIBRARY": rigs}
    assert doctor_for(sys.executable, before=on_rig, **chosen)["cupti_file"] == str(rigs)


@pytest.mark.parametrize("major", [12, 13])
def test_a_cuda_wheel_brings_all_that_recording_needs(doctor_for, major):
    if not (pythons := os.environ.get("STEPSCOPE_WHEEL_PYTHONS")):
        pytest.skip("STEPSCOPE_WHEELS=ON ./dev test provides the CUDA wheels")
    python = pythons.split(":")[major - 12]
    found = doctor_for(python)
    assert found["python"]["cuda_version"].startswith(f"{major}.")
    cupti = Path(found["cupti_file"])
    assert cupti.name == f"libcupti.so.{major}"
    assert cupti.resolve().is_relative_to(Path(python).parents[1].resolve())
    assert found["plug_ins"]["cupti"]["problem"] is None
    assert found["features"]["pytorch_bridge"]["available"]
    assert found["python"]["omissions"] == []


def test_a_build_has_no_shipped_bridge_and_says_that_one_is_compiled(bin_dir, torch_python):
    text = run_doctor(bin_dir / "stepscope", "--python", torch_python, "--timeout", "500")
    assert "Bridge              compiled at the first recording" in text


@pytest.mark.parametrize(
    ("compiler", "verdict"),
    [
        (None, "no: CXX names"),
        ("echo 'error: no <string>' >&2; exit 1", "no: .* PyTorch's headers: error: no <string>"),
    ],
)
def test_it_says_what_the_bridge_lacks(bin_dir, torch_python, tmp_path, compiler, verdict):
    if compiler:
        script(tmp_path / "c++", compiler)
    words = ["--python", torch_python, "--timeout", "500"]
    text = run_doctor(bin_dir / "stepscope", *words, CXX=tmp_path / "c++")
    assert "Record PyTorch      yes\n" in text
    assert re.search(f"^Record operators    {verdict}", text, re.MULTILINE)
    assert re.search(r"^PyTorch +2\.\S+, without CUDA$", text, re.MULTILINE)
