"""`stepscope doctor` with no driver, with one that fails, and on the host rig."""

import json
import os
import shutil
import subprocess

import pytest


def run_doctor(program, *words, before=(), **variables):
    command = [*before, program, "doctor", *words]
    environment = {**os.environ, **variables}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, check=True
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
    assert found["driver"]["cuda_version"] == "12.4"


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
    )
    gpu = {"name": "host rig", "capability": built + 1, "memory_bytes": 1000000, "fit": "built"}
    assert found["gpus"] == [gpu, gpu]
    assert [name for name, state in found["features"].items() if not state["available"]] == []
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
