"""Each planted fault is the top finding, at the user's line, and each cure is clean."""

# A busy machine can make any step, batch or rank wait, which is no property of the program.
WAITS = {"slow-step", "input-bound", "loader-head-of-line", "straggler", "exposed-communication"}
WAITS |= {"cpu-starved", "slow-startup", "checkpoint-stall", "garbage-collection"}
# Some programs sleep in place of a large model, and that is rightly found.
WAITS |= {"host-code"}
TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def top_finding(run, planted_wait=None):
    assert run.report["health"] == {"complete": True, "issues": []}
    noise = WAITS - {planted_wait}
    return next(each for each in run.report["findings"] if each["rule"] not in noise)


def assert_clean(run, rule):
    assert run.report["health"] == {"complete": True, "issues": []}
    assert run.report["rules"][rule] == "clean"
    assert set(run.rules_that_fire) <= WAITS


def test_a_plain_loop(record, line_of):
    finding = top_finding(record("plain_loop.py", "indexing"))
    assert finding["rule"] == "elementwise-indexing"
    assert finding["location"] == line_of("plain_loop.py", "errors[at]")
    assert_clean(record("plain_loop.py"), "elementwise-indexing")


def test_lightning_with_pruning_and_mixed_precision(record, unrecorded, line_of, sql):
    finding = top_finding(record("lightning_pruning.py", "leak"))
    assert finding["rule"] == "memory-leak"
    assert finding["location"] == line_of("lightning_pruning.py", "self.kept.append")

    run = record("lightning_pruning.py")
    # So short a run may end while the heap still grows, and then cannot be judged.
    assert run.report["rules"]["memory-leak"] in ("clean", "not-checked")
    assert run.output == unrecorded("lightning_pruning.py")
    assert len(run.rank["steps"]) == 24
    products = (
        "SELECT DISTINCT module FROM spans WHERE name = 'aten::addmm' AND dtypes LIKE '%bf16%'"
    )
    assert {row["module"] for row in sql(run.trace, products)} == {
        f"Classifier.{path}" for path in ("encoder.0", "head.0", "head.2")
    }


def test_a_rotation_by_a_changing_angle(record, line_of):
    run = record("rotation.py", "number")
    assert [rule for rule in run.rules_that_fire if rule not in WAITS][:2] == [
        "recompile-limit",
        "recompile",
    ]
    assert top_finding(run)["location"] == line_of("rotation.py", "def rotate")
    (rotate,) = [each for each in run.rank["compiles"] if each["function"] == "rotate"]
    assert (rotate["recompiles"], rotate["limit_hit"], rotate["graph_breaks"]) == (7, True, 0)
    assert rotate["reasons"][0]["kind"] == "value"
    assert "angle" in rotate["reasons"][0]["text"]
    assert_clean(record("rotation.py", "tensor"), "recompile")


def test_a_graph_break(record, line_of):
    finding = top_finding(record("rotation.py", "break"))
    assert finding["rule"] == "graph-break"
    assert finding["location"] == line_of("rotation.py", "points.sum() >")


def test_a_loader_with_one_slow_sample(record, line_of):
    finding = top_finding(record("slow_sample.py"), "loader-head-of-line")
    assert finding["rule"] == "loader-head-of-line"
    assert finding["location"] == line_of("slow_sample.py", "enumerate(loader)")
    assert finding["evidence"]["most_held_batches"] == 2
    assert_clean(record("slow_sample.py", "--any-order"), "loader-head-of-line")


def test_two_ranks_of_which_one_is_slow(record, line_of, sql):
    run = record("two_ranks.py", "slow", launcher=TORCHRUN)
    finding = top_finding(run, "straggler")
    assert (finding["rule"], finding["rank"]) == ("straggler", 1)
    assert finding["location"] == line_of("two_ranks.py", "time.sleep(dawdle_s)")
    exchanges = """SELECT rank, count(*) AS n, max(bytes) AS bytes FROM spans
        WHERE name = 'gloo:all_reduce' GROUP BY 1"""
    assert sql(run.trace, exchanges) == [{"rank": at, "n": 16, "bytes": 16640} for at in range(2)]
    assert_clean(record("two_ranks.py", launcher=TORCHRUN), "straggler")


def test_ranks_that_no_variable_names(record):
    run = record("two_ranks.py", "spawn")
    assert [(rank["rank"], len(rank["steps"])) for rank in run.report["ranks"]] == [
        (0, 16),
        (1, 16),
    ]


def test_workers_that_start_anew_for_each_epoch(record, line_of):
    run = record("epochs.py", "anew")
    finding = top_finding(run, "input-bound")
    assert finding["rule"] == "input-bound"
    assert "persistent_workers=True" in finding["fix"]
    assert finding["location"] == line_of("epochs.py", "for batch in loader")
    assert run.report["rules"]["loader-head-of-line"] == "clean"


def test_a_validation_loop_is_called_one(record):
    run = record("epochs.py", "validated")
    assert set(run.rules_that_fire) <= WAITS | {"evaluation-share"}
    (evaluating,) = [step for step in run.rank["steps"] if step["evaluation_ns"]]
    assert evaluating["number"] == 48
    assert evaluating["evaluation_ns"] > 1e9
    assert all(each["evidence"].get("slowest_step") != 48 for each in run.report["findings"])
