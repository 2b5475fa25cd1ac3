"""What a recording notes for `padding` and `unused-graph`, and for the table of modules."""

import pytest

PROGRAM = "padded_tokens.py"


@pytest.fixture(scope="module")
def faulty(record):
    return record(PROGRAM)


def finding_of(run, rule):
    (finding,) = [each for each in run.report["findings"] if each["rule"] == rule]
    return finding


def test_each_form_of_batch_is_counted(faulty, sql, line_of):
    counts = (
        "SELECT name, value, count(*) AS n FROM counters WHERE name LIKE 'batch.%' GROUP BY 1, 2"
    )
    assert {(row["name"], row["value"], row["n"]) for row in sql(faulty.trace, counts)} == {
        ("batch.marked", 0, 4),
        ("batch.marked", 1, 4),
        ("batch.rows", 4, 8),
        ("batch.length", 64, 8),
        ("batch.longest", 16, 8),
        ("batch.tokens", 40, 8),
    }
    assert finding_of(faulty, "padding")["location"] == line_of(PROGRAM, "for _ in batches")


def test_a_teacher_builds_an_unused_graph(faulty, line_of):
    finding = finding_of(faulty, "unused-graph")
    assert finding["location"] == line_of(PROGRAM, "wanted = teacher")
    assert finding["saving_bytes"] > 0


def test_numbered_modules_have_their_type(faulty, stepscope):
    types = {each["path"]: each["type"] for each in faulty.rank["modules"]}
    assert (types["Sequential"], types["Sequential.0"]) == (None, "Embedding")
    assert "(6 Linear)" in stepscope("report", faulty.trace).stdout


def test_a_question_can_name_a_module(faulty, report):
    (answer,) = report(faulty.trace, "--what-if", "Sequential.0=2x")["ranks"][0]["what_if"]
    assert answer["matches"] > 0


def test_no_grad_cures_it_and_padding_needs_no_loader(record):
    run = record(PROGRAM, "cured")
    assert run.report["rules"]["unused-graph"] == "clean"
    assert finding_of(run, "padding")["evidence"]["padding_share"] == 1 - 40 / 256
