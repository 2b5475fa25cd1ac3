import json
import os
import shutil
import subprocess

import pytest
from desktop import Desktop, eventually

ODD_NAME = "odd %s%n ##name"


@pytest.fixture(scope="session")
def make_desktop(tmp_path_factory):
    for program in ["Xvfb", "xdotool", "xclip"]:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    made = []

    def make(*options):
        made.append(Desktop(tmp_path_factory.mktemp("screen"), *options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture(scope="session")
def desktop(make_desktop):
    return make_desktop()


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    """Six steps of 10 ms, in which the loop waits 4 ms for data, and in step 4 for 5 ms."""

    def event(category, name, start, duration, **arguments):
        times = {"ts": 1000 + start, "dur": duration}
        return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, **times} | {
            "args": arguments
        }

    events = []
    for number in range(6):
        at = number * 10_000
        loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
        shapes = {"Input Dims": [[64, 32], [32, 16]], "Input type": ["float", "float"]}
        events += [
            event("user_annotation", f"ProfilerStep#{number}", at, 10_000),
            event("user_annotation", loader, at, 5000 if number == 4 else 4000),
            event("cpu_op", "aten::mm", at + 5000, 2000, **shapes),
            event("cpu_op", ODD_NAME, at + 8000, 1000),
        ]
    path = tmp_path_factory.mktemp("trace") / "run.json"
    path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    return path


class Viewer:
    def __init__(self, desktop, process):
        self.process = process
        self._desktop = desktop
        found = ["search", "--onlyvisible", "--pid", process.pid]
        self.window = eventually(lambda: desktop.do(*found).strip())
        desktop.do("windowmove", self.window, 0, 0, "windowfocus", "--sync", self.window)

    def wait_for_title(self, text):
        eventually(lambda: text in self._desktop.do("getwindowname", self.window))


@pytest.fixture
def environment(desktop, tmp_path):
    kept = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    return {"DISPLAY": desktop.display, "HOME": str(tmp_path), **kept}


@pytest.fixture
def view(bin_dir, desktop, environment):
    """Start `stepscope view ARGUMENTS`. At the end it must quit cleanly."""
    processes = []

    def start(*arguments):
        desktop.do("mousemove", 1270, 790)
        command = [bin_dir / "stepscope", "view", *arguments]
        processes.append(subprocess.Popen(command, env=environment))
        return Viewer(desktop, processes[-1])

    yield start
    try:
        for process in processes:
            if process.poll() is None:
                desktop.do("key", "ctrl+q")
            assert process.wait(60) == 0
    finally:
        for process in processes:
            process.kill()
