"""The recorders of a job, each started with the same line, and the folder that they share."""

import errno
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from recorded import count, step_numbers, wait_for_steps, wait_until

RANKS = 2


def steps_by_rank(report):
    return {rank["rank"]: len(rank["steps"]) for rank in report["ranks"]}


@pytest.fixture(params=["local", "shared", "no locks"])
def disk(request, faulty_disk, tmp_path):
    faults = {"shared": {"shared": 1}, "no locks": {"shared": 1, "no_locks": errno.ENOSYS}}
    return faulty_disk(tmp_path, **faults.get(request.param, {}))


@pytest.fixture
def launch(start, client):
    """Start recorders as for torchrun on each node: only their commands know of ranks."""

    def run(output, steps, ranks=range(RANKS), size=RANKS, **options):
        return [
            start(
                *["env", f"RANK={rank}", f"WORLD_SIZE={size}", client, f"fit={steps}", "meet"],
                flags=["--spool-mb", "1"],
                output=output,
                **options,
            )
            for rank in ranks
        ]

    return run


def finish(recorders):
    for recorder in recorders:
        recorder.communicate("\n")
        assert recorder.returncode == 0


def test_a_folder_is_made_and_ends_up_with_one_trace_for_each_recorder(
    launch, stepscope, report, tmp_path, disk
):
    folder = tmp_path / "runs" / "job"
    finish(launch(f"{folder}/", 5, env=disk))
    traces = list(folder.iterdir())
    assert [step_numbers(trace) for trace in traces] == [list(range(5))] * RANKS
    assert len({trace.name.split(".")[0] for trace in traces}) == 1
    assert steps_by_rank(report(folder)) == {0: 5, 1: 5}
    assert stepscope("report", folder).stderr == ""


def test_a_folder_that_cannot_be_made_is_an_error(stepscope, tmp_path):
    (tmp_path / "file").touch()
    done = stepscope("record", "-o", f"{tmp_path}/file/job/", "--", "echo", "ran", status=2)
    assert "cannot make this folder" in done.stderr
    assert done.stdout == ""


def test_a_recorder_in_front_of_srun_says_where_it_belongs(record, tmp_path):
    (tmp_path / "srun").symlink_to(shutil.which("true"))
    assert "use `srun stepscope record" in record(tmp_path / "srun").stderr


@pytest.mark.parametrize("name", ["", "run.sqlite", "run.%p.sqlite"])
@pytest.mark.parametrize(("earlier", "later"), [([0, 1], [0]), ([0, 1], [1]), ([0], [1, 0])])
def test_a_second_job_is_never_filled_up_with_ranks_of_the_first(
    launch, report, tmp_path, name, earlier, later
):
    finish(launch(tmp_path / name, 3, earlier))
    finish(launch(tmp_path / name, 7, later))
    assert steps_by_rank(report(tmp_path)) == dict.fromkeys(later, 7)


def test_a_job_that_comes_back_smaller_stands_by_itself(launch, stepscope, report, tmp_path):
    finish(launch(tmp_path, 3, range(6), size=6))
    first = list(tmp_path.iterdir())
    finish(launch(tmp_path, 7))
    assert steps_by_rank(report(tmp_path)) == {0: 7, 1: 7}
    (note,) = stepscope("report", tmp_path).stderr.splitlines()
    assert "this and 5 more files are of earlier runs" in note
    assert steps_by_rank(report(*first)) == dict.fromkeys(range(6), 3)


@pytest.mark.parametrize("variable", ["SLURM_JOB_ID", "SLURM_RESTART_COUNT", "PMIX_NAMESPACE"])
def test_jobs_of_a_scheduler_stay_apart_even_while_both_run(launch, report, tmp_path, variable):
    first = launch(tmp_path, 3, [0], env=os.environ | {variable: "8812345"})
    wait_until(lambda: count(next(tmp_path.glob("*.sqlite")), "steps") == 3, "the first job")
    finish(launch(tmp_path, 7, [1], env=os.environ | {variable: "8812346"}))
    finish(first)
    assert steps_by_rank(report(tmp_path)) == {1: 7}
    assert not any(b"881234" in trace.read_bytes() for trace in tmp_path.iterdir())


def test_whole_jobs_that_run_side_by_side_stay_apart(launch, report, tmp_path):
    first = launch(tmp_path, 3, [0], size=1)
    wait_until(lambda: count(next(tmp_path.glob("*.sqlite")), "steps") == 3, "the first job")
    finish(launch(tmp_path, 7, [0], size=1))
    finish(first)
    assert steps_by_rank(report(tmp_path)) == {0: 7}


def test_a_job_that_was_killed_on_other_hosts_is_not_joined(
    launch, report, tmp_path, faulty_disk, sign_elsewhere
):
    disk = faulty_disk(tmp_path, shared=1)
    killed = launch(tmp_path, 3, env=disk)
    for trace in tmp_path.glob("*.sqlite"):
        wait_for_steps(trace, 3)
    for recorder in killed:
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.wait()
    (claim,) = tmp_path.glob(".*.job")
    sign_elsewhere(claim, 10)
    board = tmp_path / ".stepscope-0123abcd.hang"
    board.touch()
    finish(launch(tmp_path, 7, [1], env=disk))
    assert not board.exists()
    assert steps_by_rank(report(tmp_path)) == {1: 7}
    assert not claim.exists()


def test_one_name_on_every_node_stands_for_the_whole_job(launch, report, trace, disk):
    finish(launch(trace, 3, env=disk))
    finish(launch(trace, 7, env=disk))
    assert len(list(trace.parent.iterdir())) == 2 * RANKS
    assert steps_by_rank(report(trace)) == {0: 7, 1: 7}


def test_recorders_that_start_at_once_agree_on_their_job(bin_dir, client, report, tmp_path, disk):
    def start(rank):
        command = [bin_dir / "stepscope", "record", "--spool-mb", "1", "-o", f"{tmp_path}/job/"]
        slurm = {"SLURM_JOB_ID": "7", "SLURM_PROCID": str(rank), "SLURM_NTASKS": "8"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [*command, "--", client, "fit=4", "meet"], env=disk | slurm, **pipes
        )

    recorders = [start(rank) for rank in range(8)]
    assert [recorder.stdout.readline() for recorder in recorders] == ["ready\n"] * 8
    finish(recorders)
    assert len({trace.name.split(".")[0] for trace in (tmp_path / "job").iterdir()}) == 1
    assert steps_by_rank(report(tmp_path / "job")) == dict.fromkeys(range(8), 4)


def test_the_files_beside_a_growing_trace_are_no_inputs(launch, stepscope, tmp_path, disk):
    recorders = launch(tmp_path, 5, env=disk)
    (tmp_path / "another.sqlite-journal").write_bytes(b"\0" * 512)

    def shows_both():
        done = subprocess.run(
            [recorders[0].args[0], "report", tmp_path], capture_output=True, env=disk, check=False
        )
        return b"2 ranks" in done.stdout

    wait_until(shows_both, "both ranks")
    assert stepscope("report", tmp_path, env=disk).stderr == ""
    finish(recorders)


@pytest.mark.parametrize("skew_s", [-600, 600])
def test_a_recorder_whose_clock_is_minutes_away_keeps_its_trace(
    bin_dir, record, client, trace, faulty_disk, sign_elsewhere, skew_s
):
    record(client, "fit=1")
    claim = trace.with_name(f".{trace.name}.writer")
    claim.touch()
    command = [bin_dir / "stepscope", "record", "-o", trace, "--", client, "fit=2"]
    sign_elsewhere(claim, skew_s)
    with subprocess.Popen(command, env=faulty_disk(trace.parent, shared=1)) as second:
        wait_until(lambda: sign_elsewhere(claim, skew_s) or second.poll() == 0, "its end")
    assert [len(step_numbers(file)) for file in (trace, Path(f"{trace}.1"))] == [1, 2]
