"""Collections, checkpoints, evaluation and settings, on real PyTorch."""

import pytest

PROGRAM = "pauses.py"


@pytest.fixture(scope="module")
def run(record):
    return record(PROGRAM, flags=["--overhead", "0%"], API_TOKEN="not to be stored")


def steps_with(sql, run, column):
    return [row["number"] for row in sql(run.trace, f"SELECT number FROM steps WHERE {column} > 0")]


def places_of(sql, run, role):
    query = f"SELECT file, line FROM spans WHERE role = '{role}' ORDER BY start_ns"
    return [f"{row['file']}:{row['line']}" for row in sql(run.trace, query)]


def test_evaluation_is_told_from_a_teacher_and_a_rollout(run, sql, line_of):
    assert steps_with(sql, run, "evaluation_ns") == [2, 3, 5]
    calls = ("Evaluates over a loader", "Forgets no_grad", "Forgets eval", "At the end")
    assert places_of(sql, run, "evaluation") == [line_of(PROGRAM, call) for call in calls]


def test_only_saves_that_the_loop_waits_for_are_checkpoints(run, sql, line_of):
    assert steps_with(sql, run, "checkpoint_ns") == [6, 7, 10]
    assert line_of(PROGRAM, "async_save") in places_of(sql, run, "checkpoint")


def test_an_explicit_collection_has_its_line(run, sql, line_of):
    assert 12 in steps_with(sql, run, "garbage_collection_ns")
    assert line_of(PROGRAM, "Collects") in places_of(sql, run, "garbage_collection")


def test_a_signal_during_a_collection_is_not_lost(run):
    assert "interrupted True" in run.output
    assert "stopped recording" not in run.errors


def test_the_run_begins_with_the_process_and_ends_with_it(run, sql):
    (first,) = sql(run.trace, "SELECT start_ns FROM steps WHERE number = 0")
    (steps,) = sql(run.trace, "SELECT sum(evaluation_ns) AS evaluation_ns FROM steps")
    (earliest,) = sql(run.trace, "SELECT min(start_ns) AS start_ns FROM stack_samples")
    time = run.rank["wall_time"]
    assert time["startup_ns"] >= first["start_ns"] - earliest["start_ns"]
    assert time["evaluation_ns"] >= steps["evaluation_ns"] + 60e6


def test_the_listed_settings_are_stored_with_their_lines(run, line_of):
    settings = {each["name"]: (each["value"], each["location"]) for each in run.rank["settings"]}
    assert "cpu_features" in settings
    assert settings["anomaly_mode"] == ("on", line_of(PROGRAM, "set_detect_anomaly"))
    assert settings["num_threads"] == ("1", line_of(PROGRAM, "set_num_threads"))
    assert settings["num_workers"] == ("0", line_of(PROGRAM, "Iterates"))
    assert settings["CUDA_LAUNCH_BLOCKING"] == ("1", line_of(PROGRAM, "CUDA_LAUNCH_BLOCKING"))
    assert b"not to be stored" not in run.trace.read_bytes()


def test_hooks_on_builtins_behave_as_those_do(record, unrecorded, line_of):
    run = record("builtins_in_use.py")
    assert run.output == unrecorded("builtins_in_use.py")
    (tracer,) = [each for each in run.rank["settings"] if each["name"] == "tracer"]
    assert tracer["location"] == line_of("builtins_in_use.py", "Stays on")


def test_lightning_is_told_how_to_validate_less(record, line_of):
    run = record("lightning_pauses.py")
    of_a_slow_machine = {"cpu-starved", "slow-startup"}
    finding = next(each for each in run.report["findings"] if each["rule"] not in of_a_slow_machine)
    assert finding["rule"] == "evaluation-share"
    assert finding["location"] == line_of("lightning_pauses.py", "trainer.fit")
    assert "val_check_interval" in finding["fix"]
    assert run.rank["wall_time"]["checkpoint_ns"] > 0
