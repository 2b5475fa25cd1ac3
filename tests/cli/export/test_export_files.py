import json

import pytest


@pytest.fixture
def refusal(stepscope):
    def run(*arguments):
        done = stepscope("export", "--format", "chrome", *arguments, status=2)
        assert done.stdout == ""
        [line] = done.stderr.splitlines()
        return line

    return run


@pytest.mark.parametrize("output", ["-", "out.json"])
def test_several_ranks_need_a_file_each_or_a_choice(pytorch_trace, refusal, tmp_path, output):
    inputs = [pytorch_trace(f"{rank}.json", rank=rank) for rank in (0, 1)]
    target = output if output == "-" else tmp_path / output
    assert "put %r in its name, or give --rank" in refusal(*inputs, "-o", target)
    assert "there is no rank 5" in refusal(*inputs, "--rank", 5, "-o", target)
    assert sorted(tmp_path.iterdir()) == inputs


def test_rank_chooses_one(pytorch_trace, export):
    inputs = [pytorch_trace(f"{rank}.json", rank=rank) for rank in (0, 1)]
    assert json.loads(export("chrome", *inputs, "--rank", 1))["distributedInfo"]["rank"] == 1


def test_an_input_is_never_replaced(pytorch_trace, refusal, tmp_path):
    trace = pytorch_trace("0.json")
    content = trace.read_bytes()
    for source, target in [(trace, trace), (trace, tmp_path / "%r.json"), (tmp_path, trace)]:
        assert "also an input" in refusal(source, "--force", "-o", target)
    assert trace.read_bytes() == content


def test_another_trace_is_replaced_only_by_force(pytorch_trace, refusal, stepscope):
    trace, other = pytorch_trace(), pytorch_trace("other.json")
    assert "--force replaces it" in refusal(trace, "-o", other)
    stepscope("export", trace, "--format", "csv", "--force", "-o", other)
    assert other.read_text().startswith("rank,step,kind,")


def test_a_bad_input_leaves_no_file_of_any_rank(pytorch_trace, refusal, tmp_path):
    good, bad = pytorch_trace(rank=1), tmp_path / "z.json"
    bad.write_text('{"no": "trace"}')
    assert "z.json" in refusal(good, bad, "-o", tmp_path / "out.%r.json")
    assert sorted(tmp_path.iterdir()) == [good, bad]
