"""The wheels as files, and installed in the ways that pip and its kin install them."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from email.parser import BytesParser
from pathlib import Path

import pytest
from desktop import Desktop

# It would break any job that got the installation's other packages on its path.
DECOY = "raise SystemExit('the job imported a package of another environment')"
JOB = """
import importlib.util, stepscope
assert importlib.util.find_spec("decoy") is None
for _ in range(3):
    with stepscope.scope("work"):
        stepscope.step()
print("imported", stepscope.__file__)
"""
WORK = "SELECT count(*) AS spans FROM spans WHERE name = 'work'"


def metadata_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
        return BytesParser().parsebytes(archive.read(name))


def test_it_is_small_has_the_programs_version_and_needs_no_other_package(wheel, stepscope):
    version = stepscope("--version").stdout.split()[-1]
    assert wheel.name == f"stepscope-{version}-py3-none-manylinux_2_28_x86_64.whl"
    assert wheel.stat().st_size < 30_000_000
    extra = f'stepscope-viewer=={version} ; extra == "viewer"'
    assert metadata_of(wheel).get_all("Requires-Dist") == [extra]


def test_it_holds_the_plug_ins_and_licences_and_nothing_that_runs_as_python_starts(wheel, bin_dir):
    names = zipfile.ZipFile(wheel).namelist()
    stem = wheel.name.partition("-py3")[0]
    tops = {name.partition("/")[0] for name in names}
    assert tops == {"stepscope", f"{stem}.data", f"{stem}.dist-info"}
    assert [name for name in names if ".data/" in name] == [f"{stem}.data/scripts/stepscope"]
    assert "stepscope/py.typed" in names
    for library in [f"lib/libstepscope_{name}.so" for name in ["probe", "nvtx", "cupti"]]:
        assert (f"stepscope/_native/{library}" in names) == (bin_dir.parent / library).exists()

    licences = metadata_of(wheel).get_all("License-File")
    assert {f"{stem}.dist-info/licenses/{name}" for name in licences} <= set(names)
    packages = {Path(name).parent.name for name in licences}
    assert {"fmt", "icu", "libstdcxx", "pytorch", "simdjson"} <= packages
    assert not {"imgui", "onednn"} & packages


def test_its_own_files_name_no_folder_of_the_build(wheel, pytestconfig):
    folders = [f"{folder}/".encode() for folder in [pytestconfig.rootpath, sys.prefix]]
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if "/private/" not in name:
                assert not any(folder in archive.read(name) for folder in folders), name


def test_auditwheel_and_twine_accept_both(wheel, viewer_wheel, run):
    if not (tools := os.environ.get("STEPSCOPE_WHEEL_CHECKS")):
        pytest.skip("STEPSCOPE_WHEEL_CHECKS names no auditwheel; ./dev test sets it")
    for each in [wheel, viewer_wheel]:
        verdict = " ".join(run(f"{tools}/auditwheel", "show", each).split())
        assert 'consistent with the following platform tag: "manylinux_2_28_x86_64"' in verdict
    run(f"{tools}/twine", "check", "--strict", wheel, viewer_wheel)


@pytest.mark.parametrize("way", ["venv", "link", "--user", "--target", "--prefix", "linked bin"])
def test_another_python_gets_the_installed_package_and_no_other(
    way, wheel, pip, make_venv, run, sql, tmp_path
):
    top = tmp_path / "a [place]"
    program = top / "bin/stepscope"
    if way in ("venv", "link"):
        make_venv(top, wheel)
    elif way == "--user":
        pip("install", "--user", wheel, PYTHONUSERBASE=top)
    elif way == "linked bin":
        (tmp_path / "dotfiles").mkdir()
        top.mkdir()
        program.parent.symlink_to(tmp_path / "dotfiles")
        pip("install", "--prefix", top, wheel)
    else:
        pip("install", way, top, wheel)
    if way == "link":  # As pipx and `uv tool` make.
        (program := tmp_path / "stepscope").symlink_to(top / "bin/stepscope")
    [package] = [marker.parent for marker in top.rglob("stepscope/py.typed")]
    (package.parent / "decoy.py").write_text(DECOY)

    output = run(program, "record", "-o", "run.sqlite", "--", sys.executable, "-c", JOB)
    assert f"imported {package}/__init__.py\n" in output
    assert sql(tmp_path / "run.sqlite", WORK) == [{"spans": 3}]


def test_of_two_pythons_that_share_a_prefix_the_later_installation_runs(wheel, pip, run, tmp_path):
    pip("install", "--prefix", "prefix", wheel)
    [packages] = tmp_path.glob("prefix/lib/*/site-packages")
    for name in ["python2.0", "python9.0"]:
        older = tmp_path / "prefix/lib" / name / "site-packages/stepscope/_native/bin"
        older.mkdir(parents=True)
        shutil.copy("/bin/false", older / "stepscope")
        os.utime(older, (1, 1))
    assert run("prefix/bin/stepscope", "--version").startswith("stepscope ")

    shutil.rmtree(packages.parents[1])
    assert "install it again" in run("prefix/bin/stepscope", succeeds=False)


@pytest.fixture(scope="module")
def installed(wheel, make_venv, tmp_path_factory):
    return make_venv(tmp_path_factory.mktemp("installed") / "with spaces", wheel)


def test_python_dash_m_is_the_program_and_a_job_keeps_its_signals(installed, run):
    record = ["record", "--force", "-o", "run.sqlite", "--", "grep", "SigIgn", "/proc/self/status"]
    directly = run(installed / "stepscope", *record).splitlines()[0]
    assert directly.startswith("SigIgn:")
    assert directly in run(installed / "python", "-m", "stepscope", *record)


def test_sql_knows_unicode_without_icus_data(installed, run, bin_dir):
    run(installed / "stepscope", "record", "-o", "run.sqlite", "--", sys.executable, "-c", JOB)
    query = r"SELECT upper('é') || ('Ä' LIKE 'ä') || ('añb7' REGEXP '\p{L}+\d') AS answer"
    for folder in [installed, bin_dir]:
        assert "É11" in run(folder / "stepscope", "sql", "run.sqlite", query)


def test_the_systems_cxx_library_in_the_same_process_does_no_harm(installed, run):
    """Users preload it, or an allocator that needs it, for PyTorch's sake."""
    program, preload = installed / "stepscope", {"LD_PRELOAD": "libstdc++.so.6"}
    run(program, "record", "-o", "run.sqlite", "--", sys.executable, "-c", JOB, **preload)
    assert "3 steps" in run(program, "report", "run.sqlite", **preload)
    # This error is thrown and caught.
    assert "cannot read" in run(program, "report", "missing", succeeds=False, **preload)


def test_view_says_how_to_get_the_viewer_and_the_extra_brings_it(
    wheel, viewer_wheel, make_venv, pip, run, tmp_path
):
    programs = make_venv(tmp_path / "venv", wheel)
    run(programs / "stepscope", "record", "-o", "run.sqlite", "--", sys.executable, "-c", JOB)
    view = [programs / "stepscope", "view", "run.sqlite", "--screenshot", "view.png"]
    assert "`pip install 'stepscope[viewer]'` adds it" in run(*view, succeeds=False)

    links = ["--find-links", viewer_wheel.parent]
    pip("--python", programs / "python", "install", *links, "stepscope[viewer]")
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    desktop = Desktop(tmp_path)
    try:
        run(*view, DISPLAY=desktop.display)
    finally:
        desktop.close()
    assert (tmp_path / "view.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def checkout(pytestconfig, wheel, viewer_wheel, tmp_path):
    """The files that pip reads, with a ./dev that hands out the wheels that are already made."""
    folder = tmp_path / "checkout"
    shutil.copytree(pytestconfig.rootpath / "tools/pip", folder / "tools/pip")
    for name in ["pyproject.toml", "CMakeLists.txt", "README.md"]:
        shutil.copy(pytestconfig.rootpath / name, folder)
    pack = f'"{sys.executable}" "{pytestconfig.rootpath}/tools/package.py"'
    (folder / "dev").write_text(f"""
        [[ $2 == viewer ]] && exec echo "{viewer_wheel}"
        export STEPSCOPE_PATCHELF="{os.environ["STEPSCOPE_PATCHELF"]}" PATH="{os.environ["PATH"]}"
        {pack} --build "$STEPSCOPE_BIN/.." "${{@:3}}"
    """)
    return folder


def test_a_build_from_source_brings_the_viewer_later_although_the_sources_are_gone(
    checkout, make_venv, pip, bin_dir, tmp_path
):
    install = ["--python", make_venv(tmp_path / "venv") / "python", "install"]
    pip(*install, checkout, STEPSCOPE_BIN=bin_dir)
    shutil.rmtree(checkout)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/stepscope_viewer"))
    pip(*install, "stepscope[viewer]")
    assert list(tmp_path.glob("venv/lib/*/site-packages/stepscope_viewer/bin/stepscope-viewer"))


def call_back_end(root, code):
    command = [sys.executable, "-c", f"import backend, platform\n{code}"]
    return subprocess.run(
        command, cwd=root / "tools/pip", capture_output=True, text=True, check=False
    )


def test_the_source_archive_has_the_sources_and_no_build(pytestconfig, wheel, tmp_path):
    done = call_back_end(pytestconfig.rootpath, f"print(backend.build_sdist({str(tmp_path)!r}))")
    stem = wheel.name.partition("-py3")[0]
    assert done.stdout == f"{stem}.tar.gz\n", done.stderr
    with tarfile.open(tmp_path / done.stdout.strip()) as archive:
        assert archive.getmember(f"{stem}/dev").mode == 0o755
        packed = {name.removeprefix(f"{stem}/") for name in archive.getnames()}
    root = pytestconfig.rootpath
    tracked = subprocess.check_output(["git", "ls-files", ":!.*"], cwd=root, text=True).splitlines()
    assert {name for name in tracked if (root / name).is_file()} <= packed
    assert not [name for name in packed if name.startswith("build/")]


@pytest.mark.parametrize(
    ("pretence", "here"),
    [
        ("platform.machine = lambda: 'aarch64'", "aarch64 Linux"),
        ("platform.libc_ver = lambda: ('glibc', '2.17')", "x86_64 Linux glibc 2.17."),
        ("platform.libc_ver = lambda: ('', '')", "x86_64 Linux."),
    ],
)
def test_an_unsupported_platform_gets_one_sentence(pytestconfig, pretence, here):
    done = call_back_end(pytestconfig.rootpath, f"{pretence}\nbackend.build_wheel('.')")
    [sentence] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"needs x86-64 Linux with glibc 2.28 or later, and this is {here}" in sentence
