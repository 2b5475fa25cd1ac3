import gzip
import json
import re

import pytest

KEPT = ["rank", "steps", "step_sources", "ops", "kernels", "devices", "compiles"]
KEPT_OF_MEMORY = ["device", "peak_bytes", "peak_reserved_bytes", "peak_by_category", "at_peak"]


def figures(report):
    ranks = [
        {key: rank[key] for key in KEPT}
        | {"memory": [{key: use[key] for key in KEPT_OF_MEMORY} for use in rank["memory"] or []]}
        for rank in report["ranks"]
    ]
    return {"totals": report["totals"], "health": report["health"], "ranks": ranks}


@pytest.fixture
def exported(stepscope, tmp_path):
    def run(*inputs):
        folder = tmp_path / "exported"
        folder.mkdir()
        stepscope("export", *inputs, "--format", "chrome", "-o", folder / "%r.json.gz")
        return folder

    return run


def test_a_recording_comes_back_the_same(recording, exported, report):
    before = figures(report(recording))
    assert before["ranks"][0]["memory"][0]["at_peak"]["parameter"] > 0
    assert figures(report(exported(recording))) == before


@pytest.mark.parametrize(
    "name",
    [
        "kineto/a100-alexnet-sgemm-syncs.json.gz",
        "kineto/mi250-minitoy-train.json.gz",
        "nsight/a100-compile-cudagraphs.sqlite.gz",
        "memory/transformer-bf16.pickle.gz",
        "planted/cnn-bad-memory.raw.json.gz",
        "planted/rotate-angle-torch-trace.log.gz",
        "damaged/quote-in-name.json",
    ],
)
def test_a_real_trace_comes_back_the_same(reference_folder, name, exported, report):
    trace = reference_folder / "traces" / name
    assert figures(report(exported(trace))) == figures(report(trace))


def test_each_rank_gets_a_file_on_one_clock(pytorch_trace, exported, report):
    inputs = [pytorch_trace(f"{rank}.json", rank=rank) for rank in (2, 10)]
    folder = exported(*inputs)
    assert figures(report(folder)) == figures(report(*inputs))

    texts = [gzip.decompress((folder / f"{rank}.json.gz").read_bytes()) for rank in (2, 10)]
    assert len({json.loads(text)["baseTimeNanoseconds"] for text in texts}) == 1
    # Holistic Trace Analysis finds a file's rank this way.
    assert [int(re.search(rb'"rank":\s+(\d+)', text)[1]) for text in texts] == [2, 10]


def test_two_files_of_a_rank_keep_their_launches_apart(pytorch_trace, export):
    first, second = pytorch_trace("first.json"), pytorch_trace("second.json")
    trace = json.loads(second.read_text())
    second.write_text(json.dumps({"baseTimeNanoseconds": 10**9, **trace}))
    events = json.loads(export("chrome", first, second))["traceEvents"]
    ids = {
        category: sorted(e["args"]["correlation"] for e in events if e["cat"] == category)
        for category in ("kernel", "cuda_runtime")
    }
    assert ids["kernel"] == ids["cuda_runtime"]
    assert len(set(ids["kernel"])) == 6


def test_flows_join_launches_to_kernels_and_counters_follow_memory(pytorch_trace, export):
    events = json.loads(export("chrome", pytorch_trace()))["traceEvents"]

    def places(phase, category):
        return [
            (event["pid"], event["tid"], event["ts"])
            for event in events
            if (event["ph"], event["cat"]) == (phase, category)
        ]

    assert len(places("X", "kernel")) == 3
    assert places("s", "ac2g") == places("X", "cuda_runtime")
    assert places("f", "ac2g") == places("X", "kernel")
    plotted = [e["args"]["value"] for e in events if e["name"] == "cuda:0 memory allocated"]
    assert plotted == [512, 1024, 1536]


def test_only_work_on_the_gpu_has_a_stream(pytorch_trace, export):
    """Holistic Trace Analysis counts whatever has one as busy time."""
    path = pytorch_trace()
    trace = json.loads(path.read_text())
    kernel = next(event for event in trace["traceEvents"] if event.get("cat") == "kernel")
    for category in ("cuda_sync", "gpu_user_annotation", "cuda_runtime"):
        trace["traceEvents"].append({**kernel, "cat": category, "name": "no work"})
    path.write_text(json.dumps(trace))
    events = json.loads(export("chrome", path))["traceEvents"]
    assert sum(event["name"] == "no work" for event in events) == 3
    assert {event["cat"] for event in events if "stream" in event.get("args", {})} == {"kernel"}


def test_names_stay_text(pytorch_trace, export):
    name = 'a"},{"b\\\n\x01é'
    events = json.loads(export("chrome", pytorch_trace(operator=name)))["traceEvents"]
    assert [event["name"] for event in events if event["cat"] == "cpu_op"] == [name] * 3


def test_samples_and_the_machine_give_the_same_verdict_again(sampled_trace, exported, report, sql):
    trace = sampled_trace()
    folder = exported(trace)
    before, after = report(trace), report(folder)
    assert before["findings"][0]["location"] == "/job/train.py:7"
    means = {figure["name"]: figure["mean"] for figure in before["ranks"][0]["machine"]}
    assert (means["cpu_time"], means["workers_cpu_time"]) == pytest.approx((1e8, 5e7))
    assert [setting["value"] for setting in before["ranks"][0]["settings"]] == ["4"]
    assert (after["findings"], after["ranks"]) == (before["findings"], before["ranks"])
    for view in ("stack_samples", "machine_counters", "steps"):
        query = f"SELECT * FROM {view} ORDER BY 2, 3, 4, 5"
        assert sql(folder, query) == sql(trace, query)


def test_samples_are_nested_slices_and_counters_have_units(sampled_trace, export):
    events = json.loads(export("chrome", sampled_trace()))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = [e for e in events if (e["ph"], e["cat"]) == ("X", "stepscope_view")]

    def track(name):
        return [(e["name"], e["dur"]) for e in slices if names[e["tid"]] == name]

    assert track("Python of main (100)")[:4] == [
        ("main  train.py:2", 20_000),
        ("mm  ops.py:5", 20_000),
        ("main  train.py:3", 80_000),
        ("log  train.py:7", 80_000),
    ]
    assert track("state of worker (200)") == [("sleeping: decode  data.py:41", 2_000_000)]
    assert {e["name"]: e["args"]["value"] for e in events if e["ph"] == "C"} == {
        "CPU in use (cores)": 1,
        "Workers' CPU in use (cores)": 0.5,
        "cuda:1 clock (MHz)": 1419,
    }
