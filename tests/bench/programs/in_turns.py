"""in_turns.py STEPS PROGRAM ... runs a PyTorch program, so many steps for each line of input.

After each turn it prints the seconds that the turn took, and then those from each update to the
next, of which one has the wait for the turn. It ends with its input.
"""

import os
import runpy
import sys
import time
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_post_hook


class Turns:
    def __init__(self, steps: int) -> None:
        self._pid = os.getpid()
        self._steps = steps
        self._left = 1  # The first turn has the start and one step.
        self._start = self._update = time.perf_counter()
        self._seconds: list[float] = []

    def __call__(self, *_: object) -> None:
        now = time.perf_counter()
        self._seconds.append(now - self._update)
        self._update = now
        self._left -= 1
        # A rank that was forked waits for this one in its next collective.
        if self._left != 0 or os.getpid() != self._pid:
            return
        print(now - self._start, *self._seconds, flush=True)
        self._seconds.clear()
        if not sys.stdin.readline():
            sys.exit()
        self._left = self._steps
        self._start = time.perf_counter()


if __name__ == "__main__":
    register_optimizer_step_post_hook(Turns(int(sys.argv[1])))
    del sys.argv[:2]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
