"""Each planted fault is the top finding, at the user's line, and each cure is clean."""

# Whether a shared machine holds one step up is no property of the program.
NOISE = {"slow-step"}
TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def top_finding(run):
    assert run.report["health"] == {"complete": True, "issues": []}
    return next(each for each in run.report["findings"] if each["rule"] not in NOISE)


def assert_clean(run, rule):
    assert run.report["health"] == {"complete": True, "issues": []}
    assert run.report["rules"][rule] == "clean"
    assert set(run.rules_that_fire) <= NOISE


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
    assert_clean(run, "memory-leak")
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
    assert run.rules_that_fire[:2] == ["recompile-limit", "recompile"]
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
    run = record("slow_sample.py")
    assert run.rules_that_fire[0] == "loader-head-of-line"
    assert top_finding(run)["location"] == line_of("slow_sample.py", "enumerate(loader)")
    assert top_finding(run)["evidence"]["most_held_batches"] == 2
    assert_clean(record("slow_sample.py", "--any-order"), "loader-head-of-line")


def test_two_ranks_of_which_one_is_slow(record, line_of, sql):
    run = record("two_ranks.py", "slow", launcher=TORCHRUN)
    assert run.rules_that_fire[0] == "straggler"
    assert top_finding(run)["rank"] == 1
    last_line = line_of("two_ranks.py", "loss.backward()").rpartition(":")[2]
    assert top_finding(run)["location"] == f"{line_of('two_ranks.py', 'loss = ')}-{last_line}"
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
    assert top_finding(run)["rule"] == "input-bound"
    assert "persistent_workers=True" in top_finding(run)["fix"]
    assert top_finding(run)["location"] == line_of("epochs.py", "for batch in loader")
    assert run.report["rules"]["loader-head-of-line"] == "clean"


def test_a_validation_loop_is_called_one(record):
    run = record("epochs.py", "validated")
    (finding,) = run.report["findings"]
    assert finding["evidence"]["slowest_step"] == 48
    assert "evaluates" in finding["fix"]
