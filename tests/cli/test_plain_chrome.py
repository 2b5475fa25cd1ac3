"""Chrome traces from other tools than PyTorch."""

import json

import pytest


def event(phase, name, time_us, **fields):
    return {"ph": phase, "name": name, "ts": time_us, "pid": 1, "tid": 1} | fields


@pytest.fixture
def trace(tmp_path):
    events = [
        event("M", "process_name", 0, args={"name": "server"}),
        event("M", "thread_name", 0, args={"name": "main"}),
        event("E", "began earlier", 5),
        event("B", "load", 10),
        event("B", "decode", 20),
        event("b", "fetch", 21, cat="net", id="0x1"),
        event("b", "fetch", 22, cat="net", id="0x2"),
        event("e", "fetch", 41, cat="net", id="0x1"),
        event("S", "fetch", 42, cat="net", id=3),
        event("E", "", 50),
        event("F", "fetch", 52, cat="net", id=3),
        event("e", "fetch", 62, cat="net", id="0x2"),
        event("i", "ready", 70),
        event("C", "queue", 80, args={"depth": 3, "waiting": 1}),
        event("E", "", 110),
        event("B", "never ends", 120),
    ]
    path = tmp_path / "open.json"
    path.write_text("[\n" + "".join(json.dumps(each) + ",\n" for each in events))
    return path


def test_pairs_become_spans(report, trace):
    result = report(trace)
    times = {op["name"]: (op["total_ns"], op["self_ns"]) for op in result["ranks"][0]["ops"]}
    assert times == {
        "load": (100_000, 70_000),
        "decode": (30_000, 30_000),
        "fetch": (70_000, 70_000),
    }
    assert [(issue["code"], issue["count"]) for issue in result["health"]["issues"]] == [
        ("invalid-time", 2)
    ]


def test_asynchronous_spans_share_as_few_lanes_as_they_can(sql, trace):
    query = "SELECT thread.name FROM span JOIN thread ON thread.id = span.thread ORDER BY start_ns"
    lanes = ["main", "main", "net async 1", "net async 2", "net async 1", "main"]
    assert [row["name"] for row in sql(trace, query)] == [f"server: {lane}" for lane in lanes]


def test_an_end_closes_the_span_of_its_name(report, tmp_path):
    ends = [("B", "a", 0), ("B", "b", 10), ("E", "a", 50), ("E", "b", 100)]
    (tmp_path / "crossed").write_text(json.dumps([event(*end, cat="Trace") for end in ends]))
    ops = report(tmp_path / "crossed")["ranks"][0]["ops"]
    assert {op["name"]: op["total_ns"] for op in ops} == {"a": 50_000, "b": 90_000}


def test_counters_and_instants_are_kept(sql, trace):
    rows = sql(trace, "SELECT name, value FROM counters ORDER BY name")
    assert rows == [{"name": "queue depth", "value": 3}, {"name": "queue waiting", "value": 1}]
    assert sql(trace, "SELECT kind FROM spans WHERE name = 'ready'") == [{"kind": "mark"}]


def test_advice_does_not_assume_pytorch(report, trace):
    assert "profile_memory" not in json.dumps(report(trace)["not_checked"])
