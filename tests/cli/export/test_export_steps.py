import csv
import io
import json

import pytest

FORMATS = ["chrome", "memory-raw", "memory-json", "memory-html", "folded", "csv"]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_csv_has_the_same_rows_for_those_steps(recording, export):
    chosen = [row for row in rows_of(export("csv", recording)) if row["step"] in ("1", "2")]
    assert len(chosen) > 100
    assert rows_of(export("csv", recording, "--steps", "1:2")) == chosen


@pytest.mark.parametrize("source", ["recording", "profile"])
def test_a_chrome_excerpt_reads_as_report_reads_those_steps(
    source, recording, pytorch_trace, export, report, tmp_path
):
    trace = recording if source == "recording" else pytorch_trace()
    excerpt = tmp_path / "excerpt.json"
    excerpt.write_text(export("chrome", trace, "--steps", "2:3"))
    [got], [wanted] = report(excerpt)["ranks"], report(trace, "--steps", "2:3")["ranks"]
    assert [step["number"] for step in got["steps"]] == [2, 3]
    assert (got["ops"], got["kernels"]) == (wanted["ops"], wanted["kernels"])
    for key in ("peak_bytes", "at_peak"):
        assert got["memory"][0][key] == wanted["memory"][0][key]


def test_memory_starts_from_what_was_live(pytorch_trace, export):
    entries = json.loads(export("memory-raw", pytorch_trace(), "--steps", "3"))
    assert sum(size for time, _, size, _ in entries if time == -1) == 1024
    assert [size for time, _, size, _ in entries if time != -1] == [512]


@pytest.mark.parametrize("name", FORMATS)
def test_a_range_without_steps_names_those_there_are(name, recording, stepscope, tmp_path):
    options = ["--format", name, "--steps", "90:", "-o", tmp_path / "out"]
    done = stepscope("export", recording, *options, status=2)
    assert "no step is in that range; the steps are 0 to 3" in done.stderr
    assert list(tmp_path.iterdir()) == []
