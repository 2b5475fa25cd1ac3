"""The wheel records PyTorch in a new environment, with no compiler and nothing of the checkout."""

import json
import re

import pytest

TRAIN = """
import sys, time, torch

def dawdle():
    until = time.monotonic() + 0.05
    while time.monotonic() < until:
        pass

def train():
    model = torch.nn.Linear(256, 128)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(6):
        dawdle()
        model(torch.ones(32, 256)).sum().backward()
        optimizer.step()
    with open("loaded", "w") as loaded:
        print(open("/proc/self/maps").read(), *sys.path, sep="\\n", file=loaded)
"""
WAYS = {
    "command": (["stepscope", "record", "--all-detail", "-o", "run.sqlite", "--"], "train()"),
    "block": (
        [],
        "import stepscope\nwith stepscope.record('run.sqlite', all_detail=True): train()",
    ),
}


@pytest.fixture(scope="module")
def programs(wheel, torch_python, make_venv, tmp_path_factory):
    """The bin folder of an environment that borrows PyTorch, and is all that is on PATH."""
    return str(make_venv(tmp_path_factory.mktemp("user") / "my venv", wheel, base=torch_python))


@pytest.mark.parametrize("way", WAYS)
def test_it_records_operators_memory_and_stacks(way, programs, run, sql, pytestconfig, tmp_path):
    launcher, ending = WAYS[way]
    (tmp_path / "train.py").write_text(TRAIN + ending)
    output = run(*launcher, "python", "train.py", PATH=programs)
    assert "not recorded" not in output

    report = json.loads(run("stepscope", "report", "run.sqlite", "--json", "-", PATH=programs))
    [rank] = report["ranks"]
    assert len(rank["steps"]) == 6
    assert "aten::addmm" in {operator["name"] for operator in rank["ops"]}
    trace = tmp_path / "run.sqlite"
    assert sql(trace, f"SELECT 1 FROM allocations WHERE bytes = {256 * 128 * 4}")
    assert sql(trace, "SELECT 1 FROM stack_samples WHERE function = 'dawdle'")

    loaded = (tmp_path / "loaded").read_text()
    assert f"{pytestconfig.rootpath}/" not in loaded
    libraries = set(re.findall(r"/_native/(.*\.so.*)", loaded))
    assert "lib/libstepscope_probe.so" in libraries
    assert not [name for name in libraries if "/private/" in name]


def test_doctor_says_that_a_shipped_bridge_will_be_used(programs, run):
    found = json.loads(run("stepscope", "doctor", "--json", "--timeout", 500, PATH=programs))
    assert found["features"]["pytorch_bridge"] == {"available": True, "problem": None}
    assert found["python"]["bridge"] == "shipped"
    assert found["python"]["compiler"] is None
