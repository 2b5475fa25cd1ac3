import csv
import gzip
import io
import sqlite3
from contextlib import closing


def test_an_imported_trace_gives_the_same_report(stepscope, report, pytorch_trace, tmp_path):
    inputs = [pytorch_trace(f"{rank}.json", rank=rank) for rank in (0, 1)]
    trace = tmp_path / "job.sqlite"
    stepscope("import", *inputs, "-o", trace)
    assert report(trace) == report(*inputs)

    packed = tmp_path / "job.gz"
    packed.write_bytes(gzip.compress(trace.read_bytes()))
    assert report(packed) == report(trace)


def test_any_sqlite_can_query_every_view(stepscope, pytorch_trace, tmp_path):
    trace = tmp_path / "job.sqlite"
    stepscope("import", pytorch_trace(), "-o", trace)
    expected = {
        "spans": 9,
        "kernels": 3,
        "allocations": 3,
        "steps": 3,
        "counters": 0,
        "compiles": 0,
    }
    with closing(sqlite3.connect(f"file:{trace}?immutable=1", uri=True)) as database:
        views = [
            name
            for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
        ]
        counts = {view: len(database.execute(f"SELECT * FROM {view}").fetchall()) for view in views}
    assert counts.items() >= expected.items()


def test_import_replaces_a_file_only_when_forced(stepscope, report, pytorch_trace, tmp_path):
    trace = tmp_path / "job.sqlite"
    trace.write_text("precious")
    assert "--force" in stepscope("import", pytorch_trace(), "-o", trace, status=2).stderr
    assert trace.read_text() == "precious"
    stepscope("import", pytorch_trace(), "-o", trace, "--force")
    assert report(trace)["totals"]["kernels"] == 3


def test_sql_reads_an_importable_file_directly(sql, pytorch_trace):
    rows = sql(pytorch_trace(), "SELECT step, operator, module, 0.5 AS half FROM kernels LIMIT 1")
    assert rows == [{"step": 1, "operator": "aten::mm", "module": None, "half": 0.5}]


def test_sql_prints_a_table(stepscope, pytorch_trace):
    done = stepscope("sql", pytorch_trace(), "SELECT kind, count(*) AS calls FROM spans GROUP BY 1")
    assert done.stdout.splitlines() == [
        "kind      calls",
        "frame         3",
        "operator      3",
        "runtime       3",
    ]


def test_csv_keeps_names_as_text(stepscope, pytorch_trace):
    trace = pytorch_trace(operator='=SUM("a",\n1)')
    done = stepscope("sql", trace, "SELECT DISTINCT operator, -1 AS n FROM kernels", "--csv")
    assert list(csv.reader(io.StringIO(done.stdout))) == [
        ["operator", "n"],
        ['\'=SUM("a",\n1)', "-1"],
    ]


def test_a_trace_beside_its_own_import_counts_once(stepscope, report, pytorch_trace, tmp_path):
    stepscope("import", pytorch_trace(), "-o", tmp_path / "job.sqlite")
    result = report(tmp_path)
    assert result["totals"]["kernels"] == 3
    assert "repeats another input" in result["health"]["issues"][0]["message"]
