"""A shipped bridge serves its own release without a compiler, and no other."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from recorded import column, count, health

PROGRAM = Path(__file__).parent / "programs" / "plain_loop.py"
NAMES = {release: f"torch-{release}-cxx11.so" for release in ("2.13", "2.16")}


@pytest.fixture(scope="module")
def build_bridges(bin_dir, pytestconfig):
    def run(output, only):
        libraries = bin_dir.parent / "lib"
        command = [sys.executable, pytestconfig.rootpath / "tools/bridges.py", "--only", only]
        command += ["--probe", libraries / "libstepscope_probe.so", "--output", output]
        command += ["--sources", libraries / "stepscope/bridge"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.fixture(scope="module")
def bridges(build_bridges, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridges")
    done = build_bridges(folder, ",".join(NAMES))
    assert done.returncode == 0, done.stderr
    return {release: (folder / name).read_bytes() for release, name in NAMES.items()}


@pytest.fixture(scope="module")
def python_of(python, torch_release):
    """2.13 is conda's build for the CPU, and 2.16 is PyPI's for CUDA."""

    def find(release):
        if release == "2.13" and torch_release == (2, 13):
            return python
        if release == "2.16" and "STEPSCOPE_WHEEL_PYTHONS" in os.environ:
            return os.environ["STEPSCOPE_WHEEL_PYTHONS"].split(":")[1]
        pytest.skip(f"STEPSCOPE_WHEELS=ON ./dev test provides PyTorch {release}")

    return find


@dataclass
class Installation:
    """A copy of stepscope on a machine with an empty cache and no compiler."""

    root: Path
    variables: dict

    def ship(self, release, content):
        (self.root / "lib/stepscope/bridges" / NAMES[release]).write_bytes(content)

    @property
    def logs(self):
        return list(self.root.glob("cache/bridges/*/build.log"))

    def run(self, *command, **variables):
        options = {"capture_output": True, "text": True, "timeout": 300}
        done = subprocess.run(command, env=self.variables | variables, check=False, **options)
        assert done.returncode == 0, done.stderr
        return done

    def record(self, python):
        trace = self.root / "run.sqlite"
        record = [self.root / "bin/stepscope", "record", "--quiet", "--force", "-o", trace]
        return trace, self.run(*record, "--", python, PROGRAM).stderr


@pytest.fixture
def installation(bin_dir, environment, tmp_path):
    shutil.copytree(bin_dir.parent / "lib/stepscope", tmp_path / "lib/stepscope")
    for folder in ("bin", "lib/stepscope/bridges"):
        (tmp_path / folder).mkdir()
    for file in ("bin/stepscope", "lib/libstepscope_probe.so"):
        shutil.copy(bin_dir.parent / file, tmp_path / file)
    ours = {"STEPSCOPE_CACHE_DIR": str(tmp_path / "cache"), "PATH": "/nowhere", "CXX": ""}
    return Installation(tmp_path, environment | ours)


def assert_whole(trace, errors):
    shapes = column(trace, "SELECT DISTINCT shapes FROM spans WHERE name = 'aten::convolution'")
    assert shapes == ["[[256,3,32,32],[8,3,3,3],[8],[],[],[],[],[],[]]"], errors
    assert count(trace, "allocations WHERE category = 'parameter'") > 0
    assert health(trace) == {}


def assert_refused(trace, errors, release):
    (sentence,) = [line for line in errors.splitlines() if "not recorded" in line]
    assert f"no shipped bridge fits PyTorch {release}." in sentence
    assert "no C++ compiler" in sentence
    assert count(trace, "steps") == 12
    assert count(trace, "spans WHERE name LIKE 'aten::%'") == 0


def test_the_build_that_it_was_tested_with_loads_it_at_once(installation, bridges, python_of):
    installation.ship("2.16", bridges["2.16"])
    assert_whole(*installation.record(python_of("2.16")))
    assert not (installation.root / "cache").exists()


def test_another_build_of_the_release_tries_it_once(installation, bridges, python_of):
    installation.ship("2.13", bridges["2.13"])
    assert_whole(*installation.record(python_of("2.13")))
    (log,) = installation.logs
    assert "stepscope._pytorch.trial" in log.read_text()
    log.unlink()
    assert_whole(*installation.record(python_of("2.13")))
    assert installation.logs == []


@pytest.mark.parametrize(("release", "other"), [("2.13", "2.16"), ("2.16", "2.13")])
def test_that_of_another_release_is_refused(installation, bridges, python_of, release, other):
    # These two would pass each other's trial on the CPU, but their CUDA allocators differ.
    installation.ship(release, bridges[other])
    assert_refused(*installation.record(python_of(release)), release)


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (b"stepscope_allocate", "did not report the memory of an activation"),
        (b"_ZNK3c106IValue12isTensorListEv", "did not report the shapes in a list"),
    ],
    ids=["memory", "shapes"],
)
def test_the_trial_refuses_a_bridge_that_runs_but_is_wrong(
    installation, bridges, python_of, function, complaint
):
    # In place of that function, it calls one that takes nothing and returns 0.
    harmless = b"sched_yield".ljust(len(function), b"\0")
    installation.ship("2.13", bridges["2.13"].replace(function + b"\0", harmless + b"\0"))
    assert_refused(*installation.record(python_of("2.13")), "2.13")
    assert complaint in installation.logs[0].read_text()


@pytest.mark.parametrize(
    ("build", "fits"),
    [
        *((f"version={each!r}", True) for each in ("2.13.0", "2.13.1+cpu", "2.13.0+cu130")),
        ("version='2.13.0.post301'", True),
        *((f"version={each!r}", False) for each in ("2.1.3", "2.130.0", "2.14.0", "2.13.0rc1")),
        ("version='2.13.0.dev20260501+cu130'", False),
        ("version='2.13.0a0+git1234abc'", False),
        ("version='2.13.0a0+145a3a7bda.nv26.06'", False),
        ("version='2.13.0+git1234abc'", False),
        ("version='2.13.0+rocm7.1', hip='7.1'", False),
        ("hip='7.1'", False),
        ("debug=True", False),
        ("abi=False", False),
    ],
)
def test_only_a_release_with_the_same_abi_takes_it(installation, bridges, build, fits):
    installation.ship("2.13", bridges["2.13"])
    program = f"""
import sys
from types import SimpleNamespace as Holder
def torch(version="2.13.0", abi=True, debug=False, hip=None):
    facts = Holder(debug=debug, hip=hip, cuda=None, git_version="Unknown")
    return Holder(__version__=version, version=facts, _C=Holder(_GLIBCXX_USE_CXX11_ABI=abi))
sys.modules["torch"] = torch({build})
from stepscope._pytorch import bridge_shipped
print(bridge_shipped.find() is not None)
"""
    package = str(installation.root / "lib/stepscope/python")
    assert installation.run(sys.executable, "-c", program, PYTHONPATH=package).stdout == f"{fits}\n"


def test_a_bridge_names_no_folder_of_the_machine_that_built_it(bridges, bin_dir):
    for content in bridges.values():
        for folder in (sys.prefix, bin_dir.parent, "wheel-bridges"):
            assert os.fsencode(folder) not in content


def test_the_tool_names_the_releases_when_given_another(build_bridges, tmp_path):
    done = build_bridges(tmp_path, "2.13,2.5")
    assert done.returncode == 2
    assert "'2.5' is none of the releases 2.6, 2.7," in done.stderr
