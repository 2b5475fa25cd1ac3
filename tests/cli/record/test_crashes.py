"""Launchers, crashes and restarts, with ranks that are plain Pythons."""

import json
import sys

import pytest

RANK = """
import os, sys, stepscope
for step in range(int(sys.argv[1])):
    stepscope.step()
if os.environ.get("RANK", "0") in sys.argv[2:]:
    raise MemoryError("hunter2")
"""

LAUNCHER = """
import os, subprocess, sys, stepscope
stepscope.counter("launching", 1)
world = {"WORLD_SIZE": "4"}
ranks = [subprocess.Popen(sys.argv[1:], env=os.environ | world | {"RANK": r}) for r in "23"]
sys.exit(max([rank.wait() for rank in ranks]))
"""


@pytest.fixture
def run(stepscope, tmp_path):
    """Record the rank's script, with what comes before and after it."""
    script = tmp_path / "rank.py"
    script.write_text(RANK)

    def record(name, before, *after, status=0):
        trace = tmp_path / name
        command = [*before, sys.executable, script, *after]
        return trace, stepscope("record", "-o", trace, "--", *command, status=status).stderr

    return record


@pytest.mark.parametrize("slurm", [[], ["SLURM_PROCID=1", "SLURM_NTASKS=2"]], ids=["plain", "srun"])
def test_the_launcher_of_a_second_machine_is_no_rank(run, report, sql, stepscope, slurm):
    trace, _ = run("run.sqlite", ["env", *slurm, sys.executable, "-c", LAUNCHER], 8)
    assert [rank["rank"] for rank in report(trace)["ranks"]] == [2, 3]
    ranks = [row["rank"] for row in sql(trace, "SELECT rank FROM sources ORDER BY rank")]
    assert ranks == [None, 2, 3]
    stepscope("export", trace, "--format", "chrome", "-o", trace.parent / "%r.json")
    assert sorted(each.name for each in trace.parent.glob("*.json")) == ["2.json", "3.json"]


def test_a_single_process_is_told_everywhere(run, stepscope, tmp_path):
    trace, said = run("run.sqlite", [], 8, 0, status=1)
    words = f"The job failed after 8 steps: it raised MemoryError at {tmp_path / 'rank.py'}:6."
    saved = tmp_path / "report.json"
    text = stepscope("report", trace, "--json", saved).stdout
    assert words in said
    assert json.loads(saved.read_text())["crash"]["summary"] == words
    assert b"hunter2" not in trace.read_bytes()
    exported = tmp_path / "run.json"
    stepscope("export", trace, "--format", "chrome", "-o", exported)
    told = [text, stepscope("report", exported).stdout]
    told += [
        stepscope("check", each, "--max-step-time", "1s", status=1).stdout
        for each in (trace, saved)
    ]
    for each in told:
        assert "raised MemoryError" in " ".join(each.split())


def test_the_traces_of_a_requeued_job_are_not_mixed(run, report, stepscope, tmp_path):
    launcher = [sys.executable, "-c", LAUNCHER]
    first, _ = run("first.sqlite", launcher, 30, 3, status=1)
    second, _ = run("second.sqlite", launcher, 8)
    whole = tmp_path / "whole.sqlite"
    stepscope("import", second, first, "-o", whole)
    for result in report(second, first), report(whole):
        assert [len(rank["steps"]) for rank in result["ranks"]] == [8, 8]
        assert result["crash"] is None
        (issue,) = result["health"]["issues"]
        assert issue["cause"] == "restarted"
        assert "attempt 2 of 2. Attempt 1:" in issue["message"]
        assert "first to fail was rank 3" in issue["message"]
    stepscope("check", first, second, "--max-step-time", "10s")


def test_runs_that_ended_well_are_no_attempts_of_one_to_a_gate(run, stepscope):
    traces = [run(name, [], 8)[0] for name in ("first.sqlite", "second.sqlite")]
    assert "several runs" in stepscope("check", *traces, "--max-step-time", "1s", status=2).stderr


@pytest.mark.parametrize(
    "program",
    [
        """
import multiprocessing, sys
spawn = multiprocessing.get_context("spawn")
class Trainer(spawn.Process):
    def load(self):
        pass
    def run(self):
        spawn.Process(target=self.load).start()
if __name__ == "__main__":
    trainer = Trainer()
    trainer.start()
    trainer.join()
    sys.exit(trainer.exitcode)
""",
        """
import stepscope
def train():
    stepscope.step()
train.__code__ = train.__code__.replace(co_consts=(*train.__code__.co_consts, []))
train()
""",
    ],
    ids=["a process that pickles itself", "code that has no hash"],
)
def test_watching_for_failures_causes_none(record, tmp_path, program):
    script = tmp_path / "job.py"
    script.write_text(program)
    assert "Traceback" not in record(sys.executable, script).stderr


def test_of_the_recorders_of_victims_only_one_speaks_and_blames_nobody(stepscope, tmp_path):
    script = tmp_path / "victim.py"
    script.write_text(
        "import stepscope\nstepscope.step()\n"
        "raise RuntimeError('[gloo/transport/tcp/pair.cc:1] Connection closed by peer')"
    )
    said = []
    for rank in 0, 2:
        command = ["env", f"RANK={rank}", "WORLD_SIZE=3", sys.executable, script]
        done = stepscope("record", "-o", tmp_path / f"{rank}.sqlite", "--", *command, status=1)
        said.append([line for line in done.stderr.splitlines() if line.startswith("stepscope:")])
    assert "only lost their connection" in said[0][0]
    assert said[1] == [f"stepscope: wrote {tmp_path / '2.sqlite'}"]
