"""Which steps have detail: schedules, --overhead, --max-size and `capture`."""

import os
import stat
from pathlib import Path

import pytest
from recorded import (
    check_detail,
    check_summaries,
    column,
    count,
    detailed_steps,
    health,
    operators_by_step,
    rows,
    step_numbers,
    wait_for_steps,
)

SCHEDULE = ["--skip-first", "3", "--wait", "2", "--warmup", "1", "--active", "2"]
ONLY_ON_DEMAND = ["--overhead", "0%"]


def test_a_schedule_gives_detail_to_its_active_steps(record, client, trace):
    record(client, "fit=30", flags=[*SCHEDULE, "--repeat", "3"])
    assert detailed_steps(trace) == [6, 7, 11, 12, 16, 17]
    check_summaries(trace, 30)
    check_detail(trace)
    assert health(trace) == {}


def test_a_job_that_ends_before_its_first_window_is_told_so(record, client):
    assert "no step has detail" in record(client, "fit=6", flags=SCHEDULE).stderr
    assert "no step has detail" not in record(client, "fit=7", flags=SCHEDULE).stderr


def test_each_window_is_handed_over_as_a_trace_with_a_name_of_its_own(record, client, trace):
    flags = [*SCHEDULE, "--on-window", "echo", "--force"]
    names = [record(client, "fit=17", flags=flags).stdout.split() for _ in range(2)]
    assert len({*names[0], *names[1]}) == 6
    for name, steps in zip(names[0], [[6, 7], [11, 12], [16]], strict=True):
        assert Path(name).name.startswith(f"run.steps-{steps[0]}-{steps[-1]}.")
        assert step_numbers(name) == detailed_steps(name) == steps
        assert operators_by_step(name) == dict.fromkeys(steps, 3)
        assert column(name, "SELECT value FROM counters ORDER BY 1") == steps
        assert health(name) == {}


def test_a_window_is_handed_over_while_the_job_runs(start, client):
    recorder = start(client, "meet", "fit=9", "meet", flags=[*SCHEDULE, "--on-window", "echo"])
    print(file=recorder.stdin, flush=True)
    lines = sorted(recorder.stdout.readline().strip() for _ in range(2))
    assert step_numbers(lines[0]) == [6, 7]


def test_a_failing_window_command_is_reported_and_the_recording_goes_on(record, client, trace):
    done = record(client, "fit=13", flags=[*SCHEDULE, "--on-window", "false"])
    assert done.stderr.count("`false` ended with status 1") == 2
    check_summaries(trace, 13)


def test_an_overhead_keeps_every_summary_and_some_detail(record, client, trace):
    record(client, "pause=100", "fit=1500", flags=["--overhead", "2%"])
    assert detailed_steps(trace)[:12] == list(range(12))
    assert 12 <= len(detailed_steps(trace)) < 1500
    check_summaries(trace, 1500)
    check_detail(trace)


def test_a_size_limit_keeps_the_first_the_latest_and_the_slowest(record, client, trace):
    job = ["operators=300", "fit=600", "checkpoint=500", "fit=600"]
    record(client, *job, flags=["--max-size", "2MB"])
    assert 1_000_000 < trace.stat().st_size <= 2_000_000
    assert {0, 1, 600, 1198, 1199} <= set(detailed_steps(trace))
    assert len(detailed_steps(trace)) < 400
    check_summaries(trace, 1200)
    check_detail(trace, operators=300)
    assert health(trace) == {}


def test_a_job_without_steps_keeps_its_latest_events_and_counts_the_rest(record, client, trace):
    record(client, "flood=300000", flags=["--max-size", "1MB"])
    assert trace.stat().st_size <= 1_000_000
    assert count(trace, "spans WHERE name = 'after main'") == 1
    assert count(trace, "spans") + health(trace)["dropped"] == 300002


@pytest.mark.parametrize("limits", [ONLY_ON_DEMAND, ["--wait=2", "--active=1", "--max-size=1MB"]])
def test_a_slow_step_without_detail_keeps_its_ranges(record, client, trace, limits):
    record(client, "operators=300", "fit=600", "checkpoint=500", "fit=600", flags=limits)
    assert 600 not in detailed_steps(trace)
    found = column(trace, "SELECT name FROM spans WHERE step = 600 ORDER BY duration_ns DESC")
    assert found == ["checkpoint", "forward"]
    assert count(trace, "spans WHERE name = 'forward'") < 600


def test_a_job_that_dies_between_windows_shows_its_place_and_its_memory(record, client, trace):
    record(client, "fit=20", "die=9", flags=ONLY_ON_DEMAND, status=-9)
    assert rows(trace, "SELECT arguments FROM spans WHERE name = 'doomed'") == [('{"open":true}',)]
    live = column(trace, "SELECT bytes FROM allocations WHERE end_ns IS NULL ORDER BY 1")
    assert live == list(range(13, 21))


def test_capture_gives_two_ranks_the_same_steps(start, client, tmp_path, stepscope):
    traces = [tmp_path / f"run.{rank}.sqlite" for rank in range(2)]
    ranks = [
        start(
            *[client, "pause=2000", f"fit={lead}", "meet", "pause=200", "fit-until-told"],
            flags=ONLY_ON_DEMAND,
            output=trace,
            env={**os.environ, "RANK": str(rank), "WORLD_SIZE": "2"},
        )
        for rank, (trace, lead) in enumerate(zip(traces, [20, 50], strict=True))
    ]
    first, last = map(int, stepscope("capture", *traces, "--steps", 5).stdout.split(":"))
    assert first > 50
    assert last == first + 4
    for recorder, trace in zip(ranks, traces, strict=True):
        print(file=recorder.stdin, flush=True)
        wait_for_steps(trace, last + 1)
        recorder.communicate("\n")
        assert detailed_steps(trace) == list(range(first, last + 1))
        check_detail(trace)


def test_capture_can_wait_for_the_steps_of_a_running_job(start, client, trace, stepscope):
    start(client, "pause=5000", "fit-until-told", flags=ONLY_ON_DEMAND)
    first, last = map(int, stepscope("capture", trace, "--steps", 3, "--wait").stdout.split(":"))
    assert operators_by_step(trace) == dict.fromkeys(range(first, last + 1), 3)


def test_captured_steps_outlast_the_size_limit(start, client, trace, stepscope):
    job = [client, "operators=300", "fit=3", "meet", "fit=1200"]
    recorder = start(*job, flags=["--max-size", "2MB"])
    assert "has begun" in stepscope("capture", trace, "--steps=5", "--from=2", status=2).stderr
    assert stepscope("capture", trace, "--steps=5", "--from=400").stdout == "400:404\n"
    recorder.communicate("\n")
    assert set(range(400, 405)) <= set(detailed_steps(trace))


def test_capture_fails_if_the_steps_that_it_waited_for_did_not_fit(start, client, trace, stepscope):
    job = [client, "operators=30000", "pause=50000", "fit-until-told"]
    start(*job, flags=[*ONLY_ON_DEMAND, "--max-size=1MB"])
    done = stepscope("capture", trace, "--steps=4", "--wait", status=2)
    assert "of the 4 steps have their detail" in done.stderr


def test_capture_needs_a_running_recording_of_ones_own(start, client, trace, stepscope):
    def refusal():
        return stepscope("capture", trace, "--steps", 1, status=2).stderr

    assert "no such trace" in refusal()
    recorder = start(client, "meet", preexec_fn=lambda: os.umask(0))
    folder = Path(f"{trace}-spool")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "control").stat().st_mode) == 0o600
    recorder.communicate("\n")
    assert "no recorder of yours" in refusal()


@pytest.mark.parametrize(
    "flags",
    [
        ["--overhead", "2 %"],
        ["--overhead", " 0.5%"],
        ["--max-size", "1.5 GiB"],
        ["--max-size", "500mb"],
        ["--max-size", "1M"],
    ],
)
def test_amounts_are_read_as_people_type_them(record, client, trace, flags):
    record(client, "fit=2", flags=flags)
    assert detailed_steps(trace) == [0, 1]


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (["--overhead", "0.02"], "as in 2%"),
        (["--overhead", "nan%"], "as in 2%"),
        (["--overhead=-1%"], "as in 2%"),
        (["--overhead", "101%"], "0 to 100%"),
        (["--max-size", "500"], "as in 500MB"),
        (["--max-size", "1,5GB"], "as in 500MB"),
        (["--max-size", "1e30GB"], "as in 500MB"),
        (["--max-size", "976KiB"], "1 MB or more"),
        (["--wait", "2"], "1 active step"),
        (["--on-window", "echo"], "only a schedule"),
        (["--active", "0"], "--active"),
        (["--active", "1", "--wait=-1"], "between 0 and"),
        (["--active", "1", "--overhead", "2%"], "give only one"),
        (["--all-detail", "--overhead", "2%"], "give only one"),
        (["--all-detail", "--active", "1"], "give only one"),
        (["--active", "1", "--step-range", "step"], "--step-range"),
    ],
)
def test_a_bad_limit_gets_one_message_and_runs_nothing(record, trace, flags, hint):
    done = record("echo", "ran", flags=flags, status=2)
    (message,) = done.stderr.splitlines()
    assert hint in message
    assert done.stdout == ""
    assert list(trace.parent.iterdir()) == []
