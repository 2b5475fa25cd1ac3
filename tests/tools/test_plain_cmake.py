import re
import sys
from pathlib import Path


def test_every_missing_library_is_named_in_one_message(root, run, tmp_path):
    nothing_is_found = [
        f"-DCMAKE_FIND_ROOT_PATH={tmp_path}",
        *(f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ["INCLUDE", "LIBRARY", "PACKAGE"]),
    ]
    done = run("cmake", "-S", root, "-B", tmp_path, "-G", "Ninja", *nothing_is_found)
    assert done.returncode != 0
    assert done.stderr.count("CMake Error") == 1
    for package in ["onednn", "simdjson", "isa-l", "libsqlite"]:
        assert f"(conda-forge: {package})" in done.stderr


def configure_without_the_toolkit(root, run, folder, cuda):
    prefix = Path(sys.prefix)
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON"]
    options += [f"-DSTEPSCOPE_CUDA={cuda}", "-DSTEPSCOPE_BUILD_TESTS=ON"]
    return run("cmake", "-S", root, "-B", folder, "-G", "Ninja", *options)


def test_without_the_toolkit_only_the_plug_ins_are_left_out(root, run, tmp_path):
    done = configure_without_the_toolkit(root, run, tmp_path, "AUTO")
    assert done.returncode == 0, done.stderr
    commands = run("ninja", "-C", tmp_path, "-t", "commands", "all").stdout
    assert "samples/gpt/main.cpp" in commands
    assert not re.search(r"nvcc|libcudart|libstepscope_(cuda|cupti)\.so", commands)


def test_cuda_that_is_asked_for_must_be_there(root, run, tmp_path):
    done = configure_without_the_toolkit(root, run, tmp_path, "ON")
    assert done.returncode != 0
    assert "the CUDA toolkit was not found" in done.stderr
