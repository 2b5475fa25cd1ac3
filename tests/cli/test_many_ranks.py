"""A job of many ranks gets a report no longer than that of a few, and needs few open files."""

import json
import re
import resource
import subprocess

import pytest
from hybrid_job import slow_rank_of, write_job

RANKS = 96


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many") / "job"
    write_job(folder, RANKS)
    return folder


def table_of_ranks(text):
    lines = text[re.search(r"^Rank +Steps", text, re.MULTILINE).start() :].partition("\n\n")[0]
    return lines.splitlines()[1:]


def test_the_text_shows_the_ranks_that_matter(stepscope, job):
    text = stepscope("report", job).stdout
    *rows, rest = table_of_ranks(text)
    assert rest == f"and {RANKS - 8} more"
    reasons = {int(row.split()[0]): row.rpartition("  ")[2] for row in rows}
    assert reasons[slow_rank_of(RANKS)] == "straggler"
    assert "typical" in reasons.values()
    assert len(text.splitlines()) < 150


def test_the_page_has_few_rows_and_few_charts(stepscope, job):
    page = stepscope("report", job, "--html", "-").stdout
    assert f"The JSON report has {RANKS - 64} more." in page
    assert f'<section data-rank="{slow_rank_of(RANKS)}">' in page
    assert 4 <= page.count('data-chart="timeline"') <= 8


def test_the_ranks_are_listed_as_runs(stepscope, job):
    refused = stepscope("report", job, "--rank", "500", status=2)
    assert refused.stderr.endswith(f"the ranks are 0-{RANKS - 1}\n")


def test_it_has_fewer_files_open_than_there_are_ranks(report, job):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (RANKS - 32, limits[1]))
    try:
        assert len(report(job)["ranks"]) == RANKS
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_only_the_first_skipped_files_are_named(stepscope, pytorch_trace):
    folder = pytorch_trace("job/trace.json").parent
    for rank in range(30):
        (folder / f"rank{rank}.log").write_text("loss 0.5\n")
    notes = stepscope("report", folder).stderr.splitlines()
    assert len(notes) == 9
    assert notes[-1].endswith("in all, 30 files were skipped")


def test_the_viewer_has_the_same_report(report, job, bin_dir):
    viewer = bin_dir / "tests" / "viewed_report"
    if not viewer.exists():
        pytest.skip("this build has no viewer")
    assert json.loads(subprocess.check_output([viewer, job], timeout=300)) == report(job)
