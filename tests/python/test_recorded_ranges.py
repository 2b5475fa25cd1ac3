"""What the report of a recorded PyTorch script counts, and what it leaves out."""

import textwrap

import pytest

TWO_KINDS_OF_WORK = """
    import stepscope
    import torch

    small = torch.ones(64, 64)
    for _ in range(3):
        with stepscope.scope("block"):
            small @ small
        for _ in range(50):
            torch.zeros(1 << 20).cumsum(0)
"""

FAILS_IN_ITS_FIRST_PASS = """
    import torch

    model = torch.nn.Sequential(*[torch.nn.Linear(256, 256) for _ in range(8)])
    output = model(torch.ones(4096, 256))
    torch.empty(1 << 47, dtype=torch.uint8)
    output.sum().backward()
"""


@pytest.fixture
def record(stepscope, torch_python, torch_environment, tmp_path):
    def run(source, *flags, status=0):
        script, trace = tmp_path / "script.py", tmp_path / "run.sqlite"
        script.write_text(textwrap.dedent(source))
        command = ["record", "-o", trace, *flags, "--", torch_python, script]
        return trace, stepscope(*command, status=status, env=torch_environment).stderr

    return run


@pytest.mark.parametrize("chosen_by", ["record", "report"])
def test_the_tables_cover_the_ranges_alone(record, report, stepscope, chosen_by):
    flags = {"record": [], "report": [], chosen_by: ["--step-range", "block"]}
    trace, _ = record(TWO_KINDS_OF_WORK, *flags["record"])
    (rank,) = report(trace, *flags["report"])["ranks"]
    counts = {row["name"]: row["count"] for row in rank["ops"]}
    assert counts["aten::mm"] == len(rank["steps"]) == 3
    assert "aten::cumsum" not in counts
    assert rank["memory"][0]["peak_bytes"] == 2 * 64 * 64 * 4
    query = "SELECT count(*) FROM spans WHERE step IS NOT NULL AND name LIKE 'aten::%'"
    answer = stepscope("sql", trace, query, "--csv", *flags["report"]).stdout
    assert int(answer.split()[-1]) == sum(counts.values()) - counts["block"]


def test_a_pass_that_a_lack_of_memory_cuts_off_is_not_called_unused(record, report):
    trace, said = record(FAILS_IN_ITS_FIRST_PASS, status=1)
    assert report(trace)["rules"]["unused-graph"] == "not-checked"
    assert "The job ran out of memory" in said.partition("stepscope: wrote")[2]
