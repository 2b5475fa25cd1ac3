"""Which files clang-tidy is spared, seen through a stand-in that notes each run."""

import json
import os
from pathlib import Path

import pytest

CLANG_TIDY = r"""#!/bin/sh
[ "$1" = --version ] && exit
text=$3
[ "$4" = -- ] || text=$(sed 's/.*"external-contents": "\([^"]*\)".*/\1/' "${4#*=}")
echo $(sed -n 's|^// This is ||p' "$text") >>runs
! grep -n fault "$text" | sed "s|:.*|:1: error: a fault|; s|^|$3:|" | grep .
"""


@pytest.fixture
def checked(lint, write_files, tmp_path, monkeypatch):
    """Lint, and return the names of the files that each run of clang-tidy has read."""
    commands = [
        {"directory": str(tmp_path), "file": file, "command": f"g++ -o object -c {file}"}
        for file in ["trace/a.cpp", "trace/b.cpp"]
    ]
    write_files(
        {
            ".clang-tidy": "",
            "bin/clang-tidy": CLANG_TIDY,
            "compile_commands.json": json.dumps(commands),
            "trace/a.h": "",
            "trace/a.cpp": '#include "a.h"\n// This is a.cpp',
            "trace/b.cpp": "// This is b.cpp",
        }
    )
    (tmp_path / "bin/clang-tidy").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    def run(status=0):
        write_files({"runs": ""})
        assert lint("clang-tidy").returncode == status
        return set((tmp_path / "runs").read_text().splitlines())

    assert run() == {"a.cpp b.cpp"}
    return run


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("README.md", set()),
        ("trace/b.cpp", {"b.cpp"}),
        ("trace/a.h", {"a.cpp"}),
        ("trace/unused.h", {"unused.h"}),
        (".clang-tidy", {"a.cpp b.cpp"}),
    ],
)
def test_only_what_a_change_reaches_is_checked_again(checked, write_files, changed, expected):
    write_files({changed: f"// Changed.\n// This is {Path(changed).name}"})
    assert checked() == expected


def test_a_fault_is_never_remembered_as_clean(checked, write_files):
    write_files({"trace/b.cpp": "// This is b.cpp\n// fault", ".clang-tidy": "# Changed."})
    assert checked(status=1) == {"a.cpp b.cpp", "a.cpp", "b.cpp"}
    assert checked(status=1) == {"b.cpp"}


@pytest.mark.parametrize(
    "text", ["int twice(int x);", "struct Point {};", "#define ON", "using std::unused;"]
)
def test_sources_that_would_disturb_each_other_are_not_joined(checked, write_files, text):
    for name in ("a.cpp", "b.cpp"):
        write_files({f"trace/{name}": f'#include "a.h"\n// This is {name}\n{text}'})
    assert checked() == {"a.cpp", "b.cpp"}


def test_a_source_that_nothing_compiles_is_a_fault(checked, write_files):
    write_files({"trace/c.cpp": ""})
    assert checked(status=1) == set()
