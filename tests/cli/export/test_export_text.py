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
