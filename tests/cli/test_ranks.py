"""A job that is read a rank at a time gets the report of its ranks imported into one trace."""

import json
import re

import pytest

START_US = 1_700_000_000_000_000  # Of pytorch_trace, whose steps begin a millisecond apart.


@pytest.fixture
def rank_file(pytorch_trace):
    """Write some steps of a rank that starts late, with its rank named before or after them."""

    def write(name, rank, steps=(1, 2, 3), named_last=False):
        path = pytorch_trace(f"job/{name}")
        events = json.loads(path.read_text())["traceEvents"]
        events = [event for event in events if (event["ts"] - START_US) // 1000 in steps]
        late_us = 150 * (rank == 1)
        for number in steps:
            times = {"ts": START_US + 1000 * number + 500 + late_us, "dur": 300 - late_us}
            events.append(events[0] | {"name": "gloo:all_reduce"} | times)
        header = {"distributedInfo": {"rank": rank, "world_size": 12}}
        body = {"traceEvents": events, "baseTimeNanoseconds": 5_000_000 - 7_000 * rank}
        path.write_text(json.dumps(body | header if named_last else header | body))
        return path

    return write


@pytest.fixture
def as_one_trace(stepscope, tmp_path):
    def convert(*inputs, name="all.sqlite"):
        stepscope("import", *inputs, "-o", tmp_path / name)
        return tmp_path / name

    return convert


def page_of(stepscope, *inputs):
    page = stepscope("report", *inputs, "--html", "-").stdout
    return page.partition("</h1>")[2]


@pytest.mark.parametrize("named_last", [False, True])
def test_the_files_of_one_rank_merge(stepscope, report, rank_file, as_one_trace, named_last):
    files = [
        rank_file(f"{steps[0]}-{rank}.json", rank, steps, named_last)
        for steps in [(1, 2), (3,)]
        for rank in range(3)
    ]
    whole = as_one_trace(*files)
    result = report(files[0].parent)
    assert [len(rank["steps"]) for rank in result["ranks"]] == [3, 3, 3]
    assert [rank["steps"][0]["start_ns"] for rank in result["ranks"]] == [14_000, 7_000, 0]
    assert [rank["communication"]["clock_skew_ns"] for rank in result["ranks"]] == [
        0,
        -7_000,
        -14_000,
    ]
    assert result == report(whole)
    assert page_of(stepscope, *files) == page_of(stepscope, whole)


def test_a_file_may_hold_several_ranks(report, rank_file, as_one_trace):
    late, other = rank_file("late.json", 1, (3,)), rank_file("other.json", 2)
    pair = as_one_trace(rank_file("0.json", 0), rank_file("1.json", 1, (1, 2)), name="pair.sqlite")
    assert report(late, other, pair) == report(as_one_trace(late, other, pair))


def test_a_rank_may_come_through_a_pipe(stepscope, report, rank_file):
    first, second = rank_file("a.json", 0, (1, 2)), rank_file("b.json", 0, (3,))
    done = stepscope("report", "/dev/stdin", second, "--json", "-", input=first.read_text())
    assert json.loads(done.stdout) == report(first, second)


def test_the_text_tells_of_waits_and_missing_ranks(stepscope, rank_file):
    text = stepscope("report", *(rank_file(f"{rank}.json", rank) for rank in range(3))).stdout
    assert "no trace of 9 of the job's 12 ranks" in text
    assert "Rank 1 is late in 3 of 3 steps, by 150 µs a step" in text
    assert re.search(r"^0 +450 µs +450 µs +1 ", text, re.MULTILINE)


def test_the_page_of_a_large_job_details_a_few_ranks(stepscope, rank_file):
    page = page_of(stepscope, *(rank_file(f"{rank}.json", rank) for rank in range(12)))
    assert 4 <= page.count("<section data-rank") <= 8
    assert "--rank" in page


@pytest.mark.parametrize("job", ["kineto/v100-dlrm-8gpu", "planted/ddp-slow", "planted/ddp-clean"])
def test_a_real_job_replays_as_measured(report, as_one_trace, reference_folder, job):
    files = sorted((reference_folder / "traces").glob(f"{job}-rank*"))
    result = report(*files)
    assert result == report(as_one_trace(*files))
    for rank in result["ranks"]:
        assert rank["communication"]["matched"] == rank["communication"]["count"] > 0
        path = rank["critical_path"]
        assert path["replayed_ns"] == pytest.approx(path["total_ns"], rel=0.02)
