"""Which files clang-tidy is spared, seen through a stand-in that notes each run."""

import json
import os

import pytest

CLANG_TIDY = """#!/bin/sh
[ "$1" = --version ] && exit
echo "$3" >>runs
! grep fault "$3"
"""


@pytest.fixture
def checked(lint, write_files, tmp_path, monkeypatch):
    """Lint, and return the names of the files that clang-tidy ran on."""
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
            "trace/a.cpp": '#include "a.h"',
            "trace/b.cpp": "",
        }
    )
    (tmp_path / "bin/clang-tidy").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    def run(status=0):
        write_files({"runs": ""})
        assert lint("clang-tidy").returncode == status
        return {line.split("/")[-1] for line in (tmp_path / "runs").read_text().splitlines()}

    assert run() == {"a.cpp", "b.cpp"}
    return run


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("README.md", set()),
        ("trace/b.cpp", {"b.cpp"}),
        ("trace/a.h", {"a.cpp"}),
        ("trace/unused.h", {"unused.h"}),
        (".clang-tidy", {"a.cpp", "b.cpp"}),
    ],
)
def test_only_what_a_change_reaches_is_checked_again(checked, write_files, changed, expected):
    write_files({changed: "// Changed."})
    assert checked() == expected


def test_a_fault_is_never_remembered_as_clean(checked, write_files):
    write_files({"trace/b.cpp": "// fault"})
    assert checked(status=1) == checked(status=1) == {"b.cpp"}


def test_a_source_that_nothing_compiles_is_a_fault(checked, write_files):
    write_files({"trace/c.cpp": ""})
    assert checked(status=1) == set()
