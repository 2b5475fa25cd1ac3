"""Steps that the trace does not mark, and `report --explain-step`."""

import gzip
import json

import pytest


@pytest.fixture
def unmarked(tmp_path):
    """Five steps of 10 ms that end in an update. The fourth also saves for 30 ms."""
    events, now = [], 1000
    for step in range(5):
        work = [("cpu_op", "aten::mm", 8000)]
        if step == 3:
            work.append(("user_annotation", "save", 30000))
        work.append(("user_annotation", "Optimizer.step#SGD.step", 2000))
        for category, name, duration in work:
            events.append({"ph": "X", "cat": category, "name": name, "ts": now, "dur": duration})
            now += duration
    trace = tmp_path / "unmarked.json"
    trace.write_text(json.dumps({"traceEvents": events}))
    return trace


def test_inferred_steps_can_be_selected(report, unmarked):
    steps = report(unmarked, "--steps", "2:3")["ranks"][0]["steps"]
    assert [(step["duration_ns"], step["inferred"]) for step in steps] == [
        (10_000_000, True),
        (40_000_000, True),
    ]


def test_the_slowest_step_is_explained_unasked(stepscope, report, unmarked):
    (step,) = report(unmarked)["ranks"][0]["explained_steps"]
    assert step["differences"] == [
        {
            "in": "host",
            "name": "save",
            "location": None,
            "time_ns": {"step": 30_000_000, "median": 0},
            "count": {"step": 1, "median": 0},
            "shapes": None,
        }
    ]
    assert "Step 3, the slowest, against step" in stepscope("report", unmarked).stdout


def test_any_step_can_be_asked_about(stepscope, unmarked):
    assert "Step 1 against step" in stepscope("report", unmarked, "--explain-step", 1).stdout


def test_a_step_that_is_not_there_is_refused(stepscope, unmarked):
    done = stepscope("report", unmarked, "--explain-step", 9, status=2)
    assert "there is no step 9 to explain; the steps are 0 to 4" in done.stderr


@pytest.mark.parametrize("without", [("ProfilerStep",), ("ProfilerStep", "Optimizer.")])
def test_a_real_trace_without_its_markers_gets_the_same_steps(
    report, reference_folder, tmp_path, without
):
    marked = reference_folder / "traces" / "planted" / "lightning-no-workers.json.gz"
    trace = json.loads(gzip.decompress(marked.read_bytes()))
    trace["traceEvents"] = [
        event for event in trace["traceEvents"] if not event["name"].startswith(without)
    ]
    bare = tmp_path / "bare.json"
    bare.write_text(json.dumps(trace))
    expected, found = (report(path)["ranks"][0] for path in (marked, bare))
    assert len(found["steps"]) == len(expected["steps"])
    assert found["median_step_ns"] == pytest.approx(expected["median_step_ns"], rel=0.1)
