import os
import re
import shutil
import sys

import pytest
from desktop import Desktop

TRAIN = """
import os, torch
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(3):
    model(torch.ones(2, 4)).sum().backward()
    optimizer.step()
open("maps", "w").write(open("/proc/self/maps").read())
"""
TINY_VAE = ["--size", "tiny", "--steps", 4, "--threads", 1]


def files_of(top):
    files = [path for path in top.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    return {str(path.relative_to(top)): path for path in files}


@pytest.fixture
def run_alone(run, unpacked, tmp_path):
    """Run stepscope, and check that all it loads is the archive's or the system's."""

    def run_stepscope(*arguments, **variables):
        logging = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": tmp_path / "loader"}
        output = run(unpacked / "bin/stepscope", *arguments, **logging, **variables)
        log = "".join(file.read_text() for file in tmp_path.glob("loader.*"))
        loaded = set(re.findall(r"calling init: (.*)", log))
        assert any(name.startswith(str(unpacked)) for name in loaded)
        for name in loaded:
            assert name.startswith((str(unpacked), "/lib", "/usr/lib"))
        return output

    return run_stepscope


def test_it_records_a_sample_and_opens_the_viewer(run_alone, unpacked, tmp_path):
    run_alone("record", "-o", "run.sqlite", "--", unpacked / "bin/samples/vae", *TINY_VAE)
    assert "4 steps" in run_alone("report", "run.sqlite")
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    desktop = Desktop(tmp_path)
    try:
        run_alone("view", "run.sqlite", "--screenshot", "view.png", DISPLAY=desktop.display)
    finally:
        desktop.close()
    assert (tmp_path / "view.png").read_bytes().startswith(b"\x89PNG")


def test_it_records_pytorch_and_adds_no_bundled_library(run, unpacked, report, bin_dir, tmp_path):
    if not (python := os.environ.get("STEPSCOPE_TORCH_PYTHON")):
        pytest.skip("STEPSCOPE_TORCH_PYTHON names no Python with PyTorch; ./dev test sets it")
    record = [unpacked / "bin/stepscope", "record", "-o", "run.sqlite", "--"]
    run(*record, python, "-c", TRAIN, STEPSCOPE_CACHE_DIR=bin_dir.parent / "test-cache")
    [rank] = report(tmp_path / "run.sqlite")["ranks"]
    assert len(rank["steps"]) == 3
    assert "aten::addmm" in {operator["name"] for operator in rank["ops"]}
    ours = re.findall(rf"{re.escape(str(unpacked))}/(.*)", (tmp_path / "maps").read_text())
    assert set(ours) == {"lib/libstepscope_probe.so"}


def test_our_files_name_no_folder_of_the_build(unpacked, pytestconfig):
    folders = [f"{folder}/".encode() for folder in [pytestconfig.rootpath, sys.prefix]]
    for name, path in files_of(unpacked).items():
        if not name.startswith(("lib/stepscope/runtime", "lib/stepscope/private")):
            assert not any(folder in path.read_bytes() for folder in folders), name


def test_lib_has_only_our_names_and_every_plug_in(unpacked, bin_dir):
    names = {path.name for path in (unpacked / "lib").iterdir()}
    assert {name for name in names if not name.startswith("libstepscope_")} == {
        "cmake",
        "stepscope",
    }
    assert {path.name for path in bin_dir.parent.glob("lib/libstepscope_*.so")} <= names
    machines_own = r"lib(c|m|GL\w*|cuda\w*|cublas\w*|cupti|nccl|mpi)\.so"
    assert not [path for path in unpacked.rglob("*.so*") if re.match(machines_own, path.name)]


@pytest.mark.parametrize(
    ("package", "words"),
    [
        ("cli11", "Redistribution and use"),
        ("font-ttf-dejavu-sans-mono", "Bitstream"),
        ("font-ttf-ibm-plex-sans", "OPEN FONT LICENSE"),
        ("icu", "Unicode"),
        ("libgomp", "GCC RUNTIME LIBRARY EXCEPTION"),
        ("libstdcxx", "GNU GENERAL PUBLIC LICENSE"),
        ("onednn", "Apache License"),
    ],
)
def test_licences_come_along(unpacked, package, words):
    folder = unpacked / "share/doc/stepscope/licenses"
    assert f"| {package} |" in (folder / "README.md").read_text()
    assert any(words in file.read_text() for file in (folder / package).iterdir())


def test_install_gives_the_same_files_and_leaves_the_users_alone(pack, unpacked, run, tmp_path):
    prefix = tmp_path / "prefix"
    theirs, stale = "lib/libfmt.so.12", "lib/stepscope/python/stale.py"
    for name in [theirs, stale]:
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text("no library")
    assert pack("--prefix", prefix) == prefix
    assert set(files_of(prefix)) == {theirs, *files_of(unpacked)}
    assert (prefix / theirs).read_text() == "no library"
    output = run(prefix / "bin/samples/vae", *TINY_VAE, LD_LIBRARY_PATH=prefix / "lib")
    assert "median step" in output
    assert (prefix / "share/zsh/site-functions/_stepscope").read_text().startswith("#compdef")


def test_an_older_linker_can_link_the_static_libraries(run, unpacked):
    # Our assembler marks the push of a function's address as one that may be relaxed, and the
    # linker of binutils 2.40 then turns it into a call.
    code = run("objdump", "-dr", "--no-show-raw-insn", *unpacked.glob("lib/*.a"))
    assert "R_X86_64_" in code
    assert not re.search(r"push .*\n.*R_X86_64_GOTPCRELX.*", code)
