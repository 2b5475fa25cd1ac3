import csv
import io


def test_folded_stacks_count_each_moment_once(pytorch_trace, export):
    lines = export("folded", pytorch_trace(operator="a;b\nc")).splitlines()
    stack = "model.py(41): forward;a:b\\x0ac"
    assert lines == [
        "host 100;model.py(41): forward 150000",
        f"host 100;{stack} 135000",
        f"host 100;{stack};cudaLaunchKernel 15000",
        f"GPU 0;{stack};ampere_sgemm_64x64_nn 1200000",
    ]


def test_folded_stacks_of_several_ranks_begin_with_the_rank(pytorch_trace, export):
    inputs = [pytorch_trace(f"{rank}.json", rank=rank) for rank in (0, 1)]
    lines = export("folded", *inputs).splitlines()
    assert {line.split(";")[0] for line in lines} == {"rank 0", "rank 1"}


def test_csv_has_every_rank_and_no_formula(pytorch_trace, export, report):
    formula = '=HYPERLINK("x",\n"y")'
    inputs = [pytorch_trace(f"{rank}.json", rank=rank, operator=formula) for rank in (0, 1)]
    rows = list(csv.DictReader(io.StringIO(export("csv", *inputs))))
    kernels = [row for row in rows if row["kind"] == "kernel"]
    assert [row["rank"] + row["step"] for row in kernels] == ["01", "02", "03", "11", "12", "13"]
    assert sum(int(row["duration_ns"]) for row in kernels) == report(*inputs)["totals"]["kernel_ns"]
    assert {row["operator"] for row in kernels} == {"'" + formula}
    assert {row["name"] for row in rows if row["kind"] == "operator"} == {"'" + formula}


def test_folded_has_the_sampled_stacks_with_their_lines(sampled_trace, export):
    lines = export("folded", sampled_trace(function="a;b")).splitlines()
    assert [line for line in lines if line.startswith("Python ")] == [
        "Python main;/job/train.py(2): main;/env/site-packages/torch/ops.py(5): mm 400000000",
        "Python main;/job/train.py(3): main;/job/train.py(7): a:b 1600000000",
        "Python worker;/job/data.py(41): decode 2000000000",
    ]


def test_csv_has_the_samples(sampled_trace, export):
    rows = list(csv.DictReader(io.StringIO(export("csv", sampled_trace()))))
    keys = ["name", "self_ns", "location", "state"]
    samples = [row for row in rows if row["kind"] == "sample" and row["step"] == "3"]
    assert sorted([row[key] for key in keys] for row in samples) == [
        ["decode", "100000000", "/job/data.py:41", "sleeping"],
        ["log", "80000000", "/job/train.py:7", "running"],
        ["mm", "20000000", "/job/train.py:2", "running"],
    ]
    assert samples[-1]["stack"] == "/job/train.py(7): log\n/job/train.py(3): main"
