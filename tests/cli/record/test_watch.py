"""`stepscope watch`, in a pipe and in a terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

import pytest
from recorded import check_summaries, health, wait_for_steps, wait_until

ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l"
LEAVE = "\x1b[?7h\x1b[?25h\x1b[?1049l"


class Watcher:
    def __init__(self, command, size=None, **options):
        self.reading, writing = pty.openpty() if size else os.pipe()
        if size:
            self.resize(*size)
        self.process = subprocess.Popen(command, stdout=writing, **options)
        os.close(writing)
        self.bytes = b""

    @property
    def text(self):
        return self.bytes.decode(errors="replace")

    def resize(self, rows, columns):
        fcntl.ioctl(self.reading, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self):
        while select.select([self.reading], [], [], 0)[0]:
            try:
                more = os.read(self.reading, 65536)
            except OSError:  # A terminal whose other side is closed.
                return
            if not more:
                return
            self.bytes += more

    def wait_for(self, pattern):
        wait_until(lambda: self.read() or re.search(pattern, self.text, re.S), pattern)

    def finish(self):
        wait_until(lambda: self.read() or self.process.poll() is not None, "the end of watch")
        self.read()
        return self.process.returncode

    def frame(self):
        latest = self.text.rsplit("\x1b[1H", 1)[1]
        return [
            re.sub(r"\x1b\[\w+?(?<=[Km])|\x1b\[K", "", row)
            for row in re.split(r"\x1b\[\d+H", latest)
        ]


@pytest.fixture
def watch(bin_dir):
    started = []

    def run(*inputs, size=None, env=os.environ):
        command = [bin_dir / "stepscope", "watch", *inputs]
        started.append(Watcher(command, size, env={**env, "TERM": "xterm"}))
        return started[-1]

    yield run
    for watcher in started:
        watcher.process.kill()
        watcher.process.wait()
        os.close(watcher.reading)


@pytest.mark.parametrize("name", ["run.sqlite", "job/"])
def test_it_waits_for_the_trace_follows_it_and_ends_with_the_verdict(
    watch, start, stepscope, client, tmp_path, name
):
    output = f"{tmp_path}/{name}"
    watcher = watch(output)
    watcher.wait_for("waiting for")
    recorder = start(client, "pause=1000", "fit=12", "meet", "fit=8", output=output)
    watcher.wait_for("at step 11 .*Memory peak")
    assert "still running" not in watcher.text
    recorder.communicate("\n")
    assert watcher.finish() == 0
    assert "\x1b" not in watcher.text
    verdict = watcher.text[watcher.text.rindex(f"{name.strip('/')}   host only") :]
    assert "20 steps" in verdict
    assert stepscope("report", output).stdout.startswith(verdict)


def test_it_names_the_slowest_rank(watch, start, client, tmp_path):
    for rank, pause in enumerate([0, 100_000, 0]):
        place = [f"RANK={rank}", "WORLD_SIZE=3"]
        start("env", *place, client, f"pause={pause}", "fit=8", "meet", output=tmp_path)
    for trace in tmp_path.glob("*.sqlite"):
        wait_for_steps(trace, 8)
    watch(tmp_path).wait_for("3 ranks.*the slowest is rank 1")


def test_a_crash_shows_while_other_ranks_still_run(watch, start, client, tmp_path):
    ranks = [
        start(
            "env",
            f"RANK={rank}",
            "WORLD_SIZE=2",
            client,
            "fit=8",
            "meet",
            "die=11",
            output=tmp_path,
        )
        for rank in range(2)
    ]
    watcher = watch(tmp_path)
    watcher.wait_for("2 ranks")
    ranks[1].communicate("\n")
    watcher.wait_for("first to fail was rank 1")
    assert watcher.process.poll() is None


def test_a_terminal_is_filled_to_its_size_and_left_as_it_was(watch, start, client, trace):
    start(client, "pause=1000", "fit=90", "meet")
    watcher = watch(trace, size=(24, 80))
    watcher.wait_for(r"at step 89.*\x1b\[24H")
    assert watcher.text.startswith(ENTER)
    assert len(watcher.frame()) == 24
    assert max(map(len, watcher.frame())) <= 80

    watcher.resize(4, 30)
    watcher.process.send_signal(signal.SIGWINCH)
    wait_until(lambda: watcher.read() or watcher.frame()[3:] == ["..."], "the smaller frame")
    assert max(map(len, watcher.frame())) <= 30

    watcher.process.send_signal(signal.SIGTSTP)
    os.waitpid(watcher.process.pid, os.WUNTRACED)
    watcher.wait_for(re.escape(LEAVE) + "$")
    watcher.process.send_signal(signal.SIGCONT)
    watcher.wait_for(re.escape(LEAVE + ENTER))

    watcher.process.send_signal(signal.SIGINT)
    assert watcher.finish() == -signal.SIGINT
    assert watcher.text.endswith(LEAVE)


def test_the_verdict_stays_in_the_terminal(watch, start, client, trace):
    recorder = start(client, "fit=5", "meet", "die=9")
    watcher = watch(trace, size=(24, 80))
    watcher.wait_for("at step 4")
    recorder.communicate("\n")
    assert watcher.finish() == 0
    assert re.search("SIGKILL|signal 9", watcher.text.split(LEAVE)[1])


def test_it_ends_when_the_recorder_is_killed(watch, start, client, trace):
    recorder = start(client, "fit=5", "meet")
    watcher = watch(trace)
    watcher.wait_for("at step 4")
    os.killpg(recorder.pid, signal.SIGKILL)
    assert watcher.finish() == 0
    assert "killed" in watcher.text


def test_of_a_long_trace_it_reads_only_the_latest_steps(watch, start, client, trace, faulty_disk):
    disk = faulty_disk(trace.parent, shared=1)
    recorder = start(client, "operators=3000", "fit=500", "meet", "fit=10", env=disk)
    wait_until(lambda: trace.stat().st_size > 20e6, "a long trace")
    watcher = watch(trace, env=disk)
    watcher.wait_for(r"run.sqlite from step \d\d+ ")
    recorder.communicate("\n")
    assert watcher.finish() == 0
    assert "run.sqlite   host only   510 steps" in watcher.text
    check_summaries(trace, 510)
    assert health(trace) == {}


def test_a_hang_shows_at_the_end_of_a_long_trace(watch, start, client, trace):
    start(client, "operators=3000", "fit=300", "get-stuck=300", flags=["--hang-after=1s"])
    watch(trace).wait_for(r"from step \d+ .*The job hangs")


def test_what_cannot_be_watched_is_an_error(stepscope, tmp_path):
    (tmp_path / "notes.bin").write_bytes(bytes(range(256)))
    assert "not a trace" in stepscope("watch", tmp_path / "notes.bin", status=2).stderr
    assert "a pipe cannot be watched" in stepscope("watch", "-", input="", status=2).stderr
