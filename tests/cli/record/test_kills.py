"""Kills the job, the recorder or both at random moments. STEPSCOPE_KILLS says how often."""

import errno
import os
import random
import signal
import struct
import subprocess
import time

import pytest
from recorded import column, detailed_steps, is_intact, operators_by_step, step_numbers, wait_until

KILLS = int(os.environ.get("STEPSCOPE_KILLS", "21"))
OPERATORS = 100
# The spool holds all the steps, so that a starved recorder loses none.
JOB = ["show-progress", f"operators={OPERATORS}", "pause=150", "fit=3000", "meet"]
SPOOL = ["--spool-mb", "16"]
# Under 2 MB detail goes, but no step is folded into a group or loses its counter.
LIMITS = [
    ["--all-detail"],
    ["--all-detail", "--max-size", "2MB"],
    ["--overhead", "5%"],
    ["--wait", "3", "--active", "2"],
]


def pid_and_steps(progress):
    return struct.unpack("2l", progress.read_bytes())


@pytest.mark.parametrize("seed", range(KILLS))
def test_no_finished_step_is_lost(bin_dir, client, trace, imported, faulty_disk, seed):
    chance = random.Random(seed)
    victims = [{"job"}, {"recorder"}, {"job", "recorder"}][seed % 3]
    no_locks = faulty_disk("/", no_locks=errno.ENOSYS)
    environment = chance.choice([None, None, faulty_disk(trace, no_mmap=1), no_locks])
    progress = trace.with_name("progress")
    progress.write_bytes(struct.pack("2l", 0, 0))
    flags = [*SPOOL, *chance.choice(LIMITS)]
    with subprocess.Popen(
        [bin_dir / "stepscope", "record", "-o", trace, *flags, "--", client, *JOB],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=trace.parent,
        env=environment,
    ) as recorder:
        wait_until(lambda: pid_and_steps(progress)[0], "the job", interval_s=0.0005)
        pids = {"job": pid_and_steps(progress)[0], "recorder": recorder.pid}
        time.sleep(0.9 * chance.random() ** 2)  # The start has more to go wrong.
        for victim in chance.sample(sorted(victims), len(victims)):
            os.kill(pids[victim], signal.SIGKILL)
        recorder.communicate(timeout=60)
    finished = pid_and_steps(progress)[1]
    assert finished == 3000 or "job" in victims

    if "recorder" in victims:
        whole = imported(trace, env=environment)
        assert is_intact(trace)
    else:
        whole = trace
    assert is_intact(whole)
    numbers = step_numbers(whole)
    # The job may have died between a step and its count.
    assert numbers in (list(range(finished)), list(range(finished + 1)))
    losses = column(whole, "SELECT value FROM counters ORDER BY 1")
    assert losses in (numbers, [*numbers, len(numbers)])
    assert operators_by_step(whole) == dict.fromkeys(detailed_steps(whole), OPERATORS)
    assert set(column(whole, "SELECT code FROM health")) <= {"unfinished"}
    assert column(whole, "SELECT finished FROM sources") == [int("job" not in victims)]
