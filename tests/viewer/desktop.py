"""A virtual screen, and a user who has only its pixels, the mouse, the keys and the clipboard."""

import os
import struct
import subprocess
import time

PATIENCE_SECONDS = 30
WIDTH, HEIGHT = 1280, 800


def eventually(attempt):
    """Return the first result that is true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := attempt()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return result


class Desktop:
    def __init__(self, folder, *options):
        self._pixels = folder / "Xvfb_screen0"
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-fbdir", folder]
        self._server = subprocess.Popen(
            [*command, "-screen", "0", f"{WIDTH}x{HEIGHT}x24", *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.display = ":" + self._server.stdout.readline().strip()

    def close(self):
        self._server.terminate()
        self._server.communicate()

    def run(self, *command):
        return subprocess.run(
            [str(word) for word in command],
            env={"PATH": os.environ["PATH"], "DISPLAY": self.display, "LC_ALL": "C.UTF-8"},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        ).stdout

    def do(self, *actions):
        return self.run("xdotool", *actions)

    def click(self, x, y, button=1):
        self.do("mousemove", x, y, "click", button)

    def drag(self, start, end):
        self.do("mousemove", *start, "mousedown", 1, "mousemove", *end, "mouseup", 1)

    def clipboard(self):
        return self.run("xclip", "-out", "-selection", "clipboard")

    def copy_until(self, holds):
        """Press Ctrl+C until what it copies passes the test, and return that."""

        def attempt():
            self.do("key", "ctrl+c")
            text = self.clipboard()
            return holds(text) and text

        return eventually(attempt)

    def runs_of(self, color, at_least=3, within=(0, 0, WIDTH, HEIGHT)):
        """Return (left, right, y) of each stretch of that colour in the first row that has any."""
        image = self._pixels.read_bytes()
        header = struct.unpack(">25I", image[:100])
        left, top, right, bottom = within
        row_size, start = header[12], header[0] + 12 * header[19]
        wanted = color.to_bytes(3, "little")
        for y in range(top, bottom):
            row = image[start + y * row_size : start + (y + 1) * row_size]
            if wanted not in row:
                continue
            runs = []
            for x in (x for x in range(left, right) if row[4 * x : 4 * x + 3] == wanted):
                if runs and runs[-1][1] == x:
                    runs[-1][1] = x + 1
                else:
                    runs.append([x, x + 1, y])
            if runs := [tuple(run) for run in runs if run[1] - run[0] >= at_least]:
                return runs
        return []
