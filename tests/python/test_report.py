"""`stepscope.report`, in a Python that has no PyTorch."""

import html
import importlib
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from recorded import wait_for_steps

INPUTS = Path(__file__).parents[1] / "golden" / "inputs"
STEPS = "SELECT count(*) AS steps FROM steps"


@pytest.fixture
def api(package_folder, monkeypatch):
    monkeypatch.syspath_prepend(package_folder)
    return importlib.import_module("stepscope._report")


@pytest.fixture
def record(stepscope, bin_dir, tmp_path):
    def run(steps, *flags, name="run.sqlite", **variables):
        job = [bin_dir / "tests" / "c_client", f"fit={steps}"]
        options = {"cwd": tmp_path, "env": os.environ | variables}
        stepscope("record", "--quiet", "-o", name, *flags, "--", *job, **options)
        return tmp_path / name

    return run


@pytest.fixture
def trace(tmp_path):
    """Three steps of another tool's, in each of which an operator has a name to beware of."""
    events = []
    for number in range(3):
        for category, name, offset, duration in [
            ("user_annotation", f"ProfilerStep#{number}", 0, 900),
            ("user_annotation", "block", 5, 200),
            ("cpu_op", '</iframe></pre><script>alert("é\'")</script>', 10, 100),
        ]:
            times = {"ts": 1000 * number + offset, "dur": duration}
            events.append(dict(ph="X", cat=category, name=name, pid=1, tid=1, **times))
    path = tmp_path / "trace.json"
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def test_it_says_what_the_command_says(api, stepscope, report):
    (path,) = INPUTS.glob("torch-profiler*")
    ours = api.report(path)
    assert ours.json == report(path)
    assert f"{ours}\n" == stepscope("report", path).stdout
    first = ours.json["findings"][0]
    assert {name: getattr(ours.findings[0], name) for name in api.Finding.__annotations__} == first
    assert {name: getattr(ours.plan, name) for name in api.Plan.__annotations__} == ours.json[
        "plan"
    ]
    assert ours.plan.stages[0].rules == ours.json["plan"]["stages"][0]["rules"]
    assert pickle.loads(pickle.dumps(ours)).findings[0].rule == first["rule"]


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"steps": "1:2"}, "--steps 1:2"),
        ({"steps": (1, 2)}, "--steps 1:2"),
        ({"steps": range(1, 3)}, "--steps 1:2"),
        ({"steps": 0}, "--steps 0"),
        ({"step_range": "block", "rank": 0}, "--step-range block --rank 0"),
        ({"what_if": "block=2x"}, "--what-if block=2x"),
        ({"what_if": ["block=2x", "*=3x"]}, "--what-if block=2x --what-if *=3x"),
        ({"explain_step": 1, "all_detail": True}, "--explain-step 1 --all-detail"),
    ],
)
def test_it_takes_the_selections_of_the_command(api, report, trace, options, flags):
    assert api.report(trace, **options).json == report(trace, *flags.split()) != report(trace)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rank": 3}, "there is no rank 3"),
        ({"steps": 9}, "the steps are 0 to 2"),
        ({"thresholds": {"no-such": 1}}, "no-such"),
    ],
)
def test_a_bad_selection_is_an_exception(api, trace, options, words):
    with pytest.raises(api.ReportError, match=words):
        api.report(trace, **options)


def test_so_are_a_bad_file_and_a_bad_query(api, trace):
    with pytest.raises(api.ReportError, match=r"^\S*absent\.sqlite: "):
        api.report(trace.with_name("absent.sqlite"))
    with pytest.raises(api.ReportError, match="no such column: nothing"):
        api.report(trace).sql("SELECT nothing_ FROM steps")


def test_rows_keep_their_names_and_types(api, trace):
    ours = api.report(trace)
    query = "-- a note\nSELECT NULL a, 9223372036854775807 a, 2.0 b, '=é😀\"' || char(10, 0, 27) c"
    (row,) = ours.sql(query)
    assert repr(row) == repr({"a": None, "a_": 2**63 - 1, "b": 2.0, "c": '=é😀"\n\0\x1b'})
    nothing = ours.sql("SELECT number, duration_ns FROM steps WHERE 0")
    assert (nothing, nothing.columns) == ([], ["number", "duration_ns"])


def test_a_query_has_the_steps_of_the_report(api, trace):
    rows = api.report(trace, step_range="block").sql("SELECT DISTINCT duration_ns FROM steps")
    assert rows == [{"duration_ns": 200_000}]


def test_pandas_takes_the_rows(run_script, notebook_python, trace):
    script = """
        import pandas
        from stepscope._report import report
        sql = report("trace.json").sql
        frame = pandas.DataFrame(sql("SELECT number, duration_ns / 1e6 AS ms FROM steps"))
        print(frame.dtypes.astype(str).to_dict(), len(frame))
        print(sql("SELECT 9007199254740993 AS n UNION ALL SELECT NULL").to_pandas()["n"].tolist())
        print(list(sql("SELECT number FROM steps WHERE 0").to_pandas()))
    """
    assert run_script(script, python=notebook_python).stdout.splitlines() == [
        "{'number': 'int64', 'ms': 'float64'} 3",
        "[9007199254740993, <NA>]",
        "['number']",
    ]


def test_several_ranks_are_one_job(api, record, tmp_path):
    files = [record(2, name=f"{rank}.sqlite", RANK=str(rank), WORLD_SIZE="2") for rank in range(2)]
    for ours in api.report(*files), api.report(tmp_path):
        ours.save(tmp_path / "report.html")
        assert ours.sql(STEPS) == [{"steps": 4}]


def test_it_outlasts_a_second_recording_and_a_new_working_folder(api, record, monkeypatch):
    monkeypatch.chdir(record(2).parent)
    first = api.report("run.sqlite")
    record(5)
    second = api.report("run.sqlite")
    monkeypatch.chdir("/")
    assert (first.sql(STEPS), second.sql(STEPS)) == ([{"steps": 2}], [{"steps": 5}])


@pytest.mark.parametrize("change", ["replaced", "removed", "joined by a later run"])
def test_a_query_never_answers_for_another_run(api, record, tmp_path, change):
    path = record(2)
    ours = api.report(tmp_path if "later" in change else path)
    if change == "removed":
        path.unlink()
    else:
        record(5, *["--force"] * (change == "replaced"))
    with pytest.raises(api.ReportError, match="since this report was made"):
        ours.sql(STEPS)
    assert "2 steps" in str(ours)


def test_a_running_job_can_be_queried_as_it_grows(api, bin_dir, tmp_path):
    path = tmp_path / "run.sqlite"
    job = [bin_dir / "tests" / "c_client", "fit=2", "meet", "fit=3"]
    command = [bin_dir / "stepscope", "record", "--all-detail", "--quiet", "-o", path, "--", *job]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as recorder:
        wait_for_steps(path, 2)
        ours = api.report(path)
        recorder.communicate(b"\n")
    assert ours.sql(STEPS) == [{"steps": 5}]


def test_standard_input_can_be_read_once(package_environment, trace):
    script = "from stepscope._report import report as r; print(it := r('-')); it.sql('SELECT 1')"
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=trace.read_text(),
        env=package_environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "3 steps" in done.stdout
    assert "a pipe cannot be read again" in done.stderr


@pytest.mark.parametrize(
    ("flag", "name"), [("json", "a.json"), ("html", "a.HTML"), ("markdown", "a.md")]
)
def test_it_saves_what_the_command_writes(api, stepscope, trace, flag, name):
    api.report(trace).save(trace.with_name(name))
    assert trace.with_name(name).read_text() == stepscope("report", trace, f"--{flag}=-").stdout


def test_saving_spares_the_inputs(api, trace):
    before = trace.read_bytes()
    for _ in range(2):
        api.report(trace.parent).save(trace.with_name("report.json"))
    for ours in api.report(trace), api.report(trace.parent):
        with pytest.raises(api.ReportError, match="never modified"):
            ours.save(trace)
    with pytest.raises(ValueError, match="must end in"):
        ours.save(trace.with_name("run.sqlite"))
    assert trace.read_bytes() == before


def test_a_notebook_gets_the_page_in_a_sandbox_and_no_markup_of_the_trace(api, trace):
    ours = api.report(trace)
    output = ours._repr_html_()
    assert re.findall(r"<(\w+)", output) == ["div", "style", "iframe", "pre"]
    assert 'sandbox="allow-scripts"' in output
    assert html.unescape(re.search(r'srcdoc="([^"]*)"', output)[1]) == ours.html
    assert "<script>alert" in ours.text
    assert "<script>alert" not in ours.html


def test_the_oldest_python_can_use_it(run_script, trace):
    pythons = [
        each for each in os.environ.get("STEPSCOPE_PYTHONS", "").split(":") if "3.9-" in each
    ]
    if not pythons:
        pytest.skip("STEPSCOPE_PYTHONS names no Python 3.9; ./dev test sets it")
    script = f"from stepscope._report import report; print(report('trace.json').sql('{STEPS}'))"
    assert run_script(script, python=pythons[0]).stdout == "[{'steps': 3}]\n"
