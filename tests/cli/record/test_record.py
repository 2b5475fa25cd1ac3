"""`stepscope record`, driven as a user would, with traces read by plain SQLite."""

import os
import re
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from recorded import count, health, rows


def test_records_a_c_program_from_before_main_until_after(record, trace, client):
    record(client, "train=5", env={**os.environ, "RANK": "3", "WORLD_SIZE": "8"})
    assert rows(trace, "SELECT name, count(*) FROM spans GROUP BY 1 ORDER BY 1") == [
        ("after main", 1),
        ("before main", 1),
        ("work", 5),
    ]
    assert rows(trace, "SELECT number, peak_bytes FROM steps") == [(n, 100) for n in range(5)]
    assert rows(trace, "SELECT step, value FROM counters") == [(n, n) for n in range(5)]
    assert count(trace, "allocations WHERE operator = 'work' AND category = 'activation'") == 5
    assert rows(trace, "SELECT name, framework, host, rank, world_size, finished FROM sources") == [
        (str(client), "stepscope", socket.gethostname(), 3, 8, 1)
    ]
    assert health(trace) == {}
    assert list(trace.parent.iterdir()) == [trace]


def test_records_forked_children_threads_and_later_programs(record, trace, client):
    record("sh", "-c", f"{client} children=16 threads=1000 exec train=2 && {client} train=1")
    assert rows(trace, "SELECT count(DISTINCT pid) FROM spans WHERE name = 'child'") == [(16,)]
    assert count(trace, "spans WHERE name = 'parent'") == 1
    assert count(trace, "spans WHERE name = 'thread'") == 1000
    assert count(trace, "steps") == 3
    assert health(trace) == {}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGABRT])
def test_a_killed_job_keeps_every_step_and_says_where_it_was(record, trace, client, number):
    record(client, "train=300", f"die={number:d}", status=-number, cwd=trace.parent)
    assert count(trace, "steps") == 300
    assert health(trace) == {"unfinished": 1}
    assert re.search(
        f"signal {number:d} .* in doomed", rows(trace, "SELECT message FROM health")[0][0]
    )
    assert rows(trace, "SELECT arguments FROM spans WHERE name = 'doomed'") == [('{"open":true}',)]


def test_a_killed_descendant_is_unfinished_though_the_command_succeeds(record, trace, client):
    record("sh", "-c", f"{client} dying-child=9; {client} die=9; true")
    assert rows(trace, "SELECT finished FROM sources ORDER BY id") == [(1,), (0,), (0,)]


def test_a_process_that_outlives_the_command_is_cut_off_and_goes_on(start, trace, client):
    background = f"exec 3<&0; {client} train=2 meet train=2 meet <&3"
    recorder = start("sh", "-c", f"{background} & until [ -e {trace}.go ]; do sleep 0.05; done")
    Path(f"{trace}.go").touch()
    assert recorder.wait() == 0
    assert recorder.communicate("\n\n")[0] == "ready\n"
    assert count(trace, "steps") == 2
    assert health(trace) == {"truncated": 1}


def test_a_stopped_recorder_costs_events_but_never_the_job(start, trace, client):
    recorder = start(client, "meet", "flood=100000", "train=3", "meet", flags=["--spool-mb", "1"])
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "ready\n"
    recorder.send_signal(signal.SIGCONT)
    recorder.communicate("\n")
    written = sum(count(trace, view) for view in ["spans", "counters", "memory_events"])
    assert health(trace)["dropped"] > 0
    assert written + health(trace)["dropped"] == 2 + 100000 + 3 * 4
    assert count(trace, "steps") == 3


def test_a_recorder_that_falls_behind_costs_detail_before_events(start, trace, client):
    job = ["operators=200", "meet", "fit=2000", "meet"]
    recorder = start(client, *job, flags=["--spool-mb", "8"])
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "ready\n"
    recorder.send_signal(signal.SIGCONT)
    recorder.communicate("\n")
    assert health(trace) == {}
    assert count(trace, "steps") == 2000
    assert 100 < count(trace, "steps WHERE has_detail") < 2000


def test_streams_and_exit_code_pass_through(record, trace):
    done = record("sh", "-c", "cat; echo warning >&2; exit 7", input="text\n", status=7)
    assert done.stdout == "text\n"
    assert done.stderr.startswith("warning\n")
    assert "never loaded the probe" not in done.stderr
    assert rows(trace, "SELECT finished FROM sources") == [(1,)]


def test_a_command_that_ends_well_without_the_probe_is_told_so(record):
    assert "never loaded the probe" in record("true").stderr


def test_spools_are_private_and_removed(start, client):
    recorder = start("sh", "-c", f"{client} meet; echo $STEPSCOPE_SPOOL_FOLDER; {client} meet")
    print(file=recorder.stdin, flush=True)
    folder = Path(recorder.stdout.readline().strip())
    assert recorder.stdout.readline() == "ready\n"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "control").stat().st_mode) == 0o600
    assert stat.S_IMODE(max(folder.glob("*.spool")).stat().st_mode) == 0o600
    recorder.communicate("\n")
    assert not folder.exists()


def test_a_job_without_room_for_a_spool_runs_and_the_loss_is_reported(record, trace, client):
    done = record("sh", "-c", f"ulimit -f 64; {client} train=3 exit=5", status=5)
    assert "no room for its spool" in done.stderr
    assert health(trace) == {"dropped": 1, "unfinished": 1}


def test_a_foreign_spool_is_reported(record, trace):
    record("sh", "-c", 'cd "$STEPSCOPE_SPOOL_FOLDER"; head -c 2000000 /dev/zero >x; mv x x.spool')
    assert health(trace) == {"dropped": 1}


def test_a_recording_through_the_api_shares_its_events(record, trace, bin_dir):
    inner = trace.with_name("inner.sqlite")
    record(bin_dir / "tests" / "api_client", inner)
    assert (count(trace, "spans"), count(trace, "steps")) == (6, 6)
    assert rows(inner, "SELECT name, step FROM spans") == [("work", 2), ("work", 3)]
    assert health(trace) == health(inner) == {}


def test_names_are_expanded_and_the_default_is_unique(stepscope, tmp_path):
    environment = {"PATH": os.environ["PATH"], "OMPI_COMM_WORLD_RANK": "5"}
    stepscope("record", "-o", tmp_path / "%h_%p_%r_%t_%%", "--", "true", env=environment)
    (named,) = tmp_path.iterdir()
    assert re.fullmatch(re.escape(socket.gethostname()) + r"_\d+_5_\d{19}_%", named.name)
    for _ in range(2):
        stepscope("record", "--", "true", cwd=tmp_path)
    assert len(list(tmp_path.glob("stepscope.*.sqlite"))) == 2


def test_a_file_that_is_no_trace_is_replaced_only_with_force_and_a_command_that_starts(
    record, trace
):
    trace.write_text("precious")
    assert "--force" in record("true", status=2).stderr
    record("no-such-program", flags=["--force"], status=2)
    assert trace.read_text() == "precious"
    record("true", flags=["--force"])
    assert count(trace, "sources") == 1


def test_an_unknown_command_gets_one_message_and_leaves_nothing(record, trace):
    (message,) = record("no-such-program", status=2).stderr.splitlines()
    assert "no-such-program: command not found" in message
    assert list(trace.parent.iterdir()) == []


def test_an_unwritable_output_gets_one_message_and_runs_nothing(stepscope, tmp_path):
    output = tmp_path / "missing" / "run.sqlite"
    done = stepscope("record", "-o", output, "--", "echo", "ran", status=2)
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1
    assert str(output) in done.stderr


def test_the_commands_words_arrive_as_typed(stepscope, tmp_path):
    words = ["[64,128]", "[]", "[[aa]]", "", "%%", "++", "--", "report", "--force", "\x01"]
    done = stepscope("record", "-o", tmp_path / "run.sqlite", "--", "printf", "<%s>", *words)
    assert done.stdout == "".join(f"<{word}>" for word in words)


def test_exit_finishes_a_recording(bin_dir, tmp_path):
    trace = tmp_path / "run.sqlite"
    subprocess.run([bin_dir / "tests" / "api_client", trace, "exit"], check=True, timeout=60)
    assert list(tmp_path.iterdir()) == [trace]
    assert count(trace, "steps") == 2
    assert health(trace) == {}
