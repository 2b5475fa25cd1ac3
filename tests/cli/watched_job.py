"""A recording that may hang, in a process group of its own, with its output in files."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile

from recorded import wait_until


def line_marked(program, mark):
    """Return "NAME:LINE" for the one line of a program that has the comment."""
    lines = program.read_text().splitlines()
    (number,) = [at for at, line in enumerate(lines, 1) if re.search(f"  # {mark}( |$)", line)]
    return f"{program.name}:{number}"


class WatchedJob:
    def __init__(self, command, folder, environment):
        self._output, self._errors = (tempfile.TemporaryFile("a+") for _ in range(2))  # noqa: SIM115
        # A recorder that is killed leaves its spools behind.
        (folder / "spools").mkdir(exist_ok=True)
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=environment | {"STEPSCOPE_SPOOL_PARENT": str(folder / "spools")},
            text=True,
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._errors,
            start_new_session=True,
        )

    @property
    def output(self):
        return os.pread(self._output.fileno(), 1 << 20, 0).decode()

    @property
    def errors(self):
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode()

    def verdicts(self):
        return len(re.findall("^stepscope: the job hangs", self.errors, re.I | re.M))

    def retractions(self):
        return self.errors.count("so that was no hang")

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output, f"the job to say {text}")

    def wait_for_verdict(self):
        """Return its first line."""
        wait_until(lambda: self.verdicts() or self.process.poll() is not None, "a verdict")
        assert self.verdicts(), self.errors
        return re.search("^stepscope: the job hangs.*", self.errors, re.I | re.M)[0]

    def kill(self):
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdin.close()
