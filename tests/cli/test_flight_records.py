"""Verdicts on the dumps of PyTorch's flight recorder."""

import json
import pickle

import jsonschema
import pytest
from flight_records import START_NS, job
from test_schema import closed


@pytest.fixture
def folder(tmp_path):
    """Write the dumps, of which None is missing, and return their folder."""

    def write(dumps, name="trace_{}", only_active=False):
        (tmp_path / "dumps").mkdir(exist_ok=True)
        for rank, dump in enumerate(dumps):
            if dump:
                dump.write(tmp_path / "dumps" / name.format(rank), only_active)
        return tmp_path / "dumps"

    return write


@pytest.fixture(params=[False, True], ids=["whole", "only-active"])
def hang(request, report, folder):
    return lambda dumps: report(folder(dumps, only_active=request.param))["hang"]


def waiting_for(absent, size=4, **more):
    dumps = [dump.did(2) for dump in job(size, **more)]
    return [dump if rank == absent else dump.calls() for rank, dump in enumerate(dumps)]


@pytest.mark.parametrize("name", ["nccl_trace_rank_{}", "_dump_{}.gz", "{}.json", "r{}.json.gz"])
def test_every_form_names_the_absent_rank(report, folder, name):
    result = report(folder(waiting_for(2), name))
    assert (result["findings"][0]["rule"], result["findings"][0]["rank"]) == ("hang", 2)
    assert (result["hang"]["suspect_ranks"], result["hang"]["waiting_ranks"]) == ([2], [0, 1, 3])
    collective = result["hang"]["collective"]
    assert (collective["name"], collective["sequence"]) == ("all_reduce", 3)
    assert (collective["inputs"], collective["location"]) == ("f32[8]", "/job/train.py:10")


def test_a_wait_is_followed_through_groups_and_pairs(hang):
    dumps = [dump.did(1) for dump in job(4, g5=[0, 1], g7=[1, 3])]
    dumps[0].calls(group="5")
    dumps[1].did(0, "5").posts("recv 0<-1", "7")
    dumps[2].calls()
    verdict = hang(dumps)
    assert (verdict["suspect_ranks"], verdict["waiting_ranks"]) == ([3], [0, 1, 2])


def test_a_mismatch_names_the_minority(hang):
    dumps = waiting_for(1)
    dumps[1].calls("broadcast")
    verdict = hang(dumps)
    assert (verdict["kind"], verdict["suspect_ranks"]) == ("mismatch", [1])
    assert [side["name"] for side in verdict["sides"]] == ["broadcast", "all_reduce"]


@pytest.mark.parametrize("size", [8.0, None])
def test_a_size_that_a_tool_has_rewritten_is_no_mismatch(report, folder, size):
    dumps = waiting_for(2)
    dumps[1].entries[-1]["input_sizes"] = [[size]]
    assert report(folder(dumps, "{}.json"))["hang"]["suspect_ranks"] == [2]


def test_the_calls_of_a_batch_end_with_it(hang):
    dumps = job(2)
    dumps[0].batch("send 0->1", "recv 0<-1", is_done=True)
    dumps[1].batch("recv 1<-0", "send 1->0", is_done=True)
    assert hang(dumps) is None
    dumps[0].batch("send 0->1", "recv 0<-1")
    verdict = hang(dumps)
    assert (verdict["suspect_ranks"], verdict["collective"]["peer"]) == ([1], 1)


def test_all_issued_and_none_ended_blames_nobody(hang):
    verdict = hang(waiting_for(None))
    assert (verdict["kind"], verdict["suspect_ranks"]) == ("stalled", [])


def test_a_rank_whose_gpu_never_starts_it_is_the_suspect(hang):
    dumps = [dump.calls(state="started") for dump in job(3)]
    dumps[1].entries[-1]["state"] = "scheduled"
    assert hang(dumps)["suspect_ranks"] == [1]


def test_a_missing_dump_is_the_only_suspect(hang, report, folder):
    dumps = waiting_for(2)
    dumps[2] = None
    verdict = hang(dumps)
    assert (verdict["suspect_ranks"], verdict["unrecorded_ranks"]) == ([2], [2])
    assert report(folder(dumps))["findings"][0]["rank"] == 2


def test_a_single_dump_blames_nobody(report, folder):
    verdict = report(folder(waiting_for(2)) / "trace_1")["hang"]
    assert (verdict["suspect_ranks"], verdict["unrecorded_ranks"]) == ([], [0, 2, 3])


def test_a_cut_off_dump_does_not_make_its_rank_seem_late(report, folder):
    cut = folder(waiting_for(2)) / "trace_1"
    cut.write_bytes(cut.read_bytes()[:-90])
    result = report(cut.parent)
    assert (result["hang"]["suspect_ranks"], result["hang"]["unrecorded_ranks"]) == ([2], [1])
    assert not result["health"]["complete"]
    assert report(cut)["rules"]["hang"] == "not-checked"


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
@pytest.mark.parametrize("ended", [(5, 5, 5), (3, 7, 8), (5, 9, 9)])
def test_healthy_dumps_of_any_moments_show_no_hang(hang, backend, ended):
    assert (
        hang([dump.did(count) for dump, count in zip(job(3, backend), ended, strict=True)]) is None
    )


def test_a_call_that_has_ended_elsewhere_is_no_wait(hang):
    dumps = [dump.did(1) for dump in job(2, g9=[0, 1])]
    dumps[0].did(4, "9").calls(group="9")
    dumps[1].did(5, "9")
    assert hang(dumps) is None


def test_a_receive_that_was_posted_early_is_no_hang(report, folder):
    dumps = job(2)
    dumps[0].posts("recv 0<-1")
    assert report(folder([dump.did(2) for dump in dumps]))["hang"] is None


def test_work_that_ends_during_the_dump_shows_a_moving_job(report, folder):
    dumps = waiting_for(None, 2)
    for dump in dumps:
        dump.entries[1].update(retired=False, time_discovered_completed_ns=START_NS + 10**8)
    assert report(folder(dumps))["hang"] is None


def test_gloo_retires_a_call_that_timed_out(report, folder):
    dumps = [dump.did(count) for dump, count in zip(job(3, "gloo"), (6, 5, 6), strict=True)]
    for dump in dumps:
        dump.groups = {"": []}
    assert report(folder(dumps))["hang"]["suspect_ranks"] == [1]


def test_a_rank_that_forgot_the_group_is_still_waited_for(report, folder):
    dumps = [dump.did(1) for dump in job(2, g4=[0, 1])]
    dumps[0].did(3, "4").calls(group="4")
    assert report(folder(dumps))["hang"]["suspect_ranks"] == [1]


def test_dumps_with_only_counters(report, folder):
    dumps = waiting_for(2)
    for dump in dumps:
        dump.entries.clear()
    assert report(folder(dumps))["hang"]["suspect_ranks"] == [2]


def test_the_fields_of_pytorch_2_3(report, tmp_path):
    for rank, dump in enumerate(waiting_for(1, 3)):
        for entry in dump.entries:
            entry["seq_id"] = entry.pop("collective_seq_id")
            del entry["process_group"], entry["p2p_seq_id"], entry["is_p2p"]
        data = {"entries": dump.entries, "version": "1.4", "pg_config": {0: [0, 1, 2]}}
        (tmp_path / f"trace_{rank}").write_bytes(pickle.dumps(data))
    assert report(tmp_path)["hang"]["suspect_ranks"] == [1]


def test_the_groups_tell_the_rank_where_the_name_does_not(report, tmp_path):
    dumps = waiting_for(3, g1=[0, 1], g2=[2, 3], g3=[0, 2], g4=[1, 3])
    for dump, name in zip(dumps, ["d", "c", "pid_4711", "a"], strict=True):
        dump.write(tmp_path / name)
    result = report(tmp_path)
    assert (result["hang"]["suspect_ranks"], result["health"]["issues"]) == ([3], [])


def test_a_pickle_that_would_run_code_is_refused(stepscope, tmp_path):
    data = {**job(1)[0].data(), "entries": [print]}
    (tmp_path / "trace_0").write_bytes(pickle.dumps(data, protocol=2))
    assert "only data" in stepscope("report", tmp_path / "trace_0", status=2).stderr


def test_import_sql_and_a_pipe_agree_with_the_report(stepscope, report, sql, folder, tmp_path):
    dumps = folder(waiting_for(2), "{}.json")
    stepscope("import", dumps, "-o", tmp_path / "job.sqlite")
    assert report(tmp_path / "job.sqlite")["hang"] == report(dumps)["hang"]
    query = "SELECT rank, sequence, stack FROM last_collectives WHERE progress != 'done'"
    waits = [
        {"rank": rank, "sequence": 3, "stack": "/job/train.py(10): main"} for rank in (0, 1, 3)
    ]
    assert sql(dumps, query) == sql(tmp_path / "job.sqlite", query) == waits
    piped = stepscope("report", "-", input=(dumps / "0.json").read_text())
    assert "The job hangs" in piped.stdout


def test_dumps_beside_traces_add_up(report, folder, pytorch_trace):
    traces = [pytorch_trace(f"{rank}.json", rank=rank) for rank in range(4)]
    result = report(folder(waiting_for(2)), *traces)
    assert result["findings"][0]["rule"] == "hang"
    assert result["findings"][1:] == report(*traces)["findings"]
    assert [len(rank["steps"]) for rank in result["ranks"]] == [3] * 4
    assert (result["hang"]["suspect_ranks"], result["hang"]["since_ns"]) == ([2], 1_000_000)


def test_check_fails_a_hung_job_whatever_it_is_asked(stepscope, report, folder, tmp_path):
    saved = tmp_path / "report.json"
    saved.write_text(json.dumps(report(folder(waiting_for(2)))))
    for run in (tmp_path / "dumps", saved):
        assert "rank 2" in stepscope("check", run, "--max-step-time", "1s", status=1).stdout
    stepscope("check", folder([dump.did(3) for dump in job(4)]), "--fail-on", "hang")


def test_the_report_is_short_and_keeps_text_as_text(stepscope, folder, tmp_path):
    dumps = waiting_for(2)
    dumps[2].entries[-1]["frames"][0]["name"] = "<b>\x1b[2J"
    page, markdown = tmp_path / "page.html", tmp_path / "page.md"
    text = stepscope("report", folder(dumps), "--html", page, "--markdown", markdown).stdout
    assert len(text.splitlines()) < 24
    for layout in (text, page.read_text(), markdown.read_text()):
        assert "Where the ranks stand" in layout
        assert "Not checked" not in layout
        assert "\x1b" not in layout
    assert "<b>\\" not in page.read_text()


def test_the_verdict_fits_the_schema(pytestconfig, report, folder):
    schema = json.loads((pytestconfig.rootpath / "docs" / "report.schema.json").read_text())
    dumps = waiting_for(1)
    dumps[1].calls("broadcast")
    jsonschema.validate(report(folder(dumps)), closed(schema))
