"""A folder of recordings holds earlier attempts and leftover spools beside the latest run."""

import os

from recorded import link_of


def steps_by_rank(report):
    return {rank["rank"]: len(rank["steps"]) for rank in report["ranks"]}


def test_earlier_attempts_are_left_out_unless_named(record, client, stepscope, report, sql, trace):
    for steps in (5, 10, 30):
        record(client, f"fit={steps}")
    folder = trace.parent
    assert steps_by_rank(report(folder)) == {0: 30}
    assert len(sql(folder, "SELECT * FROM steps")) == 30
    notes = stepscope("report", folder).stderr
    for number in (1, 2):
        assert f"{trace}.{number}: this is an earlier run than run.sqlite" in notes
    assert steps_by_rank(report(folder, f"{trace}.2")) == {0: 40}


def test_successive_captures_of_one_rank_all_count(client, stepscope, report, tmp_path):
    for name, steps in ("first", 5), ("second", 10):
        stepscope("record", "-o", tmp_path / f"{name}.sqlite", "--", client, f"fit={steps}")
    assert steps_by_rank(report(tmp_path)) == {0: 15}
    assert stepscope("report", tmp_path).stderr == ""


def test_ranks_that_shared_a_name_all_count(record, client, report, trace):
    for rank, steps in [(1, 3), (0, 3), (1, 8), (0, 8)]:
        record(client, f"fit={steps}", env=os.environ | {"RANK": str(rank), "WORLD_SIZE": "2"})
    assert steps_by_rank(report(trace.parent)) == {0: 8, 1: 8}


def test_the_leftover_of_an_earlier_attempt_is_left_out(abandon, record, client, report, trace):
    abandon("fit=3")
    for file in list(trace.parent.glob("run.sqlite*")):
        file.rename(file.with_name(file.name.replace(".sqlite", ".sqlite.1")))
    assert steps_by_rank(report(trace.parent)) == {0: 7}
    record(client, "fit=2")
    assert link_of(f"{trace}.1").exists()
    assert steps_by_rank(report(trace.parent)) == {0: 2}


def test_a_folder_with_only_spools_left_is_read(abandon, stepscope, trace):
    abandon("fit=3")
    trace.unlink()
    done = stepscope("report", trace.parent)
    assert "7 steps" in done.stdout
    assert "skipped" not in done.stderr


def test_import_keeps_a_leftover_that_it_does_not_read(abandon, stepscope, pytorch_trace, trace):
    spools = abandon("fit=3")
    for file in trace.parent.glob("run.sqlite*"):
        if file != link_of(trace):
            file.unlink()
    refused = stepscope("import", pytorch_trace(), "-o", trace, status=2)
    assert "--force" in refused.stderr
    assert spools.exists()

    stepscope("import", link_of(trace), "-o", trace)
    assert not spools.exists()
    assert "7 steps" in stepscope("report", trace).stdout
