"""The flight records that PyTorch itself writes."""

import pytest

FORMS = ["frames", "bare", "json"]


@pytest.fixture(scope="module")
def dumps(unrecorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    unrecorded("flight_dumps.py", folder)
    if not any(folder.iterdir()):
        pytest.skip("this PyTorch keeps no flight record for gloo")
    return folder


@pytest.mark.parametrize("form", FORMS)
def test_a_healthy_job_shows_no_hang(report, dumps, form):
    result = report(dumps / "healthy" / form)
    assert (result["hang"], result["rules"]["hang"], len(result["ranks"])) == (None, "clean", 3)


@pytest.mark.parametrize("form", FORMS)
def test_the_rank_that_both_groups_wait_for_is_named(report, dumps, form):
    hang = report(dumps / "hung" / form)["hang"]
    assert (hang["suspect_ranks"], hang["waiting_ranks"]) == ([2], [0, 1])
    assert ("flight_dumps.py:" in (hang["collective"]["location"] or "")) == (form == "frames")
