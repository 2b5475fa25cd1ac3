"""What a trace of format 1 gains when it is opened, without being written."""

import contextlib
import gzip
import shutil
import sqlite3
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def old_trace(tmp_path):
    def make(changes=""):
        path = tmp_path / "old" / "run.sqlite"
        path.parent.mkdir()
        path.write_bytes(gzip.decompress((HERE / "format-1.sqlite.gz").read_bytes()))
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript(changes)
        return path

    return make


def test_it_has_todays_views_in_a_folder_that_cannot_be_written(old_trace, sql, report):
    trace = old_trace()
    before = trace.read_bytes()
    trace.chmod(0o444)
    trace.parent.chmod(0o555)
    try:
        assert sql(trace, "SELECT DISTINCT gpu_done_ns FROM steps") == [{"gpu_done_ns": None}]
        assert sql(trace, "SELECT * FROM step_groups") == []
        assert sql(trace, "SELECT * FROM stack_samples") == []
        assert sql(trace, "SELECT DISTINCT checkpoint_ns FROM steps") == [{"checkpoint_ns": None}]
        assert sql(trace, "SELECT * FROM machine_counters") == []
        assert sql(trace, "SELECT cause, severity FROM health") == []
        assert report(trace)["health"]["complete"]
        assert list(trace.parent.iterdir()) == [trace]
        assert trace.read_bytes() == before
    finally:
        trace.parent.chmod(0o755)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("UPDATE source SET exit_status = 1", "exited-with-error"),
        ("UPDATE source SET finished = 0, exit_status = NULL", "died"),
        (
            "UPDATE source SET finished = 0, exit_status = 139;"
            "INSERT INTO source_health VALUES(0, 'unfinished', 1, 'process 7 was killed')",
            "crashed",
        ),
        (
            "INSERT INTO source_health VALUES(0, 'omitted', 1, 'CUDA memory is not recorded')",
            "memory-not-recorded",
        ),
    ],
)
def test_its_health_gets_causes(old_trace, stepscope, sql, report, tmp_path, changes, cause):
    trace, imported = old_trace(changes), tmp_path / "new.sqlite"
    stepscope("import", trace, "-o", imported)
    for each in trace, imported:
        assert [issue["cause"] for issue in report(each)["health"]["issues"]] == [cause]
        assert sql(each, "SELECT cause FROM health") == [{"cause": cause}]


def test_a_guard_loses_the_value_of_a_variable(old_trace, stepscope, sql, tmp_path):
    trace = old_trace(
        """INSERT INTO text VALUES(9001, 'environ["KEY"] == "hunter2"'),
             (9002, 'environ["KEY"]'), (9003, '"hunter2"');
           UPDATE compile SET reason = 9001, guard = 9002, old_value = 9003, new_value = function
             WHERE rowid = (SELECT max(rowid) FROM compile)"""
    )
    imported = tmp_path / "new.sqlite"
    stepscope("import", trace, "-o", imported)
    assert b"hunter2" not in imported.read_bytes()
    assert "hunter2" not in stepscope("report", trace, "--json", "-").stdout
    query = """SELECT reason, old_value, new_value, function > '' AS is_named
               FROM compiles WHERE guard LIKE '%KEY%'"""
    safe = {"reason": 'environ["KEY"] == ...', "old_value": None, "new_value": None}
    assert sql(trace, query) == sql(imported, query) == [safe | {"is_named": 1}]


def test_only_a_table_of_a_later_format_may_be_missing(old_trace, stepscope, tmp_path):
    current = tmp_path / "new.sqlite"
    stepscope("import", old_trace(), "-o", current)
    old = shutil.copy(tmp_path / "old" / "run.sqlite", tmp_path / "old.sqlite")
    for trace, table in (old, "step"), (current, "step_group"):
        with contextlib.closing(sqlite3.connect(trace)) as database:
            database.execute(f"DROP TABLE {table}")
        assert f"damaged, in its table '{table}'" in stepscope("report", trace, status=2).stderr
